"""Pictures of symbols, discords and motifs. They need matplotlib: ``pip install "streamsax[plot]"``.

Each function draws on ``ax``, or on a new figure, and returns the axes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core.alphabet import MAX_LETTERS, MISSING, letters
from streamsax.core.arrays import Floats, as_columns
from streamsax.core.errors import InputError, StreamsaxError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LABELS = 80
_MOST_POINTS = 20_000
_SIGNAL = {"color": "0.55", "linewidth": 0.7}


def symbols(x: ArrayLike, ax: "Axes | None" = None, **settings: Any) -> "Axes":
    """One channel with its segments' means, the cuts that judged each, and the symbols.

    It takes a `Symbolizer`'s settings, and shows what one makes of the signal as it arrives.
    """
    from streamsax.core.symbolizer import Symbolizer

    series, sax = _one_channel(x), Symbolizer(1, **settings)
    count = len(series) // sax.segment
    if not count:
        raise InputError(f"x has {len(series)} frames, fewer than one segment")
    segments = series[: count * sax.segment].reshape(count, -1)
    spelled, cuts, done = np.empty(count, np.uint8), np.empty((count, sax.alphabet - 1)), 0
    while done < count:
        # A channel has no cuts before its first mean, and moves them after each segment at first.
        rows = slice(done, done + (1 if np.isnan(sax.cuts).any() else sax.steady))
        cuts[rows] = sax.cuts
        spelled[rows] = sax.push(segments[rows].ravel())[:, 0]
        done = rows.stop
    means = np.ma.masked_invalid(segments).mean(axis=1).filled(np.nan)
    edges = np.arange(count + 1) * sax.segment - 0.5

    ax = _signal(series, ax)
    moved = np.flatnonzero(np.r_[True, (cuts[1:] != cuts[:-1]).any(axis=1)])
    for index, cut in enumerate(cuts[moved].T):
        style: dict[str, Any] = {"color": "C0", "linewidth": 0.6, "linestyle": "--", "baseline": None}
        ax.stairs(cut, edges[[*moved, count]], label=None if index else "cuts", **style)
    ax.hlines(means, edges[:-1], edges[1:], color="C3", linewidth=2, label="segment means", zorder=3)
    for row in np.flatnonzero(spelled != MISSING) if count <= _MOST_LABELS else ():
        name = letters(spelled[row]) if sax.alphabet <= MAX_LETTERS else str(spelled[row])
        _label(ax, name, (edges[row] + edges[row + 1]) / 2, means[row], "C3")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False)
    return ax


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


def stacked(rows: int) -> "tuple[Figure, list[Axes]]":
    """A new figure with a wide pair of axes in each row."""
    try:
        from matplotlib import pyplot
    except ImportError:
        raise StreamsaxError('plots need matplotlib: pip install "streamsax[plot]"') from None
    figure, axes = pyplot.subplots(rows, figsize=(12, 1 + 2.4 * rows), layout="constrained", squeeze=False)
    return figure, list(axes[:, 0])


def _windows(x: ArrayLike, groups: list[list[int]], window: int, ax: "Axes | None") -> "Axes":
    series = _one_channel(x)
    ax = _signal(series, ax)
    for rank, starts in enumerate(groups):
        colour = f"C{(rank + 3) % 10}"
        for start in starts:
            shape = series[start : start + window]
            ax.axvspan(start, start + window - 1, color=colour, alpha=0.12, linewidth=0)
            ax.plot(np.arange(start, start + len(shape)), shape, color=colour, linewidth=1.2)
            _label(ax, str(rank + 1), start + window / 2, np.nanmax(shape), colour)
    return ax


def _one_channel(x: ArrayLike) -> Floats:
    columns, _ = as_columns(x)
    if columns.shape[1] != 1:
        raise InputError(f"x must be one channel, such as x[:, 0], but has shape {columns.shape}")
    return np.where(np.isfinite(columns[:, 0]), columns[:, 0], np.nan)


def _signal(series: Floats, ax: "Axes | None") -> "Axes":
    """A long series is drawn by the extremes of each stretch, which is all that pixels can show."""
    ax = ax or stacked(1)[1][0]
    frames = np.arange(len(series))
    if len(series) > _MOST_POINTS:
        starts = frames[:: 2 * len(series) // _MOST_POINTS]
        extremes = [extreme.reduceat(series, starts) for extreme in (np.fmin, np.fmax)]
        frames, series = starts.repeat(2), np.column_stack(extremes).ravel()
    ax.plot(frames, series, **_SIGNAL)  # type: ignore[arg-type]
    ax.set_xlabel("frame")
    ax.margins(0.01, 0.1)
    return ax


def _label(ax: "Axes", text: str, frame: float, value: float, colour: str) -> None:
    ax.annotate(
        text, (frame, value), (0, 3), textcoords="offset points", ha="center", color=colour, weight="bold"
    )
