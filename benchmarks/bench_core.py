"""Random walks with noise, 7 million float64 samples (65 million for 1,000 channels), alphabet 8, from a
fresh start, on one core, by CPU time. Each peer gets the array in the layout that it likes. pyts with
quantiles does no z-normalising, which it would not need. The slow peers get a shorter array."""

import warnings

import numpy as np
from pyts.approximation import PiecewiseAggregateApproximation, SymbolicAggregateApproximation
from pyts.preprocessing import StandardScaler
from scipy import signal

import streamsax
from benchmarks.harness import Row, best_seconds
from benchmarks.river_loop import RiverLoop
from streamsax import Stream, Symbolizer
from streamsax.core.alphabet import normal_cuts

SAMPLES = 7_168_000
UNIT = "M samples/s"


def walk(channels, samples=SAMPLES):
    steps = np.random.default_rng(channels).normal(size=(2, samples // channels // 8 * 8, channels))
    return 4200 + steps[0].cumsum(axis=0) * 0.1 + steps[1]


def speed(job, frames):
    calls = max(1, 200_000 // frames.size)
    return calls * frames.size / best_seconds(lambda: [job(frames) for _ in range(calls)], budget=1) / 1e6


def ours(frames, **settings):
    return speed(lambda x: Symbolizer(x.shape[1], **settings).push(x), frames)


def pyts(frames, segment=8, alphabet=8, cuts="quantile", **_):
    def job(series):
        series = StandardScaler().transform(series) if cuts == "gaussian" else series
        means = PiecewiseAggregateApproximation(window_size=segment).transform(series)
        strategy = "normal" if cuts == "gaussian" else "quantile"
        return SymbolicAggregateApproximation(min(alphabet, 26), strategy=strategy).transform(means)

    return speed(job, np.ascontiguousarray(frames.T))


def by_hand(frames):
    means = frames.reshape(-1, 8, frames.shape[1]).mean(axis=1)
    return np.searchsorted(normal_cuts(8), (means - frames.mean(axis=0)) / frames.std(axis=0))


def tslearn(frames):
    from tslearn.piecewise import SymbolicAggregateApproximation

    return SymbolicAggregateApproximation(len(frames) // 8, 8, scale=True).fit_transform(frames[None])


def saxpy(frames):
    from saxpy.sax import sax_by_chunking

    return [sax_by_chunking(column, len(column) // 8, 8) for column in frames.T]


def microseconds(pusher, frames):
    return best_seconds(lambda: [pusher.push(frame) for frame in frames]) / len(frames) * 1e6


def headline():
    frames = walk(14)
    default, short = ours(frames), frames[:8000]
    river = microseconds(RiverLoop(14), short.tolist())
    yield Row("Default, 14 channels, segment 8", UNIT, default, "pyts, quantiles", pyts(frames))
    for peer, job, given in [
        ("NumPy by hand", by_hand, frames),
        ("tslearn", tslearn, short),
        ("saxpy", saxpy, short),
    ]:
        yield Row("The same", UNIT, default, peer, speed(job, given))
    yield Row("The same", UNIT, default, "river loop", 14 / river)
    yield Row("The same", UNIT, default, "numpy.sum: one read", speed(np.sum, frames))
    yield Row(
        "Gaussian cuts", UNIT, ours(frames, cuts="gaussian"), "pyts, Gaussian", pyts(frames, cuts="gaussian")
    )
    yield Row(
        "Symbolizer, one frame", "µs", microseconds(Symbolizer(14), list(short)), "river loop", river, True
    )
    yield Row("Stream, one frame", "µs", microseconds(Stream(14), list(short)), "river loop", river, True)


def shapes():
    for channels in (1, 14, 64, 1000):
        frames = walk(channels, max(SAMPLES, 65_536 * channels))
        for segment in (1, 8, 256):
            for cuts in ("quantile", "gaussian"):
                settings = {"segment": segment, "cuts": cuts}
                if (channels, segment) != (14, 8):
                    case = f"channels={channels}, segment {segment}, {cuts}"
                    yield Row(case, UNIT, ours(frames, **settings), "pyts", pyts(frames, **settings))


def oddities():
    frames = walk(14)
    theirs = pyts(frames)
    for settings in (
        {"memory": 16},
        {"memory": 256},
        {"memory": 10**6},
        {"memory": None},
        {"cuts": np.arange(7)},
    ):
        name, value = next(iter(settings.items()))
        yield Row(
            "Given cuts" if name == "cuts" else f"memory={value}",
            UNIT,
            ours(frames, **settings),
            "pyts",
            theirs,
        )
    yield Row("alphabet=3", UNIT, ours(frames, alphabet=3), "pyts", pyts(frames, alphabet=3))
    yield Row(
        "alphabet=255", UNIT, ours(frames, alphabet=255), "pyts at its most, 26", pyts(frames, alphabet=26)
    )
    holed = np.where(np.random.default_rng(0).random(frames.shape) < 0.5, np.nan, frames)
    yield Row("Half the samples NaN", UNIT, ours(holed), "pyts, with none", theirs)
    for case, given in {
        "int16": frames.astype(np.int16),
        "float32": frames.astype(np.float32),
        "Fortran order": np.asfortranarray(frames),
        "Every other column": walk(28, 2 * SAMPLES)[:, ::2],
        "Many ties": np.repeat(frames[::64].round(-1), 64, axis=0),
        "Wide and short: 1,000 channels, 7,168 frames": walk(1000),
        "Tiny: 128 frames": frames[:128],
        "Small: 15,000 frames": frames[:15_000],
        "Huge: 70 million samples": np.tile(frames, (10, 1)),
    }.items():
        yield Row(case, UNIT, ours(given), "pyts", pyts(given))


def chains():
    frames = walk(14)
    theirs, length = pyts(frames, cuts="gaussian"), len(frames) // 8
    yield Row("Stream", UNIT, speed(lambda x: Stream(14).push(x), frames), "pyts", pyts(frames))
    yield Row("sax()", UNIT, speed(lambda x: streamsax.sax(x, length, 8), frames), "pyts, Gaussian", theirs)
    uneven = speed(lambda x: streamsax.sax(x, length - 1, 8), frames)
    yield Row("sax(), fractional segments", UNIT, uneven, "pyts, whole ones", theirs)
    quantiles = speed(lambda x: streamsax.sax(x, length, 8, "quantile"), frames)
    yield Row("sax(), quantile cuts", UNIT, quantiles, "pyts", pyts(frames))
    sections = [
        signal.butter(2, 1, "highpass", fs=128, output="sos")[0],
        np.hstack(signal.iirnotch(50, 30, fs=128)),
    ]
    for given in (frames, walk(1)):
        channels = given.shape[1]
        filtered = speed(lambda x: Stream(x.shape[1], rate=128, highpass=1, notch=50).push(x), given)
        alone = speed(lambda x: signal.sosfilt(sections, x), np.ascontiguousarray(given.T))
        yield Row(f"Stream, high-pass and notch, channels={channels}", UNIT, filtered, "sosfilt alone", alone)
    yield from timed(walk(1, 2_000_000))


def timed(values):
    import pandas as pd

    times = np.random.default_rng(0).exponential(5, len(values)).cumsum()
    index = pd.to_datetime(times, unit="s")
    ours = speed(lambda x: Stream(1, segment="60s", hold="5min").push(x, times), values)
    theirs = speed(
        lambda x: pd.qcut(pd.Series(x[:, 0], index).resample("60s").mean(), 8, labels=False), values
    )
    yield Row("Stream, timed segments", UNIT, ours, "pandas resample and qcut, unweighted", theirs)


def run():
    warnings.simplefilter("ignore")
    for part in (headline, shapes, oddities, chains):
        yield from part()
