"""Which messages have been taken already.

A broker sends again whatever was not acknowledged, and a crash can fall between a commit and its
acknowledgements. Times alone cannot tell such a backlog from a clock that was set back. So each message that
carries a time leaves a fingerprint, which is stored in the same transaction as its readings.
"""

import struct
from array import array
from zlib import crc32

from streamsax.service.store import Store

REMEMBERED = 1 << 15
"""Messages: more than a broker is allowed to have in flight."""

_FINGERPRINT = struct.Struct("<q")
_SLOTS = 2 * REMEMBERED


class Repeats:
    """Two generations, each a hash table that is at most half full. Sets would take six times the memory."""

    def __init__(self, store: Store) -> None:
        self._store = store
        store.memo_limit = REMEMBERED * _FINGERPRINT.size
        self._older, self._newer, self._count = _empty_table(), _empty_table(), 0
        for (fingerprint,) in _FINGERPRINT.iter_unpack(store.recent_memos()[-store.memo_limit :]):
            self._older[_slot_for(self._older, fingerprint)] = fingerprint

    def has_seen(self, epoch: int, time: float, payload: bytes) -> bool:
        """From now on, it has. ``epoch`` stands for the series, and so a reset forgets its messages."""
        # Unlike text, numbers have the same hash in every process.
        fingerprint = hash((epoch, time, crc32(payload)))
        slot = _slot_for(self._newer, fingerprint)
        if self._newer[slot]:
            return True
        was_seen = self._older[_slot_for(self._older, fingerprint)] != 0
        self._newer[slot] = fingerprint
        self._store.memo += _FINGERPRINT.pack(fingerprint)
        self._count += 1
        if self._count == REMEMBERED:
            self._older, self._newer, self._count = self._newer, _empty_table(), 0
        return was_seen


def _empty_table() -> "array[int]":
    return array("q", [0]) * _SLOTS


def _slot_for(table: "array[int]", fingerprint: int) -> int:
    """Where it is, or else the empty slot where it would go."""
    slot = fingerprint % _SLOTS
    while table[slot] and table[slot] != fingerprint:
        slot = (slot + 1) % _SLOTS
    return slot
