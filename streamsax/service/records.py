"""The store's two binary layouts: journal entries (what came in) and history records (what went out)."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from streamsax.core.arrays import FLOAT
from streamsax.core.clock import Times
from streamsax.core.events import Cuts, Event, Gap, Symbols
from streamsax.protocol.frames import WIRE_DTYPES
from streamsax.protocol.messages import dumps

# The stream; a sample's size, or 0 for a call; rows of times, or -1 for the first frame's; arrival; bytes.
_ENTRY = struct.Struct("<IBidI")
_DTYPE_OF_SIZE = {dtype.itemsize: dtype for dtype in WIRE_DTYPES.values()}

# The kind; seq; start, or serial; time; rows; warming; bytes of JSON.
_RECORD = struct.Struct("<BqqdIII")
_SYMBOLS, _CUTS, _OTHER = range(3)

Numbered = tuple[Event, int | None]
"""An event, and its serial if it is neither symbols nor cuts."""


def frames_entry(stream: int, frames: NDArray[Any], times: Times, arrived: float) -> bytes:
    stated = 0 if times is None else len(times) if isinstance(times, np.ndarray) else -1
    head = _ENTRY.pack(stream, frames.itemsize, stated, arrived, frames.nbytes)
    return head + frames.tobytes() + np.asarray(times).tobytes() if stated else head + frames.tobytes()


def call_entry(stream: int, call: list[Any], arrived: float) -> bytes:
    text = dumps(call)
    return _ENTRY.pack(stream, 0, 0, arrived, len(text)) + text


def read_entries(entries: bytes) -> Iterator[tuple[int, float, list[Any] | NDArray[Any], Times]]:
    """Each entry's stream, arrival, call or flat samples, and times."""
    at = 0
    while at < len(entries):
        stream, itemsize, stated, arrived, size = _ENTRY.unpack_from(entries, at)
        body, at = entries[at + _ENTRY.size : at + _ENTRY.size + size], at + _ENTRY.size + size
        times: Times = None
        if stated:
            each = np.frombuffer(entries, FLOAT, abs(stated), at).copy()
            times, at = each if stated > 0 else float(each[0]), at + each.nbytes
        yield (
            stream,
            arrived,
            np.frombuffer(body, _DTYPE_OF_SIZE[itemsize]) if itemsize else orjson.loads(body),
            times,
        )


@dataclass(slots=True)
class Recorded(Event):
    """An event from history that the service only passes on."""

    message: dict[str, Any]

    def fields(self) -> dict[str, Any]:
        return self.message

    @property
    def type(self) -> str:  # type: ignore[override]
        return str(self.message["type"])


def record_of(event: Event, serial: int | None) -> bytes:
    if isinstance(event, Symbols):
        flat, time = dumps(event.flat) if event.flat else b"", math.nan if event.time is None else event.time
        head = _RECORD.pack(
            _SYMBOLS, event.seq, event.start, time, len(event.symbols), event.warming, len(flat)
        )
        return b"".join((head, flat, event.means.tobytes(), event.symbols.tobytes()))
    if isinstance(event, Cuts):
        return _RECORD.pack(_CUTS, event.seq, 0, 0, event.cuts.shape[1], 0, 0) + event.cuts.tobytes()
    text = dumps({"type": event.type, **event.fields()})
    return _RECORD.pack(_OTHER, event.seq, serial, 0, 0, 0, len(text)) + text


def read_records(records: bytes, channels: int) -> Iterator[Numbered]:
    at = 0
    while at < len(records):
        kind, seq, start, time, rows, warming, size = _RECORD.unpack_from(records, at)
        at += _RECORD.size + size
        extra = orjson.loads(records[at - size : at]) if size else ()
        values = np.frombuffer(records, FLOAT, rows * channels, at).copy()
        at += values.nbytes
        if kind == _SYMBOLS:
            symbols = np.frombuffer(records, np.uint8, rows * channels, at).reshape(rows, channels)
            at += symbols.nbytes
            means = values.reshape(rows, channels)
            yield (
                Symbols(
                    seq, start, None if math.isnan(time) else time, symbols, means, warming, tuple(extra)
                ),
                None,
            )
        elif kind == _CUTS:
            yield Cuts(seq, values.reshape(channels, rows)), None
        else:
            message: Any = extra
            yield (
                Gap(seq, message["next"], message["reason"])
                if message["type"] == "gap"
                else Recorded(seq, message),
                start,
            )
