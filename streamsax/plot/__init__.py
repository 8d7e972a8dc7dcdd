"""Pictures of symbols, discords and motifs. They need matplotlib: ``pip install ".[plot]"`` in a clone."""

from streamsax.plot.pictures import compare_cuts, raster, symbols
from streamsax.plot.windows import discords, motifs

__all__ = ["compare_cuts", "discords", "motifs", "raster", "symbols"]
