"""What the pictures share: figures, colours, the time axis, and how a signal and a name are drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core.alphabet import MAX_LETTERS, letters
from streamsax.core.arrays import Floats
from streamsax.core.errors import StreamsaxError
from streamsax.core.settings import Settings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH_INCHES = 13
# Okabe and Ito's colours, which stay apart under every common colour blindness.
BLUE, VERMILION = "#0072B2", "#D55E00"
GREY = "0.55"

_MOST_POINTS = 20_000
# Each unit, its seconds, and the longest span in seconds that it serves.
_UNITS = [("seconds", 1, 3 * 3600), ("hours", 3600, 5 * 86400), ("days", 86400, np.inf)]


def pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise StreamsaxError('plots need matplotlib: in your clone, run pip install ".[plot]"') from None
    return pyplot


def new_figure(inches: float) -> "Figure":
    figure: Figure = pyplot().figure(figsize=(WIDTH_INCHES, inches), layout="constrained")
    return figure


def new_axes(inches: float = 3.4) -> "Axes":
    return new_figure(inches).subplots()


def time_axis(ax: "Axes", settings: Settings, span: float) -> float:
    """Label the axis for a span of frames or, where segments are timed, of seconds.

    Returns how far along the axis one of those goes.
    """
    ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-6, 9))
    per_second = 1 if settings.timed else settings.rate
    if per_second is None:
        ax.set_xlabel("frame")
        return 1.0
    name, seconds = next((name, size) for name, size, most in _UNITS if span / per_second <= most)
    ax.set_xlabel(name)
    return 1 / per_second / seconds


def draw_signal(ax: "Axes", places: Floats, samples: Floats) -> None:
    """A long series is drawn by the extremes of each stretch, which is all that pixels can show."""
    if len(samples) > _MOST_POINTS:
        starts = np.arange(0, len(samples), 2 * len(samples) // _MOST_POINTS)
        extremes = [extreme.reduceat(samples, starts) for extreme in (np.fmin, np.fmax)]
        places, samples = places[starts].repeat(2), np.column_stack(extremes).ravel()
    ax.plot(places, samples, color=GREY, linewidth=0.7, label="signal")
    ax.margins(0.01, 0.1)


def label_above(ax: "Axes", text: str, place: float, value: float, colour: str, size: str = "medium") -> None:
    style: dict[str, Any] = {"color": colour, "weight": "bold", "size": size}
    ax.annotate(text, (place, value), (0, 3), textcoords="offset points", ha="center", **style)


def legend_above(ax: "Axes", clearance: float = 0) -> None:
    """At the right, across from the title. ``clearance`` is in points."""
    from matplotlib.transforms import offset_copy

    if ax.get_legend_handles_labels()[0]:
        raised = offset_copy(ax.transAxes, ax.figure, y=clearance, units="points")  # type: ignore[arg-type]
        style: dict[str, Any] = {"ncols": 4, "frameon": False, "borderaxespad": 0, "fontsize": "small"}
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), bbox_transform=raised, **style)


def symbol_name(symbol: int, alphabet: int) -> str:
    return letters([symbol]) if alphabet <= MAX_LETTERS else str(symbol)


def symbol_ticks(alphabet: int, most: int) -> tuple[range, list[str]]:
    ticks = range(0, alphabet, -(-alphabet // most))
    return ticks, [symbol_name(symbol, alphabet) for symbol in ticks]


def plain(text: str, most: int = 60) -> str:
    """Someone's text, short enough to leave room, and not to be taken for a formula."""
    short = text if len(text) <= most else text[: most // 2] + "…" + text[1 - most // 2 :]
    return short.replace("$", r"\$")
