"""Exact discords: the windows that lie farthest from their nearest neighbour.

As in HOT SAX (Keogh, Lin and Fu, 2005), a window is given up as soon as any neighbour is near enough to
rule it out. Here that is done for a block of windows at once, and work always goes to the block that
holds the loneliest window so far. When that block has met every other window, it holds the discord.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core.settings import checked
from streamsax.patterns.profile import COUNT, TIE, Profile, first_highest

_FLAT_WITH_SHAPED = 0.5
"""A flat window z-normalises to zeros, which lie ``sqrt(window)`` from any shape: this correlation."""


class Discord(NamedTuple):
    start: int
    distance: float


def discords(x: ArrayLike, window: int, k: int = 1) -> list[Discord]:
    """Up to ``k`` discords that do not overlap, the strangest first.

    >>> beat = [0, 1, 3, 1]
    >>> discords(beat * 5 + [0, 3, 1, 1] + beat * 5, 4)
    [Discord(start=..., distance=...)]
    >>> discords(beat * 10, 4)
    []

    A window that has an exact twin is no discord. Windows with a missing sample take no part.
    """
    k = checked("k", COUNT, k)
    search = _Search(Profile(x, window, block_windows=1))
    found: list[Discord] = []
    while len(found) < k and (start := search.loneliest()) is not None:
        distance = search.distance_to_nearest(start)
        if not distance:
            break
        found.append(Discord(start, distance))
        search.rule_out(search.profile.overlapping(start))
    return found


class _Search:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        best, flat, shaped = profile.best, profile.flat, profile.shaped
        self._meets_flat, meets_shaped = self._meets(flat), self._meets(shaped)
        best[(shaped & self._meets_flat) | (flat & meets_shaped)] = _FLAT_WITH_SHAPED
        best[flat & self._meets_flat] = 1
        best[~((flat | shaped) & (self._meets_flat | meets_shaped))] = np.inf
        tops = np.arange(0, profile.count, profile.block)
        self._swept = [0] * len(tops)
        for block, top in enumerate(tops.tolist()):
            self._advance(block, top)
        # Correlations only rise, so these stay lower bounds as other blocks are swept.
        self._lowest = np.minimum.reduceat(best, tops)

    def _meets(self, kind: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each window, whether one of this kind lies clear of it."""
        those, starts = np.flatnonzero(kind), np.arange(len(kind))
        if not len(those):
            return kind
        return np.array(np.maximum(starts - those[0], those[-1] - starts) >= self.profile.window)

    def rule_out(self, windows: slice) -> None:
        self.profile.best[windows] = np.inf

    def loneliest(self) -> int | None:
        profile, lowest = self.profile, self._lowest
        while (least := lowest.min()) < 1 - TIE:
            block = int(np.argmax(lowest <= least + TIE))
            top = block * profile.block
            best = profile.best[top : top + profile.block]
            if best.min() > lowest[block]:
                lowest[block] = best.min()
            elif not self._advance(block, top):
                return top + first_highest(-best)
        return None

    def _advance(self, block: int, top: int) -> bool:
        """Sweep a block half as far again as it has come, if it is not complete."""
        done = self._swept[block]
        self._swept[block] = min(done + max(1, done // 2), self.profile.reach(top))
        self.profile.sweep(top, done, self._swept[block], both_ways=True)
        return self._swept[block] > done

    def distance_to_nearest(self, start: int) -> float:
        profile = self.profile
        to_flat = float(np.sqrt(profile.window))
        if profile.flat[start]:
            return to_flat
        row = profile.correlations(start)
        if self._meets_flat[start] and row.max() < _FLAT_WITH_SHAPED:
            return to_flat
        return profile.distance(start, int(row.argmax()))
