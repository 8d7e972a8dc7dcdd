"""The kernels of `Surprise`: how far the newest PAA words lie from the nearest earlier ones.

A channel keeps one *line* of piece means for each scale, all on one timeline, on which the newest frame
ends at ``at``. A frame is first measured, which changes nothing that counts, and then learned.
docs/anomalies.md gives the method and the reasons for its constants.
"""

from typing import Any

import numpy as np
from numba import boolean, float64

from streamsax.core.arrays import Bytes, Floats
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.lanes import WIDTH, Lanes, count, lesser, load, splat, store_first, swapped
from streamsax.core.tally import RELATIVE_ROUNDING

MEMORY = 4096
WARM_UP = 256
PAUSE = 128
ALARM = 2.5
"""The novelty that scores 0.5."""
ESCALATION = 4.0
"""How many times more novel than an alarm a frame must be to break its pause."""

# The scales: three levels, which are words of one piece, and three shapes.
PIECE = (1, 4, 16, 2, 8, 32)
LENGTH = (1, 1, 1, 8, 8, 8)
STRIDE = (1, 1, 4, 1, 2, 8)
"""Frames between the pieces that are remembered."""
HOP = (1, 1, 4, 4, 8, 16)
"""Frames between searches."""
SCALES = len(PIECE)

_BATCH = 4 * WIDTH
_SHAPE_WEIGHT = 1.5
_NOISE_IN_UNIT = 0.1
_GLITCH = 3.0
_ROUNDING = 8 * RELATIVE_ROUNDING
_FEWEST_SEARCHES = 8
_MOST_NOVEL = 1000.0

BLOCK = 64
BLOCKS = MEMORY // BLOCK
FIRST = MEMORY + 2 * PIECE[-1] * LENGTH[-1]
SLACK = 512
END = FIRST + SLACK
LINE_AT = tuple(int(at) for at in np.cumsum([0, *(END // stride for stride in STRIDE)]))

_STEPS = SCALES
_TALLY = np.dtype(
    [("total", "<f8", SCALES + 1), ("count", "<f8", SCALES + 1), ("low", "<f8"), ("high", "<f8")]
)
"""Of a block of frames: each scale's distances, then the steps between frames; and the range."""
CHANNEL = np.dtype(
    [
        ("age", "<i8"),
        ("paused", "<i8"),  # frames left
        ("alarm", "<f8"),  # the novelty that began the pause
        ("low", "<f8"),
        ("high", "<f8"),
        ("noise", "<f8", SCALES),
        ("usual", "<f8", SCALES),  # distance, or NaN while too few are known
        ("ratio", "<f8", SCALES),  # of the latest search
        ("tallies", _TALLY, BLOCKS),
    ]
)
Channel = Any

_LINES = array_of(np.float64, 2)
_CHANNELS = array_of(np.uint8)


@inline
def _squares(lines: Floats, newest: int, apart: int, length: int, first: int) -> Lanes:
    """Of the words that end in `_BATCH` slots from ``first`` on, the least squared distances."""
    sum0 = sum1 = sum2 = sum3 = splat(-0.0)
    for piece in range(length):
        at, own = first - piece * apart, splat(lines[np.uint64(newest - piece * apart)])
        gap0, gap1 = load(lines, at) - own, load(lines, at + WIDTH) - own
        gap2, gap3 = load(lines, at + 2 * WIDTH) - own, load(lines, at + 3 * WIDTH) - own
        sum0, sum1 = sum0 + gap0 * gap0, sum1 + gap1 * gap1
        sum2, sum3 = sum2 + gap2 * gap2, sum3 + gap3 * gap3
    far = splat(np.inf)
    return lesser(lesser(sum0, lesser(sum1, far)), lesser(sum2, lesser(sum3, far)))


@inline
def _nearest(lines: Floats, newest: int, apart: int, length: int, candidates: int) -> float:
    """The RMS distance from the word that ends in slot ``newest`` to the nearest wholly before it."""
    end = newest - apart * length + 1
    least = lesser(
        _squares(lines, newest, apart, length, end - _BATCH),
        _squares(lines, newest, apart, length, end - candidates),
    )
    # The rest overlaps those two, so that it can be read in whole cache lines.
    first = end - _BATCH - (int(np.int64(lines.ctypes.data)) // 8 + end) % WIDTH
    # Newest first, since a sensor with few values soon repeats itself, and nothing is nearer than that.
    while first > end - candidates and not count(least == 0):
        least = lesser(_squares(lines, newest, apart, length, first), least)
        first -= _BATCH
    for pattern in (4, 2, 1):
        least = lesser(least, swapped(least, pattern))
    store_first(lines, LINE_AT[-1], 1, least)
    return float(np.sqrt(lines[LINE_AT[-1]] / length))


@inline
def _write_piece(lines: Floats, scale: int, at: int) -> int:
    """Note the mean of the piece that ends at ``at``, NaN if a frame is missing. Returns its slot."""
    total = 0.0
    for frame in range(at - PIECE[scale], at):
        total += lines[np.uint64(frame)]
    slot = LINE_AT[scale] + at // STRIDE[scale] - 1
    lines[slot] = total / PIECE[scale]
    return slot


@inline
def _ratio(channel: Channel, scale: int, distance: float, rounding: float) -> float:
    noise, usual = channel.noise[scale], channel.usual[scale]
    if not (rounding < distance < np.inf and usual >= 0 and channel.age >= WARM_UP):
        return 0.0
    excess = distance - noise if LENGTH[scale] == 1 else distance * _SHAPE_WEIGHT
    trust = min(1.0, channel.age / (2 * WARM_UP))
    return float(min(trust * max(excess, 0.0) / (usual + _NOISE_IN_UNIT * noise + rounding), _MOST_NOVEL))


@inline
def _measure_scale(
    channel: Channel, lines: Floats, scale: int, at: int, rounding: float, learn: bool
) -> float:
    if at % STRIDE[scale]:
        return float(channel.ratio[scale])
    slot = _write_piece(lines, scale, at)
    if at % HOP[scale]:
        return float(channel.ratio[scale])
    apart, candidates = PIECE[scale] // STRIDE[scale], MEMORY // STRIDE[scale]
    distance = _nearest(lines, slot, apart, LENGTH[scale], candidates)
    ratio = _ratio(channel, scale, distance, rounding)
    if learn:
        channel.ratio[scale] = ratio
        # Shapes are judged by the RMS of their distances, which bursts raise more than they do the mean.
        _tally(channel, scale, distance if LENGTH[scale] == 1 else distance * distance)
    return ratio


@inline
def _tally(channel: Channel, kind: int, value: float) -> None:
    if value < np.inf:
        tally = channel.tallies[channel.age // BLOCK % BLOCKS]
        tally.total[kind] += value
        tally.count[kind] += 1


@helper
def _end_block(channel: Channel) -> None:
    """Sum up the memory afresh, so that what has left it leaves no trace, and drop its oldest block."""
    tallies = channel.tallies
    for kind in range(SCALES + 1):
        total = count = 0.0
        for block in range(BLOCKS):
            total, count = total + tallies[block].total[kind], count + tallies[block].count[kind]
        if kind == _STEPS:
            for scale in range(SCALES):
                channel.noise[scale] = total / max(count, 1.0) / np.sqrt(PIECE[scale])
        elif count < _FEWEST_SEARCHES:
            channel.usual[kind] = np.nan
        else:
            channel.usual[kind] = total / count if LENGTH[kind] == 1 else np.sqrt(total / count)
    oldest = tallies[channel.age // BLOCK % BLOCKS]
    for kind in range(SCALES + 1):
        oldest.total[kind] = oldest.count[kind] = 0.0
    channel.low = oldest.low = np.inf
    channel.high = oldest.high = -np.inf
    for block in range(BLOCKS):
        channel.low, channel.high = (
            min(channel.low, tallies[block].low),
            max(channel.high, tallies[block].high),
        )


@helper
def _age(channel: Channel, lines: Floats, sample: float) -> None:
    if sample == sample:
        tally = channel.tallies[channel.age // BLOCK % BLOCKS]
        tally.low, tally.high = min(tally.low, sample), max(tally.high, sample)
        channel.low, channel.high = min(channel.low, sample), max(channel.high, sample)
    channel.age += 1
    if channel.age % BLOCK == 0:
        _end_block(channel)
    if channel.age % SLACK == 0:
        for scale in range(SCALES):
            shift = SLACK // STRIDE[scale]
            for slot in range(LINE_AT[scale], LINE_AT[scale + 1] - shift):
                lines[np.uint64(slot)] = lines[np.uint64(slot + shift)]


@helper
def _take(channel: Channel, lines: Floats, sample: float, threshold: float, learn: bool) -> float:
    at = FIRST + channel.age % SLACK + 1
    previous, missing = lines[at - 2], not abs(sample) < np.inf
    if missing and previous != previous:
        return 0.0  # A run of missing frames is one break, however long.
    rounding = _ROUNDING * abs(sample)
    reach = _GLITCH * (channel.high - channel.low)
    if missing:
        sample = np.nan
    elif reach > _ROUNDING * _GLITCH * abs(channel.low):
        sample = min(max(sample, channel.low - reach), channel.high + reach)
        rounding = _ROUNDING * max(abs(sample), abs(channel.low), abs(channel.high))
    lines[at - 1] = sample
    # Spelled out, so that each scale's sizes are constants to the compiler.
    squares = (
        _measure_scale(channel, lines, 0, at, rounding, learn) ** 2
        + _measure_scale(channel, lines, 1, at, rounding, learn) ** 2
        + _measure_scale(channel, lines, 2, at, rounding, learn) ** 2
        + _measure_scale(channel, lines, 3, at, rounding, learn) ** 2
        + _measure_scale(channel, lines, 4, at, rounding, learn) ** 2
        + _measure_scale(channel, lines, 5, at, rounding, learn) ** 2
    )
    power = 0.0 if missing else squares / SCALES
    bar = (ESCALATION * channel.alarm) ** 2 * (1 - threshold) / threshold if channel.paused else ALARM**2
    score: float = power / (power + bar)
    if learn:
        channel.paused = max(channel.paused - 1, 0)
        if score >= threshold:
            channel.paused, channel.alarm = PAUSE, np.sqrt(power)
        # Across a break too, or a sensor that reports in every other frame would seem free of noise.
        _tally(channel, _STEPS, abs(sample - (previous if previous == previous else lines[at - 3])))
        _age(channel, lines, sample)
    return score


@kernel(_CHANNELS, _LINES, array_of(np.float64, 2, readonly=True), float64, boolean, _LINES)
def score(
    buffer: Bytes, lines: Floats, frames: Floats, threshold: float, learn: bool, scores: Floats
) -> None:
    channels = buffer.view(CHANNEL)
    for index in range(len(channels)):
        channel, own = channels[index], lines[index]
        for frame in range(len(frames)):
            scores[frame, index] = _take(channel, own, frames[frame, index], threshold, learn)


@kernel(_CHANNELS, _LINES, float64, float64, boolean)
def score_one(buffer: Bytes, lines: Floats, sample: float, threshold: float, learn: bool) -> float:
    return _take(buffer.view(CHANNEL)[0], lines[0], sample, threshold, learn)


@kernel(_LINES)
def redraw(lines: Floats) -> None:
    """Work out every line from the first, which holds the samples."""
    for own in lines:
        for scale in range(1, SCALES):
            for at in range(PIECE[scale], END + 1, STRIDE[scale]):
                _write_piece(own, scale, at)
