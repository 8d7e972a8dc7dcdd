"""Slow, obvious versions of the core's kernels. Nothing here imports the product."""

import math
from fractions import Fraction

import numpy as np


def segment_means(frames, segment):
    whole = np.asarray(frames, float)[: len(frames) // segment * segment]
    return np.array(
        [[mean(column) for column in rows.T] for rows in whole.reshape(-1, segment, whole.shape[1])]
    )


def mean(samples, weights=None):
    pairs = [
        (x, w) for x, w in zip(samples, weights or [1] * len(samples), strict=True) if math.isfinite(x) and w
    ]
    if not pairs:
        return math.nan
    return float(sum(Fraction(x) * Fraction(w) for x, w in pairs) / sum(Fraction(w) for _, w in pairs))


def fractional_paa(samples, length):
    """Repeat each sample ``length`` times, and the segments come out whole."""
    return [mean(part) for part in np.repeat(samples, length).reshape(length, -1)]


def symbol(value, cuts):
    if math.isnan(value):
        return 255
    return (sum(cut < value for cut in cuts) + sum(cut <= value for cut in cuts) + 1) // 2


def timed_means(times, values, segment, hold, lateness=0):
    """{segment's start: mean} for one channel, after its last reading's segment has closed."""
    kept, newest = {}, -math.inf
    for time, value in zip(times, values, strict=True):
        if newest == -math.inf or time // segment >= (newest - lateness) // segment:
            kept[time], newest = value, max(newest, time)
    ordered = sorted(kept)
    parts = {}
    for time, following in zip(ordered, [*ordered[1:], (newest // segment + 1) * segment], strict=True):
        end = min(following, time + hold)
        for index in range(int(time // segment), math.ceil(end / segment)):
            weight = min(end, (index + 1) * segment) - max(time, index * segment)
            parts.setdefault(index * segment, []).append((kept[time], weight))
    return {start: mean(*map(list, zip(*pairs, strict=True))) for start, pairs in parts.items()}


def entropy(symbols, alphabet):
    """Of each channel, as a share of the most possible."""
    shares = [np.unique(column, return_counts=True)[1] / len(column) for column in symbols.T]
    return np.array([-(share * np.log(share)).sum() / np.log(alphabet) for share in shares])


def flat_flags(samples, threshold):
    """Whether the channel is flat at each sample."""
    flags, last, score = [], 0.0, 0
    for sample in samples:
        if math.isfinite(sample):
            score, last = min(max(score + (1 if sample == last else -16), 0), 2 * threshold), sample
        flags.append(score >= threshold)
    return flags
