"""Whatever callers have, as the arrays that kernels take."""

from collections.abc import Iterable, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]

FLOAT, BYTE = np.dtype(np.float64), np.dtype(np.uint8)

# Samples in a piece that stays in the processor's cache between two passes over it.
PIECE_SAMPLES = 1 << 16


def is_pandas_null(kind: type) -> bool:
    return kind.__name__ == "NAType"


def _from_objects(array: NDArray[Any], what: str) -> Floats:
    """numpy alone would parse text, count dates, and refuse pandas' null."""
    for kind in set(map(type, array.flat)):
        if is_pandas_null(kind):
            array = np.reshape([None if type(item) is kind else item for item in array.flat], array.shape)
        elif kind is np.timedelta64 or not issubclass(kind, Number | np.bool_ | None):
            raise InputError(f"{what} must be real numbers, not {'text' if kind is str else kind.__name__}")
    return array.astype(FLOAT)


def as_numbers(values: ArrayLike, what: str = "frames") -> NDArray[Any]:
    """A numeric array, not copied if it is one already. Nulls and masked values become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, what))
        array = np.asarray(values)
        if array.dtype == object:
            array = _from_objects(array, what)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(
            f"{what} must be real numbers, not {'text' if array.dtype.kind in 'US' else array.dtype}"
        )
    return array


def _by_name(values: Any, names: Sequence[str]) -> NDArray[Any]:
    """Values that carry the channels' names, as a dict or a data frame does, go by those."""
    if isinstance(values, dict) and values and names:
        if unknown := values.keys() - set(names):
            raise InputError(f"there is no channel {min(map(str, unknown))[:40]!r}")
        return as_numbers([values.get(name, np.nan) for name in names]).T
    array = as_numbers(values)
    if len(names) < 2 or not array.ndim or array.shape[-1] != len(names):
        return array
    labels = getattr(values, "columns" if array.ndim > 1 else "index", ())
    places = {} if callable(labels) else {label: place for place, label in enumerate(labels)}
    if not places or all(places.get(name, place) == place for place, name in enumerate(names)):
        return array
    if lacking := [name for name in names if name not in places]:
        raise InputError(f"the columns are not in the channels' order, and {lacking[0]!r} is not among them")
    return array[..., [places[name] for name in names]]


def as_frames(values: ArrayLike, channels: int, names: Sequence[str] = ()) -> NDArray[Any]:
    """One frame or many as ``(frames, channels)``, in the type and memory order that they came in."""
    array = values if type(values) is np.ndarray and values.dtype.kind == "f" else _by_name(values, names)
    if array.ndim == 2 and array.shape[1] == channels:
        return array
    if array.ndim > 2:
        raise InputError(f"frames must have the shape (frames, {channels}), not {array.shape}")
    if array.ndim < 2 and (array.size == channels or channels == 1 or array.size == 0):
        return array.reshape(-1, channels)
    given = array.shape[-1] if array.ndim else 1
    raise InputError(f"a frame has {given} values, but there are {channels} channels")


def as_columns(values: ArrayLike) -> tuple[Floats, bool]:
    """A whole recording as contiguous ``(frames, channels)``, and whether it came as 1-D."""
    array = as_numbers(values, "x")
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(f"x must be 1-D or (frames, channels), and not empty, but has shape {array.shape}")
    return np.ascontiguousarray(array.reshape(len(array), -1), FLOAT), array.ndim == 1


def pieces(frames: NDArray[Any]) -> Iterable[Floats]:
    """Contiguous float64 runs of the frames, so that converting a long recording takes no memory."""
    if frames.size <= PIECE_SAMPLES:
        return (for_kernels(frames),) if frames.size else ()
    step = max(16, PIECE_SAMPLES // frames.shape[1])
    return (for_kernels(frames[first : first + step]) for first in range(0, len(frames), step))


def for_kernels(frames: NDArray[Any]) -> Floats:
    return frames if frames.dtype is FLOAT and frames.flags.carray else frames.astype(FLOAT, "C")
