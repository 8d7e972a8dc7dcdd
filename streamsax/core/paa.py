"""Kernels for whole arrays: the same tallies and the same rule for ties as the streaming ones."""

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats, Ints
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.lanes import WIDTH, groups_of, load_first, splat
from streamsax.core.moments import mean_and_std, merged, row_of
from streamsax.core.quantize import symbol_of
from streamsax.core.segments import tally_run, tally_tile
from streamsax.core.tally import (
    MEAN,
    ROUNDING,
    SQUARES,
    TALLY_FIELDS,
    WEIGHT,
    Tally,
    added,
    anchored,
    empty_tally,
    new_summaries,
    relative_rounding,
    summarise,
)

_TILE = 64


@inline
def _with_share(tally: Tally, frames: Floats, row: int, first: int, share: float) -> Tally:
    samples = load_first(frames, row * frames.shape[1] + first, frames.shape[1] - first)
    return added(anchored(tally, samples), samples, splat(share))


@helper
def _tally_uneven(frames: Floats, edges: Ints, parts: int, summaries: Floats) -> None:
    """Summarise the segments between edges, which count ``parts`` to a frame."""
    channels = frames.shape[1]
    for segment in range(len(edges) - 1):
        begin, head = divmod(edges[segment], parts)
        end, tail = divmod(edges[segment + 1], parts)
        whole = begin + (head > 0)
        for first in range(0, channels, WIDTH):
            tally = empty_tally()
            if head:
                tally = _with_share(tally, frames, begin, first, 1 - head / parts)
            at, run = whole * channels + first, end - whole
            ahead = end * channels + first * run
            tally = tally_run(tally, frames, frames[:0], 0.0, at, run, channels - first, 0, ahead)
            if tail:
                tally = _with_share(tally, frames, end, first, tail / parts)
            column = segment * groups_of(channels) * WIDTH + first
            summarise(tally, relative_rounding(run + 2), summaries, column)


@kernel(array_of(np.float64, 2, readonly=True), array_of(np.int64), *[array_of(np.float64, 2)] * 3)
def summarise_all(frames: Floats, edges: Ints, means: Floats, rounding: Floats, moments: Floats) -> None:
    """Fill ``(channels, length)`` means and their rounding, and rows of zeros with mean and std.

    With no edges, the segments are of one whole number of frames.
    """
    channels, length = means.shape
    segment = len(frames) // length
    summaries = new_summaries(min(_TILE, length), channels)
    tallies = np.empty(groups_of(channels) * TALLY_FIELDS * WIDTH)
    row = 0
    while row < length:
        if len(edges):
            done, segment_step, channel_step = min(_TILE, length - row), groups_of(channels) * WIDTH, 1
            _tally_uneven(frames, edges[row : row + done + 1], length, summaries)
        else:
            _, done, segment_step, channel_step = tally_tile(
                frames[row * segment :], frames[:0], 0.0, segment, 0, _TILE, tallies, summaries
            )
        for channel in range(channels):
            total = row_of(moments, channel)
            for index in range(done):
                at = index * segment_step + channel * channel_step
                mean = summaries[MEAN, at] if abs(summaries[MEAN, at]) < np.inf else np.nan
                means[channel, row + index], rounding[channel, row + index] = mean, summaries[ROUNDING, at]
                if mean == mean:
                    total = merged(total, (summaries[WEIGHT, at], mean, summaries[SQUARES, at]))
            moments[channel, 0], moments[channel, 1], moments[channel, 2] = total
        row += done
    for channel in range(channels):
        moments[channel, 0], moments[channel, 1] = mean_and_std(row_of(moments, channel))


@kernel()
def quantize_all(means: Floats, rounding: Floats, slack: Floats, cuts: Floats, alphabet: int) -> Bytes:
    """``(length, channels)`` symbols. ``slack`` is the rounding of each channel's padded cuts."""
    channels, length = means.shape
    symbols = np.empty((length, channels), np.uint8)
    for channel in range(channels):
        own = cuts[channel]
        for row in range(length):
            mean = means[channel, row]
            symbol = symbol_of(mean, rounding[channel, row] + slack[channel], own, alphabet)
            symbols[row, channel] = symbol if mean == mean else MISSING
    return symbols
