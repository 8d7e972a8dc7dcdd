"""Streaming SAX: live sensor frames in, symbols out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamsax.core.alphabet import MISSING, letters
from streamsax.core.errors import StreamsaxError

if TYPE_CHECKING:
    from streamsax.calibration import Calibration, calibrate
    from streamsax.core.batch import mindist, paa, sax, znorm
    from streamsax.core.symbolizer import Symbolizer
    from streamsax.patterns.discords import discords
    from streamsax.patterns.motifs import motifs
    from streamsax.patterns.runs import reduce_words
    from streamsax.patterns.surprise import Surprise
    from streamsax.patterns.words import Words, words
    from streamsax.sources.recording import read
    from streamsax.stream import Stream

__version__ = "0.1.0"

__all__ = [
    "MISSING",
    "Calibration",
    "Stream",
    "StreamsaxError",
    "Surprise",
    "Symbolizer",
    "Words",
    "calibrate",
    "discords",
    "letters",
    "mindist",
    "motifs",
    "paa",
    "read",
    "reduce_words",
    "sax",
    "words",
    "znorm",
]

# Loaded on first use, since numba alone takes a third of a second to import.
_HOMES = {
    "Calibration": "calibration",
    "Stream": "stream",
    "Surprise": "patterns.surprise",
    "Symbolizer": "core.symbolizer",
    "Words": "patterns.words",
    "calibrate": "calibration",
    "discords": "patterns.discords",
    "mindist": "core.batch",
    "motifs": "patterns.motifs",
    "paa": "core.batch",
    "read": "sources.recording",
    "reduce_words": "patterns.runs",
    "sax": "core.batch",
    "words": "patterns.words",
    "znorm": "core.batch",
}
_SUBMODULES = ("client", "plot", "river", "spark")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"streamsax.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'streamsax' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"streamsax.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
