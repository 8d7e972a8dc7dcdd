"""The symbolizers of many keys as rows of one array, so that one call into numba serves them all.

While frames have the same keys, their samples are only packed, until one of the keys finishes a segment.
"""

import struct
from collections.abc import Hashable
from typing import Any

import numpy as np
from numba import boolean, int64, types

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.estimators import push_frames
from streamsax.core.jit import array_of, kernel
from streamsax.core.settings import Settings
from streamsax.core.symbolizer import Symbolizer
from streamsax.river.keys import Features, is_part, make_room, samples_in, shown

_LINE = 64
# A row opens with a cache line of its own counts, and then holds a symbolizer's buffer.
_FILLED, _LATEST, _BUFFER_BYTES = range(3)
_MOST_WAITING = 256


class Pool:
    def __init__(self, settings: Settings, most: int) -> None:
        self._settings, self._most, self._segment = settings, most, int(settings.segment)
        self._slots: dict[Hashable, int] = {}
        buffer = Symbolizer.within(settings).buffer
        self._rows = np.zeros((0, _LINE + -(-len(buffer) // _LINE) * _LINE), np.uint8)
        self._grow(2)
        # Slot 0 stays fresh, as the state of every key that has none yet.
        self._write(0, buffer, 0, MISSING)
        self._free = [1]
        self._waiting = self._last = b""
        self._follow(())

    def learn(self, x: Features) -> None:
        try:
            frame = self._pack(*x.values()) if tuple(x) == self._keys else self._pack_any(x)
        except struct.error:
            frame = self._pack_any(x)
        self._last = frame
        self._waiting += frame
        self._due -= 1
        if not self._due:
            self._settle()

    def view(self, x: Features) -> dict[Any, int]:
        if tuple(x) == self._keys:
            if self._due > 1:
                return self._shown.copy()
            try:
                return self._view_packed(self._pack(*x.values()))
            except struct.error:
                pass
        frame = samples_in(x)
        if tuple(frame) == self._keys:
            return self._shown.copy() if self._due > 1 else self._view_packed(self._pack(*frame.values()))
        if self._waiting:
            self._settle()
        last = dict(zip(self._keys, memoryview(self._last).cast("d"), strict=False))
        samples = b"" if is_part(frame, last) else struct.pack(f"{len(frame)}d", *frame.values())
        slots = np.array([self._slots.get(key, 0) for key in frame], np.int64)
        symbols = bytearray(len(frame))
        _take(self._rows, slots, samples, self._segment, False, symbols)
        return shown(frame, symbols)

    def learn_rows(self, keys: tuple[Hashable, ...], samples: Floats, times: list[Any]) -> Bytes:
        """Returns what each row showed once it was learnt."""
        self._follow(keys)
        symbols = bytearray(samples.size)
        _take(self._rows, self._own, samples.tobytes(), self._segment, True, symbols)
        self._last = samples[-1:].tobytes()
        self._settle()
        return np.frombuffer(symbols, np.uint8).reshape(samples.shape)

    def _view_packed(self, frame: bytes) -> dict[Any, int]:
        if frame == self._last:
            return self._shown.copy()
        _take(self._rows, self._own, self._waiting + frame, self._segment, False, self._symbols)
        return self._named(self._symbols)

    def _named(self, symbols: bytearray) -> dict[Any, int]:
        return shown(self._keys, symbols) if MISSING in symbols else dict(zip(self._keys, symbols))  # noqa: B905

    def _pack_any(self, x: Features) -> bytes:
        frame = samples_in(x)
        if (keys := tuple(frame)) != self._keys:
            self._follow(keys)
        return self._pack(*frame.values())

    def _settle(self) -> None:
        """Learn the frames that wait, and find how many can wait next."""
        self._due = _take(self._rows, self._own, self._waiting, self._segment, True, self._symbols)
        self._waiting, self._shown = b"", self._named(self._symbols)

    def _follow(self, keys: tuple[Hashable, ...]) -> None:
        """Expect frames with these keys."""
        if self._waiting:
            self._settle()
        slots = self._slots
        self._free += make_room(slots, keys, self._most)
        for key in keys:
            if key not in slots:
                slots[key] = self._fresh_slot()
        self._keys, self._own = keys, np.array([slots[key] for key in keys], np.int64)
        self._pack, self._symbols = struct.Struct(f"{len(keys)}d").pack, bytearray(len(keys))
        self._settle()

    def _fresh_slot(self) -> int:
        if not self._free:
            size = len(self._rows)
            self._grow(min(2 * size, self._most + 1))
            self._free = list(range(len(self._rows) - 1, size - 1, -1))
        slot = self._free.pop()
        self._rows[slot] = self._rows[0]
        return slot

    def _grow(self, count: int) -> None:
        width = self._rows.shape[1]
        room = np.zeros(count * width + _LINE, np.uint8)
        rows = room[-room.ctypes.data % _LINE :][: count * width].reshape(count, width)
        rows[: len(self._rows)] = self._rows
        self._rows = rows

    def _write(self, slot: int, buffer: Bytes, filled: int, latest: int) -> None:
        self._rows[slot, :_LINE].view(np.int64)[:3] = filled, latest, len(buffer)
        self._rows[slot, _LINE : _LINE + len(buffer)] = buffer

    def __reduce__(self) -> tuple[Any, ...]:
        """Each key's state in the library's own versioned form."""
        self._settle()
        symbolizer, states = Symbolizer.within(self._settings), {}
        for key, slot in self._slots.items():
            symbolizer.filled, latest, size = self._rows[slot, :_LINE].view(np.int64)[:3].tolist()
            symbolizer.buffer[:] = self._rows[slot, _LINE : _LINE + size]
            states[key] = symbolizer.to_bytes(), latest
        return _pool, (self._settings.changed(), self._most, states, self._keys, self._last)


def _pool(settings: dict[str, Any], most: int, states: Any, keys: Any, last: bytes) -> Pool:
    pool = Pool(Settings.of(settings), most)
    for key, (state, latest) in states.items():
        symbolizer = Symbolizer.from_bytes(state)
        pool._slots[key] = slot = pool._fresh_slot()
        pool._write(slot, symbolizer.buffer, symbolizer.filled, latest)
    pool._follow(keys)
    pool._last = last
    return pool


@kernel(
    array_of(np.uint8, 2),
    array_of(np.int64),
    types.Bytes(types.uint8, 1, "C", readonly=True),
    int64,
    boolean,
    types.ByteArray(types.uint8, 1, "C"),
)
def _take(rows: Bytes, slots: Any, packed: bytes, segment: int, learn: bool, shown: bytearray) -> int:
    """Give each slot its column of the frames: for good, or on a copy.

    ``shown`` gets the latest symbols as of each of the last frames, for as many as it has room. Returns
    how many frames more can pass before any slot finishes a segment.
    """
    width, due = len(slots), _MOST_WAITING
    if not width:
        return due
    samples = np.frombuffer(packed, np.float64)
    count, wanted = len(samples) // width, len(shown) // width
    column, nothing = np.empty((count, 1)), np.empty((0, 0))
    symbols = np.empty((count // segment + 1, 1), np.uint8)
    for index in range(width):
        counts = rows[slots[index], :_LINE].view(np.int64)
        buffer = rows[slots[index], _LINE : _LINE + counts[_BUFFER_BYTES]]
        filled, latest = counts[_FILLED], counts[_LATEST]
        done, left = divmod(filled + count, segment)
        if count and (learn or done):
            for row in range(count):
                column[row, 0] = samples[row * width + index]
            own = buffer if learn else buffer.copy()
            push_frames(own, column, nothing, 0.0, segment, filled, symbols[:done], nothing)
        for row in range(wanted):
            finished = (filled + count - wanted + row + 1) // segment
            shown[row * width + index] = symbols[finished - 1, 0] if finished else latest
        if learn:
            counts[_FILLED], counts[_LATEST] = left, symbols[done - 1, 0] if done else latest
        due = min(due, segment - left)
    return due
