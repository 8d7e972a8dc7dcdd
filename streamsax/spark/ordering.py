"""Puts one stream's rows of frames in order, by their offsets.

- Frames that have been seen before are dropped, even where rows overlap only in part.
- Frames beyond a hole wait. When too many do, the first hole is given up, and its frames are lost.
- Frames that come for a hole after that are late.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from streamsax.core import state
from streamsax.core.arrays import Floats

# Late frames for older holes than these are counted as repeats.
_REMEMBERED_HOLES = 32


class Chunk(NamedTuple):
    offset: int
    frames: Floats
    time: float = math.nan

    @property
    def end(self) -> int:
        return self.offset + len(self.frames)


class Queue:
    def __init__(self, rate: float | None = None) -> None:
        self.next = 0
        """The offset of the first frame that has been neither released nor given up."""
        self._rate = rate or math.nan
        self._chunks: list[Chunk] = []
        self._holes: list[tuple[int, int]] = []

    @property
    def waiting(self) -> int:
        return sum(len(chunk.frames) for chunk in self._chunks)

    def admit(self, chunks: Iterable[Chunk]) -> tuple[int, int]:
        """Returns how many frames were dropped as late, and as repeated."""
        ordered = sorted([*self._chunks, *chunks], key=lambda chunk: chunk.offset)
        if len({chunk.offset for chunk in ordered}) < len(ordered):
            # Where rows disagree, the winner must not depend on the order of a shuffle.
            ordered.sort(key=lambda chunk: (chunk.offset, chunk.frames.tobytes(), repr(chunk.time)))
        self._chunks, covered, late, dropped = [], self.next, 0, 0
        for chunk in ordered:
            if (seen := min(covered, chunk.end) - chunk.offset) > 0:
                dropped += seen
                late += sum(max(min(b, chunk.end) - max(a, chunk.offset), 0) for a, b in self._holes)
                chunk = Chunk(chunk.offset + seen, chunk.frames[seen:], chunk.time + seen / self._rate)
            if len(chunk.frames):
                self._chunks.append(chunk)
                covered = chunk.end
        return late, dropped - late

    def release(self, most_waiting: int) -> list[tuple[int, list[Chunk]]]:
        """Each unbroken run that is due, after the count of frames that are lost before it."""
        runs: list[tuple[int, list[Chunk]]] = []
        waiting, taken = self.waiting, 0
        for chunk in self._chunks:
            if lost := chunk.offset - self.next:
                if waiting <= most_waiting:
                    break
                self._holes = [*self._holes[1 - _REMEMBERED_HOLES :], (self.next, chunk.offset)]
            if lost or not runs:
                runs.append((lost, []))
            runs[-1][1].append(chunk)
            self.next, waiting, taken = chunk.end, waiting - len(chunk.frames), taken + 1
        del self._chunks[:taken]
        return runs

    def give_up_start(self) -> int:
        """Stop waiting for what came before the first row. Returns how many frames that is."""
        lost = self._chunks[0].offset if self._chunks and not self.next else 0
        if lost:
            self.next, self._holes = lost, [(0, lost)]
        return lost

    def save(self) -> state.State:
        saved: state.State = {"next": self.next, "holes": self._holes}
        if self._chunks:
            saved["places"] = np.array([(c.offset, len(c.frames), c.time) for c in self._chunks], np.float64)
            saved["frames"] = np.concatenate([chunk.frames for chunk in self._chunks])
        return saved

    def load(self, saved: Any) -> None:
        self.next, self._holes = int(saved["next"]), [(int(a), int(b)) for a, b in saved["holes"]]
        row = 0
        for offset, count, time in saved["places"].tolist() if "places" in saved else ():
            self._chunks.append(Chunk(int(offset), saved["frames"][row : row + int(count)], time))
            row += int(count)
