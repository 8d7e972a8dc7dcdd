"""Classic SAX on whole arrays, 1-D or ``(frames, channels)``, as in Lin, Keogh, Wei and Lonardi (2007)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import checks
from streamsax.core.alphabet import LETTER_TABLE, MISSING, as_symbols, normal_cuts
from streamsax.core.arrays import Bytes, Floats, Ints, as_columns
from streamsax.core.errors import InputError
from streamsax.core.paa import quantize_all, summarise_all
from streamsax.core.quantize import padded
from streamsax.core.settings import Settings, check_setting, checked
from streamsax.core.tally import RELATIVE_ROUNDING

_KINDS_OF_CUTS = checks.one_of("gaussian", "quantile", "sample-quantile")


class _Summary(NamedTuple):
    means: Floats
    rounding: Floats
    mean: Floats
    std: Floats


def _summarise(frames: Floats, length: int, remainder: str) -> _Summary:
    count, channels = frames.shape
    length = checked("length", checks.count(1, count), length)
    remainder = checked("remainder", checks.one_of("fractional", "split"), remainder)
    size, extra = divmod(count, length)
    index = np.arange(length + 1 if extra else 0, dtype=np.int64)
    edges = index * count if remainder == "fractional" else (index * size + np.minimum(index, extra)) * length
    means, rounding = np.empty((2, channels, length))
    moments = np.zeros((channels, 3))
    summarise_all(frames, edges, means, rounding, moments)
    return _Summary(means, rounding, moments[:, 0], moments[:, 1])


def znorm(x: ArrayLike) -> Floats:
    """Each channel less its mean, over its std (``ddof=0``). A constant gives zeros, and NaN stays NaN.

    >>> znorm([1, 3]).tolist()
    [-1.0, 1.0]
    """
    frames, flat = as_columns(x)
    whole = _summarise(frames, -(-len(frames) // 1024), "split")
    scores: Floats = frames - whole.mean
    np.copyto(scores, np.nan, where=np.isinf(scores))
    scores /= np.where(whole.std > RELATIVE_ROUNDING * abs(whole.mean), whole.std, np.inf)
    return scores[:, 0] if flat else scores


def paa(x: ArrayLike, length: int, remainder: str = "fractional") -> Floats:
    """The means of ``length`` segments. Where that does not divide the frames, ``"fractional"`` shares a
    frame between neighbours, and ``"split"`` makes the first segments one frame longer.

    >>> paa([1, 2, 3, 4, 5], 2).round(1).tolist(), paa([1, 2, 3, 4, 5], 2, "split").tolist()
    ([1.8, 4.2], [2.0, 4.5])
    """
    frames, flat = as_columns(x)
    means = _summarise(frames, length, remainder).means
    return means[0] if flat else means.T


def sax(
    x: ArrayLike,
    length: int,
    alphabet: int,
    cuts: str | ArrayLike = "gaussian",
    remainder: str = "fractional",
) -> Bytes:
    """The word of each channel. ``cuts`` is ``"gaussian"``, ``"quantile"`` (of the segment means),
    ``"sample-quantile"`` (of the samples), or the cuts themselves, in the signal's units.

    >>> sax([-1, 0, 1], 3, 4).tolist()
    [0, 2, 3]
    """
    frames, flat = as_columns(x)
    alphabet = check_setting("alphabet", alphabet)
    kind = checked("cuts", _KINDS_OF_CUTS, cuts) if isinstance(cuts, str) else None
    whole = _summarise(frames, length, remainder)
    slack = np.zeros(frames.shape[1])
    if kind == "gaussian":
        placed = whole.mean[:, None] + whole.std[:, None] * normal_cuts(alphabet)
        slack = RELATIVE_ROUNDING * (abs(whole.mean) + whole.std)
    elif kind == "quantile":
        placed = _quantiles(whole.means.copy(), alphabet)
    elif kind == "sample-quantile":
        placed = _quantiles(np.where(np.isfinite(frames), frames, np.nan).T.copy(), alphabet)
    else:
        given = Settings.of({"channels": frames.shape[1], "alphabet": alphabet, "cuts": cuts}).cuts
        placed = np.broadcast_to(np.array(given), (frames.shape[1], alphabet - 1))
    symbols = quantize_all(whole.means, whole.rounding, slack, padded(placed), alphabet)
    return symbols[:, 0] if flat else symbols


def _quantiles(rows: Floats, alphabet: int) -> Floats:
    """What numpy.nanquantile gives, several times sooner. Sorts the rows in place."""
    rows.sort(axis=1)
    last = np.maximum(rows.shape[1] - np.isnan(rows).sum(axis=1, keepdims=True) - 1, 0)
    rank, part = np.divmod(last * np.arange(1, alphabet), alphabet)
    low, high = (np.take_along_axis(rows, at, axis=1) for at in (rank, np.minimum(rank + 1, last)))
    cuts: Floats = low + (high - low) * (part / alphabet)
    return cuts


def mindist(a: ArrayLike, b: ArrayLike, n: int, alphabet: int) -> float | Floats:
    """A lower bound of the Euclidean distance between two z-normalised series of ``n`` frames.

    Words are letters or symbols, made with Gaussian cuts. Rows of words broadcast. A missing symbol adds
    nothing.

    >>> round(mindist("ada", "dda", n=7, alphabet=4), 4)
    2.0606
    """
    alphabet = check_setting("alphabet", alphabet)
    one, other = _word(a, alphabet), _word(b, alphabet)
    length = one.shape[-1]
    if other.shape[-1] != length:
        raise InputError(f"the words have different lengths, {length} and {other.shape[-1]}")
    n = checked("n", checks.count(length, 2**62), n)
    floor, ceiling = np.full(MISSING + 1, -np.inf), np.full(MISSING + 1, np.inf)
    floor[1:alphabet] = ceiling[: alphabet - 1] = normal_cuts(alphabet)
    try:
        apart = np.maximum(floor[one] - ceiling[other], floor[other] - ceiling[one]).clip(0)
    except ValueError:
        raise InputError(f"rows of words with shapes {one.shape} and {other.shape} do not pair up") from None
    distance: Floats = np.sqrt(n / length * (apart**2).sum(axis=-1))
    return distance if distance.ndim else float(distance)


def _word(word: ArrayLike, alphabet: int) -> Ints:
    if isinstance(word, str):
        word = [-1 if letter == "?" else LETTER_TABLE.find(letter.encode()) for letter in word]
    symbols = as_symbols(word)
    valid = (symbols >= 0) & (symbols < alphabet) | (symbols == MISSING)
    if not symbols.ndim or not symbols.shape[-1] or not valid.all():
        raise InputError(f"a word is one or more symbols from 0 to {alphabet - 1}, or their letters")
    return symbols.astype(np.int64)
