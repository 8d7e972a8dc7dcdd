"""What happens to samples before they are averaged, as a list of stages.

A stage is called with frames and their clock, and returns new frames. If it has a ``state`` array, NaN
there means that it has seen nothing yet.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamsax.core import state
from streamsax.core.arrays import Floats
from streamsax.core.jit import kernel
from streamsax.core.settings import Settings

Clock = int | Floats
"""The first frame's number or, for timed segments, each frame's time."""
Stage = Callable[[Floats, Clock], Floats]


class Conditioner:
    """``difference``; then ``highpass``, ``notch`` and ``lowpass``; then ``clip``; then ``band``."""

    __slots__ = ("gain", "stages")

    def __init__(self, settings: Settings) -> None:
        self.stages: list[Stage] = []
        self.gain = 16.0
        """How much the stages can amplify the rounding of raw samples."""
        if settings.difference:
            self.stages.append(_Increase(len(settings.channels), settings.segment if settings.timed else 1))
        notches = [("notch", hertz) for hertz in settings.notch or ()]
        self._filter(settings, ("highpass", settings.highpass), *notches, ("lowpass", settings.lowpass))
        if limits := settings.clip:
            self.stages.append(lambda frames, _: np.where(np.isinf(frames), np.nan, frames.clip(*limits)))
        if settings.band:
            low, high = settings.band
            self._filter(settings, ("band", settings.band))
            # Rectifying leaves 2 / pi of a sine's amplitude.
            self.stages.append(lambda frames, _: np.abs(frames) * (np.pi / 2))
            self._filter(settings, ("envelope", min(low, max(high - low, low / 8)) / 2))

    def _filter(self, settings: Settings, *wanted: tuple[str, Any]) -> None:
        if any(hertz for _, hertz in wanted):
            from streamsax.core import filters

            sections = [filters.design(kind, hertz, settings.rate) for kind, hertz in wanted if hertz]
            self.stages += filters.pairs(sections, len(settings.channels))
            self.gain += sum(map(filters.rounding_gain, sections))

    def __call__(self, frames: Floats, clock: Clock) -> Floats:
        for stage in self.stages:
            frames = stage(frames, clock)
        return frames

    def save(self) -> list[Floats]:
        return [stage.state for stage in self.stages if hasattr(stage, "state")]

    def load(self, saved: list[Floats]) -> None:
        for own, theirs in zip(self.save(), saved, strict=True):
            state.restore(own, theirs)

    def restart(self) -> None:
        for own in self.save():
            own[:] = np.nan


def without(frames: Floats, missing: tuple[float, ...]) -> Floats:
    """The frames with NaN for each value that stands for no reading, sent as float64 or as float32."""
    narrowed = (float(np.float32(value)) for value in missing if abs(value) < 1e38)
    for value in {*missing, *narrowed}:
        frames = np.where(frames == value, np.nan, frames)
    return frames


class _Increase:
    """A meter's rise since its last reading, for each ``unit`` of the clock. A fall is a reset: NaN."""

    def __init__(self, channels: int, unit: float) -> None:
        self._unit = float(unit)
        self.state = np.full((2, channels), np.nan)

    def __call__(self, frames: Floats, clock: Clock) -> Floats:
        if isinstance(clock, int):
            clock = np.arange(clock, clock + len(frames), dtype=np.float64)
        return _increases(frames, clock, self._unit, self.state)


@kernel()
def _increases(frames: Floats, clock: Floats, unit: float, last: Floats) -> Floats:
    rises = np.full(frames.shape, np.nan)
    for row in range(len(frames)):
        for channel in range(frames.shape[1]):
            value = frames[row, channel]
            if abs(value) < np.inf:
                if value >= last[0, channel]:
                    rises[row, channel] = (value - last[0, channel]) * (
                        unit / (clock[row] - last[1, channel])
                    )
                last[0, channel], last[1, channel] = value, clock[row]
    return rises
