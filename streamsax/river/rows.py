"""Symbolizers of one channel as rows of one array, so that one call into numba serves many."""

from typing import Any

import numpy as np
from numba import boolean, int64, types

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.estimators import aligned_zeros, parts, symbolize
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.segments import tally_tile
from streamsax.core.settings import Settings
from streamsax.core.symbolizer import Symbolizer
from streamsax.core.tally import new_summaries

FRESH = 0
"""The slot that never learns, and so stands for every key that has no state yet."""

_SCRATCH = 1
_LINE = 64
# A row holds a cache line with two counts and its latest symbol, and then a symbolizer's buffer.
_FILLED, _BUFFER_BYTES = range(2)
_LATEST_AT = 16
_RUN = 64
_MOST_WAITING = 256


class Rows:
    """Up to ``most`` slots can be in use."""

    def __init__(self, settings: Settings, most: int) -> None:
        self._settings, self._segment, self._most = settings, int(settings.segment), most
        symbolizer = Symbolizer.within(settings)
        self._rows = _aligned(2, _LINE + -(-len(symbolizer.buffer) // _LINE) * _LINE)
        self._write(FRESH, symbolizer, MISSING)
        self.free: list[int] = []

    def take(self, slots: Any, frames: bytearray, shown: Bytes, only_try_last: bool = False) -> int:
        """Give each slot its column of the packed frames.

        ``shown`` gets the latest symbols as of each of the last frames, for as many as it has room. Returns
        how many frames more can wait, at most until one of the slots finishes a segment.
        """
        return _take(self._rows, slots, frames, self._segment, only_try_last, shown)

    def claim(self) -> int:
        """A slot with a fresh state."""
        if not self.free:
            size, width = self._rows.shape
            rows = _aligned(min(2 * size, self._most + 2), width)
            rows[:size] = self._rows
            self._rows, self.free = rows, list(range(len(rows) - 1, size - 1, -1))
        slot = self.free.pop()
        self._rows[slot] = self._rows[FRESH]
        return slot

    def save(self, slot: int) -> tuple[bytes, int]:
        """Its state in the library's own versioned form, and its latest symbol."""
        row, symbolizer = self._rows[slot], Symbolizer.within(self._settings)
        symbolizer.filled = int(row.view(np.int64)[_FILLED])
        symbolizer.buffer[:] = row[_LINE : _LINE + len(symbolizer.buffer)]
        return symbolizer.to_bytes(), int(row[_LATEST_AT])

    def load(self, state: bytes, latest: int) -> int:
        slot = self.claim()
        self._write(slot, Symbolizer.from_bytes(state), latest)
        return slot

    def _write(self, slot: int, symbolizer: Symbolizer, latest: int) -> None:
        row, size = self._rows[slot], len(symbolizer.buffer)
        row.view(np.int64)[:2] = symbolizer.filled, size
        row[_LATEST_AT], row[_LINE : _LINE + size] = latest, symbolizer.buffer


def _aligned(count: int, width: int) -> Bytes:
    return aligned_zeros(count * width).reshape(count, width)


@inline
def _push(row: Bytes, column: Floats, segment: int, summaries: Floats) -> None:
    """Samples that go no further than the end of the open segment."""
    counts, nothing = row[:_LINE].view(np.int64), column[:0]
    buffer = row[_LINE : _LINE + counts[_BUFFER_BYTES]]
    tallies = parts(buffer, 1)[2]
    _, done, segment_step, channel_step = tally_tile(
        column, nothing, 0.0, segment, counts[_FILLED], 1, tallies, summaries
    )
    counts[_FILLED] = 0 if done else counts[_FILLED] + len(column)
    if done:
        latest = row[_LATEST_AT : _LATEST_AT + 1].reshape(1, 1)
        symbolize(buffer, summaries, segment_step, channel_step, latest, nothing)


@inline
def _copy(source: Any, target: Any) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@helper
def _take_each(
    rows: Bytes,
    slots: Any,
    frames: Floats,
    segment: int,
    only_try_last: bool,
    shown: Bytes,
    column: Floats,
    summaries: Floats,
) -> int:
    """Apart from `_take`, since counting references to these views would take most of the time."""
    width, due = len(slots), _MOST_WAITING
    learnt, unshown = len(frames) - only_try_last, len(frames) - len(shown) // width
    for index in range(width):
        row = rows[slots[index]]
        left, held = segment - row[:_LINE].view(np.int64)[_FILLED], 0
        shown[index] = row[_LATEST_AT]
        for frame in range(len(frames)):
            column[held, 0] = frames[frame, index]
            left, held = left - 1, held + 1
            if frame == learnt and not left:
                _copy(row.view(np.int64), rows[_SCRATCH].view(np.int64))
                row = rows[_SCRATCH]
            if not left or held == _RUN or frame == learnt - 1:
                _push(row, column[:held], segment, summaries)
                left, held = left or segment, 0
            shown[max(frame - unshown, 0) * width + index] = row[_LATEST_AT]
        due = min(due, left)
    return due


@kernel(
    array_of(np.uint8, 2),
    array_of(np.int64),
    types.ByteArray(types.uint8, 1, "C"),
    int64,
    boolean,
    array_of(np.uint8),
)
def _take(rows: Bytes, slots: Any, packed: bytearray, segment: int, only_try_last: bool, shown: Bytes) -> int:
    if not len(slots):
        return _MOST_WAITING
    samples = np.frombuffer(packed, np.float64)
    frames = samples.reshape(len(samples) // len(slots), len(slots))
    return _take_each(
        rows, slots, frames, segment, only_try_last, shown, np.empty((_RUN, 1)), new_summaries(1, 1)
    )
