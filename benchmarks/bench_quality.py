"""With segment 10 and alphabet 30. Entropy is a share of the most possible, on the raw UCI EEG Eye State
recording (Oliver Roesler, CC BY 4.0) and on 10,000 standard normal samples. The outlier replaces sample 500
of those. Rank error is the worst of 49 cuts, after 2 million log-normal means, shuffled or sorted."""

import numpy as np

import streamsax
from benchmarks.harness import SHARED, Row
from streamsax import Symbolizer
from tests.core.naive import entropy


def ours(frames):
    return Symbolizer(frames.shape[1], 10, 30).push(frames)


def classic(frames):
    return streamsax.sax(frames, len(frames) // 10, 30)


def moved(symbolize, noise):
    spiked = [np.concatenate([noise[:500], [[outlier]], noise[501:]]) for outlier in (10, 1e3, 1e5)]
    return 100 * max((abs(symbolize(one).astype(int) - symbolize(noise)) >= 2).mean() for one in spiked)


def rank_error(means):
    sax = Symbolizer(1, 1, 50, memory=None)
    sax.push(means)
    return 100 * abs(np.searchsorted(np.sort(means), sax.cuts[0]) / len(means) - np.arange(1, 50) / 50).max()


def run():
    peer, random = "batch SAX, Gaussian cuts", np.random.default_rng(0)
    if (path := SHARED / "data/eeg-eye-state.arff").exists():
        eeg = streamsax.read(path).array()
        own, theirs = entropy(ours(eeg), 30), entropy(classic(eeg), 30)
        yield Row("Raw EEG, mean of the channels", "entropy", own.mean(), peer, theirs.mean())
        yield Row("Raw EEG, worst channel", "entropy", own.min(), peer, theirs.min())
    noise = random.normal(size=(10_000, 1))
    yield Row("White noise", "entropy", entropy(ours(noise), 30)[0], peer, entropy(classic(noise), 30)[0])
    yield Row(
        "Symbols that an outlier moves by 2 or more",
        "%",
        moved(ours, noise),
        peer,
        moved(classic, noise),
        True,
    )
    means = random.lognormal(0, 3, 2_000_000)
    yield Row(
        "Rank error with memory=None", "%", max(map(rank_error, (means, np.sort(means), -np.sort(-means))))
    )
    yield Row("State of one channel", "bytes", len(Symbolizer(1).to_bytes()))
