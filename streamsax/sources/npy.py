"""NumPy's .npy: ``(frames, channels)``, one channel, or records with named fields. Nothing is unpickled."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from streamsax.core.checks import MAX_CHANNELS
from streamsax.core.errors import InputError
from streamsax.sources.roles import Role
from streamsax.sources.table import BATCH_BYTES, Batch, Column, Notes, Table, Want, column_names


def tables(path: Path, notes: Notes) -> list[Table]:
    array = _mapped(path)
    fields = array.dtype.names
    if array.size == 0:
        raise InputError("it is empty")
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise InputError(f"its shape is {array.shape}, and not (frames, channels)")
    if not fields and array.dtype.kind not in "fiub":
        raise InputError(
            f"it holds {'text' if array.dtype.kind in 'US' else array.dtype}, and not real numbers"
        )
    if spare := path.stat().st_size - array.offset - array.nbytes:
        notes.add(
            "the end", f"{spare:,} bytes follow the first array, and are not read: save one array a file"
        )
    turned = (
        array.ndim == 2
        and array.shape[1] > min(MAX_CHANNELS, max(512, 16 * len(array)))
        and len(array) < array.shape[1]
    )
    if turned:
        notes.add(
            "the order of the axes", f"its shape is {array.shape}, so each row is taken as a channel", None
        )
    frames, width = array.shape[turned], len(fields) if fields else array.size // array.shape[turned]
    if width > MAX_CHANNELS:
        raise InputError(f"its shape is {array.shape}, and the limit is {MAX_CHANNELS:,} channels")
    names, step = column_names(fields or [None] * width), max(16, BATCH_BYTES // 8 // width)

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        for first in range(0, frames, step):
            # Mapped anew each time, so that the pages already read are let go.
            whole = np.asarray(_mapped(path))
            part = (whole.T if turned else whole)[first : first + step]
            columns = (
                [_column(part[field]) for field in fields]
                if fields
                else list(part.reshape(len(part), -1).astype(np.float64, copy=False).T)
            )
            yield Batch(len(part), dict(zip(names, columns, strict=True)), (first + len(part)) / frames)

    return [
        Table(
            next(batches({})),
            batches,
            roles={} if fields else dict.fromkeys(names, Role.SIGNAL),
            complete=True,
        )
    ]


def _mapped(path: Path) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError, OverflowError, SyntaxError, TokenError, TypeError) as error:
        pickled = "Python objects" in str(error)
        raise InputError(
            "it holds pickled objects, which are never loaded"
            if pickled
            else f"it is truncated or damaged: {error}"
        ) from None


def _column(values: Any) -> Column:
    if values.ndim > 1:
        raise InputError("a field of its records is itself an array: save (frames, channels)")
    if values.dtype.kind == "M":
        return np.array((values - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return (
        np.array(values, np.float64)
        if values.dtype.kind in "fiub"
        else np.array([str(value) or None for value in values.tolist()], object)
    )
