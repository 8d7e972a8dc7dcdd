"""Numerosity reduction: neighbouring windows often have the same word, which need be said only once."""

from typing import NamedTuple

import numpy as np
from numba import int64
from numpy.typing import ArrayLike

from streamsax.core import checks
from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Ints, as_numbers
from streamsax.core.errors import InputError
from streamsax.core.jit import array_of, kernel
from streamsax.core.settings import checked

SLACK = {"none": -1, "exact": 0, "mindist": 1}
"""How far each symbol may lie from that of the word that is kept. Neighbours have a MINDIST of zero."""
REDUCTION = checks.one_of(*SLACK)


class Runs(NamedTuple):
    """Each of ``words`` stands for the windows that start at ``first`` through ``last``."""

    words: Bytes
    first: Ints
    last: Ints


@kernel(array_of(np.uint8, 2, readonly=True), int64)
def run_starts(words: Bytes, slack: int) -> Ints:
    """The rows whose word differs from the last one that was kept."""
    starts = np.zeros(len(words), np.int64)
    kept, runs = 0, min(1, len(words))
    for row in range(1, len(words)):
        differs = False
        for piece in range(words.shape[1]):
            old, new = np.int64(words[kept, piece]), np.int64(words[row, piece])
            differs |= (abs(new - old) > slack) | ((old == MISSING) != (new == MISSING))
        starts[runs] = row
        kept = row if differs else kept
        runs += differs
    return starts[:runs]


def reduce_words(words: ArrayLike, reduce: str = "exact", step: int = 1) -> Runs:
    """Drop each word that repeats the last one kept, exactly or at a ``"mindist"`` of zero.

    >>> runs = reduce_words([[0, 2], [1, 1], [1, 1], [2, 0]])
    >>> runs.words.tolist(), runs.first.tolist(), runs.last.tolist()
    ([[0, 2], [1, 1], [2, 0]], [0, 1, 3], [0, 2, 3])

    Give the ``step`` that the words were made with, for starts in frames.
    """
    slack = SLACK[checked("reduce", REDUCTION, reduce)]
    step = checked("step", checks.count(1, 10**9), step)
    given = as_numbers(words, "words")
    if given.ndim != 2 or (given.dtype != np.uint8 and not np.isin(given, np.arange(MISSING + 1)).all()):
        raise InputError("words must be one channel's symbols, 0 to 255, in the shape (words, length)")
    rows = np.ascontiguousarray(given, np.uint8)
    first = run_starts(rows, slack)
    last = np.append(first, len(rows))[1:] - 1
    return Runs(rows.take(first, axis=0), first * step, last * step)
