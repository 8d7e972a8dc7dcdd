"""A stream's commonest recent words, and where they occurred.

New words only go into a log, whose older half is dropped when it is full. River's HeavyHitters catch up
with the log when somebody asks, and name the candidates, which the log then counts and places exactly.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from river.sketch import HeavyHitters

from streamsax.core import checks, state
from streamsax.core.arrays import Floats, Ints
from streamsax.core.settings import checked

RECENT = 4096
"""Words in the log, for each of up to 16 channels."""
PLACES = 10
MAX_TOP = 100
_RAREST = 0.001


class FrequentWords:
    def __init__(self, names: Sequence[str], length: int) -> None:
        self._names = names
        entry = [
            ("channel", "<u2"),
            ("word", f"S{length}"),
            ("seq", "<i8"),
            ("start", "<i8"),
            ("time", "<f8"),
        ]
        self._log = np.zeros(RECENT * min(len(names), 16), entry)
        self._size = 0
        self._forget_counts()

    def _forget_counts(self) -> None:
        self._counted = 0
        self._hitters: list[HeavyHitters] = []

    def extend(self, channels: Ints, letters: bytes, seqs: Ints, starts: Ints, times: Floats) -> None:
        """Log words, whose letters are run together. Those with a missing symbol are left out."""
        new = np.empty(len(channels), self._log.dtype)
        new["channel"], new["word"] = channels, np.frombuffer(letters, new.dtype["word"])
        new["seq"], new["start"], new["time"] = seqs, starts, times
        if b"_" in letters:
            new = new[np.strings.find(new["word"], b"_") < 0]
        log, half = self._log, len(self._log) // 2
        while len(new):
            if self._size == len(log):
                log[:half], self._size = log[half:], half
                self._forget_counts()
            taken = min(len(new), len(log) - self._size)
            log[self._size : self._size + taken], new = new[:taken], new[taken:]
            self._size += taken

    def top(self, k: int) -> dict[str, list[dict[str, Any]]]:
        k = checked("k", checks.count(1, MAX_TOP), k)
        self._hitters = self._hitters or [HeavyHitters(_RAREST, _RAREST, 1.0) for _ in self._names]
        log = self._log[: self._size]
        unseen = log[self._counted :]
        for channel, word in zip(unseen["channel"].tolist(), unseen["word"].tolist(), strict=True):
            self._hitters[channel].update(word)
        self._counted = self._size
        return {
            name: _commonest(log[log["channel"] == channel], self._hitters[channel].most_common(4 * k))[:k]
            for channel, name in enumerate(self._names)
        }

    def save(self) -> Any:
        return self._log[: self._size].view(np.uint8)

    def load(self, saved: Any) -> None:
        entries = saved.view(self._log.dtype)
        self._size = len(entries)
        state.restore(self._log[: self._size], entries)
        state.require(entries["channel"] < len(self._names), "a word has no channel")


def _commonest(log: Any, candidates: list[tuple[Any, float]]) -> list[dict[str, Any]]:
    log = log[np.argsort(log["word"], kind="stable")]
    words = sorted(word for word, _ in candidates)
    firsts, ends = (np.searchsorted(log["word"], words, side).tolist() for side in ("left", "right"))
    found = [
        {
            "word": word.decode(errors="replace"),
            "count": end - first,
            "at": [
                {"seq": seq, "start": start, "time": None if math.isnan(time) else time}
                for *_, seq, start, time in log[max(first, end - PLACES) : end].tolist()
            ],
        }
        for word, first, end in zip(words, firsts, ends, strict=True)
    ]
    return sorted(found, key=lambda entry: -entry["count"])
