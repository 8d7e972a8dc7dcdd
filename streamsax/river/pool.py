"""The symbolizers of many keys as rows of one array, so that one call into numba serves them all.

The frames of keys that come together are only packed, until one of the keys finishes a segment.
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

Keys = tuple[Hashable, ...]


class _Group:
    """Keys that come together, and the packed frames of theirs that have not been learnt yet."""

    __slots__ = ("due", "keys", "pack", "shown", "slots", "symbols", "waiting")

    def __init__(self, keys: Keys, slots: list[int]) -> None:
        self.keys, self.slots = keys, np.array(slots, np.int64)
        self.pack, self.symbols = struct.Struct(f"{len(keys)}d").pack, bytearray(len(keys))
        self.waiting, self.due = b"", 0
        self.shown: dict[Any, int] = {}

    def named(self) -> dict[Any, int]:
        if MISSING in self.symbols:
            return shown(self.keys, self.symbols)
        return dict(zip(self.keys, self.symbols))  # noqa: B905


class Pool:
    def __init__(self, settings: Settings, most: int) -> None:
        self._settings, self._most, self._segment = settings, most, int(settings.segment)
        self._slots: dict[Hashable, int] = {}
        self._groups: dict[Keys, _Group] = {}
        self._group_of: dict[Hashable, _Group] = {}
        """A key is in one group at most, so its frames stay in order."""
        buffer = Symbolizer.within(settings).buffer
        self._rows = np.zeros((0, _LINE + -(-len(buffer) // _LINE) * _LINE), np.uint8)
        self._grow(2)
        # Slot 0 stays fresh, as the state of every key that has none yet.
        self._write(0, buffer, 0, MISSING)
        self._free = [1]
        self._last = b""
        """The frame that was learnt last, which was of the group ``_latest``."""
        self._latest = self._form(())

    def learn(self, x: Features) -> None:
        group = self._latest
        try:
            frame = group.pack(*x.values()) if tuple(x) == group.keys else None
        except struct.error:
            frame = None
        if frame is None:
            samples = samples_in(x)
            group = self._turn_to(tuple(samples))
            frame = group.pack(*samples.values())
        self._last = frame
        group.waiting += frame
        group.due -= 1
        if not group.due:
            self._settle(group)

    def view(self, x: Features) -> dict[Any, int]:
        keys = tuple(x)
        if group := self._latest if keys == self._latest.keys else self._groups.get(keys):
            if group.due > 1:
                return group.shown.copy()
            try:
                return self._view_packed(group, group.pack(*x.values()))
            except struct.error:
                pass
        frame = samples_in(x)
        if group := self._groups.get(tuple(frame)):
            return self._view_packed(group, group.pack(*frame.values()))
        for key in frame:
            if (owner := self._group_of.get(key)) and owner.waiting:
                self._settle(owner)
        last = dict(zip(self._latest.keys, memoryview(self._last).cast("d"), strict=False))
        group = _Group(tuple(frame), [self._slots.get(key, 0) for key in frame])
        samples = b"" if is_part(frame, last) else group.pack(*frame.values())
        _take(self._rows, group.slots, samples, self._segment, False, group.symbols)
        return group.named()

    def learn_rows(self, keys: Keys, samples: Floats, times: list[Any]) -> Bytes:
        """Returns what each row showed once it was learnt."""
        group, symbols = self._turn_to(keys), bytearray(samples.size)
        _take(self._rows, group.slots, group.waiting + samples.tobytes(), self._segment, True, symbols)
        group.waiting, self._last = b"", samples[-1:].tobytes()
        self._settle(group)
        return np.frombuffer(symbols, np.uint8).reshape(samples.shape)

    def _view_packed(self, group: _Group, frame: bytes) -> dict[Any, int]:
        if group.due > 1 or (frame == self._last and group is self._latest):
            return group.shown.copy()
        _take(self._rows, group.slots, group.waiting + frame, self._segment, False, group.symbols)
        return group.named()

    def _settle(self, group: _Group) -> None:
        """Learn the frames that wait, and find how many can wait next."""
        group.due = _take(self._rows, group.slots, group.waiting, self._segment, True, group.symbols)
        group.waiting, group.shown = b"", group.named()

    def _turn_to(self, keys: Keys) -> _Group:
        if keys != self._latest.keys:
            if group := self._groups.get(keys):
                slots = self._slots
                for key in keys:
                    slots[key] = slots.pop(key)
            self._latest = group or self._form(keys)
        return self._latest

    def _form(self, keys: Keys) -> _Group:
        slots, forgotten = self._slots, make_room(self._slots, keys, self._most)
        for key in (*forgotten, *keys):
            if former := self._group_of.get(key):
                if former.waiting:
                    self._settle(former)
                del self._groups[former.keys]
                for member in former.keys:
                    del self._group_of[member]
        self._free += forgotten.values()
        for key in keys:
            slots[key] = slots.pop(key, 0) or self._fresh_slot()
        group = self._groups[keys] = _Group(keys, [slots[key] for key in keys])
        self._group_of.update(dict.fromkeys(keys, group))
        self._settle(group)
        return group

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
        for group in self._groups.values():
            self._settle(group)
        symbolizer, states = Symbolizer.within(self._settings), {}
        for key, slot in self._slots.items():
            symbolizer.filled, latest, size = self._rows[slot, :_LINE].view(np.int64)[:3].tolist()
            symbolizer.buffer[:] = self._rows[slot, _LINE : _LINE + size]
            states[key] = symbolizer.to_bytes(), latest
        return _pool, (self._settings.changed(), self._most, states, self._latest.keys, self._last)


def _pool(settings: dict[str, Any], most: int, states: Any, keys: Any, last: bytes) -> Pool:
    pool = Pool(Settings.of(settings), most)
    for key, (state, latest) in states.items():
        symbolizer = Symbolizer.from_bytes(state)
        pool._slots[key] = slot = pool._fresh_slot()
        pool._write(slot, symbolizer.buffer, symbolizer.filled, latest)
    pool._turn_to(keys)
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
