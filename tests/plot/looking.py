"""What a pair of axes shows."""

import numpy as np


def spelled(ax):
    return "".join(text.get_text() for text in ax.texts)


def cells(ax):
    """A raster as (columns, channels), with 255 where it has no symbol."""
    return ax.images[0].get_array().filled(255).T.astype(int)


def line(ax, label):
    [found] = [line for line in ax.lines if line.get_label() == label]
    return found.get_xydata().T


def cuts_below(ax):
    """For each letter, how many of the drawn cuts lie at or below its step."""
    steps = [patch.get_data() for patch in ax.patches]
    return [
        sum(cut.values[np.searchsorted(cut.edges, text.xy[0]) - 1] <= text.xy[1] for cut in steps)
        for text in ax.texts
    ]
