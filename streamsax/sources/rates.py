"""The rate that frames' times imply."""

from collections.abc import Sequence

import numpy as np

from streamsax.core.arrays import Floats

_USUAL = [10, 20, 25, 30, 32, 50, 52, 60, 64, 100, 120, 125, 128, 160, 200, 220, 250, 256, 300, 400]
_USUAL += [500, 512, 600, 1000, 1024, 1200, 2000, 2048, 4000, 4096, 5000, 8000, 8192, 10000, 16000]


def rate_of(times: Floats | Sequence[float]) -> float | None:
    """The rate of frames that come regularly, though their times be rounded, bunched or interrupted.

    >>> rate_of(np.round(np.arange(1000) / 256, 3)), rate_of([0, 10, 20, 30]), rate_of([0, 10, 15, 90])
    (256.0, 0.1, None)
    """
    times = np.asarray(times, np.float64)[:50_000]
    steps = np.diff(times)
    if len(steps) < 2 or not np.isfinite(steps).all():
        return None
    usual = float(np.median(steps))
    steady = np.abs(steps - usual) < usual * 0.4
    if steady.all() or (usual > 0.05 and steady.mean() >= 0.9):
        return _rounded(1 / steps[steady].mean(), max(2e-3, steps[steady].std() / usual / steady.sum() * 4))
    if len(steps) < 32:
        return None
    # The frame before a long step was the last of its bunch, and so has the truest time.
    windows = np.array_split(np.arange(len(steps)), 8)
    edges = np.array([window[np.argmax(steps[window])] for window in windows])
    periods = (times[edges[2:]] - times[edges[:-2]]) / (edges[2:] - edges[:-2])
    period = float(np.median(periods))
    if not 0 < period < 0.6 or np.mean(np.abs(periods - period) < 0.03 * period) < 0.5:
        return None
    return _rounded(1 / period, 0.01)


def _rounded(rate: float, tolerance: float) -> float | None:
    if not 1e-9 <= rate <= 1e9:
        return None
    usual = min(_USUAL, key=lambda usual: abs(usual - rate))
    candidates = [usual, round(rate)] if rate >= 1 else [1 / round(1 / rate)]
    near = [candidate for candidate in candidates if abs(candidate - rate) <= tolerance * rate]
    return float(near[0] if near else f"{rate:.4g}")
