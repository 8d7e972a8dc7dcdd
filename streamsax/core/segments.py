"""PAA: samples are tallied, eight channels at a time, and each finished segment leaves a summary.

Sums are taken about the segment's first sample, so an offset of 1e9 costs no precision and a constant
comes out exact. They are added in frame order, so chunking cannot change a bit.

Tallies are ``(groups, TALLY_FIELDS, WIDTH)`` arrays, and summaries ``(segments, groups, 4, WIDTH)``.
"""

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import helper, inline
from streamsax.core.lanes import WIDTH, Lanes, finite, greater, groups_of, load, load_first, splat, store, where

Tally = tuple[Lanes, Lanes, Lanes, Lanes, Lanes]
"""The first sample; the weight; and about that sample the sum, the sum of squares, and of magnitudes."""
TALLY_FIELDS = 5

MEAN, WEIGHT, SQUARES, ROUNDING = range(4)
"""A summary's fields. SQUARES is about the mean, and ROUNDING bounds the mean's error."""
SUMMARY_FIELDS = 4
SUMMARY_SIZE = SUMMARY_FIELDS * WIDTH

RELATIVE_ROUNDING = 4 * float(np.finfo(np.float64).eps)

# Frames read from each group before the next: few enough that wide frames stay in the cache.
_RUN = 32


@inline
def empty_tally() -> Tally:
    zero = splat(0.0)
    return zero, zero, zero, zero, zero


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
    for field in range(TALLY_FIELDS):
        store(tallies, (group * TALLY_FIELDS + field) * WIDTH, tally[field])


@inline
def added(tally: Tally, samples: Lanes, weight: Lanes) -> Tally:
    """The tally with one more sample in each lane that has a finite one."""
    first, weights, total, squares, magnitudes = tally
    present = finite(samples)
    first = where(weights == 0.0, samples, first)
    offset = where(present, samples - first, 0.0)
    share = offset * weight
    weights = weights + where(present, weight, 0.0)
    return first, weights, total + share, squares + share * offset, magnitudes + abs(offset)


@inline
def blurred(tally: Tally, samples: Lanes, magnitude: Lanes) -> Tally:
    """The tally, allowing for the rounding of raw values of this magnitude that the samples came from."""
    first, weights, total, squares, magnitudes = tally
    return first, weights, total, squares, magnitudes + where(finite(samples), greater(magnitude, 0.0), 0.0)


@inline
def summarise(tally: Tally, summaries: Floats, index: int) -> None:
    """Write the ``index``-th group summary. The mean is NaN where there was no sample."""
    first, weights, total, squares, magnitudes = tally
    offset = total / weights
    mean = first + offset
    rounding = abs(first) * RELATIVE_ROUNDING + magnitudes * RELATIVE_ROUNDING
    at = index * SUMMARY_SIZE
    store(summaries, at + MEAN * WIDTH, where(abs(mean) < rounding, mean * 0.0, mean))
    store(summaries, at + WEIGHT * WIDTH, weights)
    store(summaries, at + SQUARES * WIDTH, squares - total * offset)
    store(summaries, at + ROUNDING * WIDTH, rounding)


@helper
def tally_frames(
    frames: Floats, raw: Floats, gain: float, segment: int, filled: int, tallies: Floats, summaries: Floats
) -> int:
    """Add frames to the open segment, which has ``filled`` so far. Returns how many segments they finish.

    ``raw`` is empty, or the frames as they were before filters that amplify rounding by ``gain``.
    """
    length, channels = frames.shape
    groups = groups_of(channels)
    finished = position = 0
    while position < length:
        stop = position + min(segment - filled, length - position, _RUN)
        closing = filled + stop - position == segment
        for group in range(groups):
            tally = load_tally(tallies, group) if filled else empty_tally()
            width = channels - group * WIDTH
            for row in range(position, stop):
                at = row * channels + group * WIDTH
                samples = load_first(frames, at, width)
                tally = added(tally, samples, splat(1.0))
                if len(raw):
                    tally = blurred(tally, samples, abs(load_first(raw, at, width)) * (gain / segment))
            if closing:
                summarise(tally, summaries, finished * groups + group)
            else:
                store_tally(tallies, group, tally)
        filled = 0 if closing else filled + stop - position
        finished += closing
        position = stop
    return finished
