"""The kernel that spells each sliding window of a channel, at a cost that does not grow with the window.

Running sums that add the newest sample and subtract the oldest keep a spike's rounding error for ever.
Here sums run outwards, both ways, from an *origin*: a sample inside the window. The difference of two of
them is the sum of a piece, and rests on no sample outside the window. When the origin leaves the window
the sums are taken again, about the newest sample, which happens about once in ``window`` frames.
"""

from functools import lru_cache

import numpy as np
from numba import float64, int64

from streamsax.core.alphabet import MISSING, normal_cuts
from streamsax.core.arrays import Bytes, Floats, Ints
from streamsax.core.jit import array_of, helper, inline, kernel
from streamsax.core.lanes import WIDTH, Lanes, greater, lesser, load, splat, store, where
from streamsax.core.quantize import padded, symbol_of
from streamsax.core.tally import EPSILON, RELATIVE_ROUNDING

SAMPLE, OFFSET, PRESENT, TOTAL, SQUARES, COUNT = range(6)
"""The rows of a channel's table. The last three are sums from the origin up to, but not with, a sample."""
ROWS = 6
FILLED, ORIGIN = range(2)
"""A channel's marks: how many samples its table holds, and which is the origin: -1 while all are missing."""

_RUN = 256
"""Frames taken at a time, so that their sums stay in the cache."""
_ROW = _RUN + WIDTH
_CELLS, _CELLS_A_UNIT, _DOUBTFUL = 8192, 1024, 255

Plan = tuple[Ints, Floats, Floats, Bytes, int, float]


@lru_cache(32)
def plan_for(window: int, length: int, alphabet: int, noise_floor: float) -> Plan:
    """Piece ``i`` of a window starts ``shares[i] / length`` of the way through its sample ``edges[i]``.

    ``plain`` holds the symbol of each small cell of z-scores that lies well clear of every cut. Only the
    doubtful rest, and cell 0, which stands for flat, missing and coarse pieces, need the rule for ties.
    """
    edges, shares = np.divmod(np.arange(length + 1) * window, length)
    cuts, cells = normal_cuts(alphabet), np.arange(_CELLS) - _CELLS // 2
    low, high = (np.searchsorted(cuts, (cells + reach) / _CELLS_A_UNIT) for reach in (-2, 3))
    plain = np.where(low == high, low, _DOUBTFUL).astype(np.uint8)
    plain[0] = _DOUBTFUL
    return edges, shares.astype(np.float64), padded(cuts), plain, alphabet, noise_floor


@inline
def _sum(table: Floats, origin: float, first: int, end: int, way: int) -> None:
    """Carry the sums on from the boundary before sample ``first`` to that before ``end``, either way."""
    total, squares, count = table[TOTAL, first], table[SQUARES, first], table[COUNT, first]
    for boundary in range(first + way, end + way, way):
        at, own = np.uint64(boundary), np.uint64(boundary - (way > 0))
        present = 1.0 if abs(table[SAMPLE, own]) < np.inf else 0.0
        offset = table[SAMPLE, own] - origin if present else 0.0
        table[OFFSET, own], table[PRESENT, own] = offset, present
        total, squares, count = total + way * offset, squares + way * offset * offset, count + way * present
        table[TOTAL, at], table[SQUARES, at], table[COUNT, at] = total, squares, count


@inline
def _newest(table: Floats, first: int, end: int) -> int:
    for at in range(end - 1, first - 1, -1):
        if abs(table[SAMPLE, at]) < np.inf:
            return at
    return -1


@inline
def _up_to(table: Floats, running: int, own: int, at: int, share: float, length: int) -> Lanes:
    """Running sums at ``share / length`` of the way through samples, times ``length``: counts stay whole."""
    row = table.shape[1]
    whole = load(table, running * row + at) * length
    return whole + load(table, own * row + at) * share if share else whole


@helper
def _normalise(table: Floats, origin: float, first: int, count: int, plan: Plan, norms: Floats) -> None:
    """Fill rows with each window's mean, one over its std (NaN if it is flat), and its z-scores' rounding."""
    length, window, noise_floor = len(plan[0]) - 1, plan[0][-1], plan[-1]
    for index in range(count):
        start, end = np.uint64(first + index), np.uint64(first + index + window)
        share = 1 / (table[COUNT, end] - table[COUNT, start])
        mean = (table[TOTAL, end] - table[TOTAL, start]) * share
        squares = table[SQUARES, end] - table[SQUARES, start]
        std = np.sqrt(squares * share - mean * mean)
        rounding = np.sqrt(squares) * (4 * EPSILON * length) + RELATIVE_ROUNDING * abs(origin)
        scale = 1 / std if std > rounding + noise_floor else np.nan
        norms[index], norms[_ROW + index], norms[2 * _ROW + index] = mean, scale, rounding * scale


@helper
def _spell(
    table: Floats, first: int, windows: int, step: int, plan: Plan, words: Bytes, channel: int, room: Floats
) -> None:
    """Spell so many windows from sample ``first``, measuring eight neighbours at once."""
    edges, shares, cuts, plain, alphabet, _ = plan
    length, together, pieces = words.shape[2], (WIDTH + step - 1) // step, room[3 * _ROW :]
    for done in range(0, windows, together):
        offset = done * step
        start = first + offset
        mean, scale, tie = load(room, offset), load(room, _ROW + offset), load(room, 2 * _ROW + offset)
        below = _up_to(table, TOTAL, OFFSET, start, 0.0, length)
        counted = _up_to(table, COUNT, PRESENT, start, 0.0, length)
        for piece in range(length):
            at, share = start + edges[piece + 1], shares[piece + 1]
            above = _up_to(table, TOTAL, OFFSET, at, share, length)
            count = _up_to(table, COUNT, PRESENT, at, share, length)
            z = where(count > counted, ((above - below) / (count - counted) - mean) * scale, np.inf)
            cell = lesser(greater(z * _CELLS_A_UNIT + _CELLS // 2, splat(1.0)), splat(_CELLS - 1.0))
            is_fine = tie + z * 0.0 < 1 / _CELLS_A_UNIT  # False unless both are finite.
            store(pieces, 2 * piece * WIDTH, where(is_fine, cell, 0.0))
            store(pieces, (2 * piece + 1) * WIDTH, z)
            below, counted = above, count
        for index in range(min(together, windows - done)):
            word, lane = words[done + index, channel], index * step
            for piece in range(length):
                at = 2 * piece * WIDTH + lane
                symbol = plain[np.uint64(np.int64(pieces[np.uint64(at)]))]
                if symbol == _DOUBTFUL:
                    value, rounding = pieces[at + WIDTH], room[2 * _ROW + offset + lane]
                    symbol = MISSING if value == np.inf else symbol_of(value, rounding, cuts, alphabet)
                word[np.uint64(piece)] = symbol


@helper
def _slide(
    table: Floats,
    marks: Ints,
    frames: Floats,
    channel: int,
    plan: Plan,
    due: int,
    step: int,
    words: Bytes,
    room: Floats,
) -> None:
    window, filled, origin = plan[0][-1], marks[FILLED], marks[ORIGIN]
    taken = spelled = 0
    while taken < len(frames):
        # The window that starts just after the origin is the first to need a new one.
        limit = window + (origin if 0 <= origin < window else window - 1)
        if filled == limit and filled >= window:
            for at in range(window - 1):
                table[SAMPLE, np.uint64(at)] = table[SAMPLE, np.uint64(filled - window + 1 + at)]
            filled = window - 1
        restarting = filled < window
        run = min(len(frames) - taken, (window if restarting else limit) - filled, _RUN)
        for at in range(run):
            table[SAMPLE, np.uint64(filled + at)] = frames[np.uint64(taken + at), channel]
        if not restarting:
            for at in range(filled, filled + run if origin < 0 else filled):
                origin = at if origin < 0 and abs(table[SAMPLE, at]) < np.inf else origin
            _sum(table, table[SAMPLE, max(origin, 0)], filled, filled + run, 1)
        elif filled + run == window:
            origin = _newest(table, 0, window)
            table[TOTAL, window] = table[SQUARES, window] = table[COUNT, window] = 0.0
            _sum(table, table[SAMPLE, max(origin, 0)], window, 0, -1)
        filled, taken = filled + run, taken + run
        if due < taken:
            windows, first = (taken - 1 - due) // step + 1, filled - (taken - 1 - due) - window
            _normalise(table, table[SAMPLE, max(origin, 0)], first, (windows - 1) * step + 1, plan, room)
            _spell(table, first, windows, step, plan, words[spelled:], channel, room)
            due, spelled = due + windows * step, spelled + windows
    marks[FILLED], marks[ORIGIN] = filled, origin


@kernel(
    array_of(np.float64, 3),
    array_of(np.int64, 2),
    array_of(np.float64, 2, readonly=True),
    array_of(np.int64),
    array_of(np.float64),
    array_of(np.float64),
    array_of(np.uint8),
    int64,
    float64,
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
    plain: Bytes,
    alphabet: int,
    noise_floor: float,
    due: int,
    step: int,
    words: Bytes,
) -> None:
    """Take frames, and spell the windows that end with frame ``due`` of them and every ``step``-th after."""
    plan, room = (
        (edges, shares, cuts, plain, alphabet, noise_floor),
        np.empty(3 * _ROW + 2 * len(edges) * WIDTH),
    )
    for channel in range(len(tables)):
        _slide(tables[channel], marks[channel], frames, channel, plan, due, step, words, room)
