"""Words, discords, motifs, anomaly scores and classification, beside the libraries that do the same.

CPU time on one thread, the best of a few runs after a warm one, on the same input for both sides. Words:
a random walk, window 128, length 8, alphabet 8; the peers get 20,000 frames of it, aeon as windows cut
by NumPy. Discords and motifs: the recordings named, and 30,000 frames of noise,
which is the worst case for pruning; stumpy computes the matrix profile. `Surprise`: a noisy sine;
HalfSpaceTrees has its default settings, and scores and learns each frame. SAX-VSM: training, and labelling
the whole test set. The Numenta score is for the 29 series that `Surprise` was developed on; the
cross-validated one picks the threshold on half of them and scores the other half, in 200 random splits.
A stream takes 4,200 samples a push, about as in the service; on noise nearly each gives a word event.
"""

import runpy
import time

import numpy as np

import streamsax
from benchmarks.harness import SHARED, Row, best_seconds
from streamsax.core.events import Symbols
from streamsax.patterns.matching import Matcher
from streamsax.river import SAXVSMClassifier, SurpriseDetector

RANDOM = np.random.default_rng(0)


def once(job):
    """For peers that take seconds and have nothing to warm."""
    began = time.process_time()
    job()
    return time.process_time() - began


def words():
    import sax_ts
    from aeon.transformations.collection.dictionary_based import SAX
    from pyts.bag_of_words import BagOfWords

    x = RANDOM.normal(size=1_000_000).cumsum()
    short = x[:20_000]
    windows = np.lib.stride_tricks.sliding_window_view(short, 128)
    pyts = BagOfWords(window_size=128, word_size=8, n_bins=8, numerosity_reduction=False)
    peers = {
        "pyts": lambda: pyts.transform(short[None]),
        "aeon": lambda: SAX(n_segments=8, alphabet_size=8).fit_transform(windows[:, None].copy()),
        "sax-ts": lambda: sax_ts.sax(short, 128, 1, 8, 8),
    }

    def rate(window):
        return (len(x) - window + 1) / best_seconds(lambda: streamsax.words(x, window, 8, 8)) / 1e6

    ours = rate(128)
    for name, job in peers.items():
        yield Row("Words", "M words/s", ours, name, len(windows) / best_seconds(job) / 1e6)
    yield Row("Words, window 16,384", "M words/s", rate(16_384), "window 128", ours)


def searches():
    import stumpy
    from saxpy.hotsax import find_discords_hotsax

    cases = {"noise": (RANDOM.normal(size=30_000), 128)}
    for name, window in (("ecg0606_1.csv", 100), ("TEK14.txt", 128), ("stdb_308_0.txt", 300)):
        if (path := SHARED / "data/discords" / name).exists():
            cases[path.stem] = np.loadtxt(path), window
    for name, (x, window) in cases.items():
        ours = 1e3 * best_seconds(lambda x=x, window=window: streamsax.discords(x, window))
        theirs = 1e3 * best_seconds(lambda x=x, window=window: stumpy.stump(x, window))
        yield Row(f"Discords, {name}", "ms", ours, "stumpy", theirs, True)
        if name != "noise":
            hot_sax = 1e3 * once(lambda x=x, window=window: find_discords_hotsax(x, window, 1))
            yield Row(f"Discords, {name}", "ms", ours, "saxpy's HOT SAX", hot_sax, True)
        ours = 1e3 * best_seconds(lambda x=x, window=window: streamsax.motifs(x, window))
        yield Row(f"Motifs, {name}", "ms", ours, "stumpy", theirs, True)
    rhythm = np.sin(np.arange(500_000) / 9) + RANDOM.normal(size=500_000) / 10
    long, short = (
        best_seconds(lambda n=n: streamsax.discords(rhythm[:n], 128)) / n for n in (500_000, 50_000)
    )
    yield Row("Discords, rhythm of 500,000 frames", "µs a frame", long * 1e6, "of 50,000", short * 1e6, True)


def surprise():
    from river.anomaly import HalfSpaceTrees

    x = 0.5 + np.sin(np.arange(1_000_000) / 9) / 4 + RANDOM.normal(size=1_000_000) / 50
    samples, rows = x[:20_000], [{"x": value} for value in x[:20_000].tolist()]

    def micros(job):
        return best_seconds(job) / len(samples) * 1e6

    def each_row(model):
        for row in rows:
            model.score_one(row)
            model.learn_one(row)

    trees = micros(lambda: each_row(HalfSpaceTrees(seed=0)))
    young, old = micros(lambda: streamsax.Surprise().push(samples)), streamsax.Surprise()
    yield Row("Surprise", "µs a frame", young, "HalfSpaceTrees", trees, True)
    old.push(x)
    yield Row("Surprise, 1M frames old", "µs a frame", micros(lambda: old.push(samples)), "new", young, True)
    ours = micros(lambda: each_row(SurpriseDetector()))
    yield Row("SurpriseDetector, dict by dict", "µs a frame", ours, "HalfSpaceTrees", trees, True)


def numenta():
    nab = runpy.run_path(str(SHARED / "tools/nab_score.py"))
    series = list(nab["load"](SHARED / "data/nab"))
    windows = np.array([one.window.max() + 1 for one in series])

    def earned(threshold):
        """Each series' score times its windows. One without any needs a companion that has some."""
        scores = [streamsax.Surprise(1, threshold).push(one.values)[:, 0] for one in series]
        most = int(windows.argmax())
        alone = nab["score_at"]([series[most]], [scores[most]], threshold) * windows[most]
        return [
            nab["score_at"]([one, series[most]], [own, scores[most]], threshold) * (count + windows[most])
            - alone
            for one, own, count in zip(series, scores, windows, strict=True)
        ]

    yield Row(
        "Numenta, default threshold", "score", sum(earned(0.5)) / windows.sum(), "ARTime, published", 75.0
    )
    table, held_out = np.array([earned(threshold) for threshold in np.arange(0.2, 0.81, 0.05)]), []
    for _ in range(200):
        halves = np.array_split(RANDOM.permutation(len(series)), 2)
        chosen = [table[:, half].sum(axis=1).argmax() for half in halves]
        held_out.append(table[chosen[0], halves[1]].sum() + table[chosen[1], halves[0]].sum())
    yield Row("Numenta, threshold cross-validated", "score", np.mean(held_out) / windows.sum())


def classification(name, *settings):
    from saxpy import saxvsm

    paths = [SHARED / "data/ucr" / f"{name}_{part}" for part in ("TRAIN", "TEST")]
    train, test = map(np.loadtxt, paths)
    by_label, accuracy = [saxvsm.load_ucr_data(path) for path in paths], {}

    def ours():
        model = SAXVSMClassifier(*settings)
        for row in train:
            model.learn_one(row[1:], row[0])
        accuracy["ours"] = np.mean([model.predict_one(row[1:]) == row[0] for row in test])

    def theirs():
        vectors = saxvsm.train_tfidf(by_label[0], *settings)
        accuracy["theirs"] = saxvsm.classification_accuracy(by_label[1], vectors, *settings)

    yield Row(f"SAX-VSM, {name}", "ms", 1e3 * best_seconds(ours), "saxpy", 1e3 * once(theirs), True)
    yield Row(f"SAX-VSM, {name}", "% right", 100 * accuracy["ours"], "saxpy", 100 * accuracy["theirs"])


def streams():
    frames = RANDOM.normal(size=(21_000, 14))
    for setting in ("words", "motifs", "drift", "anomalies"):
        for width in (14, 1):
            blocks = frames.reshape(70, -1, width)

            def push(setting=setting, width=width, blocks=blocks):
                stream = streamsax.Stream(width, **{setting: True})
                for block in blocks:
                    stream.push(block)

            case = f"Stream of {width} channel{'s' * (width > 1)} of noise, `{setting}`"
            yield Row(case, "M samples/s", frames.size / best_seconds(push) / 1e6)
    stream = streamsax.Stream(14)
    rows = stream.push(frames)[0].symbols
    events = [Symbols(seq, seq * 8, None, row[None], row[None]) for seq, row in enumerate(rows)]

    def match():
        matcher = Matcher("a{3,}.*h", stream.settings)
        for event in events:
            matcher.push(event)

    yield Row(
        "Matching 14 channels, a segment a message", "µs a message", best_seconds(match) / len(rows) * 1e6
    )


def run():
    yield from words()
    yield from searches()
    yield from surprise()
    if SHARED.exists():
        yield from numenta()
        yield from classification("CBF", 60, 8, 6)
        yield from classification("Gun_Point", 33, 17, 15)
    yield from streams()
