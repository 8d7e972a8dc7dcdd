"""Causal filters: designed by scipy.signal, run on lanes, and primed from the first sample.

A missing sample stays missing, and leaves the filter as it was.
"""

from functools import lru_cache

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.jit import array_of, inline, kernel
from streamsax.core.lanes import (
    WIDTH,
    Lanes,
    count,
    finite,
    groups_of,
    load,
    load_first,
    prefetch,
    store,
    store_first,
    where,
)

NOTCH_QUALITY = 30
_PASS_THROUGH = np.array([[1.0, 0, 0, 1, 0, 0]])
# Larger samples could overflow the state, which would then never recover.
_LARGEST = 1e200


@lru_cache(256)
def design(kind: str, hertz: float | tuple[float, float], rate: float) -> Floats:
    """Second-order sections, as ``scipy.signal.sosfilt`` takes them."""
    from scipy import signal

    if kind == "notch":
        return np.concatenate(signal.iirnotch(hertz, NOTCH_QUALITY, fs=rate))[None]
    order, shape = {
        "highpass": (2, "highpass"),
        "lowpass": (4, "lowpass"),
        "band": (4, "bandpass"),
        "envelope": (2, "lowpass"),
    }[kind]
    return np.array(signal.butter(order, hertz, shape, fs=rate, output="sos"))


def rounding_gain(sections: Floats) -> float:
    """How much the sections amplify their own rounding errors, which grows as poles near 0 Hz."""
    return float((1 / abs(sections[:, 3:].sum(axis=1))).sum())


class SectionPair:
    """Two sections, which is as many as keep their state in registers."""

    def __init__(self, sections: Floats, channels: int) -> None:
        sections = np.concatenate([sections, _PASS_THROUGH])[:2]
        b0, _, b2, _, _, a2 = sections.T
        gains = sections[:, :3].sum(axis=1) / sections[:, 3:].sum(axis=1)
        # The state that a constant input of 1 settles to.
        settled = np.column_stack([gains - b0, b2 - a2 * gains]) * np.array([[1.0], [gains[0]]])
        self._terms = np.column_stack([sections, settled])
        self.state = np.full(-(-channels // WIDTH) * 4 * WIDTH, np.nan)

    def __call__(self, frames: Floats, _clock: object) -> Floats:
        filtered = np.empty(frames.shape)
        _filter(frames, self._terms, self.state, filtered)
        return filtered


def pairs(sections: list[Floats], channels: int) -> list[SectionPair]:
    joined = np.concatenate([np.empty((0, 6)), *sections])
    return [SectionPair(joined[first : first + 2], channels) for first in range(0, len(joined), 2)]


Terms = tuple[float, float, float, float, float]


@inline
def _terms_of(terms: Floats, section: int) -> Terms:
    return terms[section, 0], terms[section, 1], terms[section, 2], terms[section, 4], terms[section, 5]


@inline
def _section(terms: Terms, x: Lanes, near: Lanes, far: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """Transposed direct form II: the output, and the next state."""
    b0, b1, b2, a1, a2 = terms
    y = x * b0 + near
    return y, (x * b1 + far) - y * a1, x * b2 - y * a2


@kernel(
    array_of(np.float64, 2, readonly=True),
    array_of(np.float64, 2),
    array_of(np.float64),
    array_of(np.float64, 2),
)
def _filter(frames: Floats, terms: Floats, state: Floats, filtered: Floats) -> None:
    length, channels = frames.shape
    one, two = _terms_of(terms, 0), _terms_of(terms, 1)
    for group in range(groups_of(channels)):
        at, width = group * 4 * WIDTH, channels - group * WIDTH
        a, b = load(state, at), load(state, at + WIDTH)
        c, d = load(state, at + 2 * WIDTH), load(state, at + 3 * WIDTH)
        priming = True
        for row in range(length):
            x = load_first(frames, row * channels + group * WIDTH, width)
            prefetch(frames, row * channels + group * WIDTH + 1024)
            present = abs(x) < _LARGEST
            if priming:
                primed, first = finite(a), where(present, x, np.nan)
                a, b = where(primed, a, first * terms[0, 6]), where(primed, b, first * terms[0, 7])
                c, d = where(primed, c, first * terms[1, 6]), where(primed, d, first * terms[1, 7])
                priming = count(finite(a)) < WIDTH
            y, next_a, next_b = _section(one, x, a, b)
            y, next_c, next_d = _section(two, y, c, d)
            # A branch, since the next sample would have to wait for a choice made lane by lane.
            if count(present) < WIDTH:
                next_a, next_b = where(present, next_a, a), where(present, next_b, b)
                next_c, next_d = where(present, next_c, c), where(present, next_d, d)
                y = where(present, y, np.nan)
            a, b, c, d = next_a, next_b, next_c, next_d
            store_first(filtered, row * channels + group * WIDTH, width, y)
        store(state, at, a)
        store(state, at + WIDTH, b)
        store(state, at + 2 * WIDTH, c)
        store(state, at + 3 * WIDTH, d)
