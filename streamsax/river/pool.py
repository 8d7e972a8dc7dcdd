"""Keys in counted segments, whose states are `Rows`.

A call into numba costs more than all else. So the frames of keys that come together are only packed, until
one of the keys finishes a segment, and a frame that was viewed just before is not worked out again.
"""

import struct
from collections.abc import Hashable
from typing import Any

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.settings import Settings
from streamsax.river.frames import Features, is_part, make_room, samples_in, shown
from streamsax.river.rows import FRESH, Rows

Keys = tuple[Hashable, ...]


class _Group:
    """Keys that come together, and the packed frames of theirs that the rows have not learnt yet."""

    __slots__ = ("_symbols", "due", "keys", "pack", "shown", "slots", "symbols", "tried", "waiting")

    def __init__(self, keys: Keys, slots: list[int]) -> None:
        self.keys, self.slots = keys, np.array(slots, np.int64)
        self.pack = struct.Struct(f"{len(keys)}d").pack
        # Python reads the one faster, and numba the other.
        self._symbols = bytearray(len(keys))
        self.symbols = np.frombuffer(self._symbols, np.uint8)
        self.waiting, self.due = bytearray(), 0
        self.shown: dict[Any, int] = {}
        self.tried: tuple[bytes, int, dict[Any, int]] | None = None
        """A frame that was viewed, and what ``due`` and ``shown`` become if it is the next."""

    def named(self) -> dict[Any, int]:
        if MISSING in self._symbols:
            return shown(self.keys, self._symbols)
        return dict(zip(self.keys, self._symbols))  # noqa: B905


class Pool:
    def __init__(self, settings: Settings, most: int) -> None:
        self._settings, self._most, self._rows = settings, most, Rows(settings, most)
        self._slots: dict[Hashable, int] = {}
        self._groups: dict[Keys, _Group] = {}
        self._group_of: dict[Hashable, _Group] = {}
        """A key is in one group at most, so its frames stay in order."""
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
            tried, group.tried = group.tried, None
            if tried and tried[0] == frame:
                _, group.due, group.shown = tried
            else:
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
        group = _Group(tuple(frame), [self._slots.get(key, FRESH) for key in frame])
        samples = bytearray(b"" if is_part(frame, last) else group.pack(*frame.values()))
        self._rows.take(group.slots, samples, group.symbols, only_try_last=bool(samples))
        return group.named()

    def learn_rows(self, keys: Keys, samples: Floats, times: list[Any]) -> Bytes:
        """Returns what each row showed once it was learnt."""
        group, symbols = self._turn_to(keys), np.empty(samples.size, np.uint8)
        self._rows.take(group.slots, group.waiting + samples.data, symbols)
        group.waiting, self._last = bytearray(), samples[-1:].tobytes()
        self._settle(group)
        return symbols.reshape(samples.shape)

    def _view_packed(self, group: _Group, frame: bytes) -> dict[Any, int]:
        if group.due > 1 or (frame == self._last and group is self._latest):
            return group.shown.copy()
        due = self._rows.take(group.slots, group.waiting + frame, group.symbols, True)
        group.waiting.clear()
        symbols = group.named()
        group.tried = frame, due, symbols
        return symbols.copy()

    def _settle(self, group: _Group) -> None:
        """Learn the frames that wait, and find how many can wait next."""
        group.due = self._rows.take(group.slots, group.waiting, group.symbols)
        group.waiting.clear()
        group.shown, group.tried = group.named(), None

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
        self._rows.free += forgotten.values()
        for key in keys:
            slots[key] = slots.pop(key) if key in slots else self._rows.claim()
        group = self._groups[keys] = _Group(keys, [slots[key] for key in keys])
        self._group_of.update(dict.fromkeys(keys, group))
        self._settle(group)
        return group

    def __reduce__(self) -> tuple[Any, ...]:
        for group in self._groups.values():
            self._settle(group)
        states = {key: self._rows.save(slot) for key, slot in self._slots.items()}
        return _pool, (self._settings.changed(), self._most, states, self._latest.keys, self._last)


def _pool(settings: dict[str, Any], most: int, states: Any, keys: Any, last: bytes) -> Pool:
    pool = Pool(Settings.of(settings), most)
    pool._slots.update({key: pool._rows.load(*saved) for key, saved in states.items()})
    pool._turn_to(keys)
    pool._last = last
    return pool
