"""What a stream makes of a signal, in one call.

Each takes an array of frames, a file's path or what `streamsax.read` returns, and a `Stream`'s settings.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from streamsax.core import checks
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import Settings, checked
from streamsax.plot import canvas
from streamsax.plot.closeup import Closeup
from streamsax.plot.overview import Overview, draw_key
from streamsax.sources.single import single_stream

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def symbols(
    x: Any,
    ax: "Axes | None" = None,
    *,
    times: ArrayLike | None = None,
    last: int | None = None,
    **settings: Any,
) -> "Axes":
    """One channel with its segments' means, the cuts that judged each, and the symbols.

    ``last`` draws only so many segments, though all of the signal shapes the cuts.
    """
    [closeup] = _closeups(x, times, last, [settings])
    ax = ax or canvas.new_axes()
    closeup.draw(ax)
    return ax


def raster(x: Any, ax: "Axes | None" = None, *, times: ArrayLike | None = None, **settings: Any) -> "Axes":
    """Every channel's symbols as a row of colours, with a recording's gaps and markers."""
    from streamsax.stream import Stream

    if getattr(x, "dtype", None) == np.uint8:
        raise InputError("x must be frames, not their symbols. If these are frames, pass x.astype(float)")
    source, pieces = single_stream(x, times)
    stream = Stream(**source.keywords(settings))
    overview = Overview(stream.settings)
    for piece in pieces:
        overview.take(piece.play(stream))
    overview.take(stream.flush())
    _require_segments(overview.segments, stream.settings)
    ax = ax or canvas.new_axes(overview.inches + 1.6)
    overview.draw(ax)
    draw_key(ax, stream.settings.alphabet)
    return ax


def compare_cuts(
    x: Any, *, times: ArrayLike | None = None, last: int | None = 40, **settings: Any
) -> "Figure":
    """One channel under Gaussian and under quantile cuts: its ``last`` segments, and each symbol's share."""
    if "cuts" in settings:
        raise SettingError("cuts cannot be set here: the picture shows both kinds")
    kinds = ["gaussian", "quantile"]
    closeups = _closeups(x, times, last, [{**settings, "cuts": kind} for kind in kinds])
    figure = canvas.new_figure(5)
    axes = figure.subplots(2, 2, sharey="row", height_ratios=[3, 1])
    for kind, closeup, (above, below) in zip(kinds, closeups, axes.T, strict=True):
        closeup.draw(above)
        above.set_title(f"{kind.capitalize()} cuts", loc="left")
        alphabet, shares = len(closeup.uses), 100 * closeup.uses / max(closeup.uses.sum(), 1)
        below.bar(range(alphabet), shares, color=canvas.BLUE)
        below.axhline(100 / alphabet, color=canvas.GREY, linewidth=0.7)
        below.set_xticks(*canvas.symbol_ticks(alphabet, 16))
    axes[1, 0].set_ylabel("% of all segments")
    return figure


def _closeups(
    x: Any, times: ArrayLike | None, last: int | None, each: Iterable[dict[str, Any]]
) -> list[Closeup]:
    last = checked("last", checks.optional(checks.count(1, 10**9)), last)
    source, pieces = single_stream(x, times)
    if len(source.channels) != 1:
        raise InputError(
            f"x must be one channel, not {len(source.channels)}: pass x[:, 0], or read(path, columns=NAME)"
        )
    closeups = [Closeup(Settings.of(source.keywords(settings)), last) for settings in each]
    for piece in pieces:
        for closeup in closeups:
            closeup.take(piece)
    for closeup in closeups:
        closeup.flush()
        _require_segments(closeup.segments, closeup.settings)
    return closeups


def _require_segments(segments: int, settings: Settings) -> None:
    if not segments:
        raise InputError(f"x is shorter than one segment of {settings.segment}")
