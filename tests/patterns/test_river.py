"""The river estimators that stand on the patterns."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from river import checks, compose

from streamsax import StreamsaxError, Surprise
from streamsax.patterns import classifier
from streamsax.river import SAXVSMClassifier, SurpriseDetector
from tests.support import shared


def labelled(name):
    return [(row[1:], int(row[0])) for row in np.loadtxt(shared(f"data/ucr/{name}"))]


def with_spikes():
    rng = np.random.default_rng(0)
    labels = (np.arange(700) > 300) & (np.arange(700) % 150 == 0)
    return [({name: rng.normal() + 20 * y for name in "abcde"}, bool(y)) for y in labels]


@pytest.mark.parametrize(
    ("name", "settings", "least"), [("CBF", (60, 8, 6), 0.99), ("Gun_Point", (33, 17, 15), 0.97)]
)
def test_sax_vsm_on_the_ucr_sets(name, settings, least):
    model = SAXVSMClassifier(*settings)
    for series, label in labelled(f"{name}_TRAIN"):
        model.learn_one(dict(enumerate(series)), label)
    model = pickle.loads(pickle.dumps(model))
    assert (
        np.mean([model.predict_one(series) == label for series, label in labelled(f"{name}_TEST")]) >= least
    )


def test_class_vectors_learned_a_bag_at_a_time_give_the_obvious_cosines():
    rng, vectors, counts = np.random.default_rng(0), classifier.ClassVectors(), np.zeros((3, 200))
    for label in [0, 0, 1, 0, 1, 2, 1, 2, 0]:
        drawn = rng.integers(0, 150, 30)
        vectors.learn(Counter(drawn.tolist()), label)
        counts[label] += np.bincount(drawn, minlength=200)
    weights = np.log1p(counts) * np.log(3 / np.maximum((counts > 0).sum(axis=0), 1))
    drawn = rng.integers(0, 200, 50)
    query = np.bincount(drawn, minlength=200)
    expected = weights @ query / np.linalg.norm(weights, axis=1) / np.linalg.norm(query)
    np.testing.assert_allclose(vectors.similarities(Counter(drawn.tolist())), expected)


def test_the_vocabulary_is_bounded_and_keeps_common_words(monkeypatch):
    monkeypatch.setattr(classifier, "MAX_VOCABULARY", 100)
    vectors = classifier.ClassVectors()
    for index in range(1000):
        vectors.learn(Counter([index, f"mark {index % 2}"]), index % 2)
    assert len(pickle.dumps(vectors)) < 6000
    assert vectors.similarities(Counter(["mark 1"])).argmax() == 1


def test_every_form_of_a_series_is_the_same_series():
    rng, model = np.random.default_rng(1), SAXVSMClassifier(window=8, length=4)
    for label in range(3):
        model.learn_one(rng.normal(size=60), label)
    x = rng.normal(size=40)
    named = dict(sorted((f"t{at}", value) for at, value in enumerate(x)))
    expected = model.predict_proba_one(x)
    assert len(set(expected.values())) == 3
    for form in (x.tolist(), x[:, None], named, {"series": x}, dict(enumerate(x * 1e-6 + 3))):
        assert model.predict_proba_one(form) == expected


def test_channels_have_words_of_their_own():
    up, model = np.arange(40.0), SAXVSMClassifier()
    model.learn_one({"x": up, "y": -up}, "one")
    model.learn_one({"y": up, "x": -up}, "other")
    assert model.predict_proba_one({"y": -up, "x": up}) == {"one": 1, "other": 0}


def test_mistakes_are_named_and_teach_nothing():
    model = SAXVSMClassifier()
    with pytest.raises(StreamsaxError, match="series"):
        model.learn_one(["a"] * 40, "label")
    assert model.predict_one(range(40)) is None
    with pytest.raises(StreamsaxError, match="length"):
        SAXVSMClassifier(window=4, length=5)


def test_the_classifier_passes_rivers_checks():
    checks.check_estimator(SAXVSMClassifier(window=5, length=3))


def test_the_detector_passes_rivers_checks(monkeypatch):
    monkeypatch.setattr(checks, "_yield_datasets", lambda model, scale=1: [with_spikes()])  # No download.
    checks.check_estimator(SurpriseDetector())


def test_the_detector_gives_the_highest_score_of_surprise():
    frames = np.random.default_rng(2).normal(size=(1500, 2))
    frames[900, 1], frames[600:610, 0] = 15, np.nan
    model, scores = compose.Select("a", "b", "unit") | SurpriseDetector(), []
    for a, b in frames:
        x = {"a": None if np.isnan(a) else a, "b": b, "unit": "volt", "unused": 1}
        scores.append(model.score_one(x))
        model.learn_one(x)
    np.testing.assert_array_equal(scores, Surprise(2).push(frames).max(axis=1))


def test_sensors_that_report_separately_keep_their_own_shapes():
    frames = np.sin(np.arange(1500)[:, None] / [3, 5]) + np.random.default_rng(3).normal(size=(1500, 2)) / 20
    model, scores = SurpriseDetector(), []
    for at, value in enumerate(frames.flat):
        scores.append(model.score_one({at % 2: value}))
        model.learn_one({at % 2: value})
    np.testing.assert_array_equal(scores, Surprise(2).push(frames).ravel())


def test_a_data_frames_channels_go_by_name():
    up, model = np.arange(40.0), SAXVSMClassifier()
    model.learn_one(pd.DataFrame({"x": up, "y": -up}), "one")
    model.learn_one(pd.DataFrame({"y": up, "x": -up}), "other")
    for form in (dict, pd.DataFrame):
        assert model.predict_proba_one(form({"y": -up, "x": up})) == {"one": 1, "other": 0}
