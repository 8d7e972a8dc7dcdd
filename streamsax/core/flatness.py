"""Which channels are flat or railed: those whose raw samples have all but stopped changing.

A channel's score rises by one with each repeated sample, up to twice the threshold, and falls by 16 with
each change. So a railed channel stays flat through one stray row, and recovers within a few live ones.
"""

import numpy as np
from numba import float64

from streamsax.core.arrays import Floats
from streamsax.core.jit import array_of, inline, kernel
from streamsax.core.lanes import (
    WIDTH,
    Lanes,
    count,
    finite,
    greater,
    lesser,
    load_first,
    mask_of,
    splat,
    store_first,
    where,
)
from streamsax.core.settings import Settings

_PENALTY = 16.0
_LAST, _SCORE, _PEAK = range(3)
# Rows taken at a time, which are too few to make a live channel flat, and how many of them are read first.
_HOP, _GLANCE = 56, 8

Record = tuple[Lanes, Lanes, Lanes, Lanes]
"""The last sample, the score, and its highest and lowest."""


class Flatness:
    __slots__ = ("_names", "_seen", "_threshold", "state")

    def __init__(self, settings: Settings) -> None:
        self._names = settings.channels
        self._threshold = max(64.0, (settings.rate or 0) / 2)
        self._seen = True
        self.state = np.zeros((3, len(self._names)))

    def watch(self, frames: Floats) -> None:
        self._seen = _score(frames, self._threshold, self.state) > 0

    def take(self) -> tuple[str, ...]:
        """The channels that have been flat since this was last called."""
        if not self._seen:
            return ()
        flat = tuple(self._names[index] for index in np.flatnonzero(self.state[_PEAK]))
        self.state[_PEAK] = 0
        return flat


@inline
def _scored(record: Record, frames: Floats, at: int, rows: range, threshold: float) -> Record:
    last, score, peak, trough = record
    channels = frames.shape[1]
    for row in rows:
        samples = load_first(frames, row * channels + at, channels - at)
        change = where(finite(samples), where(samples == last, 1.0, -_PENALTY), 0.0)
        score = lesser(greater(score + change, 0.0), 2 * threshold)
        last, peak, trough = (
            where(finite(samples), samples, last),
            greater(score, peak),
            lesser(score, trough),
        )
    return last, score, peak, trough


@kernel(array_of(np.float64, 2, readonly=True), float64, array_of(np.float64, 2))
def _score(frames: Floats, threshold: float, state: Floats) -> int:
    """Returns how many channels have a peak on record. Only one at the threshold or above is recorded."""
    length, channels = frames.shape
    flat = 0
    for at in range(0, channels, WIDTH):
        width = min(WIDTH, channels - at)
        last, score = (
            load_first(state, _LAST * channels + at, width),
            load_first(state, _SCORE * channels + at, width),
        )
        peak = load_first(state, _PEAK * channels + at, width)
        for first in range(0, length, _HOP):
            stop = min(first + _HOP, length)
            if stop - first == _HOP:
                # Assume the worst of all but the last rows. If even that falls to 0, so did the real score.
                worst = splat(np.nan), score + (_HOP - _GLANCE + 1 + _PENALTY), peak, splat(1.0)
                glanced = _scored(worst, frames, at, range(stop - _GLANCE, stop), threshold)
                if count(where(score + _HOP < threshold, glanced[3], 1.0) == 0.0) == width:
                    last, score = glanced[0], glanced[1]
                    continue
            last, score, peak, _ = _scored(
                (last, score, peak, score), frames, at, range(first, stop), threshold
            )
        store_first(state, _LAST * channels + at, width, last)
        store_first(state, _SCORE * channels + at, width, score)
        peak = where(mask_of((1 << width) - 1), where(peak < threshold, 0.0, peak), 0.0)
        store_first(state, _PEAK * channels + at, width, peak)
        flat += count(peak > 0.0)
    return flat
