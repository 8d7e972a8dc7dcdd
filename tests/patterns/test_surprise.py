import pickle
import runpy

import numpy as np
import pytest

from streamsax import StreamsaxError, Surprise
from streamsax.patterns import novelty
from tests.support import shared


def scores(x, **settings):
    return Surprise(channels=1, **settings).push(x)[:, 0]


def alarms(x):
    return np.flatnonzero(scores(x) >= 0.5).tolist()


def noise(frames, seed=0):
    return np.random.default_rng(seed).normal(size=frames)


def heartbeat(period):
    phase = np.arange(period) / period
    return np.exp(-(((phase - 0.3) / 0.03) ** 2)) + 0.4 * np.exp(-(((phase - 0.6) / 0.08) ** 2))


def eventful(frames=11_000):
    x = np.sin(np.arange(frames) / 7) + noise(frames) / 10
    x[900], x[3000:3400], x[5000], x[7000:7030] = 1e12, np.nan, np.inf, 0
    return x


@pytest.mark.parametrize(("apart", "length"), [(1, 1), (4, 1), (2, 8), (4, 8)])
def test_the_search_finds_the_nearest_earlier_word_that_does_not_overlap(apart, length):
    import numba

    search = numba.njit(lambda lines, newest: novelty._nearest(lines, newest, apart, length, 256))
    lines = noise(novelty.LINE_AT[-1] + 1)
    lines[::37] = np.nan
    for newest in range(500, 560):
        words = {end: lines[end - apart * np.arange(length)] for end in range(100, newest + 1)}
        latest = newest - apart * length
        found = [
            np.sqrt(np.mean((words[end] - words[newest]) ** 2)) for end in range(latest - 255, latest + 1)
        ]
        assert search(lines, newest) == pytest.approx(np.nanmin([*found, np.inf]))

    # A twin counts in the oldest and the newest slot, and not just beyond them, at any alignment.
    for newest in range(500, 508):
        latest, pieces = newest - apart * length, apart * np.arange(length)
        for end, counts in ((latest - 256, False), (latest - 255, True), (latest - 99, True), (latest, True)):
            lines = noise(len(lines))
            lines[end - pieces] = lines[newest - pieces]
            assert (search(lines, newest) == 0) == counts


@pytest.mark.parametrize("period", [40, 100, 250])
def test_it_finds_a_reversed_beat_inside_the_usual_range(period):
    x = np.tile(heartbeat(period), 30_000 // period)
    x[25_000 : 25_000 + period] = heartbeat(period)[::-1]
    found = scores(x + noise(len(x)) / 50)
    assert 25_000 <= found.argmax() < 25_000 + 2 * period
    assert found.max() > 0.5
    assert np.sum(found[:25_000] >= 0.5) <= 1


def test_it_peaks_within_a_window_of_the_known_ecg_discord():
    assert abs(scores(np.loadtxt(shared("data/discords/ecg0606_1.csv"))).argmax() - 430) < 100


def test_the_numenta_benchmark():
    nab = runpy.run_path(str(shared("tools/nab_score.py")))
    series = list(nab["load"](shared("data/nab")))
    assert nab["score_at"](series, [scores(one.values) for one in series], 0.5) >= 72


@pytest.mark.parametrize(
    "x",
    [
        noise(100_000),
        np.random.default_rng(0).random(50_000),
        np.arange(20_000) + 0.3,
        np.full(9000, 0.1),
        np.zeros(9000),
        0.3 + (np.arange(9000) % 1000 == 999) * 6e-17,
        np.sin(np.arange(30_000) / 9),
        np.sin(np.arange(30_000) / 9) + noise(30_000) / 5,
        np.tile(heartbeat(137), 200) + noise(27_400) / 30,
    ],
    ids=["normal", "uniform", "ramp", "constant", "zeros", "rounding", "sine", "noisy sine", "heartbeat"],
)
def test_it_is_quiet_on_noise_and_on_a_steady_rhythm(x):
    assert alarms(x) == []


def test_one_event_gives_one_alarm_unless_a_far_greater_follows():
    x = noise(3000)
    x[[1000, 1020, 2000]] = 9, -9, 14
    assert alarms(x) == [1000, 2000]
    y = noise(3000)
    y[[1000, 1020]] = 6.5, 1000
    assert alarms(y)[:2] == [1000, 1020]


def test_a_glitch_does_not_blind_it():
    x = np.tile(heartbeat(50), 100) + noise(5000) / 50
    x[1000], x[2000:2050] = 1e300, heartbeat(50) * 1.5
    found = alarms(x)
    assert found[0] == 1000
    assert any(2000 <= frame < 2100 for frame in found)


def test_nothing_older_than_its_memory_counts():
    x = noise(16_000)
    spoiled = np.r_[1e12, x[1:]]
    np.testing.assert_array_equal(scores(spoiled)[10_000:], scores(x)[10_000:])


def test_missing_frames_score_nothing_and_raise_no_alarm():
    x = np.sin(np.arange(20_000) / 9) + noise(20_000) / 50
    x[::211], x[9000:15_000] = np.nan, np.nan
    assert not scores(x)[np.isnan(x)].any()
    assert alarms(x) == []


def test_scores_are_the_same_in_any_chunking_across_saving_and_beside_other_channels():
    x = eventful()
    whole = scores(x)
    assert whole.min() == 0
    assert 0.9 < whole.max() <= 1
    frames, surprise, parts = np.c_[noise(len(x)), x], Surprise(["a", "b"]), []
    for chunk in np.split(frames, np.sort(np.random.default_rng(1).integers(0, len(x), 150))):
        parts.append(surprise.push(np.asfortranarray(chunk)))
        surprise = pickle.loads(pickle.dumps(surprise))
    np.testing.assert_array_equal(np.concatenate(parts)[:, 1], whole)


def test_peeking_gives_the_next_score_and_changes_nothing():
    x, surprise, peeked = eventful(), Surprise(), []
    for sample in x:
        peeked.append(surprise.peek([99.0, np.nan, sample])[2, 0])
        surprise.push(sample)
    np.testing.assert_array_equal(peeked, scores(x))


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e6, -3), (1, 1e6)])
def test_units_and_offset_do_not_matter(scale, offset):
    np.testing.assert_allclose(scores(eventful() * scale + offset), scores(eventful()), atol=1e-5)


def test_a_refused_push_changes_nothing():
    surprise = Surprise(2)
    surprise.push(noise(2000).reshape(-1, 2))
    before = surprise.to_bytes()
    with pytest.raises(StreamsaxError, match="3 values"):
        surprise.push([1, 2, 3])
    assert surprise.to_bytes() == before


def test_noise_that_fills_only_some_frames_is_quiet():
    x = np.random.default_rng(0).normal(size=60_000)
    x[np.arange(len(x)) % 3 > 0] = np.nan
    x[45_000] = 15
    assert np.flatnonzero(Surprise().push(x) >= 0.5).tolist() == [45_000]
