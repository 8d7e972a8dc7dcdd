"""The kernel that spells each sliding window of a channel, at a cost that does not grow with the window.

Running sums that add the newest sample and subtract the oldest keep a spike's rounding error for ever.
Here sums run outwards, both ways, from an *origin*: a sample inside the window. The difference of two of
them is the sum of a piece, and rests on no sample outside the window. When the origin leaves the window
the sums are taken again, about the newest sample, which happens about once in ``window`` frames.
"""

import numpy as np
from numba import int64

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats, Ints
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.quantize import symbol_of
from streamsax.core.tally import EPSILON, RELATIVE_ROUNDING

SAMPLE, OFFSET, PRESENT, TOTAL, SQUARES, COUNT = range(6)
"""A row of a channel's table. The last three are sums from the origin up to, but not with, the sample."""
FIELDS = 6
FILLED, ORIGIN = range(2)
"""A channel's marks: how many rows its table holds, and the origin's row, or -1 while all are missing."""


@inline
def _weigh(table: Floats, row: int, origin: float) -> tuple[float, float]:
    at = np.uint64(row)
    present = 1.0 if abs(table[at, SAMPLE]) < np.inf else 0.0
    offset = table[at, SAMPLE] - origin if present else 0.0
    table[at, OFFSET], table[at, PRESENT] = offset, present
    return offset, present


@inline
def _note(table: Floats, row: int, total: float, squares: float, count: float) -> None:
    at = np.uint64(row)
    table[at, TOTAL], table[at, SQUARES], table[at, COUNT] = total, squares, count


@helper
def _restart(table: Floats, start: int, window: int) -> int:
    """Move a window to the head of the table, and sum back from its newest sample. Returns that one's row."""
    newest = -1
    for row in range(window):
        table[row, SAMPLE] = table[start + row, SAMPLE]
        if abs(table[row, SAMPLE]) < np.inf:
            newest = row
    origin = table[max(newest, 0), SAMPLE]
    total = squares = count = 0.0
    _note(table, window, total, squares, count)
    for row in range(window - 1, -1, -1):
        offset, present = _weigh(table, row, origin)
        total, squares, count = total - offset, squares - offset * offset, count - present
        _note(table, row, total, squares, count)
    return newest


@inline
def _up_to(table: Floats, row: int, share: float, length: int, running: int, own: int) -> float:
    """A running sum at ``share / length`` of the way through a row, times ``length``: counts stay whole."""
    at = np.uint64(row)
    return float(table[at, running] * length + (table[at, own] * share if share else 0.0))


@inline
def _spell(
    table: Floats,
    start: int,
    origin: float,
    edges: Ints,
    shares: Floats,
    cuts: Floats,
    alphabet: int,
    word: Bytes,
) -> None:
    length, window = len(word), edges[len(word)]
    first, end = np.uint64(start), np.uint64(start + window)
    count = table[end, COUNT] - table[first, COUNT]
    mean = (table[end, TOTAL] - table[first, TOTAL]) / count
    power = (table[end, SQUARES] - table[first, SQUARES]) / count
    std = np.sqrt(power - mean * mean)
    rounding = RELATIVE_ROUNDING * abs(origin) + 4 * EPSILON * length * np.sqrt(power * window)
    scale = 1 / std if std > rounding else np.nan
    below, per_weight = table[first, TOTAL] * length, 1 / window
    for piece in range(length):
        row, share = start + edges[piece + 1], shares[piece + 1]
        above = _up_to(table, row, share, length, TOTAL, OFFSET)
        if count < window:
            weight = _up_to(table, row, share, length, COUNT, PRESENT)
            weight -= _up_to(table, start + edges[piece], shares[piece], length, COUNT, PRESENT)
            per_weight = 1 / weight
        symbol = symbol_of(((above - below) * per_weight - mean) * scale, rounding * scale, cuts, alphabet)
        word[piece] = symbol if per_weight < np.inf else MISSING
        below = above


@helper
def _slide(
    table: Floats,
    marks: Ints,
    frames: Floats,
    channel: int,
    edges: Ints,
    shares: Floats,
    cuts: Floats,
    alphabet: int,
    due: int,
    step: int,
    words: Bytes,
) -> None:
    window, filled, origin = edges[-1], marks[FILLED], marks[ORIGIN]
    spelled = 0
    for frame in range(len(frames)):
        at = np.uint64(filled)
        table[at, SAMPLE] = frames[frame, channel]
        filled += 1
        start = filled - window
        if start == 0 or start == window or 0 <= origin < start:
            origin, filled, start = _restart(table, start, window), window, 0
        elif start > 0:
            if origin < 0 and abs(table[at, SAMPLE]) < np.inf:
                origin = filled - 1
            offset, present = _weigh(table, filled - 1, table[max(origin, 0), SAMPLE])
            sums = table[at, TOTAL] + offset, table[at, SQUARES] + offset * offset, table[at, COUNT] + present
            _note(table, filled, sums[0], sums[1], sums[2])
        if frame == due:
            word = words[spelled, channel]
            _spell(table, start, table[max(origin, 0), SAMPLE], edges, shares, cuts, alphabet, word)
            due, spelled = due + step, spelled + 1
    marks[FILLED], marks[ORIGIN] = filled, origin


@kernel(
    array_of(np.float64, 3),
    array_of(np.int64, 2),
    array_of(np.float64, 2, readonly=True),
    array_of(np.int64),
    array_of(np.float64),
    array_of(np.float64),
    int64,
    int64,
    int64,
    array_of(np.uint8, 3),
)
def slide(
    tables: Floats,
    marks: Ints,
    frames: Floats,
    edges: Ints,
    shares: Floats,
    cuts: Floats,
    alphabet: int,
    due: int,
    step: int,
    words: Bytes,
) -> None:
    """Take frames, and spell the windows that end with frame ``due`` of them and every ``step``-th after.

    Piece ``i`` of a window starts ``shares[i] / length`` of the way through its sample ``edges[i]``.
    """
    for channel in range(len(tables)):
        table, own = tables[channel], marks[channel]
        _slide(table, own, frames, channel, edges, shares, cuts, alphabet, due, step, words)
