"""All channels' estimators in one buffer, and the kernels that Python calls on it.

A call into numba costs more for each array that it is given, so a push of one frame passes the buffer
alone, and the kernel finds its parts.
"""

from typing import Any

import numpy as np
from numba import float64, int64

from streamsax.core import sketch
from streamsax.core.alphabet import normal_cuts
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.channel import CHANNEL, NEVER, PLAN, UNDECIDED, learn, moments_of, pass_time
from streamsax.core.jit import array_of, expanded, helper, kernel
from streamsax.core.lanes import WIDTH, groups_of
from streamsax.core.moments import from_sums, mean_and_std, merged
from streamsax.core.segments import (
    MEAN,
    SUMMARY_SIZE,
    TALLY_FIELDS,
    tally_frames,
)
from streamsax.core.settings import Settings
from streamsax.core.state import require

_LINE = 64
_PLAN_BYTES = PLAN.itemsize
_CHANNELS_AT = 2 * _LINE
_CHANNEL_BYTES = CHANNEL.itemsize
_TALLY_BYTES = TALLY_FIELDS * WIDTH * 8
_SETTLED = ("alphabet", "gaussian", "noise_floor", "memory", "span", "generations", "warm_up")

BUFFER = array_of(np.uint8)
FRAMES = array_of(np.float64, 2, readonly=True)
VALUES = array_of(np.float64)
TABLE = array_of(np.float64, 2)
SYMBOLS = array_of(np.uint8, 2)


@expanded
def parts(buffer: Bytes, channels: int) -> tuple[Any, Any, Floats, Floats, Floats]:
    """The plan; the channels; the open segment's tallies; the cuts, in padded rows; and the levels.

    Levels say where cuts go: shares of the sketch, or multiples of the std.
    """
    plan = buffer[:_PLAN_BYTES].view(PLAN)
    alphabet = plan[0]["alphabet"]
    tallies_at = _CHANNELS_AT + channels * _CHANNEL_BYTES
    cuts_at = tallies_at + (channels + WIDTH - 1) // WIDTH * _TALLY_BYTES
    levels_at = len(buffer) - (alphabet - 1) * 8
    return (
        plan[0],
        buffer[_CHANNELS_AT:tallies_at].view(CHANNEL),
        buffer[tallies_at:cuts_at].view(np.float64),
        buffer[cuts_at:levels_at].view(np.float64),
        buffer[levels_at:].view(np.float64),
    )


@expanded
def _cuts_of(cuts: Floats, levels: Floats, channel: int) -> Floats:
    row = groups_of(len(levels)) * WIDTH
    return cuts[channel * row : (channel + 1) * row]


class Estimators:
    """The buffer, and numpy's views of it."""

    __slots__ = ("buffer", "channels", "cuts", "plan")

    def __init__(self, settings: Settings) -> None:
        count, alphabet = len(settings.channels), settings.alphabet
        row = -(-(alphabet - 1) // WIDTH) * WIDTH
        size = _CHANNELS_AT + count * _CHANNEL_BYTES + -(-count // WIDTH) * _TALLY_BYTES
        size += (count * row + alphabet - 1) * 8
        room = np.zeros(size + _LINE, np.uint8)
        self.buffer: Bytes = room[-room.ctypes.data % _LINE :][:size]
        self.buffer[:_PLAN_BYTES].view(PLAN)[0] = _plan_for(settings)
        self.plan, self.channels, _, cuts, levels = parts.py_func(self.buffer, count)  # type: ignore[attr-defined]
        levels[:] = normal_cuts(alphabet) if settings.cuts == "gaussian" else np.arange(1, alphabet) / alphabet
        cuts[:] = np.nan
        self.cuts: Floats = cuts.reshape(count, row)[:, : alphabet - 1]
        if isinstance(settings.cuts, str):
            self.channels["frozen_at"] = UNDECIDED
        else:
            self.cuts[:] = settings.cuts

    def load(self, saved: Bytes) -> None:
        require(saved.shape == self.buffer.shape and saved.dtype == np.uint8, "its size is wrong")
        settled = [self.plan[name] for name in _SETTLED]
        self.buffer[:] = saved
        plan, channels = self.plan, self.channels
        require(settled == [plan[name] for name in _SETTLED], "it contradicts its settings")
        require(sketch.is_sound(channels["sketch"]), "a sketch is out of bounds")
        age, due, silent = channels["age"], channels["due"], channels["silent"]
        filled = channels["sketch"]["filled"]
        require((age >= 0) & (age < NEVER) & (silent >= 0) & (silent < plan["memory"]), "an age is wrong")
        require(np.where(age, (due > 0) & (due <= sketch.BLOCK - filled), filled == 0), "a block is overfull")
        require(0 <= plan["segments"] < NEVER, "the count of segments is wrong")


def _plan_for(settings: Settings) -> tuple[Any, ...]:
    memory = settings.in_segments("memory") or NEVER
    # A short memory gets fewer generations, as each costs a move of the cuts. So does a long one, since
    # they share the sketch's points.
    span = max(-(-memory // (8 if memory <= 16384 else 4)), min(memory // 2, 16))
    generations = -(-memory // span) + 1
    warm_up = min(memory, 8 * settings.alphabet)
    freeze_after = settings.in_segments("freeze_after") or NEVER
    gaussian = settings.cuts == "gaussian"
    return settings.alphabet, gaussian, settings.noise_floor, memory, span, generations, warm_up, freeze_after, 0, 0


@helper
def symbolize(buffer: Bytes, summaries: Floats, symbols: Bytes, means: Floats) -> None:
    """Fill the rows of ``symbols``, and of ``means`` unless it has none, from flat summaries."""
    segments, width = symbols.shape
    plan, channels, _, cuts, levels = parts(buffer, width)
    step = groups_of(width) * SUMMARY_SIZE
    flat_symbols = symbols.reshape(segments * width)
    for index in range(width):
        own = summaries[index // WIDTH * SUMMARY_SIZE + index % WIDTH :]
        own_cuts = _cuts_of(cuts, levels, index)
        learn(plan, channels[index], levels, own_cuts, own, step, flat_symbols[index:], width, segments)
        for row in range(len(means)):
            means[row, index] = own[row * step + MEAN * WIDTH]
    plan.segments += segments


@kernel(BUFFER, FRAMES, FRAMES, float64, int64, int64, SYMBOLS, TABLE)
def push_frames(
    buffer: Bytes, frames: Floats, raw: Floats, gain: float, segment: int, filled: int, symbols: Bytes, means: Floats
) -> int:
    """Frames to symbols, a tile of segments at a time, so that summaries never leave the cache.

    Returns the segment at which warming up ends.
    """
    length, width = frames.shape
    plan, _, tallies, _, _ = parts(buffer, width)
    groups = groups_of(width)
    tile = max(32, 128 // groups)
    room = np.empty(min(tile, len(symbols)) * groups * SUMMARY_SIZE + WIDTH)
    summaries = room[-(room.ctypes.data // 8) % WIDTH :]
    position = row = 0
    while position < length:
        stop = min(length, position + tile * segment - filled)
        done = tally_frames(frames[position:stop], raw[position:stop], gain, segment, filled, tallies, summaries)
        if done:
            symbolize(buffer, summaries, symbols[row : row + done], means[row : row + done])
        position, row, filled = stop, row + done, 0
    warm_at: int = plan.warm_at
    return warm_at


@kernel()
def skip_segments(buffer: Bytes, width: int, segments: int) -> None:
    plan, channels, _, cuts, levels = parts(buffer, width)
    for index in range(width):
        pass_time(plan, channels[index], levels, _cuts_of(cuts, levels, index), segments)
    plan.segments += segments


@kernel()
def read_moments(buffer: Bytes, width: int, segment_open: bool) -> Floats:
    """Rows of means and of stds."""
    _, channels, tallies, _, _ = parts(buffer, width)
    result = np.empty((2, width))
    for index in range(width):
        total = moments_of(channels[index])
        if segment_open:
            own = tallies[index // WIDTH * TALLY_FIELDS * WIDTH + index % WIDTH :]
            total = merged(total, from_sums(own[0], own[WIDTH], own[2 * WIDTH], own[3 * WIDTH]))
        result[0, index], result[1, index] = mean_and_std(total)
    return result


@kernel()
def read_quantiles(scratch_buffer: Bytes, width: int, shares: Floats) -> Floats:
    """Quantiles at rising shares, a row a channel. It closes the open blocks, so give it a copy."""
    channels = parts(scratch_buffer, width)[1]
    result = np.full((width, len(shares)), np.nan)
    for index in range(width):
        own = channels[index].sketch
        if own.filled:
            sketch.close_block(own, sketch.GENERATIONS - 1)
        if own.size:
            sketch.read_quantiles(own, shares, result[index])
    return result
