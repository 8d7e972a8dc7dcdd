"""One channel's estimators, and when its cuts move.

A channel is born with its first mean, and ages by one with every segment. Its life is divided into
generations, two to eight to a memory, and those into blocks. A segment is judged by the cuts as they
stand, and cuts move when a block ends: after every segment at first, then about eight times as
its age doubles, and at least once in 256 segments.
"""

from typing import Any

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats
from streamsax.core.jit import helper, inline
from streamsax.core.moments import Moments, from_sums, mean_and_std, merged, row_of
from streamsax.core.quantize import symbol_of
from streamsax.core.sketch import BLOCK, SKETCH, close_block, forget, read_quantiles
from streamsax.core.tally import MEAN, RELATIVE_ROUNDING, ROUNDING, SQUARES, WEIGHT

NEVER = 2**62
UNDECIDED = -1
MAX_GENERATIONS = 9

PLAN = np.dtype(
    [
        ("alphabet", "<i8"),
        ("gaussian", "<i8"),
        ("noise_floor", "<f8"),
        ("memory", "<i8"),
        ("span", "<i8"),  # segments in a generation
        ("generations", "<i8"),  # those kept, the open one among them
        ("warm_up", "<i8"),
        ("freeze_after", "<i8"),
        ("segments", "<i8"),  # finished so far
        ("warm_at", "<i8"),  # the first segment that no channel spends warming up
    ]
)
"""What all channels share."""

CHANNEL = np.dtype(
    {
        "names": ["sums", "age", "due", "silent", "sketch", "moments", "frozen_at"],
        "formats": [("<f8", 4), "<i8", "<i8", "<i8", SKETCH, ("<f8", (MAX_GENERATIONS, 3)), "<i8"],
        "itemsize": 7488,  # whole cache lines, so that every block is aligned
    }
)
"""``sums`` are the open block's, ``due`` counts down to its end, and ``frozen_at`` is an age.

All that a segment changes, but for its place in the block, lies in the first cache line.
"""

Plan = Any
Channel = Any


@inline
def _block_left(plan: Plan, age: int) -> int:
    length = BLOCK
    while length > 1 and length * (4 if age < BLOCK else 8) > age:
        length //= 2
    offset: int = age % plan.span
    return min(length - (offset & (length - 1)), int(plan.span) - offset)


@helper
def moments_of(channel: Channel) -> Moments:
    """Of all that the channel remembers."""
    sums = channel.sums
    total = from_sums(sums[0], sums[1], sums[2], sums[3])
    for generation in range(MAX_GENERATIONS):
        total = merged(total, row_of(channel.moments, generation))
    return total


@helper
def _end_block(plan: Plan, channel: Channel, levels: Floats, cuts: Floats) -> None:
    sketch, moments, sums = channel.sketch, channel.moments, channel.sums
    generation = (channel.age - 1) // plan.span % plan.generations
    if sketch.filled:
        close_block(sketch, generation)
        block = from_sums(sums[0], sums[1], sums[2], sums[3])
        moments[generation, 0], moments[generation, 1], moments[generation, 2] = merged(
            row_of(moments, generation), block
        )
        sums[1] = sums[2] = sums[3] = 0.0
    if channel.age % plan.span == 0:
        oldest = (generation + 1) % plan.generations
        forget(sketch, oldest)
        moments[oldest, 0] = 0.0
    channel.due = _block_left(plan, channel.age)
    if channel.age > channel.frozen_at or not sketch.size:
        return
    if plan.gaussian:
        mean, std = mean_and_std(moments_of(channel))
        if abs(mean) < std * RELATIVE_ROUNDING:
            mean = 0.0
        for index in range(len(levels)):
            cuts[index] = mean + std * levels[index]
    else:
        read_quantiles(sketch, levels, cuts)


@helper
def _be_born(plan: Plan, channel: Channel, segment: int) -> None:
    channel.due = 1
    if channel.frozen_at == UNDECIDED:
        # A channel that missed the whole calibration gets one of its own, as long.
        channel.frozen_at = plan.freeze_after - (segment if segment < plan.freeze_after else 0)
        plan.warm_at = max(plan.warm_at, segment + min(plan.warm_up, channel.frozen_at))


@helper
def _start_afresh(channel: Channel, cuts: Floats) -> None:
    if channel.age >= channel.frozen_at:
        channel.frozen_at = 0
    else:
        channel.frozen_at = UNDECIDED
        for index in range(len(cuts)):
            cuts[index] = np.nan
    sketch = channel.sketch
    sketch.filled = sketch.size = sketch.weight = sketch.blocks = 0
    channel.sums[1] = channel.sums[2] = channel.sums[3] = 0.0
    for generation in range(MAX_GENERATIONS):
        channel.moments[generation, 0] = 0.0
    channel.age = channel.silent = 0


@helper
def pass_time(plan: Plan, channel: Channel, levels: Floats, cuts: Floats, segments: int) -> None:
    """Age the channel by segments that teach it nothing, in time that does not grow with their number."""
    segments, dies = min(segments, plan.memory - channel.silent), channel.silent + segments >= plan.memory
    if channel.age == 0:
        return
    channel.silent += segments
    while segments:
        step = min(segments, channel.due if channel.sketch.filled else plan.span - channel.age % plan.span)
        segments -= step
        channel.age += step
        if step >= channel.due:
            _end_block(plan, channel, levels, cuts)
        else:
            channel.due -= step
    if dies:
        _start_afresh(channel, cuts)


@helper
def learn(
    plan: Plan,
    channel: Channel,
    levels: Floats,
    cuts: Floats,
    summaries: Floats,
    first_at: int,
    step: int,
    symbols: Bytes,
    symbol_step: int,
    segments: int,
) -> None:
    """Give each of a run of segments its symbol, and then learn from it.

    The channel's summaries lie ``step`` apart from ``first_at``, and its symbols ``symbol_step`` apart.
    """
    alphabet, noise_floor = plan.alphabet, plan.noise_floor
    block, sums = channel.sketch.block, channel.sums
    row = 0
    while row < segments:
        if not abs(summaries[MEAN, first_at + row * step]) < np.inf:
            symbols[row * symbol_step] = MISSING
            pass_time(plan, channel, levels, cuts, 1)
            row += 1
            continue
        if channel.age == 0:
            _be_born(plan, channel, plan.segments + row)
        if channel.sketch.filled == 0:
            sums[0] = summaries[MEAN, first_at + row * step]
        middle = cuts[(alphabet - 2) // 2] / 2 + cuts[(alphabet - 1) // 2] / 2
        origin, weights, total, squares = sums[0], sums[1], sums[2], sums[3]
        first, stop = row, min(segments, row + channel.due)
        slot = channel.sketch.filled - first
        while row < stop:
            # Unsigned, to spare numba's test for a negative index.
            at = np.uint64(first_at + row * step)
            mean = summaries[MEAN, at]
            if not abs(mean) < np.inf:
                break
            symbol = symbol_of(mean, summaries[ROUNDING, at], cuts, alphabet)
            if noise_floor and abs(mean - middle) < noise_floor:
                symbol = alphabet // 2
            symbols[np.uint64(row * symbol_step)] = symbol
            block[np.uint64(slot + row)] = mean
            weight, offset = summaries[WEIGHT, at], mean - origin
            weights += weight
            total += weight * offset
            squares += summaries[SQUARES, at] + weight * offset * offset
            row += 1
        sums[1], sums[2], sums[3] = weights, total, squares
        channel.sketch.filled += row - first
        channel.age += row - first
        channel.due -= row - first
        channel.silent = 0
        if channel.due == 0:
            _end_block(plan, channel, levels, cuts)
