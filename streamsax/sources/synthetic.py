"""Lifelike EEG from a 14-channel consumer headset, in microvolts, for demos and tests."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.sources.pieces import Description, Frames

CHANNELS = ("AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4")
RATE = 128
HEADSET = Description("", CHANNELS, RATE)

_OFFSET = 4200
_RESOLUTION = 0.51
# How strongly each electrode sees the eyes at the front, and the alpha rhythm at the back.
_FRONTAL = np.array([1, 0.6, 0.5, 0.25, 0.1, 0, 0, 0, 0, 0.1, 0.25, 0.5, 0.6, 1])
_OCCIPITAL = np.array([0.1, 0.1, 0.2, 0.2, 0.3, 0.7, 1, 1, 0.7, 0.3, 0.2, 0.2, 0.1, 0.1])


def synthetic_eeg(seed: int = 0) -> Iterator[Floats]:
    """Endless ``(128, 14)`` seconds: offset, drift, pink noise, alpha bursts, blinks and a rare glitch."""
    random = np.random.default_rng(seed)
    offsets = _OFFSET + random.normal(0, 120, len(CHANNELS))
    periods, phases = random.uniform(20, 90, (2, len(CHANNELS)))
    # Noise that relaxes at several speeds at once has about the 1/f spectrum of a resting brain.
    keeps = np.exp(-1 / (RATE * np.array([[0.01], [0.06], [0.4]])))
    noise = np.zeros((len(keeps), len(CHANNELS)))
    blink, burst = 1.5, 4.0
    for second in range(2**62):
        times = second + np.arange(RATE)[:, None] / RATE
        kicks = random.normal(size=(RATE, *noise.shape)) + 0.7 * random.normal(size=(RATE, len(keeps), 1))
        frames = offsets + 6 * np.sin(2 * np.pi * times / periods + phases)
        for frame, kick in zip(frames, kicks * 4 * np.sqrt(1 - keeps**2), strict=True):
            noise = keeps * noise + kick
            frame += noise.sum(axis=0)
        frames += 130 * _FRONTAL * np.exp(-(((times - blink) / 0.11) ** 2))
        frames += 30 * _OCCIPITAL * np.exp(-(((times - burst) / 1.2) ** 4)) * np.sin(2 * np.pi * 10.2 * times)
        if blink < second + 0.6:
            blink = second + random.uniform(1.5, 5)
        if burst < second - 1:
            burst = second + random.uniform(4, 9)
        if random.random() < 1 / 40:
            frames[random.integers(RATE), random.integers(len(CHANNELS))] = random.uniform(1e5, 7e5)
        yield np.round(frames / _RESOLUTION) * _RESOLUTION


def synthetic_source(seconds: int | None = None) -> Iterator[Frames]:
    """The same, as the pieces that `streamsax.read` yields for a recording."""
    return (Frames(HEADSET, frames) for frames in islice(synthetic_eeg(), seconds))
