"""Discords and motifs, which share one search."""

import numpy as np
import pytest

from streamsax import StreamsaxError, discords, motifs
from streamsax.patterns.profile import Profile
from tests.patterns import naive
from tests.support import shared


def series(seed):
    rng = np.random.default_rng(seed)
    frames = int(rng.choice([60, 300, 900]))
    noise = rng.normal(size=frames)
    x = [noise, noise.cumsum(), np.sin(np.arange(frames) / 5) + noise / 20][seed % 3]
    for value, longest in ((np.nan, 3), (2.5, 60), (1e12, 1), (np.inf, 1)):
        if rng.random() < 0.4:
            at = rng.integers(frames)
            x[at : at + rng.integers(longest) + 1] = value
    return x, int(rng.integers(5, 30))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(("search", "obvious"), [(discords, naive.discords), (motifs, naive.motifs)])
def test_the_search_agrees_with_brute_force(search, obvious, seed):
    x, window = series(seed)
    np.testing.assert_allclose(search(x, window, 5), obvious(x, window, 5), atol=1e-8)


@pytest.mark.parametrize("spike", [1e15, 1e20, 9.9e37])
@pytest.mark.parametrize(("search", "obvious"), [(discords, naive.discords), (motifs, naive.motifs)])
def test_an_overflow_value_leaves_the_search_exact(search, obvious, spike):
    for seed in range(15):
        x = np.random.default_rng(seed).normal(size=60)
        x[20 + seed] = spike
        np.testing.assert_allclose(search(x, 8, 3), obvious(x, 8, 3), atol=1e-8)


@pytest.mark.parametrize(
    ("name", "window", "known"),
    [
        ("ecg0606_1.csv", 100, [(430, 5.279080), (318, 4.175756)]),
        ("TEK14.txt", 128, [(3852, 14.028802)]),
        ("stdb_308_0.txt", 300, [(2681, 18.030252)]),
    ],
)
def test_the_known_discords(name, window, known):
    x = np.loadtxt(shared(f"data/discords/{name}"))
    np.testing.assert_allclose(discords(x, window, k=len(known)), known, atol=1e-6)


@pytest.mark.parametrize("x", [[0, 1, 2, 3] * 10, [0.1] * 40, np.arange(900) * 0.1 + 1e6, [np.nan] * 40])
def test_windows_with_twins_are_no_discords(x):
    assert discords(x, 4) == []


def test_flat_windows_are_no_motifs():
    assert motifs([3] * 40, 4) == []


@pytest.mark.parametrize("search", [discords, motifs])
@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-5, 0.3), (1, 1e9)])
def test_units_and_offset_do_not_matter(search, scale, offset):
    x = np.random.default_rng(5).integers(-9, 10, 3000).cumsum()
    np.testing.assert_allclose(search(x * scale + offset, 40, 3), search(x, 40, 3), atol=1e-7)


def test_planted_shapes_are_found_in_a_long_series():
    rng = np.random.default_rng(6)
    x = np.sin(np.arange(40_000) / 8) + rng.normal(size=40_000) / 20
    x[31_000:31_050] = x[31_000:31_050][::-1] * np.linspace(1, -1, 50)
    x[22_222:22_322] = x[777:877] * 3 + 1
    assert abs(discords(x[23_000:], 100)[0].start - 8000) < 100
    assert motifs(x, 100) == [(777, 22_222, 0)]


@pytest.mark.parametrize("search", [discords, motifs])
@pytest.mark.parametrize(
    ("x", "window", "k", "cause"),
    [
        (range(9), 5, 1, "half"),
        (range(9), 1, 1, "window"),
        (range(9), 3, 0, "k must"),
        (np.eye(9), 3, 1, "one channel"),
    ],
)
def test_mistakes_are_named(search, x, window, k, cause):
    with pytest.raises(StreamsaxError, match=cause):
        search(x, window, k)


def test_further_motifs_do_not_retry_each_window_that_lost_its_neighbour(monkeypatch):
    rows, correlations = [], Profile.correlations
    monkeypatch.setattr(Profile, "correlations", lambda *given: rows.append(given) or correlations(*given))
    x = np.random.default_rng(0).normal(size=2000).cumsum()
    np.testing.assert_allclose(motifs(x, 100, 10), naive.motifs(x, 100, 10), atol=1e-8)
    assert len(rows) < 150


def test_the_search_for_motifs_ends_where_rounding_causes_retries():
    x = np.random.default_rng(0).normal(size=60)
    x[30:] += 1e9
    assert [motif.distance for motif in motifs(x, 2, 3)] == [0, 0, 0]
