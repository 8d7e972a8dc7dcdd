"""Slow, obvious versions of the kernels."""

from statistics import NormalDist

import numpy as np


def word(window, length, alphabet):
    window = np.where(np.isfinite(window), window, np.nan)
    present = window[~np.isnan(window)]
    cuts = np.array([NormalDist().inv_cdf(k / alphabet) for k in range(1, alphabet)])
    symbols = []
    for piece in np.repeat(window, length).reshape(length, -1):
        if np.isnan(piece).all():
            symbols.append(255)
        elif np.ptp(present) == 0:
            symbols.append(alphabet // 2)
        else:
            z = (np.nanmean(piece) - present.mean()) / present.std()
            symbols.append((np.sum(cuts < z - 1e-12) + np.sum(cuts <= z + 1e-12) + 1) // 2)
    return symbols


def words(x, window, length, alphabet, step=1):
    return np.array([word(x[s : s + window], length, alphabet) for s in range(0, len(x) - window + 1, step)])


def distances(x, window):
    """Between all z-normalised windows: infinite where they overlap or one has a missing sample."""
    views = np.lib.stride_tricks.sliding_window_view(np.where(np.isfinite(x), x, np.nan), window)
    views = views - views[:, :1]
    spread = views.std(axis=1, keepdims=True)
    z = (views - views.mean(axis=1, keepdims=True)) / np.where(spread == 0, 1, spread)
    table = np.array([np.linalg.norm(z - row, axis=1) for row in z])
    starts = np.arange(len(z))
    table[np.isnan(table) | (abs(starts - starts[:, None]) < window)] = np.inf
    return table


def discords(x, window, k):
    nearest = distances(x, window).min(axis=1)
    nearest[np.isinf(nearest)] = 0
    found = []
    while len(found) < k and nearest.max() > 1e-6:
        start = int(np.argmax(nearest > nearest.max() - 1e-10))
        found.append((start, nearest[start]))
        nearest[max(0, start - window + 1) : start + window] = 0
    return found


def motifs(x, window, k):
    """Flat windows are no motifs."""
    table = distances(x, window)
    flat = np.ptp(np.lib.stride_tricks.sliding_window_view(x, window), axis=1) == 0
    table[flat] = table[:, flat] = np.inf
    found = []
    while len(found) < k and np.isfinite(table.min()):
        one, other = np.argwhere(table < table.min() + 1e-10)[0]
        found.append((one, other, table[one, other]))
        for start in (one, other):
            taken = slice(max(0, start - window + 1), start + window)
            table[taken] = table[:, taken] = np.inf
    return found
