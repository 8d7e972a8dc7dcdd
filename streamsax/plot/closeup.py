"""One channel close up: its signal, the segments' means, the cuts that judged each, and the symbols.

It runs the channel through a stream of its own, which gives the same symbols and also reports its cuts.
"""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core.alphabet import MAX_LETTERS, MISSING
from streamsax.core.arrays import Floats
from streamsax.core.clock import find_resets
from streamsax.core.events import Cuts, Event, Symbols
from streamsax.core.settings import DECLARED, Settings
from streamsax.plot import canvas
from streamsax.sources.pieces import Frames, Piece

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 80
_MOST_SAMPLES = 1 << 20
_MOST_DOTS = 1000
_MOST_CUTS = 31
# Beyond this many times the usual range, a sample is left off the scale.
_WILD = 5


class Closeup:
    """Takes a source's pieces, and draws its first channel: all of it, or the ``last`` segments."""

    def __init__(self, settings: Settings, last: int | None = None) -> None:
        from streamsax.stream import Stream

        self.settings = settings
        self.uses = np.zeros(settings.alphabet, np.int64)
        """How often each symbol has been given."""
        cuts: Any = settings.cuts if isinstance(settings.cuts, str) else settings.cuts[:1]
        own: dict[str, Any] = {"channels": settings.channels[:1], "rate": settings.rate}
        self._stream = Stream(**_given(settings, "symbols", "conditioning", "timing") | own | {"cuts": cuts})
        self._stream.report_cuts()
        # Where a segment is one frame, its mean is the conditioned sample.
        self._conditioner = Stream(**_given(settings, "conditioning") | own, segment=1, cuts=[0])
        self._samples = _Tail(2, last and _MOST_SAMPLES)
        self._segments = _Tail(4, last)
        self._cuts = _Tail(settings.alphabet, last and 2 * last + 2)
        self._cuts.add([0], self._stream.symbolizer.cuts)
        self._origin = 0.0

    def take(self, piece: Piece) -> None:
        if isinstance(piece, Frames):
            piece = Frames(piece.stream, piece.values[:, :1], piece.times)
        if not self.settings.timed:
            self._keep_frames(piece.play(self._conditioner))
        elif isinstance(piece, Frames) and not self.settings.difference:
            # A meter's rise is for a whole timed segment, so its readings are on another scale.
            times = self._stream.check_times(len(piece.values), piece.times)
            events = piece.play(self._conditioner)
            self._samples.add(
                times, np.concatenate([one.means for one in events if isinstance(one, Symbols)])
            )
        self._keep(piece.play(self._stream))

    def flush(self) -> None:
        self._keep(self._stream.flush())

    def _keep_frames(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Symbols):
                self._samples.add(event.start + np.arange(len(event.means)), event.means)
            elif event.type == "gap":
                self._samples.add([event.seq], [np.nan])

    def _keep(self, events: Iterable[Event]) -> None:
        segment = self.settings.segment
        for event in events:
            if isinstance(event, Cuts):
                self._cuts.add([event.seq], event.cuts)
            elif isinstance(event, Symbols):
                rows, symbols = np.arange(len(event.symbols)), event.symbols[:, 0]
                first = event.seq * segment if self.settings.timed else event.start - 0.5
                self._origin = (event.time or 0) - first
                self._segments.add(event.seq + rows, first + rows * segment, event.means, symbols)
                self.uses += np.bincount(symbols[symbols != MISSING], minlength=len(self.uses))

    @property
    def segments(self) -> int:
        """How many there are to draw."""
        return len(self._segments.rows())

    def draw(self, ax: "Axes") -> None:
        seqs, starts, means, symbols = self._segments.rows().T
        # A break ends a segment early.
        ends = np.minimum(starts + self.settings.segment, np.append(starts[1:], np.inf))
        places, samples = self._signal(starts[0], ends[-1])
        scale = canvas.time_axis(ax, self.settings, ends[-1] - starts[0])
        places, starts, ends = places * scale, starts * scale, ends * scale
        if not self.settings.timed or len(places) > _MOST_DOTS:
            canvas.draw_signal(ax, places, samples)
        elif len(places):
            ax.plot(places, samples, ".", color=canvas.GREY, markersize=3, label="readings")
        moves = self._cuts.rows()
        cuts = moves[np.searchsorted(moves[:, 0], seqs, "right") - 1, 1:]
        _draw_cuts(ax, cuts, np.append(starts, ends[-1]))
        steps = np.column_stack([starts, ends, ends]).ravel(), np.outer(means, [1, 1, np.nan]).ravel()
        ax.plot(*steps, color=canvas.VERMILION, linewidth=2, solid_capstyle="butt", label="segment means")
        ax.set_xlim(starts[0], ends[-1])
        low, high = _fit_scale(ax, places, samples, means)
        size = "medium" if self.settings.alphabet <= MAX_LETTERS else "xx-small"
        for row in np.flatnonzero(symbols != MISSING) if len(symbols) <= _MOST_LABELS else ():
            name = canvas.symbol_name(int(symbols[row]), self.settings.alphabet)
            height = min(max(means[row], low), high)
            canvas.label_above(ax, name, (starts[row] + ends[row]) / 2, height, "black", size)
        canvas.legend_above(ax)

    def _signal(self, start: float, end: float) -> tuple[Floats, Floats]:
        rows = self._samples.rows()
        if self.settings.timed:
            # Only the readings of the latest clock can be placed.
            resets = find_resets(rows[:, 0], -math.inf)[0] if self._stream.counts["resets"] else []
            rows = rows[max(resets, default=0) :] - [self._origin, 0]
            rows = rows[np.argsort(rows[:, 0], kind="stable")]
        places, samples = rows[(rows[:, 0] >= start) & (rows[:, 0] < end)].T
        return places, samples


class _Tail:
    """The newest rows of a table that grows, or all of them."""

    def __init__(self, width: int, most: int | None) -> None:
        self._parts, self._most, self._added = [np.empty((0, width))], most or 0, 0

    def add(self, *columns: Any) -> None:
        self._parts.append(np.column_stack(columns))
        # Small parts cost more than their rows.
        self._added += len(self._parts[-1]) + 16
        if 0 < self._most < self._added:
            self._parts, self._added = [self.rows().copy()], 0

    def rows(self) -> Floats:
        return np.concatenate(self._parts)[-self._most :]


def _given(settings: Settings, *groups: str) -> dict[str, Any]:
    changed = settings.changed()
    return {name: changed[name] for name in changed if DECLARED[name].metadata["group"] in groups}


def _draw_cuts(ax: "Axes", cuts: Floats, edges: Floats) -> None:
    moved = np.flatnonzero(np.append(True, (cuts[1:] != cuts[:-1]).any(axis=1)))
    style: dict[str, Any] = {"color": canvas.BLUE, "linewidth": 0.6, "linestyle": "--", "baseline": None}
    every = -(-cuts.shape[1] // _MOST_CUTS)
    name = "cuts" if every == 1 else f"one cut in {every}"
    for index, cut in enumerate(cuts[moved].T[::every]):
        ax.stairs(cut, edges[[*moved, -1]], label=None if index else name, **style)


def _fit_scale(ax: "Axes", places: Floats, samples: Floats, means: Floats) -> tuple[float, float]:
    """Keep a glitch from flattening the rest, and point to it. Returns the heights that letters may have."""
    values = np.concatenate([samples, means])
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.02, 0.98]) if len(values) else (0, 0)
    if low == high:
        return -math.inf, math.inf
    usual = values[(values >= low - _WILD * (high - low)) & (values <= high + _WILD * (high - low))]
    low, high = usual.min(), usual.max()
    ax.set_ylim(low - (high - low) * 0.08, high + (high - low) * 0.16)
    if (wild := (samples < low) | (samples > high)).any():
        style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markersize": 4}
        ax.plot(places[wild], 1.0 * (samples[wild] > high), "kD", label="off the scale", **style)
    return low, high
