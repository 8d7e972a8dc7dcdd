"""What is known so far about each window's nearest neighbour, in a search for discords or motifs.

Distances are Euclidean, between z-normalised windows that do not overlap. The search ranks windows by
correlation ``r``, since the distance is ``sqrt(2 * window * (1 - r))``.
"""

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import checks
from streamsax.core.arrays import Floats, as_columns
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import checked
from streamsax.core.tally import RELATIVE_ROUNDING
from streamsax.patterns import correlation
from streamsax.patterns.correlation import BEST, NORM, SAMPLE, SCALE, STRIP

TIE = 1e-11
"""Correlations this close are equal but for rounding, and the earlier window wins."""
COUNT = checks.count(1, 10**9)


class Profile:
    """A series, cut into blocks of windows. A block is complete once it has been swept to its `reach`."""

    def __init__(self, x: ArrayLike, window: int, block_windows: int) -> None:
        columns, _ = as_columns(x)
        if columns.shape[1] != 1:
            raise InputError(f"x must be one channel, such as x[:, 0], but has shape {columns.shape}")
        self.window: int = checked("window", checks.count(2, 10**9), window)
        if 2 * self.window > len(columns):
            raise SettingError(
                f"window must be at most half of the {len(columns)} frames, so that two fit, not {window}"
            )
        self.count = len(columns) - self.window + 1
        self.block = min(self.count, block_windows * max(self.window, 64))
        self._describe(columns[:, 0])

    def _describe(self, series: Floats) -> None:
        present, window = np.isfinite(series), self.window
        # A missing sample repeats the one before, to keep sums finite. Its windows take no part.
        held = series[np.maximum.accumulate(np.where(present, np.arange(len(series)), present.argmax()))]
        held = held if present.any() else np.zeros(len(series))
        held = np.ldexp(held, -np.frexp(abs(held).max())[1])
        # Tiles reach past both ends.
        self._margin = margin = 2 * STRIP
        self._table = np.zeros((correlation.ROWS, len(series) + 2 * margin))
        self._table[SAMPLE] = np.pad(held - np.median(held), margin, "edge")
        self._fresh = correlation.describe(self._table, window)
        self._samples = self._table[SAMPLE, margin:]

        self._table[SCALE], self._table[BEST] = np.nan, -np.inf
        own = self._table[:, margin : margin + self.count]
        norms, self._scales = own[NORM], own[SCALE]
        self.best: Floats = own[BEST]
        missing = np.concatenate([[0], np.cumsum(~present)])
        whole = missing[window:] == missing[:-window]
        rounding = RELATIVE_ROUNDING * np.sqrt(window) * abs(held[: self.count])
        self.flat = whole & (norms <= rounding)
        self.shaped = whole & ~self.flat
        self._scales[self.shaped] = 1 / norms[self.shaped]
        self._blur = rounding * self._scales

    def reach(self, top: int) -> int:
        """How many strips lie between the block at ``top`` and the farther end of the series."""
        farthest = max(self.count - top, min(self.count, top + self.block))
        return max(0, -(-(farthest - self.window) // STRIP))

    def sweep(self, top: int, near: int, far: int, *, both_ways: bool) -> None:
        """Pair the block at ``top`` with the windows ``near`` up to ``far`` strips later, or earlier too."""
        rows, margin = min(self.block, self.count - top), self._margin
        first = margin if both_ways else margin + top + rows
        columns = first, margin + self.count
        correlation.sweep(self._table, self._fresh, self.window, margin + top, rows, near, far, *columns)

    def correlations(self, start: int) -> Floats:
        """Of a shaped window with each window, and -inf where that is not shaped or overlaps it."""
        margin = self._margin
        row = correlation.covariances(self._table, self.window, margin + start, margin, self.count)
        row = np.where(self.shaped, row * self._scales * self._scales[start], -np.inf)
        row[self.overlapping(start)] = -np.inf
        return row

    def leave_out(self, windows: slice) -> None:
        self.shaped[windows], self._scales[windows], self.best[windows] = False, np.nan, -np.inf

    def overlapping(self, start: int) -> slice:
        return slice(max(0, start - self.window + 1), start + self.window)

    def distance(self, one: int, other: int) -> float:
        """Between two shaped windows, from their samples: near 0, a correlation has too few digits."""
        pair = np.array([self._samples[start : start + self.window] for start in (one, other)])
        pair -= pair[:, :1].copy()
        z = (pair - pair.mean(axis=1, keepdims=True)) / pair.std(axis=1, keepdims=True)
        distance = float(np.linalg.norm(z[0] - z[1]))
        rounding = np.sqrt(self.window) * (self._blur[one] + self._blur[other] + 4 * RELATIVE_ROUNDING)
        return distance if distance > rounding else 0.0


def first_highest(values: Floats) -> int:
    return int(np.argmax(values >= values.max() - TIE))
