"""The source times of counted frames. They label symbols and reveal clock resets, and decide nothing else."""

import math

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core.arrays import Floats, as_numbers, for_kernels
from streamsax.core.checks import LATEST_TIME, in_seconds
from streamsax.core.errors import InputError
from streamsax.core.settings import Settings

# Smaller steps back are jitter, as when a driver refits its clock.
RESET_STEP = 0.25

Times = float | Floats | None
"""None; the first frame's time; or one for each frame."""


def as_times(times: ArrayLike, frames: int) -> float | Floats:
    """Checked times, in seconds. NaN stands for a frame without one."""
    if isinstance(times, float) and abs(times) <= LATEST_TIME:
        return float(times)
    seconds = for_kernels(as_numbers(in_seconds(times), "times"))
    if seconds.ndim and seconds.shape != (frames,):
        raise InputError(f"there are {frames} frames, but times has the shape {seconds.shape}")
    if (wild := (seconds > LATEST_TIME) | (seconds < -LATEST_TIME)).any():
        raise InputError(f"times are seconds, up to {LATEST_TIME:g}, not {seconds[wild][0]:g}")
    return seconds if seconds.ndim else float(seconds)


def time_of(offset: int, times: Times, rate: float | None) -> float | None:
    """The time of the frame so far from the first: as stated, or else by the rate from the nearest."""
    if isinstance(times, np.ndarray):
        nearest = min(max(offset, 0), len(times) - 1)
        offset, times = offset - nearest, float(times[nearest])
    if times is None or times != times:
        return None
    return times + offset / rate if rate else times


def find_resets(times: float | Floats, last: float) -> tuple[list[int], float]:
    """The frames at which the clock steps back, given the last time before these; and the new last time."""
    if isinstance(times, float):
        return [0] if times < last - RESET_STEP else [], last if math.isnan(times) else times
    stated = np.flatnonzero(times == times)
    known = np.concatenate([[last], times[stated]])
    return stated[np.diff(known) < -RESET_STEP].tolist(), float(known[-1])


def locate_segment(
    settings: Settings, known: tuple[int, int, float | None], seq: int
) -> tuple[int, float | None]:
    """The first frame and the time of segment ``seq``, from the same three of another."""
    known_seq, start, time = known
    segments = seq - known_seq
    if settings.timed:  # Patterns count timed segments where they would count frames.
        return seq, None if time is None else time + segments * settings.segment
    frames = segments * int(settings.segment)
    return start + frames, time_of(frames, time, settings.rate)
