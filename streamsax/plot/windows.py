"""A series, with the windows that a search found."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core.arrays import as_columns
from streamsax.core.errors import InputError
from streamsax.plot import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = [canvas.VERMILION, canvas.BLUE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]


def discords(
    x: ArrayLike, found: Sequence[tuple[int, float]], window: int, ax: "Axes | None" = None
) -> "Axes":
    """A series with the windows that `streamsax.discords` found, numbered by rank."""
    return _windows(x, [[start] for start, _ in found], window, ax)


def motifs(
    x: ArrayLike, found: Sequence[tuple[int, int, float]], window: int, ax: "Axes | None" = None
) -> "Axes":
    """A series with the pairs of windows that `streamsax.motifs` found, each pair in one colour."""
    return _windows(x, [[start, other] for start, other, _ in found], window, ax)


def _windows(x: ArrayLike, groups: list[list[int]], window: int, ax: "Axes | None") -> "Axes":
    columns, _ = as_columns(x)
    if columns.shape[1] != 1:
        raise InputError(f"x must be one channel, such as x[:, 0], but has shape {columns.shape}")
    series = np.where(np.isfinite(columns[:, 0]), columns[:, 0], np.nan)
    if beyond := [start for starts in groups for start in starts if not 0 <= start < len(series)]:
        raise InputError(f"a window starts at frame {beyond[0]}, but x has {len(series)} frames")
    ax = ax or canvas.new_axes()
    canvas.draw_signal(ax, np.arange(len(series), dtype=np.float64), series)
    ax.set_xlabel("frame")
    for rank, starts in enumerate(groups):
        colour = _COLOURS[rank % len(_COLOURS)]
        for start in starts:
            shape = series[start : start + window]
            ax.axvspan(start, start + window - 1, color=colour, alpha=0.12, linewidth=0)
            ax.plot(np.arange(start, start + len(shape)), shape, color=colour, linewidth=1.2)
            canvas.label_above(ax, str(rank + 1), start + window / 2, np.nanmax(shape), colour)
    return ax
