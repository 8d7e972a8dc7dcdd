"""All of a stream's symbols as a raster, in bounded memory: when the columns run out, each pair merges."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Floats
from streamsax.core.events import Event, Gap, Marker, Symbols
from streamsax.core.settings import Settings
from streamsax.plot import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 2048
_MOST_NAMES = 80
_MISSING_COLOUR = "0.85"
_LABEL_POINTS = 7
_LONGEST_LABEL = 24
# Times from 1980 to 2100 are dates. Others count from a device's start.
_DATES = (3.2e8, 4.1e9)


class Overview:
    """Takes a stream's events, and draws them."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.segments = 0
        self.per_column = 1
        self._began: float | None = None
        self._sums, self._counts = np.zeros((2, COLUMNS, len(settings.channels)), np.int64)
        self._rows = np.zeros(COLUMNS, np.int64)
        # Of each column, the first.
        self._gaps: dict[int, Gap] = {}
        self._markers: dict[int, Marker] = {}

    @property
    def inches(self) -> float:
        """The height that the channels need."""
        return 0.1 + 0.16 * min(len(self.settings.channels), _MOST_NAMES)

    @property
    def caption(self) -> str:
        merged = f"; a column is the mean of {self.per_column:,}" * (self.per_column > 1)
        return f"{self.segments:,} segments{merged}"

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Symbols):
                self._add(event)
            elif isinstance(event, Gap):
                self._reach(event.next)
                self._gaps.setdefault(event.seq // self.per_column, event)
            elif isinstance(event, Marker):
                self._markers.setdefault(event.seq // self.per_column, event)

    def _add(self, event: Symbols) -> None:
        self._reach(event.seq + len(event.symbols))
        self._began = event.time if event.seq == 0 else self._began
        of_rows = (event.seq + np.arange(len(event.symbols))) // self.per_column
        columns, firsts, rows = np.unique(of_rows, return_index=True, return_counts=True)
        present = event.symbols != MISSING
        self._sums[columns] += np.add.reduceat(event.symbols * present, firsts, dtype=np.int64)
        self._counts[columns] += np.add.reduceat(present, firsts, dtype=np.int64)
        self._rows[columns] += rows

    def _reach(self, segments: int) -> None:
        self.segments = max(self.segments, segments)
        while self.segments > COLUMNS * self.per_column:
            self.per_column *= 2
            for totals in (self._sums, self._counts, self._rows):
                totals[: COLUMNS // 2] = totals[::2] + totals[1::2]
                totals[COLUMNS // 2 :] = 0
            self._gaps = {column // 2: gap for column, gap in sorted(self._gaps.items())[::-1]}
            self._markers = {column // 2: marker for column, marker in sorted(self._markers.items())[::-1]}

    def draw(self, ax: "Axes", title: str = "") -> None:
        settings, used = self.settings, -(-self.segments // self.per_column)
        step = settings.segment * canvas.time_axis(ax, settings, self.segments * settings.segment)
        if self._began and _DATES[0] < self._began < _DATES[1]:
            began = datetime.fromtimestamp(self._began, UTC)
            ax.set_xlabel(f"{ax.get_xlabel()} from {began:%Y-%m-%d %H:%M:%S} UTC")
        counts = self._counts[:used].T
        symbols = np.ma.masked_array(np.round(self._sums[:used].T / counts.clip(1)), counts == 0)
        extent = (0, used * self.per_column * step, len(counts) - 0.5, -0.5)
        ax.imshow(symbols, extent=extent, **_colouring(settings.alphabet))
        ax.set_xlim(0, self.segments * step)
        named = range(0, len(counts), -(-len(counts) // _MOST_NAMES))
        ax.set_yticks(named, [canvas.plain(settings.channels[row], 24) for row in named], fontsize="small")

        # What has no symbol lets the background through, but for the gaps, which are painted over it.
        ax.set_facecolor(_MISSING_COLOUR)
        empty = self._rows[:used] == 0
        if (counts[:, ~empty] == 0).any():
            ax.plot([], [], "s", color=_MISSING_COLOUR, label="missing")
        for first, stop in np.flatnonzero(np.diff(empty, prepend=False, append=False)).reshape(-1, 2):
            ax.axvspan(first * self.per_column * step, stop * self.per_column * step, color="white", lw=0)
        gaps = np.array([(gap.seq + gap.next) / 2 * step for gap in self._gaps.values()])
        _draw_ticks(ax, gaps, "gap", 0, "^", canvas.VERMILION)
        clearance = self._draw_markers(ax, step)
        ax.set_title(f"{title}: {self.caption}" if title else self.caption, loc="left", pad=4 + clearance)
        canvas.legend_above(ax, clearance)

    def _draw_markers(self, ax: "Axes", step: float) -> float:
        """Returns the points that they take above the axes."""
        markers = [marker for _, marker in sorted(self._markers.items()) if marker.seq <= self.segments]
        places = np.array([min(marker.seq + 0.5, self.segments) * step for marker in markers])
        _draw_ticks(ax, places, "marker", 1, "v", "black")
        width = self.segments * step
        # The layout is not yet made, so this is an estimate.
        per_letter = width * 0.6 * _LABEL_POINTS / (72 * canvas.WIDTH_INCHES * ax.get_position().width)
        free = 0.0
        for marker, place in zip(markers, places, strict=True):
            room = per_letter * (min(len(marker.label), _LONGEST_LABEL) + 2)
            if free <= place <= width - room:
                style: dict[str, Any] = {"fontsize": _LABEL_POINTS, "textcoords": "offset points"}
                text = "| " + canvas.plain(marker.label, _LONGEST_LABEL)
                label = ax.annotate(text, (place, 1), (-1, 5), ax.get_xaxis_transform(), **style)
                label.set_in_layout(False)
                free = place + room
        return 12 if markers else 0


def draw_key(ax: "Axes", alphabet: int) -> None:
    """Which colour is which symbol, below the raster at the right."""
    from matplotlib import transforms

    inches_down = ax.figure.dpi_scale_trans + transforms.ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]
    across_and_down = transforms.blended_transform_factory(ax.transAxes, inches_down)
    key = ax.inset_axes((0.75, -0.46, 0.25, 0.18), transform=across_and_down)
    key.imshow([range(alphabet)], **_colouring(alphabet))
    key.set_axis_off()
    for symbol, name in zip(*canvas.symbol_ticks(alphabet, 16 if alphabet <= 52 else 6), strict=True):
        ink = "white" if symbol < alphabet / 2 else "black"
        key.text(
            symbol,
            0,
            name,
            color=ink,
            fontsize="small",
            ha="center" if symbol or alphabet <= 16 else "left",
            va="center",
        )


def _colouring(alphabet: int) -> dict[str, Any]:
    """Viridis, whose lightness alone tells low from high."""
    colours = canvas.pyplot().get_cmap("viridis", alphabet)
    return {
        "cmap": colours,
        "vmin": -0.5,
        "vmax": alphabet - 0.5,
        "aspect": "auto",
        "interpolation": "nearest",
    }


def _draw_ticks(ax: "Axes", places: Floats, name: str, edge: int, shape: str, colour: str) -> None:
    if len(places):
        style: dict[str, Any] = {"color": colour, "markeredgecolor": "white", "markeredgewidth": 0.5}
        heights = np.full(len(places), edge)
        ax.plot(
            places, heights, shape, transform=ax.get_xaxis_transform(), clip_on=False, label=name, **style
        )
