import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest

import streamsax
from streamsax import StreamsaxError, Surprise, Words, letters, reduce_words, words
from streamsax.core import state
from tests.patterns import naive
from tests.support import shared


def spelled(rows):
    return " ".join(map(letters, rows))


def awkward(rng, frames):
    """A walk with flat stretches, whole numbers that tie, and lone and long runs of missing samples."""
    x = rng.normal(size=frames).cumsum()
    x = x.round() if rng.random() < 0.5 else x
    for value in (7.0, np.nan, np.inf, np.nan):
        at = rng.integers(frames)
        x[at : at + rng.choice([1, 5, 70])] = value
    return x


def test_the_tutorial_series_and_its_runs():
    all_words = words([0, 0, 1, 0, 0, 0, 0, 1, 0], 3, 3, 3)
    assert all_words.dtype == np.uint8
    assert spelled(all_words) == "aac aca caa bbb bbb aac aca"
    runs = reduce_words(all_words)
    assert spelled(runs.words) == "aac aca caa bbb aac aca"
    assert (runs.first[3], runs.last[3]) == (3, 4)


def test_a_spike_that_has_left_the_window_leaves_no_trace():
    assert letters(words([1, 2, 3, 4, 1e12] + [1, 2, 3, 4] * 5, 4, 4, 4)[-1]) == "abcd"
    x = np.random.default_rng(0).normal(size=600)
    for at in range(200, 250):
        spiked = np.where(np.arange(600) == at, 1e15, x)
        clear = abs(np.arange(551) + 24.5 - at) > 25
        assert (words(spiked, 50, 7, 9)[clear] == words(x, 50, 7, 9)[clear]).all()


@pytest.mark.parametrize(("length", "word"), [(3, "acd"), (4, "abcd")])
def test_a_ramp_has_one_word(length, word):
    assert set(map(letters, words(np.arange(20_000) + 0.3, 12, length, 4))) == {word}


@pytest.mark.parametrize("seed", range(25))
def test_words_are_the_obvious_ones_in_any_chunking_and_across_saving(seed):
    rng = np.random.default_rng(seed)
    x, window = awkward(rng, 260), int(rng.integers(1, 40))
    settings = (
        window,
        int(rng.integers(1, min(window, 9) + 1)),
        rng.choice([2, 3, 4, 10, 40]),
        rng.choice([1, 1, 3, 50]),
    )
    whole = words(x, *settings)
    np.testing.assert_array_equal(whole, naive.words(x, *settings))
    spell, parts = Words(*settings), []
    for chunk in np.split(x, np.sort(rng.integers(0, len(x), 40))):
        parts.append(spell.push(chunk))
        spell = Words.from_bytes(spell.to_bytes())
    np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_words_agree_with_classic_sax_of_each_window():
    x = np.random.default_rng(1).normal(size=200)
    assert words(x, 30, 7, 6).tolist() == [streamsax.sax(x[s : s + 30], 7, 6).tolist() for s in range(171)]


def test_words_agree_with_saxpy_but_for_ties():
    from saxpy.sax import sax_via_window

    x = np.loadtxt(shared("data/discords/ecg0606_1.csv"))
    theirs = sax_via_window(x, 100, 6, 4, nr_strategy=None, znorm_threshold=1e-9)
    ours = [letters(word) for word in words(x, 100, 6, 4)]
    differing = [start for word, starts in theirs.items() for start in starts if ours[start] != word]
    assert sum(map(len, theirs.values())) == len(ours)
    for start in differing:
        assert abs(streamsax.paa(streamsax.znorm(x[start : start + 100]), 6)).min() < 1e-12


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-5, 0.1), (1, 1e9), (1e100, 0)])
def test_units_and_offset_do_not_matter(scale, offset):
    x = np.random.default_rng(2).integers(0, 4, 2000)
    np.testing.assert_array_equal(words(x * scale + offset, 12, 4, 4), words(x, 12, 4, 4))


def test_channels_are_spelled_apart_over_many_pieces():
    rng = np.random.default_rng(3)
    frames = np.column_stack([awkward(rng, 50_000) for _ in range(3)])
    spell = Words(20, 4, 5, step=7, channels=3)
    together = np.concatenate([spell.push(frames[:9001]), copy.deepcopy(spell).push(frames[9001:])])
    np.testing.assert_array_equal(together, words(frames, 20, 4, 5, 7))
    np.testing.assert_array_equal(together[:, 1], words(frames[:, 1], 20, 4, 5)[::7])


def test_runs_are_measured_from_the_word_that_was_kept():
    runs = reduce_words([[0, 0], [1, 0], [2, 0], [3, 1], [3, 255], [3, 254]], "mindist", step=10)
    assert (runs.first.tolist(), runs.last.tolist()) == ([0, 20, 40, 50], [10, 30, 40, 50])
    assert len(reduce_words([[1], [1]], "none").words) == 2
    assert reduce_words(np.empty((0, 4), np.uint8)).last.size == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: words([1, 2, 3], 4, 2, 4), "window"),
        (lambda: words([1, 2, 3], 2, 3, 4), "length"),
        (lambda: words([1, 2, 3], 2, 2, 256), "alphabet"),
        (lambda: words([1, 2, 3], 2, 2, 4, step=0), "step"),
        (lambda: words("abc", 2, 2, 4), "text"),
        (lambda: reduce_words([[1]], "fuzzy"), "reduce"),
        (lambda: reduce_words([[0.5]]), "symbols"),
        (lambda: Words(4, 2, 4).push(np.zeros((3, 2))), "2 values"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(StreamsaxError, match=cause):
        call()


def test_state_that_would_overrun_the_table_is_refused():
    settings = {"window": 4, "length": 2, "alphabet": 4}
    saved = {"settings": settings, "frames": 9, "filled": np.array([2]), "samples": np.zeros((1, 2))}
    with pytest.raises(StreamsaxError, match="not valid"):
        Words.from_bytes(state.pack("Words", saved))


@pytest.mark.parametrize("make", [partial(Words, 8, 4, 4), Surprise])
def test_named_channels_are_taken_by_name_after_a_restart_too(make):
    frames = np.random.default_rng(0).normal(size=(600, 2))
    named = make(channels=["a", "b"])
    named = type(named).from_bytes(named.to_bytes())
    table = pd.DataFrame(frames, columns=["a", "b"])[["b", "a"]]
    results = [named.push(table[:-1]), named.push(table.iloc[-1].to_dict())]
    np.testing.assert_array_equal(np.concatenate(results), make(channels=2).push(frames))
