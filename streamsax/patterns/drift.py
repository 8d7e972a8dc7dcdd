"""A stream's step that reports lasting changes of level or spread, by river's ADWIN.

Fed raw samples, ADWIN depends on their units and takes every crest of a rhythm for a change. So it gets
one value a window, standardised by the period since the last change and limited, so that a glitch is none.
"""

import math
from collections import deque
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
from numba import int64
from river.drift import ADWIN

from streamsax.core import checks, state
from streamsax.core.arrays import Floats
from streamsax.core.events import Event
from streamsax.core.jit import array_of, kernel
from streamsax.core.moments import from_sums, mean_and_std
from streamsax.core.settings import Settings
from streamsax.core.tally import RELATIVE_ROUNDING
from streamsax.patterns.steps import Run

CALIBRATION = 8
MEMORY = 1024
"""In windows. The older half is dropped when it is full."""
_LIMIT = 3.0
_CHECK_EVERY = 2
_LAG = 32
_CHANGES = ("level", "spread")


@dataclass(slots=True)
class Drift(Event):
    """By frame ``start`` a channel's ``change``, its mean or its std in a window, has moved for good."""

    type = "drift"
    start: int
    time: float | None
    channel: str
    change: str
    before: float
    after: float


@kernel(array_of(np.float64, 2), array_of(np.float64, 2, readonly=True), int64, int64)
def _window_moments(sums: Floats, frames: Floats, filled: int, window: int) -> Floats:
    """``(windows finished, channels, 2)`` means and stds. ``sums`` are those of the open window."""
    moments = np.empty(((filled + len(frames)) // window, len(sums), 2))
    for channel in range(len(sums)):
        own = sums[channel]
        origin, weight, total, squares = own[0], own[1], own[2], own[3]
        left, done = window - filled, 0
        for sample in frames[:, channel]:
            if abs(sample) < np.inf:
                origin = origin if weight else sample
                weight, total, squares = (
                    weight + 1,
                    total + (sample - origin),
                    squares + (sample - origin) ** 2,
                )
            left -= 1
            if not left:
                found = mean_and_std(from_sums(origin, weight, total, squares))
                moments[done, channel, 0], moments[done, channel, 1] = found
                weight, total, squares, left, done = 0.0, 0.0, 0.0, window, done + 1
        # One by one, since assigning a row takes seconds to compile.
        own[0], own[1], own[2], own[3] = origin, weight, total, squares
    return moments


class _Period:
    """One channel since its last change. The detectors follow from the values fed, which are saved."""

    def __init__(self, usual: Any = (), early: Any = (), fed: Any = (), lately: Any = ()) -> None:
        self.usual: list[float] = list(usual)
        """Once calibrated: windows seen, their level, their spread, and the variance of all samples."""
        self.early: list[list[float]] = list(early)
        self.lately: deque[list[float]] = deque(lately, _LAG)
        """The usual level and spread as they were: a change drags them along before it is found."""
        self.fed: list[list[float]] = []
        self._refeed(fed)

    def _refeed(self, values: list[list[float]]) -> None:
        self.fed = list(values)
        self._detectors = [ADWIN(clock=_CHECK_EVERY) for _ in _CHANGES]
        for pair in values:
            self._detectors[0].update(pair[0])
            self._detectors[1].update(pair[1])

    def _calibrate(self) -> None:
        level, spread = (median(column) for column in zip(*self.early, strict=True))
        wander = median(abs(mean - level) for mean, _ in self.early)
        self.usual, self.early = [CALIBRATION, level, spread, spread * spread + 2 * wander * wander], []

    def learn(self, mean: float, std: float) -> tuple[str, float, float] | None:
        """Take a window. Returns what has changed, if anything, from what and to what."""
        if not self.usual:
            self.early.append([mean, std])
            if len(self.early) >= CALIBRATION:
                self._calibrate()
            return None
        seen, level, spread, variance = self.usual
        # A constant has no spread to go by, so there any change beyond rounding is a large one.
        scale = max(math.sqrt(variance), 1e3 * RELATIVE_ROUNDING * abs(level), 1e-150)
        rise = max(-_LIMIT, min((mean - level) / scale, _LIMIT))
        swell = max(-_LIMIT, min((std - spread) / scale, _LIMIT))
        if len(self.fed) >= MEMORY:
            self._refeed(self.fed[MEMORY // 2 :])
        self.fed.append([rise, swell])
        self.lately.append([level, spread])
        of_level, of_spread = self._detectors
        of_level.update(rise)
        of_spread.update(swell)
        if of_level.drift_detected:
            return _CHANGES[0], self.lately[0][0], mean
        if of_spread.drift_detected:
            return _CHANGES[1], self.lately[0][1], std
        seen, rise, own = min(seen + 1, MEMORY), rise * scale, spread + swell * scale
        variance += (own * own + rise * rise - variance) / seen
        self.usual = [seen, level + rise / seen, spread + swell * scale / seen, variance]
        return None


class Drifts:
    def __init__(self, settings: Settings) -> None:
        self._names, self._window = settings.channels, settings.window_samples
        self._periods = [_Period() for _ in self._names]
        self._sums, self._filled = np.zeros((len(self._names), 4)), 0

    def push(self, run: Run) -> list[Event]:
        moments = _window_moments(self._sums, run.samples, self._filled, self._window)
        row, self._filled = -1 - self._filled, (self._filled + len(run.samples)) % self._window
        events: list[Event] = []
        for window in moments.tolist():
            row += self._window
            for channel, (mean, std) in enumerate(window):
                if math.isfinite(mean) and (found := self._periods[channel].learn(mean, std)):
                    events.append(Drift(*run.locate(row), self._names[channel], *found))
                    self._periods[channel] = _Period()
        return events

    def interrupt(self) -> list[Event]:
        self._sums[:] = self._filled = 0
        return []

    def flush(self) -> list[Event]:
        return []

    def save(self) -> state.State:
        periods = [
            [np.array(part, float) for part in (p.usual, p.early, p.fed, p.lately)] for p in self._periods
        ]
        return {"sums": self._sums, "filled": self._filled, "periods": periods}

    def load(self, saved: Any) -> None:
        state.restore(self._sums, saved["sums"])
        self._filled = checks.count(0, self._window - 1)(saved["filled"])
        for channel, (usual, *rest) in zip(range(len(self._names)), saved["periods"], strict=True):
            is_sound = usual.shape == (4,) and usual[0] >= CALIBRATION and not usual[3] < 0
            state.require(usual.shape == (0,) or is_sound, "a period is wrong")
            pairs = (part.reshape(-1, 2).tolist() for part in rest)
            self._periods[channel] = _Period(usual.tolist(), *pairs)
