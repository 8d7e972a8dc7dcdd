"""All channels' estimators in one buffer, and the kernels that Python calls on it.

A call into numba costs more for each array that it is given, so a push of one frame passes the buffer
alone, and the kernel finds its parts.
"""

from operator import itemgetter
from typing import Any

import numpy as np
from numba import float64, int64

from streamsax.core import sketch
from streamsax.core.alphabet import normal_cuts
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.channel import CHANNEL, NEVER, PLAN, UNDECIDED, learn, moments_of, pass_time
from streamsax.core.jit import array_of, expanded, helper, kernel
from streamsax.core.lanes import WIDTH, groups_of, prefetch
from streamsax.core.moments import from_sums, mean_and_std, merged
from streamsax.core.segments import tally_tile
from streamsax.core.settings import Settings
from streamsax.core.state import require
from streamsax.core.tally import MEAN, TALLY_FIELDS, new_summaries

_LINE = 64
_PLAN_BYTES = PLAN.itemsize
_CHANNELS_AT = 2 * _LINE
_CHANNEL_BYTES = CHANNEL.itemsize
_TALLY_BYTES = TALLY_FIELDS * WIDTH * 8
_SETTLED_NAMES = ("alphabet", "gaussian", "noise_floor", "memory", "span", "generations", "warm_up")
_SETTLED = itemgetter(*(list(PLAN.fields or ()).index(name) for name in _SETTLED_NAMES))
_FAULTS = (
    "a sketch is out of bounds",
    "an age is wrong",
    "a block is overfull",
    "the count of segments is wrong",
)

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


def aligned_zeros(size: int) -> Bytes:
    """Bytes that start on a cache line."""
    room = np.zeros(size + _LINE, np.uint8)
    return room[-room.ctypes.data % _LINE :][:size]


class Estimators:
    """The buffer, and numpy's views of it."""

    __slots__ = ("_count", "buffer")

    def __init__(self, settings: Settings) -> None:
        count, alphabet = len(settings.channels), settings.alphabet
        row = -(-(alphabet - 1) // WIDTH) * WIDTH
        size = _CHANNELS_AT + count * _CHANNEL_BYTES + -(-count // WIDTH) * _TALLY_BYTES
        size += (count * row + alphabet - 1) * 8
        self.buffer = aligned_zeros(size)
        self.buffer[:_PLAN_BYTES].view(PLAN)[0] = _plan_for(settings)
        self._count = count
        _, channels, _, cuts, levels = self._parts()
        levels[:] = (
            normal_cuts(alphabet) if settings.cuts == "gaussian" else np.arange(1, alphabet) / alphabet
        )
        cuts[:] = np.nan
        if isinstance(settings.cuts, str):
            channels["frozen_at"] = UNDECIDED
        else:
            self.cuts[:] = settings.cuts

    def _parts(self) -> Any:
        """Views are not kept: a fleet has many thousands of estimators."""
        return parts.py_func(self.buffer, self._count)  # type: ignore[attr-defined]

    @property
    def cuts(self) -> Floats:
        cuts, levels = self._parts()[3:]
        rows: Floats = cuts.reshape(self._count, -1)
        return rows[:, : len(levels)]

    @property
    def plan(self) -> Any:
        return self.buffer[:_PLAN_BYTES].view(PLAN)[0]

    @property
    def channels(self) -> Any:
        return self._parts()[1]

    @property
    def tallies(self) -> Any:
        return self._parts()[2]

    def load(self, saved: Bytes) -> None:
        require(saved.shape == self.buffer.shape and saved.dtype == np.uint8, "its size is wrong")
        settled = _SETTLED(self.plan.item())
        self.buffer[:] = saved
        require(settled == _SETTLED(self.plan.item()), "it contradicts its settings")
        fault = _find_fault(self.buffer, self._count)
        require(fault < 0, _FAULTS[fault])


@kernel(BUFFER, int64)
def _find_fault(buffer: Bytes, width: int) -> int:
    """Which of `_FAULTS` a buffer that was read from bytes has, or -1."""
    plan, channels, _, _, _ = parts(buffer, width)
    for channel in channels:
        if not sketch.is_sound(channel.sketch):
            return 0
        if not (0 <= channel.age < NEVER and 0 <= channel.silent < plan.memory):
            return 1
        filled = channel.sketch.filled
        if not (0 < channel.due <= sketch.BLOCK - filled if channel.age else filled == 0):
            return 2
    return -1 if 0 <= plan.segments < NEVER else 3


def _plan_for(settings: Settings) -> tuple[Any, ...]:
    memory = settings.in_segments("memory") or NEVER
    # A short memory gets fewer generations, as each costs a move of the cuts. So does a long one, since
    # they share the sketch's points.
    span = max(-(-memory // (8 if memory <= 8192 else 2)), min(memory // 2, 128))
    generations = -(-memory // span) + 1
    warm_up = min(memory, 8 * settings.alphabet)
    freeze_after = settings.in_segments("freeze_after") or NEVER
    gaussian = settings.cuts == "gaussian"
    return (
        settings.alphabet,
        gaussian,
        settings.noise_floor,
        memory,
        span,
        generations,
        warm_up,
        freeze_after,
        0,
        0,
    )


@helper
def warming_left(buffer: Bytes) -> int:
    """How far beyond the finished segments warming up goes. It is negative once that is over."""
    plan = buffer[:_PLAN_BYTES].view(PLAN)[0]
    return int(plan["warm_at"] - plan["segments"])


@helper
def symbolize(
    buffer: Bytes, summaries: Floats, segment_step: int, channel_step: int, symbols: Bytes, means: Floats
) -> None:
    """Fill the rows of ``symbols``, and of ``means`` unless it has none, from summaries so far apart."""
    segments, width = symbols.shape
    plan, channels, _, cuts, levels = parts(buffer, width)
    flat = symbols.reshape(segments * width)
    for index in range(width if segments == 1 else 0):
        # In a server with many streams these lines are cold, and are best all asked for at once.
        prefetch(cuts, index * groups_of(len(levels)) * WIDTH)
        prefetch(channels[index].sketch.block, channels[index].sketch.filled)
    for index in range(width):
        own_cuts, at = _cuts_of(cuts, levels, index), index * channel_step
        learn(
            plan,
            channels[index],
            levels,
            own_cuts,
            summaries,
            at,
            segment_step,
            flat[index:],
            width,
            segments,
        )
        for row in range(len(means)):
            means[row, index] = summaries[MEAN, at + row * segment_step]
    plan.segments += segments


@kernel(BUFFER, FRAMES, FRAMES, float64, int64, int64, SYMBOLS, TABLE)
def push_frames(
    buffer: Bytes,
    frames: Floats,
    raw: Floats,
    gain: float,
    segment: int,
    filled: int,
    symbols: Bytes,
    means: Floats,
) -> int:
    """Frames to symbols, a tile of segments at a time, so that summaries never leave the cache.

    Returns `warming_left`.
    """
    length, width = frames.shape
    tallies = parts(buffer, width)[2]
    tile = max(64, 256 // groups_of(width))
    summaries = new_summaries(min(tile, len(symbols)), width)
    position = row = 0
    while position < length:
        taken, done, segment_step, channel_step = tally_tile(
            frames[position:], raw[position:], gain, segment, filled, tile, tallies, summaries
        )
        if done:
            rows = slice(row, row + done)
            symbolize(buffer, summaries, segment_step, channel_step, symbols[rows], means[rows])
        position, row, filled = position + taken, row + done, 0
    return warming_left(buffer)


@kernel()
def count_steady(buffer: Bytes, width: int) -> int:
    plan, channels, _, _, _ = parts(buffer, width)
    steady = NEVER
    for channel in channels:
        if channel.frozen_at == UNDECIDED:
            return 1
        if channel.age < channel.frozen_at:
            steady = min(steady, channel.due, plan.memory - channel.silent)
    return steady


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
