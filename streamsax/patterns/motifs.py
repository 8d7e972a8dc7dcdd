"""Exact motifs: the pairs of windows that are most alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core.settings import checked
from streamsax.patterns.profile import COUNT, TIE, Profile, first_highest


class Motif(NamedTuple):
    start: int
    other: int
    distance: float


def motifs(x: ArrayLike, window: int, k: int = 1) -> list[Motif]:
    """Up to ``k`` closest pairs of windows, the closest first. No two of their windows overlap.

    >>> motifs([5, 0, 1, 9, 2, 7, 7, 3, 10, 12, 28, 14, 4], 4)
    [Motif(start=1, other=8, distance=0.0)]

    Flat windows, and those with a missing sample, take no part.
    """
    k = checked("k", COUNT, k)
    profile = Profile(x, window, block_windows=16)
    _pair_all(profile)
    best, retried = profile.best, 0
    found: list[Motif] = []
    while len(found) < k and best.max() > -np.inf:
        start = first_highest(best)
        row = profile.correlations(start)
        if row.max() < best[start] - TIE:
            # Its neighbour belongs to an earlier motif, so it must compete again with its next best.
            best[start], retried = row.max(), retried + 1
            if retried == 1 + profile.count // profile.window:
                # Those retries have cost about as much as starting over, and thousands more may wait.
                # Only once for a motif, as it would undo for ever the retries that rounding causes.
                _pair_all(profile)
            continue
        other, retried = first_highest(row), 0
        found.append(Motif(min(start, other), max(start, other), profile.distance(start, other)))
        for used in (start, other):
            profile.leave_out(profile.overlapping(used))
    return found


def _pair_all(profile: Profile) -> None:
    profile.best[:] = -np.inf
    for top in range(0, profile.count, profile.block):
        profile.sweep(top, 0, profile.reach(top), both_ways=False)
