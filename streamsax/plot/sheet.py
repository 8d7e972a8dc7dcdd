"""The picture of ``encode --plot``: a raster for each stream, and the end of the first channel close up."""

from typing import TYPE_CHECKING

from streamsax.plot import canvas
from streamsax.plot.closeup import Closeup
from streamsax.plot.overview import Overview, draw_key

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLOSEUP_INCHES = 2.4
_MARGIN_INCHES = 0.9


def sheet(overviews: dict[str, Overview], closeup: Closeup | None) -> "Figure":
    """``closeup`` is of the first of these streams."""
    heights = [overview.inches for overview in overviews.values()] + [_CLOSEUP_INCHES] * bool(closeup)
    figure = canvas.new_figure(sum(heights) + _MARGIN_INCHES * len(heights))
    axes = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    for ax, (name, overview) in zip(axes, overviews.items(), strict=False):
        overview.draw(ax, canvas.plain(name))
    draw_key(ax, overview.settings.alphabet)
    if closeup:
        closeup.draw(axes[-1])
        title = canvas.plain(f"{next(iter(overviews))}, channel {closeup.settings.channels[0]}")
        axes[-1].set_title(f"{title}: the last {closeup.segments} segments", loc="left")
    return figure
