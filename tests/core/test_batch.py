import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from streamsax import MISSING, StreamsaxError, letters, mindist, paa, sax, znorm
from tests.core import naive

A = [2.02, 2.33, 2.99, 6.85, 9.20, 8.80, 7.50, 6.00, 5.85, 3.85, 4.85, 3.85, 2.22, 1.45, 1.34]
B = [0.50, 1.29, 2.58, 3.83, 3.25, 4.25, 3.83, 5.63, 6.44, 6.25, 8.75, 8.83, 3.25, 0.75, 0.72]
LONG_A, LONG_B = [*A, 1.42, 3.68, 5.65, 4.23, 6.81], [*B, 1.02, 4.56, 3.21, 5.51, 4.95]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_the_tutorials_results():
    assert [letters(sax(x, 9, 4, remainder="split")) for x in (A, B)] == ["acddcbaaa", "abbcddbaa"]
    assert [letters(sax(x, 9, 4)) for x in (A, B)] == ["abddccbaa", "abbccddba"]
    both = np.column_stack([LONG_A, LONG_B])
    assert sax(both, 10, 10).T.tolist() == [[1, 5, 9, 8, 5, 4, 1, 0, 5, 6], [1, 3, 4, 6, 8, 9, 2, 0, 4, 6]]
    assert sax(both, 10, 10, cuts="sample-quantile").T.tolist() == [
        [1, 5, 9, 7, 5, 5, 1, 0, 5, 6],
        [1, 3, 4, 6, 8, 9, 2, 1, 5, 7],
    ]


@pytest.mark.parametrize(
    ("x", "length", "alphabet", "word"),
    [
        ([-1, 0, 1], 3, 4, "acd"),
        ([-0.1, 0.2, 0.5], 3, 4, "acd"),
        ([5] * 4, 4, 4, "cccc"),
        ([0.1] * 6, 4, 4, "cccc"),
        (np.arange(4) * 1e-5, 4, 4, "abcd"),
        (np.arange(4) * 1e-9, 4, 4, "abcd"),
        (np.arange(4) + 1e9, 4, 4, "abcd"),
        ([1, 2, np.nan, 4], 4, 4, "ab_d"),
        ([1, 2, None, 4], 4, 4, "ab_d"),
        ([np.nan, np.inf], 2, 4, "__"),
        ([1, -1, 1, -1], 2, 3, "bb"),
    ],
)
def test_numbers(x, length, alphabet, word):
    assert letters(sax(x, length, alphabet)) == word


def test_fractional_segments():
    assert paa(range(1, 8), 3) == pytest.approx([1.714, 4, 6.286], abs=1e-3)
    assert paa(range(1, 8), 4) == pytest.approx([1.429, 3.143, 4.857, 6.571], abs=1e-3)


def test_ties_under_quantile_cuts():
    word = sax([0] * 6 + [1, 2], 8, 4, cuts="quantile")
    assert len(set(word[:6])) == 1
    assert word[7] > word[0]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: paa([1, 2], 3), "length"),
        (lambda: sax([1, 2], 2, 1), "alphabet"),
        (lambda: sax([1, 2], 2, 256), "alphabet"),
        (lambda: sax([1, 2], 2, 4, cuts="normal"), "cuts"),
        (lambda: paa([1, 2], 2, "drop"), "remainder"),
        (lambda: znorm([]), "empty"),
        (lambda: znorm(["a"]), "text"),
        (lambda: mindist("ab", "abc", 9, 4), "lengths"),
        (lambda: mindist("az", "ab", 9, 4), "symbols"),
        (lambda: letters([52]), "52"),
    ],
)
def test_errors_name_the_cause(call, named):
    with pytest.raises(StreamsaxError, match=named) as raised:
        call()
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize("seed", range(25))
def test_matches_the_obvious_version(seed):
    random = np.random.default_rng(seed)
    length, channels, alphabet = random.integers(1, 90), random.choice([1, 3, 9]), random.integers(2, 20)
    x = random.normal(size=(length * random.integers(1, 4) + seed % 2 * random.integers(length), channels))
    x[random.random(x.shape) < 0.05 * (seed % 3)] = np.nan
    means = np.array([naive.fractional_paa(column, length) for column in x.T]).T
    np.testing.assert_allclose(paa(x, length), means, atol=1e-12)
    split = [[naive.mean(part) for part in np.array_split(column, length)] for column in x.T]
    np.testing.assert_allclose(paa(x, length, "split").T, split, atol=1e-12)
    np.testing.assert_allclose(znorm(x), (x - np.nanmean(x, 0)) / np.nanstd(x, 0), atol=1e-12)
    cuts = np.nanmean(x, 0)[:, None] + np.nanstd(x, 0)[:, None] * norm.ppf(np.arange(1, alphabet) / alphabet)
    expected = [[naive.symbol(value, own) for value, own in zip(row, cuts, strict=True)] for row in means]
    assert sax(x, length, alphabet).tolist() == sax(x, length, alphabet, cuts=cuts).tolist() == expected


def test_quantile_cuts_are_numpys():
    x = np.random.default_rng(0).lognormal(size=1000)
    cuts = np.quantile(paa(x, 100), np.arange(1, 7) / 7)
    assert sax(x, 100, 7, cuts="quantile").tolist() == np.searchsorted(cuts, paa(x, 100)).tolist()


def test_mindist():
    assert mindist("ada", "dda", 7, 4) == pytest.approx(2.0606, abs=1e-4)
    assert mindist("aa", "bb", 4, 4) == mindist([0, MISSING], "ad", 4, 4) == 0
    random = np.random.default_rng(1)
    for _ in range(300):
        x, y = random.normal(size=(2, 35)).cumsum(axis=1)
        x[:5] = np.nan
        bound = mindist(sax(x, 7, 10), sax(y, 7, 10), 35, 10)
        assert bound <= np.sqrt(np.nansum((znorm(x) - znorm(y)) ** 2))


@pytest.mark.parametrize(("count", "length", "alphabet"), [(120, 12, 5), (100, 7, 9), (256, 32, 16)])
def test_agrees_with_saxpy(count, length, alphabet):
    from saxpy.alphabet import cuts_for_asize
    from saxpy.paa import paa as their_paa
    from saxpy.sax import ts_to_string
    from saxpy.znorm import znorm as their_znorm

    x = np.random.default_rng(count).normal(size=count).cumsum()
    means = their_paa(their_znorm(x), length)
    np.testing.assert_allclose(paa(znorm(x), length), means, atol=1e-9)
    assert letters(sax(x, length, alphabet)) == ts_to_string(means, cuts_for_asize(alphabet))


@pytest.mark.filterwarnings("ignore:h5py")
def test_agrees_with_tslearn():
    from tslearn.piecewise import SymbolicAggregateApproximation

    x = np.random.default_rng(2).normal(size=(128, 2)).cumsum(axis=0)
    theirs = SymbolicAggregateApproximation(n_segments=16, alphabet_size_avg=8)
    words = theirs.fit_transform(((x - x.mean(0)) / x.std(0)).T)
    assert sax(x, 16, 8).T.tolist() == words[:, :, 0].tolist()
    assert mindist(*sax(x, 16, 8).T, 128, 8) == pytest.approx(theirs.distance_sax(*words))


@pytest.mark.parametrize("form", [list, pd.Series, lambda word: pd.Series(word, dtype="Int64")])
def test_a_null_is_a_missing_symbol(form):
    word = form([0, None, 3])
    assert letters(word) == "a_d"
    assert mindist(word, "ddd", 9, 4) == mindist("a_d", "ddd", 9, 4) > 0


@pytest.mark.parametrize("symbols", [[[1, 2], [3]], [0.5], [np.inf], "abc"])
def test_what_is_no_symbol_has_no_letter(symbols):
    with pytest.raises(StreamsaxError, match="symbol"):
        letters(symbols)
