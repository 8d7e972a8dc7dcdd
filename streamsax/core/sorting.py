"""A bitonic sorting network on lanes: no branch depends on the data, so none is mispredicted.

Values lie in ``rows`` vectors, and come out in order down lane 0, then down lane 1, and so on. Most
steps then compare whole vectors, and only six move values between lanes.
"""

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import helper, inline
from streamsax.core.lanes import WIDTH, Lanes, greater, lesser, load, mask_of, store, swapped, where


@inline
def _ordered(one: Lanes, other: Lanes) -> tuple[Lanes, Lanes]:
    return lesser(one, other), greater(other, one)


@inline
def _order_rows(values: Floats, rows: int, distance: int, partner: int) -> None:
    """Order each row whose ``distance`` bit is clear with the row at ``row ^ partner``."""
    for pair in range(rows // 2):
        row = pair + (pair & -distance)
        low, high = _ordered(load(values, row * WIDTH), load(values, (row ^ partner) * WIDTH))
        store(values, row * WIDTH, low)
        store(values, (row ^ partner) * WIDTH, high)


@helper
def _settle(values: Floats, rows: int, distance: int) -> None:
    """Finish a merge, from rows that lie ``distance`` apart down to neighbours, two steps a pass."""
    while distance >= 2:
        step = distance // 2
        for quad in range(rows // 4):
            at, stride = (quad + 3 * (quad & -step)) * WIDTH, step * WIDTH
            a, c = _ordered(load(values, at), load(values, at + 2 * stride))
            b, d = _ordered(load(values, at + stride), load(values, at + 3 * stride))
            a, b = _ordered(a, b)
            c, d = _ordered(c, d)
            store(values, at, a)
            store(values, at + stride, b)
            store(values, at + 2 * stride, c)
            store(values, at + 3 * stride, d)
        distance //= 4
    if distance:
        _order_rows(values, rows, 1, 1)


@inline
def _upper_lanes(distance: int) -> Lanes:
    return mask_of(0b10101010 if distance == 1 else 0b11001100 if distance == 2 else 0b11110000)


@inline
def _order_lanes(lanes: Lanes, distance: int) -> Lanes:
    low, high = _ordered(lanes, swapped(lanes, distance))
    return where(_upper_lanes(distance), high, low)


@inline
def _merge_lanes(values: Floats, rows: int, distance: int) -> None:
    """Merge sorted runs of ``distance`` lanes in pairs."""
    mirror, upper = 2 * distance - 1, _upper_lanes(distance)
    for row in range((rows + 1) // 2):
        near, far = row * WIDTH, (rows - 1 - row) * WIDTH
        low, high = _ordered(load(values, near), swapped(load(values, far), mirror))
        one, other = where(upper, high, low), swapped(where(upper, low, high), mirror)
        if distance > 2:
            one, other = _order_lanes(one, 2), _order_lanes(other, 2)
        if distance > 1:
            one, other = _order_lanes(one, 1), _order_lanes(other, 1)
        store(values, near, one)
        store(values, far, other)
    _settle(values, rows, rows // 2)


@helper
def sort(values: Floats, size: int) -> int:
    """Sort the first ``size`` values, using room up to the next power of two. Returns log2 of the rows."""
    depth = 0
    while WIDTH << depth < size:
        depth += 1
    rows = 1 << depth
    for spare in range(size, rows * WIDTH):
        values[spare] = np.inf
    for level in range(depth):
        distance = 1 << level
        _order_rows(values, rows, distance, 2 * distance - 1)
        _settle(values, rows, distance // 2)
    _merge_lanes(values, rows, 1)
    _merge_lanes(values, rows, 2)
    _merge_lanes(values, rows, 4)
    return depth


@inline
def ranked(values: Floats, depth: int, rank: int) -> float:
    """The ``rank``-th smallest value after `sort`."""
    value: float = values[np.uint64((rank & ((1 << depth) - 1)) * WIDTH + (rank >> depth))]
    return value
