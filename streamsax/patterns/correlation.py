"""Kernels that correlate z-normalised windows of one series, a tile of pairs at a time.

The covariance of windows ``i + 1`` and ``j + 1`` follows from that of ``i`` and ``j`` in two products
(Zimmerman et al., SCAMP, 2019). Rounding errors carry along too, so it is taken afresh at the top of each
tile, and wherever a window is far quieter than one before it, as after a spike.
"""

import numpy as np
from numba import int64

from streamsax.core.arrays import Floats, Ints
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.lanes import WIDTH, Lanes, greater, load, splat, store, store_first, swapped

SAMPLE, MEAN, NORM, SCALE, HALF_STEP, PULL, BEST = range(7)
"""The rows of a table that has a column for each window.

SCALE is one over NORM, or NaN for a window that takes no part. BEST is its highest correlation so far.
"""
ROWS = 7
STRIP = 256
"""The diagonals in a tile."""

_QUIETER = 0.01
_TABLE = array_of(np.float64, 2)


@inline
def _sum(lanes: Lanes, scratch: Floats) -> float:
    lanes = lanes + swapped(lanes, 4)
    lanes = lanes + swapped(lanes, 2)
    store_first(scratch, 0, 1, lanes + swapped(lanes, 1))
    return float(scratch[0])


@inline
def _highest(lanes: Lanes, scratch: Floats) -> float:
    lanes = greater(lanes, swapped(lanes, 4))
    lanes = greater(lanes, swapped(lanes, 2))
    store_first(scratch, 0, 1, greater(lanes, swapped(lanes, 1)))
    return float(scratch[0])


@kernel(_TABLE, int64)
def describe(table: Floats, window: int) -> Ints:
    """Fill MEAN to PULL from SAMPLE. Returns, for each window, the next that needs a fresh covariance."""
    samples, means, norms = table[SAMPLE], table[MEAN], table[NORM]
    windows = (len(samples) - window) // WIDTH * WIDTH
    for first in range(0, windows, WIDTH):
        origin, total, squares = load(samples, first), splat(0.0), splat(0.0)
        for at in range(first, first + window):
            offset = load(samples, at) - origin
            total, squares = total + offset, squares + offset * offset
        store(means, first, origin + total / window)
        store(norms, first, squares - total * (total / window))
    fresh, peak = np.full(len(samples), len(samples)), 0.0
    for start in range(windows):
        norms[start] = np.sqrt(max(norms[start], 0.0))
        if start:
            old, new = samples[start - 1], samples[start + window - 1]
            table[HALF_STEP, start] = (new - old) / 2
            table[PULL, start] = (new - means[start]) + (old - means[start - 1])
        if 0 < norms[start] < _QUIETER * peak:
            fresh[start], peak = start, 0.0
        peak = max(peak, norms[start])
    for start in range(windows, 0, -1):
        fresh[start - 1] = min(fresh[start - 1], fresh[start])
    return fresh


@helper
def _covary(table: Floats, window: int, row: int, column: int, columns: int, out: Floats) -> None:
    """The covariances of one window with ``columns`` others, a multiple of 32, from the samples."""
    samples, means = table[SAMPLE], table[MEAN]
    for done in range(0, columns, 4 * WIDTH):
        at = column + done
        mean0, mean1 = load(means, at), load(means, at + WIDTH)
        mean2, mean3 = load(means, at + 2 * WIDTH), load(means, at + 3 * WIDTH)
        sum0 = sum1 = sum2 = sum3 = splat(0.0)
        for offset in range(window):
            own = splat(samples[np.uint64(row + offset)] - means[np.uint64(row)])
            sum0 = sum0 + own * (load(samples, at + offset) - mean0)
            sum1 = sum1 + own * (load(samples, at + offset + WIDTH) - mean1)
            sum2 = sum2 + own * (load(samples, at + offset + 2 * WIDTH) - mean2)
            sum3 = sum3 + own * (load(samples, at + offset + 3 * WIDTH) - mean3)
        store(out, done, sum0)
        store(out, done + WIDTH, sum1)
        store(out, done + 2 * WIDTH, sum2)
        store(out, done + 3 * WIDTH, sum3)


@kernel(_TABLE, int64, int64, int64, int64)
def covariances(table: Floats, window: int, row: int, column: int, columns: int) -> Floats:
    out = np.empty(columns + 4 * WIDTH)
    _covary(table, window, row, column, columns, out)
    return out[:columns]


@helper
def _sweep(
    table: Floats, fresh: Ints, window: int, top: int, rows: int, lag: int, sums: Floats, scratch: Floats
) -> None:
    """Raise BEST by the pairs of ``rows`` windows with those ``lag`` up to ``lag + STRIP`` later."""
    scales, half_steps, pulls, best = table[SCALE], table[HALF_STEP], table[PULL], table[BEST]
    for row in range(top, top + rows):
        column = row + lag
        quiet = end = column + STRIP
        if row == top or fresh[row] == row:
            _covary(table, window, row, column, STRIP, sums)
            half_step = pull = 0.0
        else:
            half_step, pull = half_steps[row], pulls[row]
            quiet = at = fresh[column]
            while at < end:
                # These sit out the update, whose terms hold the spike and would round a fresh value away.
                sums[at - column] = np.nan
                at = fresh[at + 1]
        scale, highest = scales[row], splat(best[row])
        for done in range(0, STRIP, WIDTH):
            at = column + done
            covariance = load(sums, done) + (load(pulls, at) * half_step + load(half_steps, at) * pull)
            store(sums, done, covariance)
            correlation = covariance * load(scales, at) * scale
            highest = greater(correlation, highest)
            store(best, at, greater(correlation, load(best, at)))
        while quiet < end:
            _covary(table, window, row, quiet, 1, scratch)
            sums[quiet - column] = scratch[0]
            alike = scratch[0] * scales[quiet] * scale
            highest = greater(splat(alike), highest)
            best[quiet] = alike if alike > best[quiet] else best[quiet]
            quiet = fresh[quiet + 1]
        best[row] = _highest(highest, scratch)


@kernel(_TABLE, array_of(np.int64), int64, int64, int64, int64, int64, int64, int64)
def sweep(
    table: Floats, fresh: Ints, window: int, top: int, rows: int, near: int, far: int, first: int, end: int
) -> None:
    """Take the tiles of ``rows`` windows from ``top``, in strips ``near`` up to ``far`` on each side.

    Later tiles are left out past window ``end``, and earlier ones before ``first``.
    """
    room = np.empty(STRIP + 5 * WIDTH)
    sums = room[-np.int64(room.ctypes.data // 8) % WIDTH :]
    for strip in range(near, far):
        lag = window + strip * STRIP
        if top + lag < end:
            _sweep(table, fresh, window, top, min(rows, end - top - lag), lag, sums, sums[STRIP:])
        skipped = max(0, first + lag - top)
        if skipped < rows:
            _sweep(table, fresh, window, top + skipped, rows - skipped, 1 - lag - STRIP, sums, sums[STRIP:])
