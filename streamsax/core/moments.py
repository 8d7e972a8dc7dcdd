"""Mean and variance as (weight, mean, squares about the mean), merged by Chan, Golub and LeVeque's rule.

Nothing is ever subtracted to forget: a generation's moments are dropped whole, so a spike leaves no trace.
"""

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import inline

Moments = tuple[float, float, float]


@inline
def merged(one: Moments, other: Moments) -> Moments:
    if not other[0] > 0:
        return one
    if not one[0] > 0:
        return other
    weight = one[0] + other[0]
    step, share = other[1] - one[1], other[0] / weight
    return weight, one[1] + step * share, one[2] + other[2] + step * step * one[0] * share


@inline
def from_sums(origin: float, weight: float, total: float, squares: float) -> Moments:
    """Moments from sums that were taken about ``origin``."""
    return weight, origin + total / weight, squares - total * (total / weight)


@inline
def row_of(table: Floats, row: int) -> Moments:
    return table[row, 0], table[row, 1], table[row, 2]


@inline
def mean_and_std(moments: Moments) -> tuple[float, float]:
    weight, mean, squares = moments
    if not weight > 0:
        return np.nan, np.nan
    # Squares overflow where samples pass 1e154, and cuts must stay numbers even then.
    return mean, np.sqrt(max(squares, 0.0) / weight) if squares < np.inf else 1e154
