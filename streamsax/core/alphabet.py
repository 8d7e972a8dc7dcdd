"""Symbols as letters, and the cuts of classic SAX."""

from functools import cache
from statistics import NormalDist
from string import ascii_letters
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core.arrays import Floats, as_numbers
from streamsax.core.errors import InputError

MISSING = 255
MAX_LETTERS = len(ascii_letters)
LETTER_TABLE = ascii_letters.encode().ljust(MISSING, b"?") + b"_"


def as_symbols(symbols: ArrayLike) -> NDArray[Any]:
    """Whole numbers, with `MISSING` for the nulls of the wire and of data frames."""
    array = as_numbers(symbols, "symbols")
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), MISSING, array)
        if (array != np.floor(array)).any():
            raise InputError("symbols are whole numbers")
    return array


def letters(symbols: ArrayLike) -> str:
    """Spell a run of symbols: a-z, then A-Z, and ``_`` for a missing one.

    >>> letters([2, 3, 255, 26])
    'cd_A'
    """
    run = as_symbols(symbols)
    if run.ndim > 1 and run.size != max(run.shape):
        raise InputError(f"letters takes one channel's symbols, such as symbols[:, 0], not shape {run.shape}")
    beyond = run[((run < 0) | (run >= MAX_LETTERS)) & (run != MISSING)]
    if beyond.size:
        raise InputError(f"symbol {beyond[0]:g} has no letter: letters serve an alphabet up to {MAX_LETTERS}")
    return run.astype(np.uint8).tobytes().translate(LETTER_TABLE).decode()


@cache
def normal_cuts(alphabet: int) -> Floats:
    """The values that divide a standard normal into equally likely parts, exactly symmetric."""
    cuts = np.array([NormalDist().inv_cdf(k / alphabet) for k in range(1, alphabet)])
    return np.asarray((cuts - cuts[::-1]) / 2)
