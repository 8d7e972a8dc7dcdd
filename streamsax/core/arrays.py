"""Whatever callers have, as the arrays that kernels take."""

from collections.abc import Iterable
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


def as_numbers(values: ArrayLike, what: str = "frames") -> NDArray[Any]:
    """A numeric array, not copied if it is one already. Nulls and masked values become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(values), np.nan, as_numbers(values.data, what))
        array = np.asarray(values)
        if array.dtype == object:
            nullable = getattr(values, "to_numpy", None)
            array = nullable(dtype=FLOAT, na_value=np.nan) if nullable else array.astype(FLOAT)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{what} must be numbers, in rows of equal length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(
            f"{what} must be real numbers, not {'text' if array.dtype.kind in 'US' else array.dtype}"
        )
    return array


def as_frames(values: ArrayLike, channels: int) -> NDArray[Any]:
    """One frame or many as ``(frames, channels)``, in the type and order that they came in."""
    array = values if type(values) is np.ndarray and values.dtype.kind == "f" else as_numbers(values)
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
