"""The rules for streams that stamp every frame, as LSL's do, live or recorded."""

from collections.abc import Iterable

import numpy as np

from streamsax.core.arrays import Floats, Ints
from streamsax.sources.table import tidy

DROPOUT_SECONDS = 1.0


def dropouts(times: Floats, before: float, rate: float | None) -> list[int]:
    """The frames that follow a silence too long to be jitter. An irregular stream has none."""
    if not rate:
        return []
    return np.flatnonzero(np.diff(times, prepend=before) > DROPOUT_SECONDS + 2 / rate).tolist()


def nearest_frames(times: Floats, moments: Floats) -> Ints:
    """The frame nearest to each moment, by the frames' own stamps: a headset's stated rate is never exact.

    >>> nearest_frames(np.arange(10_000) / 127, np.array([60.0]))
    array([7620])
    """
    times = np.maximum.accumulate(times)
    after = np.minimum(np.searchsorted(times, moments), len(times) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(moments - times[before] < times[after] - moments, before, after)


def marker_label(cells: Iterable[str | float]) -> str:
    return tidy(" ".join(cell if isinstance(cell, str) else f"{cell:.15g}" for cell in cells))


def is_markers(kind: str, channel_format: str) -> bool:
    return channel_format == "string" or kind.lower() in ("markers", "marker", "events", "triggers")
