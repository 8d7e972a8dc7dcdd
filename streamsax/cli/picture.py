"""``--plot``: where a command's picture goes, and the picture of ``encode``."""

import argparse
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from streamsax.cli.reading import tell
from streamsax.core.errors import InputError, SettingError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from streamsax.core.events import Event
    from streamsax.core.settings import Settings
    from streamsax.plot.closeup import Closeup
    from streamsax.plot.overview import Overview
    from streamsax.sources.pieces import Piece

MAX_PANELS = 32
_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
# Enough for each column of a raster to have a pixel.
_DOTS_AN_INCH = 200
_CLOSE_SEGMENTS = 64


def add_plot(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="IMAGE", help=f"also draw them, in a {', '.join(_ENDINGS)} file")


class ImageFile:
    """Made before the work, so that whatever would stop the picture is said at once."""

    def __init__(self, name: str) -> None:
        from streamsax.plot import canvas

        self._path = path = Path(name).expanduser()
        if path.suffix.lower() not in _ENDINGS:
            raise SettingError(f"plot must be a file that ends in one of {', '.join(_ENDINGS)}, not {name!r}")
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent} for the plot")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"the plot cannot be written to {path}: it is a folder, or read-only")
        # Whatever screen or notebook the user's setting names, it may not be there.
        os.environ["MPLBACKEND"] = "agg"
        canvas.pyplot()

    def save(self, figure: "Figure") -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(self._path, dpi=_DOTS_AN_INCH)


class SymbolsPicture:
    """Follows what ``encode`` reads and gives, for its first streams."""

    def __init__(self, path: str) -> None:
        self._file = ImageFile(path)
        self._overviews: dict[str, Overview] = {}
        self._closeup: Closeup | None = None
        self._streams = 0

    def open(self, name: str, settings: "Settings") -> None:
        from streamsax.plot.closeup import Closeup
        from streamsax.plot.overview import Overview

        self._streams += 1
        if self._streams <= MAX_PANELS:
            self._overviews[name] = Overview(settings)
        self._closeup = self._closeup or Closeup(settings, _CLOSE_SEGMENTS)

    def take(self, name: str, piece: "Piece | None", events: list["Event"]) -> None:
        """A piece and the events that it gave. No piece stands for the end."""
        if name in self._overviews:
            self._overviews[name].take(events)
        if self._closeup and name == next(iter(self._overviews)):
            if piece is None:
                self._closeup.flush()
            else:
                self._closeup.take(piece)

    def save(self) -> None:
        from streamsax.plot.sheet import sheet

        shown = {name: overview for name, overview in self._overviews.items() if overview.segments}
        if not shown:
            raise InputError("there is no whole segment to plot")
        self._file.save(sheet(shown, self._closeup if self._closeup and self._closeup.segments else None))
        if len(shown) < self._streams:
            tell(f"the plot shows {len(shown)} of {self._streams:,} streams: choose others with --stream")
