"""The three forms in which ``encode`` prints symbols."""

import csv
import io
import tempfile
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import IO, TYPE_CHECKING

import numpy as np
import orjson

from streamsax.core.alphabet import LETTER_TABLE, MAX_LETTERS
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.errors import SettingError
from streamsax.core.events import Event, Gap, Marker, Symbols
from streamsax.protocol import messages

if TYPE_CHECKING:
    from streamsax.stream import Stream

_LONGEST_SPELLED_GAP = 1000
_HELD_LETTERS = 2 << 20


class Output(ABC):
    def __init__(self, file: IO[bytes], several: bool, means: bool) -> None:
        """``several`` says that there may be more than one stream. A pipe can bring a second unannounced."""
        self._file, self._several, self._means = file, several, means
        self._streams: dict[str, Stream] = {}

    def open(self, name: str, stream: "Stream") -> None:
        self._several |= bool(self._streams)
        self._streams[name] = stream

    @abstractmethod
    def write(self, name: str, events: list[Event], times: Floats | None) -> None:
        """What one call gave. ``times`` are those of the frames that it took."""

    def flush(self) -> None:
        self._file.flush()


class JsonLines(Output):
    """The wire's own messages."""

    def open(self, name: str, stream: "Stream") -> None:
        self._file.write(messages.describe(name, "0", stream.settings) + b"\n")

    def write(self, name: str, events: list[Event], times: Floats | None) -> None:
        self._file.write(b"".join(messages.encode(name, event, self._means) + b"\n" for event in events))


class Letters(Output):
    """A line for each channel, at each flush. Until then, many letters wait in a scratch file."""

    def __init__(self, file: IO[bytes], several: bool, means: bool) -> None:
        super().__init__(file, several, means)
        self._held: dict[str, list[Bytes]] = defaultdict(list)
        self._size = 0
        self._scratch = tempfile.SpooledTemporaryFile(2 * _HELD_LETTERS)  # noqa: SIM115
        self._stored: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def open(self, name: str, stream: "Stream") -> None:
        if stream.settings.alphabet > MAX_LETTERS:
            raise SettingError(f"letters serve an alphabet up to {MAX_LETTERS}: use --format csv or jsonl")
        super().open(name, stream)

    def write(self, name: str, events: list[Event], times: Floats | None) -> None:
        for event in events:
            if isinstance(event, Symbols):
                letters = np.frombuffer(event.symbols.tobytes().translate(LETTER_TABLE), np.uint8).reshape(
                    event.symbols.shape
                )
            elif isinstance(event, Gap):
                length = event.next - event.seq
                text = b"[%d]" % length if length > _LONGEST_SPELLED_GAP else b"_" * length or b"|"
                letters = np.frombuffer(text, np.uint8)[:, None].repeat(
                    len(self._streams[name].settings.channels), 1
                )
            else:
                continue
            self._held[name].append(letters)
            self._size += letters.size + 200
        if self._size > _HELD_LETTERS:
            self._store()

    def _store(self) -> None:
        for name, parts in self._held.items():
            letters = np.concatenate(parts)
            self._stored[name].append((self._scratch.tell(), len(letters)))
            self._scratch.write(letters.T.tobytes())
        self._held.clear()
        self._size = 0

    def flush(self) -> None:
        self._store()
        order = (
            self._stored
            if len(self._stored) * 8 < len(self._streams)
            else filter(self._stored.__contains__, self._streams)
        )
        titles = {name: self._titles(name) for name in order}
        width = max((len(title) for each in titles.values() for title in each), default=0)
        for name, each in titles.items():
            for channel, title in enumerate(each):
                self._file.write(f"{title:<{width}}  ".encode() if width else b"")
                for start, length in self._stored[name]:
                    self._scratch.seek(start + channel * length)
                    self._file.write(self._scratch.read(length))
                self._file.write(b"\n")
        self._stored.clear()
        self._scratch.seek(0)
        super().flush()

    def _titles(self, name: str) -> list[str]:
        channels = self._streams[name].settings.channels
        if len(channels) == 1:
            return [name if self._several else ""]
        return [f"{name}/{channel}" if self._several else channel for channel in channels]


class Table(Output):
    """CSV: a row a segment and a column a channel or, for several streams, a row a symbol."""

    def __init__(self, file: IO[bytes], several: bool, means: bool) -> None:
        super().__init__(file, several, means)
        self._markers: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))

    def open(self, name: str, stream: "Stream") -> None:
        needs_header = not (self._streams and self._several)
        super().open(name, stream)
        if needs_header:
            channels = [
                f"{channel}_" if channel in ("seq", "time", "markers") else channel
                for channel in stream.settings.channels
            ]
            header = (
                ["stream", "seq", "time", "channel", "symbol"]
                if self._several
                else ["seq", "time", *channels]
            )
            self._file.write(b",".join(map(_cell, [*header, "markers"])) + b"\n")

    def write(self, name: str, events: list[Event], times: Floats | None) -> None:
        stream, markers = self._streams[name], self._markers[name]
        for event in events:
            if isinstance(event, Marker):
                markers[event.seq].append(event.label)
            elif isinstance(event, Symbols):
                # A marker whose own segment is gone, or already printed, goes on the next row.
                labels: dict[int, list[str]] = defaultdict(list)
                for seq in sorted(seq for seq in markers if seq < event.seq + len(event.symbols)):
                    labels[max(seq, event.seq)] += markers.pop(seq)
                notes = {seq: _cell("; ".join(texts)) for seq, texts in labels.items()}
                rows = zip(
                    range(event.seq, 2**63), _times(stream, event, times), _symbols(event), strict=False
                )
                if not self._several:
                    self._file.write(
                        b"".join(b"%d,%s,%s,%s\n" % (*row, notes.get(row[0], b"")) for row in rows)
                    )
                    continue
                title, channels = _cell(name), list(map(_cell, stream.settings.channels))
                lines = (
                    b"%s,%d,%s,%s,%s,%s\n" % (title, seq, time, channel, symbol, notes.get(seq, b""))
                    for seq, time, symbols in rows
                    for channel, symbol in zip(channels, symbols.split(b","), strict=True)
                )
                self._file.write(b"".join(lines))


FORMATS: dict[str, type[Output]] = {"letters": Letters, "csv": Table, "jsonl": JsonLines}


def _cell(text: str) -> bytes:
    """Someone's text as a cell that no spreadsheet takes for a formula."""
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_ALL if ";" in text else csv.QUOTE_MINIMAL)
    writer.writerow(["'" + text if text.lstrip()[:1] in tuple("=+-@") else text])
    return line.getvalue().rstrip("\r\n").encode()


def _symbols(event: Symbols) -> list[bytes]:
    # No symbol but the missing one is written with the digits 255.
    return (
        orjson.dumps(event.symbols, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
        .replace(b"255", b"")
        .split(b"],[")
    )


def _times(stream: "Stream", event: Symbols, taken: Floats | None) -> list[bytes]:
    """Of each row: a timed segment's start, or its first frame's time, stated or by the rate."""
    settings, steps = stream.settings, np.arange(len(event.symbols)) * stream.settings.segment
    times: Floats
    if settings.timed:
        times = ((event.time or 0.0) + steps.astype(np.float64)).round(6)
    elif event.time is not None and taken is not None:
        times = taken[np.clip(event.start + steps - (stream.frames - len(taken)), 0, len(taken) - 1)]
        times[0] = event.time
    elif event.time is not None or settings.rate:
        times = (
            np.full(len(steps), event.time)
            if event.time is not None
            else (event.start + steps) / (settings.rate or 1)
        )
    else:
        return [b""] * len(steps)
    return orjson.dumps(times, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
