"""For what takes one stream: a file's path, what `read` returns, or an array of frames."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core.arrays import as_columns
from streamsax.core.clock import as_times
from streamsax.core.errors import InputError
from streamsax.core.settings import check_setting
from streamsax.sources.pieces import Description, Frames, Piece
from streamsax.sources.recording import Recording, read


def single_stream(source: Any, times: ArrayLike | None = None) -> tuple[Description, Iterator[Piece]]:
    """The stream and its pieces. ``times`` are those of an array's frames."""
    if not isinstance(source, str | os.PathLike | Recording):
        frames = as_columns(source)[0]
        stream = Description("", check_setting("channels", getattr(source, "columns", frames.shape[1])))
        each = None if times is None else as_times(np.atleast_1d(times), len(frames))
        return stream, iter([Frames(stream, frames, each)])  # type: ignore[arg-type]
    if times is not None:
        raise InputError("times are for an array: a file has its own")
    pieces = iter(source if isinstance(source, Recording) else read(source))
    first = next(pieces)

    def checked_pieces() -> Iterator[Piece]:
        yield first
        for piece in pieces:
            if piece.stream != first.stream:
                raise InputError(
                    f"there are several streams: choose one, such as {piece.stream.name!r}, "
                    "with --stream, or read(path, stream=NAME)"
                )
            yield piece

    return first.stream, checked_pieces()
