"""Which messages have been taken already.

A broker sends again whatever was not acknowledged, and a crash can fall between a commit and its
acknowledgements. Times alone cannot tell such a backlog from a clock that was set back. So each message that
carries a time leaves a fingerprint, which is stored in the same transaction as its readings.
"""

import struct
from zlib import crc32

from streamsax.service.store import Store

REMEMBERED = 1 << 15
"""Messages: more than a broker is allowed to have in flight."""

_FINGERPRINT = struct.Struct("<q")


class Repeats:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.memo_limit = REMEMBERED * _FINGERPRINT.size
        self._older = {fingerprint for (fingerprint,) in _FINGERPRINT.iter_unpack(store.recent_memos())}
        self._newer: set[int] = set()

    def has_seen(self, epoch: int, time: float, payload: bytes) -> bool:
        """From now on, it has. ``epoch`` stands for the series, and so a reset forgets its messages."""
        # Unlike text, numbers have the same hash in every process.
        fingerprint = hash((epoch, time, crc32(payload)))
        if fingerprint in self._newer:
            return True
        was_seen = fingerprint in self._older
        if len(self._newer) >= REMEMBERED:
            self._older, self._newer = self._newer, set()
        self._newer.add(fingerprint)
        self._store.memo += _FINGERPRINT.pack(fingerprint)
        return was_seen
