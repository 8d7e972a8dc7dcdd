"""A value's symbol under some cuts: the one place that knows the rule for ties."""

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import inline
from streamsax.core.lanes import WIDTH, count, load


def padded(cuts: Floats) -> Floats:
    """Rows of cuts, filled out with NaN to whole vectors, as `symbol_of` takes them."""
    rows = np.full((*cuts.shape[:-1], -(-cuts.shape[-1] // WIDTH) * WIDTH), np.nan)
    rows[..., : cuts.shape[-1]] = cuts
    return rows


@inline
def symbol_of(value: float, rounding: float, cuts: Floats, alphabet: int) -> int:
    """With ``lo`` cuts below the value and ``hi`` at or below it, ``(lo + hi + 1) // 2``.

    A cut within ``rounding`` of the value is a tie. So is NaN, which makes no cuts yet the middle symbol.
    """
    balance: int = alphabet
    at = 0
    while True:
        some = load(cuts, at)
        balance += count(some < value - rounding) - count(some > value + rounding)
        at += WIDTH
        if at >= alphabet - 1:
            return int(balance >> 1)
