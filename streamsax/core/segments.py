"""PAA over counted segments: the order in which frames reach their tallies.

Lanes usually hold eight channels of one segment. With few channels most would idle, so there they hold
eight whole segments of one channel. Either way a lane sees the same samples in the same order.

``raw`` is empty, or the frames as they were before filters that amplify their rounding by ``gain``.
"""

from streamsax.core.arrays import Floats
from streamsax.core.jit import helper, inline
from streamsax.core.lanes import WIDTH, Lanes, groups_of, load_first, load_spaced, prefetch, splat
from streamsax.core.tally import (
    Tally,
    added,
    anchored,
    blurred,
    empty_tally,
    is_anchored,
    load_tally,
    relative_rounding,
    store_tally,
    summarise,
)

_FEW_CHANNELS = 4
# Frames read from one group before the next: few enough that wide frames stay in the cache.
_RUN = 32
_LOOK_AHEAD = 1024


@inline
def _read(values: Floats, at: int, width: int, spacing: int) -> Lanes:
    return load_spaced(values, at, spacing) if spacing else load_first(values, at, width)


@inline
def tally_run(
    tally: Tally,
    frames: Floats,
    raw: Floats,
    gain: float,
    at: int,
    run: int,
    width: int,
    spacing: int,
    ahead: int,
) -> Tally:
    """Add ``run`` frames from flat position ``at``, while asking for as much memory from ``ahead``."""
    channels = frames.shape[1]
    for row in range(run):
        tally = anchored(tally, _read(frames, at + row * channels, width, spacing))
        if is_anchored(tally):
            break
    for row in range(run):
        prefetch(frames, ahead + row * WIDTH)
        samples = _read(frames, at + row * channels, width, spacing)
        tally = added(tally, samples, splat(1.0))
        if len(raw):
            tally = blurred(tally, samples, abs(_read(raw, at + row * channels, width, spacing)) * gain)
    return tally


@inline
def _across_channels(
    frames: Floats,
    raw: Floats,
    gain: float,
    segment: int,
    filled: int,
    length: int,
    tallies: Floats,
    summaries: Floats,
) -> int:
    channels = frames.shape[1]
    groups, relative = groups_of(channels), relative_rounding(segment)
    done = position = 0
    while position < length:
        run = min(segment - filled, length - position, _RUN)
        at = position * channels
        ahead = at + max(run * channels, _LOOK_AHEAD)
        for group in range(groups):
            tally = load_tally(tallies, group) if filled else empty_tally()
            first = group * WIDTH
            tally = tally_run(
                tally, frames, raw, gain, at + first, run, channels - first, 0, ahead + first * run
            )
            if filled + run == segment:
                summarise(tally, relative, summaries, done * groups * WIDTH + first)
            else:
                store_tally(tallies, group, tally)
        position += run
        filled += run
        if filled == segment:
            done, filled = done + 1, 0
    return done


@inline
def _across_segments(
    frames: Floats, raw: Floats, gain: float, segment: int, segments: int, summaries: Floats
) -> None:
    channels = frames.shape[1]
    spacing, relative = segment * channels, relative_rounding(segment)
    for first in range(0, segments, WIDTH):
        at = first * spacing
        for channel in range(channels):
            ahead = at + max(WIDTH * spacing, _LOOK_AHEAD) + channel * segment * WIDTH
            tally = tally_run(
                empty_tally(), frames, raw, gain, at + channel, segment, WIDTH, max(spacing, 1), ahead
            )
            summarise(tally, relative, summaries, channel * segments + first)


@helper
def tally_tile(
    frames: Floats,
    raw: Floats,
    gain: float,
    segment: int,
    filled: int,
    tile: int,
    tallies: Floats,
    summaries: Floats,
) -> tuple[int, int, int, int]:
    """Take frames until they finish ``tile`` segments, or fewer. The open one has ``filled`` so far.

    Returns the frames taken, the segments finished, and the columns between summaries of neighbouring
    segments and of neighbouring channels.
    """
    length, channels = frames.shape
    if channels <= _FEW_CHANNELS and length >= WIDTH * segment:
        if not filled:
            done = min(tile, length // segment) // WIDTH * WIDTH
            _across_segments(frames, raw, gain, segment, done, summaries)
            return done * segment, done, 1, done
        tile = 1
    taken = min(length, tile * segment - filled)
    done = _across_channels(frames, raw, gain, segment, filled, taken, tallies, summaries)
    return taken, done, groups_of(channels) * WIDTH, 1
