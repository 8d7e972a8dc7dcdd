import copy
import pickle
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from river import checks, compose, linear_model, preprocessing

from streamsax import MISSING, Stream, StreamsaxError, Symbolizer
from streamsax.river import SAX

T0 = 1_800_000_000
COUNTED = [
    {},
    {"segment": 1, "alphabet": 3},
    {"segment": 300, "cuts": "gaussian"},
    {"segment": 3, "memory": 16, "noise_floor": 0.5},
    {"segment": 2, "cuts": [-1, 0, 1]},
    {"segment": 2, "freeze_after": 20},
    {"segment": 4, "rate": 10, "highpass": 1},
    {"segment": 2, "difference": True, "missing": [0]},
]
EVERY = [*COUNTED, {"segment": "60s", "time": "at"}, {"segment": "60s", "time": "at", "lateness": "20s"}]


def frames_for(settings, count=700, steady=False):
    """Keys come, go and change places, and samples go missing."""
    random, frames = np.random.default_rng(3), []
    keys = ["a", "b", 7]
    for index in range(count):
        if not steady and random.random() < 0.2:
            keys = [["a", "b", 7][at] for at in random.permutation(3)[: random.integers(4)]]
        frame = {
            key: float("nan") if random.random() < 0.1 and key == "b" else random.normal() for key in keys
        }
        frames.append(
            {**frame, "at": T0 + index * 13.0 + random.uniform(0, 30)} if "time" in settings else frame
        )
    return frames


def by_the_library(frames, settings):
    """Each frame's keys, with the latest symbol that a stream of each has given."""
    settings = {name: value for name, value in settings.items() if name != "time"}
    streams, latest, views = {}, {}, []
    for frame in frames:
        keys = [key for key in frame if key != "at"]
        for key in keys:
            if key not in streams:
                streams[key] = Stream(1, **settings)
            for event in streams[key].push([frame[key]], frame.get("at")):
                if event.type == "symbols":
                    latest[key] = event.symbols[-1, 0]
        views.append({key: latest[key] for key in keys if latest.get(key, MISSING) != MISSING})
    return views


def rows(table):
    return [{key: value for key, value in row.items() if pd.notna(value)} for row in table.to_dict("records")]


@pytest.mark.parametrize("settings", [{}, {"segment": 1}, {"segment": 2, "clip": 50}])
def test_it_passes_rivers_checks(settings):
    checks.check_estimator(SAX(**settings))


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("settings", EVERY)
def test_before_and_after_learning_a_frame_it_gives_the_librarys_symbols(settings, steady):
    frames, sax = frames_for(settings, steady=steady), SAX(**settings)
    wanted = by_the_library(frames, settings)
    assert any(wanted)
    for frame, view in zip(frames, wanted, strict=True):
        # A frame of nothing but missing samples cannot be told from one like it that was just learnt.
        if any(value == value for key, value in frame.items()):
            assert sax.transform_one(frame) == view
        sax.learn_one(frame)
        assert sax.transform_one(dict(frame)) == view


@pytest.mark.parametrize("segment", [1, 3, 70, 300])
def test_any_order_of_viewing_and_learning_gives_what_whole_streams_give(segment):
    random = np.random.default_rng(segment)
    pool, streams = SAX(segment=segment), SAX(segment=segment, clip=1e9)
    for _ in range(1500):
        frames = [dict(zip("ab", row, strict=True)) for row in random.normal(size=(3, 2)).tolist()]
        frames[2].pop("a")
        for x in random.choice(frames, random.integers(4)):
            assert pool.transform_one(x) == streams.transform_one(x)
        x = random.choice(frames, p=[0.6, 0.39, 0.01])
        pool.learn_one(x)
        streams.learn_one(x)


def test_its_symbols_are_a_symbolizers():
    samples, sax, seen = np.random.default_rng(0).normal(size=(4000, 3)).cumsum(axis=0), SAX(), []
    for frame in map(dict, map(enumerate, samples)):
        sax.learn_one(frame)
        seen.append(list(sax.transform_one(frame).values()))
    assert seen[7::8] == Symbolizer(3).push(samples).tolist()


@pytest.mark.parametrize("settings", EVERY)
def test_transforming_changes_nothing_and_copies_go_on_alike(settings):
    frames, plain, busy = frames_for(settings, 200), SAX(**settings), SAX(**settings)
    for index, frame in enumerate(frames):
        for other in frames[-1], frames[index // 2], {**frame, "new": 1e9}:
            busy.transform_one(other).clear()
        plain.learn_one(frame)
        busy.learn_one(frame)
        if index % 23 == 0:
            busy = copy.deepcopy(busy) if index % 2 else pickle.loads(pickle.dumps(busy))
        assert busy.transform_one(frame) == plain.transform_one(frame)
    before = pickle.dumps(busy)
    busy.transform_one({**frames[0], "a": 5.0, "other": 1.0})
    assert pickle.dumps(busy) == before
    assert busy.clone()._get_params() == plain._get_params()


@pytest.mark.parametrize("settings", EVERY)
def test_batches_give_what_single_rows_give(settings):
    frames, sax = frames_for(settings, steady=True), SAX(**settings)
    wanted, table = by_the_library(frames, settings), pd.DataFrame(frames).assign(site="north")
    for first, stop in (0, 5), (5, 5), (5, 6), (6, 655):
        sax.learn_many(table[first:stop])
        symbols = sax.transform_many(table[first:stop])
        assert rows(symbols) == wanted[first:stop]
        assert symbols.index.equals(table.index[first:stop])
    assert rows(sax.transform_many(table[655:])) == [sax.transform_one(frame) for frame in frames[655:]]
    for frame, view in zip(frames[655:], wanted[655:], strict=True):
        sax.learn_one(frame)
        assert sax.transform_one(frame) == view


def test_what_is_no_number_is_ignored_and_none_is_missing():
    sax = SAX(segment=1, cuts=[0.5, 1.5])
    others = {"text": "2", "list": [1], "when": datetime(2024, 1, 1), "none": None, "inf": float("inf")}
    x = {"int": 2, "bool": True, "numpy": np.float32(0), **others}
    for _ in range(2):
        assert sax.transform_one(x) == {"int": 2, "bool": 1, "numpy": 0}
        sax.learn_one(x)
    table = pd.DataFrame({"int": pd.array([2, None], "Int64"), "bool": [True, False], "text": ["a", "b"]})
    assert rows(sax.transform_many(table)) == [{"int": 2, "bool": 1}, {"bool": 0}]


@pytest.mark.parametrize("kind", [float, datetime.isoformat, lambda when: when, pd.Timestamp, np.datetime64])
def test_times_of_any_kind(kind):
    sax = SAX(segment="60s", time="at", cuts=[10])
    for seconds, value in (0, 0), (59, 100), (60, 50):
        when = datetime.fromtimestamp(T0 + seconds, UTC).replace(tzinfo=None)
        x = {"at": T0 + seconds if kind is float else kind(when), "v": value}
        sax.learn_one(x)
    assert sax.transform_one(x) == {"v": 0}
    for bad in {"v": 1}, {"v": 1, "at": "soon"}, {"v": 1, "at": pd.NaT}:
        with pytest.raises(StreamsaxError, match="'at' must hold each frame's time"):
            sax.learn_one(bad)
    assert sax.transform_one({"at": T0 + 120, "v": 0}) == {"v": 1}


@pytest.mark.parametrize("settings", [{}, {"clip": 100}])
def test_the_key_that_has_been_absent_longest_is_forgotten(settings):
    sax = SAX(segment=2, max_keys=3, **settings)
    for index in range(500):
        for _ in range(2):
            sax.learn_one({"kept": 1, index: 1})
    size = len(pickle.dumps(sax))
    assert sax.transform_one({"kept": 2, 497: 2, 498: 2, 499: 2}) == {"kept": 4, 498: 4, 499: 4}
    with pytest.raises(StreamsaxError, match="4 keys, and max_keys is 3"):
        sax.learn_one(dict.fromkeys("abcd", 1))
    assert len(pickle.dumps(sax)) == size < 40_000


def test_forgotten_keys_start_afresh_whatever_was_waiting():
    """The pool against whole streams, which a clip that changes nothing calls for."""
    random = np.random.default_rng(2)
    pool, streams = SAX(segment=3, max_keys=4), SAX(segment=3, max_keys=4, clip=1e9)
    for step in range(3000):
        x = {key: random.normal() for key in random.choice(["a", "b", "cd", "dc", "ef", "ab", "g"])}
        assert pool.transform_one(x) == streams.transform_one(x)
        pool.learn_one(x)
        streams.learn_one(x)
        if step % 97 == 0:
            pool = copy.deepcopy(pool)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alphabet": 1}, "alphabet must be"),
        ({"segment": "60s"}, "needs time"),
        ({"time": "at"}, "needs a duration"),
        ({"anomalies": True}, "not of SAX"),
        ({"memroy": 5}, "did you mean memory"),
        ({"max_keys": 0}, "max_keys must be"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(StreamsaxError, match=cause):
        SAX(**settings)


def test_a_pipeline_learns_from_the_features_that_it_predicts_with():
    values = np.random.default_rng(1).lognormal(0, 3, 1500)
    model = compose.Pipeline(
        SAX(segment=1), preprocessing.StandardScaler(), linear_model.LogisticRegression()
    )
    right = []
    for value in values:
        right.append(model.predict_one({"v": value}) == (value > 1))
        model.learn_one({"v": value}, value > 1)
    assert np.mean(right[500:]) > 0.9

    batched, table = model.clone(), pd.DataFrame({"v": values})
    for first in range(0, 1000, 50):
        batched.learn_many(table[first : first + 50], table.v[first : first + 50] > 1)
    assert (batched.predict_many(table[1000:]) == (table.v[1000:] > 1)).mean() > 0.9


def test_a_pipeline_that_learnt_a_batch_predicts_single_rows():
    table = pd.DataFrame({"load": np.repeat(np.random.default_rng(0).normal(size=100), 2)})
    model = SAX(segment=2, cuts=[0]) | preprocessing.OneHotEncoder() | linear_model.LogisticRegression()
    model.learn_many(table, table["load"] > 0)
    assert {"load_0", "load_1"} < model[-1].weights.keys()
    model["SAX"].learn_one({"load": 0})
    high, low = (model.predict_proba_one({"load": load})[True] for load in (9, -9))
    assert high > low


def test_pandas_nulls_are_missing_samples_in_rows_and_in_columns_of_objects():
    table = pd.DataFrame({"load": [9, pd.NA, 0, 0], "site": [1, "north", 2, 3]}, dtype=object)
    by_rows, at_once = SAX(segment=2, cuts=[1]), SAX(segment=2, cuts=[1])
    at_once.learn_many(table)
    assert rows(at_once.transform_many(table)) == [{}, {"load": 1}, {"load": 1}, {"load": 0}]
    for load in table["load"][:3]:
        by_rows.learn_one({"load": load})
    assert by_rows.transform_one({"load": 0}) == {"load": 1}
    with pytest.raises(StreamsaxError, match="time"):
        SAX(segment="60s", time="at").learn_one({"at": pd.NA, "load": 1})


def test_an_arrow_table_gets_integers_and_nulls():
    sax, table = SAX(segment=2, cuts=[1]), pa.table({"load": [9, 9, 0, 0]})
    sax.learn_many(table)
    assert sax.transform_many(table).equals(pa.table({"load": [None, 1, 1, 0]}))
