"""A text file or a pipe, as blocks of whole lines in UTF-8."""

import codecs
import gzip
import os
import queue
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import charset_normalizer
import numpy as np

from streamsax.core.errors import InputError
from streamsax.sources.table import BATCH_BYTES

MAX_LINE_BYTES = 16 << 20
IDLE_SECONDS = 0.25
_SETTLE_SECONDS = 0.05
_MAX_PREAMBLE_BYTES = 1 << 20


@dataclass(frozen=True)
class Block:
    data: bytes
    line: int
    """The number of its first line."""
    progress: float = 0.0

    def lines(self, limit: int | None = None) -> list[str]:
        """With their line ends. A limit in bytes keeps whole lines only."""
        data = self.data if limit is None else self.data[: self.data.find(b"\n", limit) + 1 or None]
        return [line.decode(errors="replace") for line in data.splitlines(keepends=True)]

    def after(self, lines: int) -> "Block":
        end = sum(map(len, self.data[: _MAX_PREAMBLE_BYTES * 2].splitlines(keepends=True)[:lines]))
        return Block(self.data[end:], self.line + lines, self.progress)


class Text:
    """A file can be read many times. A pipe is read once, and gives empty blocks while it is idle."""

    def __init__(self, path: Path | None, enough: Callable[[Block], bool]) -> None:
        """``enough`` says whether a pipe's first lines show its format."""
        self._path = path
        self.live = path is None or not path.is_file()
        self._pipe = _blocks(_arrivals(path)) if self.live else iter(())
        blocks = self._pipe if self.live else self.blocks()
        self.head = Block(b"", 1)
        for block in blocks:
            self.head = Block(self.head.data + block.data, 1, block.progress)
            long = len(self.head.data) > _MAX_PREAMBLE_BYTES
            if block.data and (not self.live or long or enough(self.head)):
                break
        self.complete = self.head.progress == 1
        if not self.head.data.strip():
            raise InputError("it is empty")
        if self.head.data.count(b"\0", 0, 4096) > 8:
            raise InputError("it is not text, nor EDF, BDF, XDF or .npy. Save it as UTF-8 CSV")

    def blocks(self) -> Iterator[Block]:
        if self.live or self._path is None:
            return chain([self.head], self._pipe)
        return _blocks(_chunks(self._path))


def _chunks(path: Path) -> Iterator[tuple[bytes, float]]:
    with path.open("rb") as raw:
        size = max(os.fstat(raw.fileno()).st_size, 1)
        file = gzip.GzipFile(fileobj=raw) if path.suffix.lower() == ".gz" else raw
        try:
            while chunk := file.read(BATCH_BYTES):
                yield chunk, min(raw.tell() / size, 0.999) if file.peek(1) else 1.0
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"it is truncated or damaged: {error}") from None


def _arrivals(path: Path | None) -> Iterator[tuple[bytes, float]]:
    """All that has come since the last time. A thread reads, so that silence can be seen on any system."""
    descriptor = 0 if path is None else os.open(path, os.O_RDONLY)
    arrived: queue.Queue[bytes | OSError] = queue.Queue(BATCH_BYTES >> 16)

    def listen() -> None:
        try:
            while chunk := os.read(descriptor, 1 << 16):
                arrived.put(chunk)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)
        if descriptor:
            os.close(descriptor)

    threading.Thread(target=listen, daemon=True).start()
    # The first rows decide the layout, so lines that come together are seen together.
    settling = 4
    while True:
        chunks: list[bytes] = []
        size, wait = 0, IDLE_SECONDS
        with suppress(queue.Empty):
            while size < BATCH_BYTES:
                if isinstance(chunk := arrived.get(timeout=wait), OSError):
                    raise chunk
                if not chunk:
                    yield b"".join(chunks), 1.0
                    return
                chunks.append(chunk)
                size += len(chunk)
                settling -= len(chunk) < 4096
                wait = _SETTLE_SECONDS if settling > 0 or len(chunk) == 1 << 16 else 0
        settling *= not chunks
        yield b"".join(chunks), 0.0


def _blocks(chunks: Iterator[tuple[bytes, float]]) -> Iterator[Block]:
    recode, rest, line = None, b"", 1
    for chunk, progress in chunks:
        if recode is None and chunk:
            recode = _recoder(chunk)
            chunk = recode(chunk).removeprefix(codecs.BOM_UTF8)
        elif recode is not None:
            chunk = recode(chunk)
        end = len(chunk) if progress == 1 else _end_of_rows(chunk, rest)
        if not end and progress < 1:
            data, rest = b"", rest + chunk
        else:
            data, rest = b"".join([rest, memoryview(chunk)[:end]]), chunk[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(f"line {line:,} is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        yield Block(data, line, progress)
        line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) or data.count(b"\r")


def _end_of_rows(chunk: bytes, rest: bytes) -> int:
    """After the last line end, or an earlier one if that lies within a quoted cell."""
    last = end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
    if len(chunk) < BATCH_BYTES // 4 or b'"' not in chunk:
        return last
    quotes = rest.count(b'"') + chunk.count(b'"', 0, end)
    for _ in range(100):
        if quotes % 2 == 0 and end:
            return end
        start = chunk.rfind(b"\n", 0, max(end - 1, 0)) + 1
        quotes, end = quotes - chunk.count(b'"', start, end), start
    return last


def _recoder(start: bytes) -> Callable[[bytes], bytes]:
    whole_characters = start[: 1 << 16].rstrip(bytes(range(0x80, 0x100)))
    # UTF-16 only with its byte order mark: a pipe's first few digits would pass for it too.
    encodings = ["utf_8", "utf_16", "utf_32", "cp1252"]
    possible = charset_normalizer.from_bytes(whole_characters, cp_isolation=encodings, threshold=10.0)
    found = min(possible, key=lambda match: encodings.index(match.encoding), default=None)
    if found is None or found.encoding == "utf_8":
        return lambda chunk: chunk
    decoder = codecs.getincrementaldecoder(found.encoding)(errors="replace")
    return lambda chunk: decoder.decode(chunk).encode()
