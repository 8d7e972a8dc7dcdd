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
from streamsax.core.settings import check_setting, checked

SLACK = {"none": -1, "exact": 0, "mindist": 1}
"""How far each symbol may lie from that of the word that is kept. Neighbours have a MINDIST of zero."""
NO_WORD = -9


class Runs(NamedTuple):
    """Each of ``words`` stands for the windows that start at ``first`` through ``last``."""

    words: Bytes
    first: Ints
    last: Ints


@kernel(array_of(np.uint8, 3, readonly=True), array_of(np.int64, 2), int64)
def run_starts(words: Bytes, kept: Ints, slack: int) -> Ints:
    """The flat positions of the ``(rows, channels)`` words that differ from the last one kept.

    ``kept`` has that word for each channel, or `NO_WORD`, and is brought up to date.
    """
    rows, channels, length = words.shape
    starts, runs = np.empty(rows * channels, np.int64), 0
    for row in range(rows):
        for channel in range(channels):
            differs = False
            for piece in range(length):
                old, new = kept[channel, piece], np.int64(words[row, channel, piece])
                differs |= (abs(new - old) > slack) | ((old == MISSING) != (new == MISSING))
            if differs:
                starts[runs], runs = row * channels + channel, runs + 1
                for piece in range(length):
                    kept[channel, piece] = words[row, channel, piece]
    return starts[:runs]


def reduce_words(words: ArrayLike, reduce: str = "exact", step: int = 1) -> Runs:
    """Drop each word that repeats the last one kept, exactly or at a ``"mindist"`` of zero.

    >>> runs = reduce_words([[0, 2], [1, 1], [1, 1], [2, 0]])
    >>> runs.words.tolist(), runs.first.tolist(), runs.last.tolist()
    ([[0, 2], [1, 1], [2, 0]], [0, 1, 3], [0, 2, 3])

    Give the ``step`` that the words were made with, for starts in frames.
    """
    slack = SLACK[check_setting("reduce", reduce)]
    step = checked("step", checks.count(1, 10**9), step)
    given = as_numbers(words, "words")
    if given.ndim != 2 or (given.dtype != np.uint8 and not np.isin(given, np.arange(MISSING + 1)).all()):
        raise InputError("words must be one channel's symbols, 0 to 255, in the shape (words, length)")
    rows = np.ascontiguousarray(given, np.uint8)
    first = run_starts(rows[:, None], np.full((1, rows.shape[1]), NO_WORD), slack)
    last = np.append(first, len(rows))[1:] - 1
    return Runs(rows.take(first, axis=0), first * step, last * step)
