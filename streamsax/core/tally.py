"""Running sums of one segment, in eight lanes at once, and the summary that it leaves.

Sums are taken about the segment's first sample, so an offset of 1e9 costs no precision and a constant
comes out exact. Each lane adds in frame order, so chunking cannot change a bit.
"""

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import expanded, inline
from streamsax.core.lanes import WIDTH, Lanes, count, finite, greater, groups_of, load, splat, store, where

Tally = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]
"""The first sample; the weight; the sum and the sum of squares about that sample; the peak magnitude."""
TALLY_FIELDS = 5

MEAN, WEIGHT, SQUARES, ROUNDING = range(4)
"""The rows of a table of summaries. SQUARES is about the mean, and ROUNDING bounds the mean's error."""

EPSILON = float(np.finfo(np.float64).eps)
RELATIVE_ROUNDING = 4 * EPSILON


@expanded
def new_summaries(segments: int, channels: int) -> Floats:
    """Room for summaries, aligned, and with rows that do not compete for the same cache sets."""
    columns = (segments * groups_of(channels) | 1) * WIDTH
    room = np.empty(4 * columns + WIDTH)
    skip = -np.int64(room.ctypes.data // 8) % WIDTH
    return room[skip : skip + 4 * columns].reshape(4, columns)


@inline
def empty_tally() -> Tally:
    zero = splat(0.0)
    return splat(np.nan), zero, zero, zero, zero


@inline
def load_tally(tallies: Floats, group: int) -> Tally:
    at = group * TALLY_FIELDS * WIDTH
    return (
        load(tallies, at),
        load(tallies, at + WIDTH),
        load(tallies, at + 2 * WIDTH),
        load(tallies, at + 3 * WIDTH),
        load(tallies, at + 4 * WIDTH),
    )


@inline
def store_tally(tallies: Floats, group: int, tally: Tally) -> None:
    at = group * TALLY_FIELDS * WIDTH
    store(tallies, at, tally[0])
    store(tallies, at + WIDTH, tally[1])
    store(tallies, at + 2 * WIDTH, tally[2])
    store(tallies, at + 3 * WIDTH, tally[3])
    store(tallies, at + 4 * WIDTH, tally[4])


@inline
def is_anchored(tally: Tally) -> bool:
    """Whether every lane has its first sample, so that `anchored` would change nothing."""
    return bool(count(finite(tally[0])) == WIDTH)


@inline
def anchored(tally: Tally, samples: Lanes) -> Tally:
    """The tally, taking these as the first sample where it has none. Due before they are added."""
    first, weights, total, squares, peak = tally
    return where(finite(first), first, samples), weights, total, squares, peak


@inline
def added(tally: Tally, samples: Lanes, weight: Lanes) -> Tally:
    """The tally with one more sample in each lane that has a finite one."""
    first, weights, total, squares, peak = tally
    present = finite(samples)
    offset = where(present, samples - first, 0.0)
    share = offset * weight
    weights = where(present, weights + weight, weights)
    peak = greater(where(present, abs(samples), 0.0), peak)
    return first, weights, total + share, squares + share * offset, peak


@inline
def blurred(tally: Tally, samples: Lanes, magnitude: Lanes) -> Tally:
    """The tally, allowing for the rounding of raw values of this magnitude that the samples came from."""
    first, weights, total, squares, peak = tally
    return first, weights, total, squares, greater(where(finite(samples), magnitude, 0.0), peak)


@inline
def relative_rounding(samples: float) -> float:
    """The error of a mean of so many samples, as a share of their peak."""
    return float(RELATIVE_ROUNDING + EPSILON * np.sqrt(samples))


@inline
def summarise(tally: Tally, relative: float, summaries: Floats, at: int) -> None:
    """Write eight summaries from column ``at``. The mean is NaN where there was no sample."""
    first, weights, total, squares, peak = tally
    offset = total / weights
    mean, rounding = first + offset, peak * relative
    columns = summaries.shape[1]
    store(summaries, at + MEAN * columns, where(abs(mean) < rounding, 0.0, mean))
    store(summaries, at + WEIGHT * columns, weights)
    store(summaries, at + SQUARES * columns, squares - total * offset)
    store(summaries, at + ROUNDING * columns, rounding)
