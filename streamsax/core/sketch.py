"""A deterministic quantile sketch that forgets, in fixed space.

Means gather in a block. A closed block is sorted, and evenly spaced order statistics of it join one sorted
list of weighted points. Each point carries its generation, and a generation leaves whole. When the list
is full, light neighbours of one generation merge. Ranks decide everything, so an outlier counts as one
high value, however high it is.
"""

from typing import Any

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import helper, inline, scratch_ints
from streamsax.core.sorting import ranked, sort

BLOCK = 256
CAPACITY = 320
GENERATIONS = 16

SKETCH = np.dtype(
    [
        ("filled", "<i8"),
        ("block", "<f8", BLOCK),
        ("values", "<f8", CAPACITY),
        ("tags", "<i8", CAPACITY),  # weight * GENERATIONS + generation
        ("size", "<i8"),
        ("weight", "<i8"),
        ("blocks", "<i8"),
    ]
)
Sketch = Any

_FULL_RESOLUTION = 288
_WIDEST_STRIDE = 16
_ONE = np.uint64(1)
_GOLDEN = 0.6180339887498949


@inline
def _weight(tag: int) -> int:
    return tag >> 4


@inline
def _generation(tag: int) -> int:
    return tag & (GENERATIONS - 1)


@helper
def close_block(sketch: Sketch, generation: int) -> None:
    """Move the block's means into the list."""
    filled = sketch.filled
    stride = 1
    while stride < _WIDEST_STRIDE and stride * _FULL_RESOLUTION < sketch.weight + filled:
        stride *= 2
    fresh = (filled + stride - 1) // stride
    if sketch.size + fresh > CAPACITY:
        _thin(sketch, min(CAPACITY - fresh, CAPACITY * 4 // 5))
    depth = sort(sketch.block, filled)
    # Each block is sampled at another offset, or all their points would bunch at the same few ranks.
    phase = sketch.blocks * _GOLDEN + 0.5
    phase -= np.floor(phase)
    values, tags = sketch.values, sketch.tags
    old, offset = sketch.size - 1, int(phase * stride)
    weight = filled - (fresh - 1) * stride
    value = ranked(sketch.block, depth, filled - weight + int(phase * weight))
    for point in range(fresh - 1, -1, -1):
        # Fetched now, since the end of the next loop is seldom predicted, and all after it starts late.
        following = ranked(sketch.block, depth, max(point - 1, 0) * stride + offset)
        while old >= 0 and values[np.uint64(old)] > value:
            source, target = np.uint64(old), np.uint64(old + point + 1)
            values[target], tags[target] = values[source], tags[source]
            old -= 1
        target = np.uint64(old + point + 1)
        values[target], tags[target] = value, weight * GENERATIONS + generation
        value, weight = following, stride
    sketch.size += fresh
    sketch.weight += filled
    sketch.blocks += 1
    sketch.filled = 0


@helper
def _thin(sketch: Sketch, size: int) -> None:
    """Merge neighbours of one generation into their centroid, lightest first, until ``size`` are left."""
    values, tags = sketch.values, sketch.tags
    latest = scratch_ints()
    limit = sketch.weight // size + 1
    while sketch.size > size:
        for generation in range(GENERATIONS):
            latest[generation] = -1
        kept = 0
        for point in range(sketch.size):
            value, tag = values[point], tags[point]
            place = latest[_generation(tag)]
            if place >= 0 and _weight(tags[np.uint64(place)]) + _weight(tag) <= limit:
                tags[place] += _weight(tag) * GENERATIONS
                values[place] = _between(values[place], value, _weight(tag) / _weight(tags[place]))
            else:
                values[np.uint64(kept)], tags[np.uint64(kept)] = value, tag
                latest[_generation(tag)] = kept
                kept += 1
        sketch.size = kept
        limit += limit // 8 + 1
    # Centroids have moved up, past a few points of other generations.
    for point in range(sketch.size - 2, -1, -1):
        place, value, tag = np.uint64(point), values[point], tags[point]
        while place + _ONE < sketch.size and values[place + _ONE] < value:
            values[place], tags[place] = values[place + _ONE], tags[place + _ONE]
            place += _ONE
        values[place], tags[place] = value, tag


@helper
def forget(sketch: Sketch, generation: int) -> None:
    values, tags = sketch.values, sketch.tags
    kept = np.uint64(0)
    weight = 0
    for point in range(sketch.size):
        value, tag = values[point], tags[point]
        values[kept], tags[kept] = value, tag
        stays = _generation(tag) != generation
        kept += np.uint64(stays)
        weight += _weight(tag) * stays
    sketch.size, sketch.weight = kept, weight


@inline
def _between(low: float, high: float, share: float) -> float:
    # Halved, since the difference of two finite values can overflow.
    return min(low + (high / 2 - low / 2) * share * 2, high)


@helper
def read_quantiles(sketch: Sketch, shares: Floats, quantiles: Floats) -> None:
    """Quantiles of the list at rising shares. A point stands at the middle of the ranks that it covers."""
    values, tags = sketch.values, sketch.tags
    point, last = 0, sketch.size - 1
    # Ranks are doubled, to keep the middles whole.
    before = rank = _weight(tags[0])
    for index in range(len(shares)):
        wanted = shares[index] * 2 * sketch.weight
        whole = int(wanted)
        while point < last and rank <= whole:
            before = rank
            rank += _weight(tags[np.uint64(point)]) + _weight(tags[np.uint64(point + 1)])
            point += 1
        if point == 0 or rank <= wanted:
            quantiles[index] = values[point]
        else:
            quantiles[index] = _between(values[point - 1], values[point], (wanted - before) / (rank - before))


@helper
def is_sound(sketch: Sketch) -> bool:
    """Whether kernels can trust this sketch, read from bytes, to keep them in bounds."""
    if not (0 <= sketch.size <= CAPACITY and 0 <= sketch.filled < BLOCK and sketch.blocks >= 0):
        return False
    total = 0
    for index in range(sketch.size):
        weight = _weight(sketch.tags[index])
        if not 0 < weight < 2**52:
            return False
        total += weight
    return bool(total == sketch.weight)
