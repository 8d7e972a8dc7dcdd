import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import stats
from scipy.stats import norm

from streamsax import MISSING, StreamsaxError, Symbolizer
from tests.core import naive
from tests.support import eye_state

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SETTINGS = st.fixed_dictionaries(
    {
        "channels": st.sampled_from([1, 2, 4, 5, 9, 17]),
        "segment": st.sampled_from([1, 2, 3, 8, 40]),
        "alphabet": st.sampled_from([2, 3, 8, 9, 10, 255]),
        "cuts": st.sampled_from(["quantile", "gaussian"]),
        "memory": st.sampled_from([1, 5, 16, 100, 4096, None]),
    }
)
SEEDS = st.integers(0, 2**32)


def signal(seed, settings, segments=300):
    """Drift, noise and holes, some of them long."""
    random = np.random.default_rng(seed)
    shape = (segments * settings["segment"] + seed % 3, settings["channels"])
    frames = random.normal(size=shape) + 0.1 * random.normal(size=shape).cumsum(axis=0)
    frames[random.random(shape) < 0.05] = np.nan
    hole = random.integers(len(frames))
    frames[hole : hole + random.integers(len(frames) // 3), 0] = np.inf
    return frames


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@given(SETTINGS, SEEDS)
def test_rule_1_each_symbol_comes_with_its_last_frame_under_the_cuts_then(settings, seed):
    sax, segment = Symbolizer(**settings), settings["segment"]
    frames = signal(seed, settings, 40)
    for index, means in enumerate(naive.segment_means(frames, segment)):
        cuts = sax.cuts
        assert not (np.diff(cuts) < 0).any()
        own = frames[index * segment : (index + 1) * segment]
        assert sax.push(own[:-1]).shape == (0, settings["channels"])
        expected = [
            naive.symbol(mean, np.nan_to_num(row, nan=mean)) for mean, row in zip(means, cuts, strict=True)
        ]
        assert sax.push(own[-1]).tolist() == [expected]


def test_rule_1_before_any_data():
    sax = Symbolizer(2)
    assert all(np.isnan(estimate).all() for estimate in (sax.mean, sax.std, sax.cuts, sax.quantile(0.5)))
    with pytest.raises(StreamsaxError, match="no cuts"):
        sax.freeze()
    assert sax.push(noise(8, 2)).tolist() == [[4, 4]]


@given(SETTINGS, SEEDS)
def test_rule_2_chunking_and_saving_change_no_bit(settings, seed):
    frames = signal(seed, settings, 700)
    whole, parts = Symbolizer(**settings), Symbolizer(**settings)
    expected, got = whole.push(frames), []
    for chunk in np.split(frames, np.sort(np.random.default_rng(seed).integers(len(frames), size=30))):
        got.append(parts.push(chunk))
        parts = Symbolizer.from_bytes(parts.to_bytes())
    np.testing.assert_array_equal(np.concatenate(got), expected)
    assert parts.to_bytes() == whole.to_bytes()
    alone = Symbolizer(**{**settings, "channels": 1})
    np.testing.assert_array_equal(alone.push(frames[:, -1])[:, 0], expected[:, -1])


@given(SETTINGS, SEEDS, st.sampled_from([(1e-9, 0), (3.7, 4200), (1e6, -1e9), (1e-5, 1e-3)]))
def test_rule_3_units_and_offset_do_not_matter(settings, seed, units):
    frames = signal(seed, settings)
    differing = Symbolizer(**settings).push(frames) != Symbolizer(**settings).push(
        frames * units[0] + units[1]
    )
    assert differing.mean() < 0.001


@given(SETTINGS, SEEDS, st.floats(-1e12, 1e12))
def test_rule_4_a_constant_gets_the_middle_symbol(settings, seed, level):
    symbols = Symbolizer(**settings).push(np.where(np.isfinite(signal(seed, settings)), level, np.nan))
    assert set(symbols.flat) - {MISSING} == {settings["alphabet"] // 2}


def test_rule_4_ties():
    assert Symbolizer(1, 1, 4, cuts=[-1, 0, 1]).push([-2, -1, 0, 1]).flatten().tolist() == [0, 1, 2, 3]
    assert Symbolizer(1, 1, cuts=[0, 0, 0]).push([-1, 0, 1]).flatten().tolist() == [0, 2, 3]
    random = np.random.default_rng(0)
    for cuts in ("quantile", "gaussian"):
        for samples in ([0.1, 0.2, 0.7, 1e3], [0.1, 0.2, -0.3, 0]):
            shuffled = random.permuted(np.tile(samples, (500, 1)), axis=1)
            assert set(Symbolizer(1, 4, cuts=cuts).push(shuffled.ravel()).flat) == {4}


@given(SETTINGS, SEEDS)
def test_rule_5_missing_values_are_left_out(settings, seed):
    frames = signal(seed, settings, 60)
    sax = Symbolizer(**{**settings, "memory": None})
    means = naive.segment_means(frames, settings["segment"])
    np.testing.assert_array_equal(sax.push(frames) == MISSING, np.isnan(means))
    present = np.where(np.isfinite(frames), frames, np.nan)
    np.testing.assert_allclose(sax.mean, np.nanmean(present, axis=0), atol=1e-12)
    np.testing.assert_allclose(sax.std, np.nanstd(present, axis=0), atol=1e-12)
    np.testing.assert_allclose(
        sax.quantile(0.3), np.nanquantile(means, 0.3, axis=0, method="hazen"), atol=1e-12
    )


@pytest.mark.parametrize("memory", [1, 16, 300, 4096])
def test_rule_5_a_channel_missing_for_all_of_memory_starts_afresh(memory):
    sax = Symbolizer(1, 1, memory=memory)
    sax.push(noise(777) + 50)
    sax.push(np.full(memory - 1, np.nan))
    assert sax.mean > 40
    sax.push([None])
    assert np.isnan(sax.cuts).all()
    np.testing.assert_array_equal(sax.push(noise(999)), Symbolizer(1, 1, memory=memory).push(noise(999)))


@given(SETTINGS, SEEDS, st.integers(0, 700))
def test_skipping_segments_is_pushing_missing_ones(settings, seed, count):
    settings = {**settings, "segment": 1}
    skipping, pushing, frames = Symbolizer(**settings), Symbolizer(**settings), signal(seed, settings)
    skipping.push(frames)
    skipping.skip(count)
    pushing.push(np.concatenate([frames, np.full((count, frames.shape[1]), np.nan)]))
    np.testing.assert_array_equal(skipping.push(frames), pushing.push(frames))


@given(
    st.sampled_from([[0] * 13, [[0] * 14, [0] * 13], "abc", [["1"] * 14], np.zeros((2, 2, 14)), 1j, {}]),
    SEEDS,
)
def test_rule_6_a_call_that_raises_has_changed_nothing(bad, seed):
    sax = Symbolizer(14)
    sax.push(noise(seed % 50, 14))
    before = sax.to_bytes()
    with pytest.raises(StreamsaxError) as raised:
        sax.push(bad)
    assert isinstance(raised.value, ValueError)
    assert sax.to_bytes() == before


def test_a_wrong_width_names_both_counts():
    with pytest.raises(ValueError, match=r"13.*14"):
        Symbolizer(14).push(np.zeros(13))


@pytest.mark.parametrize(
    "bad",
    [
        {"alphabet": 1},
        {"alphabet": 256},
        {"segment": 0},
        {"segment": 2.5},
        {"segment": "60s"},
        {"memory": 0},
        {"channels": 0},
        {"channels": ["a", "a"]},
        {"cuts": [2, 1]},
        {"cuts": [[1], [2], [3]]},
        {"noise_floor": -1},
        {"alphabett": 4},
        {"clip": 4},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(StreamsaxError, match=next(iter(bad))):
        Symbolizer(**{"channels": 2, **bad})


def test_any_kind_of_array():
    frames = (noise(20000, 4) * 100).round()
    frozen = frames.copy()
    frozen.flags.writeable = False
    kinds = [frames.astype(dtype) for dtype in ("i2", "f4", ">f8")]
    kinds += [np.asfortranarray(frames), np.repeat(frames, 2, axis=1)[:, ::2], frozen, frames.tolist()]
    kinds += [pd.DataFrame(frames), pd.DataFrame(frames).astype("Int64")]
    for kind in kinds:
        np.testing.assert_array_equal(Symbolizer(4).push(kind), Symbolizer(4).push(frames))
    assert Symbolizer(4).push([]).shape == Symbolizer(4).push(np.empty((0, 4))).shape == (0, 4)
    nullable = pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64")
    assert Symbolizer(2, 1).push(nullable)[1, 0] == MISSING


def test_moments_at_a_large_offset_and_beside_rivers():
    sax = Symbolizer(1)
    sax.push(1e9 + np.arange(200) % 2)
    assert sax.std == pytest.approx(0.5, abs=1e-9)
    sax, variance = Symbolizer(1, memory=None), stats.Var(ddof=0)
    for sample in noise(5003) * 3 + 7:
        sax.push(sample)
        variance.update(sample)
    assert (sax.mean[0], sax.std[0] ** 2) == pytest.approx((variance.mean.get(), variance.get()), rel=1e-12)


@pytest.mark.parametrize("cuts", ["quantile", "gaussian"])
@pytest.mark.parametrize("memory", [1, 16, 100, 1000, 4096, 10000])
@pytest.mark.parametrize(("at", "spike"), [(0, 1e12), (0, np.nan), (333, 1e12), (333, 1e308)])
def test_a_spike_leaves_no_trace(cuts, memory, at, spike):
    frames = noise(334 + 2 * memory * 2 + 2)
    spiked = frames.copy()
    spiked[at] = spike
    clean, hit = (Symbolizer(1, 2, cuts=cuts, memory=memory) for _ in range(2))
    clean.push(frames)
    hit.push(spiked)
    np.testing.assert_allclose([hit.mean, hit.std], [clean.mean, clean.std], atol=1e-12)
    np.testing.assert_allclose(hit.cuts, clean.cuts, atol=1e-12 if memory <= 4096 else 0.03)


def test_gaussian_cuts_follow_the_moments():
    sax = Symbolizer(3, cuts="gaussian")
    sax.push(noise(8 * 1024, 3) * 5 + 2)
    np.testing.assert_allclose(sax.cuts, sax.mean[:, None] + sax.std[:, None] * norm.ppf(np.arange(1, 8) / 8))


def test_symbols_are_used_evenly_on_raw_eeg():
    entropy = naive.entropy(Symbolizer(14, 10, 30).push(eye_state()), 30)
    assert entropy.mean() >= 0.98
    assert entropy.min() >= 0.95


def test_symbols_are_used_evenly_on_noise_and_an_outlier_moves_few():
    frames = noise(10000, 20)
    symbols = Symbolizer(20, 10, 30).push(frames)
    assert naive.entropy(symbols, 30).min() >= 0.99
    for outlier in (10, 1000, 100000):
        frames[500] = outlier
        moved = abs(Symbolizer(20, 10, 30).push(frames).astype(int) - symbols) >= 2
        assert moved.mean(axis=0).max() <= 0.01


@pytest.mark.parametrize("order", [np.asarray, np.sort, lambda x: -np.sort(-x)])
def test_unbounded_memory_keeps_its_ranks(order):
    means = order(np.random.default_rng(0).lognormal(0, 3, 2_000_000))
    sax = Symbolizer(1, 1, 50, memory=None)
    sax.push(means)
    ranks = np.searchsorted(np.sort(means), sax.cuts[0]) / len(means)
    assert abs(ranks - np.arange(1, 50) / 50).max() < 0.01


def test_the_sketch_sorts_blocks_of_every_size():
    for count in range(1, 257):
        sax = Symbolizer(1, 1)
        sax.push(noise(count, seed=count))
        got = sax.quantile((np.arange(count) + 0.5) / count)[0]
        np.testing.assert_allclose(got, np.sort(noise(count, seed=count)), atol=1e-9)


def test_state_is_small_and_does_not_grow():
    sax = Symbolizer(1)
    size = len(sax.to_bytes())
    sax.push(noise(800_000))
    assert len(sax.to_bytes()) == size < 8192
    assert len(Symbolizer(14).to_bytes()) < 14 * 8000
    assert pickle.loads(pickle.dumps(sax)).to_bytes() == sax.to_bytes()


def test_freezing():
    frames = noise(3000, 2) + np.linspace(0, 9, 3000)[:, None]
    by_call, by_setting = Symbolizer(2, 1, memory=64), Symbolizer(2, 1, memory=64, freeze_after=500)
    by_call.push(frames[:500])
    cuts = by_call.cuts
    by_call.freeze()
    np.testing.assert_array_equal(by_call.push(frames[500:]), by_setting.push(frames)[500:])
    by_call.push(np.full((200, 2), np.nan))
    by_call.push(frames[-64:])
    np.testing.assert_array_equal(by_call.cuts, cuts)
    assert (by_call.mean > 8).all()


def test_a_channel_that_missed_the_calibration_gets_its_own():
    frames = noise(400, 2)
    frames[:150, 1] = np.nan
    sax, alone = Symbolizer(2, 1, freeze_after=100), Symbolizer(1, 1, freeze_after=100)
    np.testing.assert_array_equal(sax.push(frames)[150:, 1:], alone.push(frames[150:, 1]))


def test_noise_floor():
    symbols = Symbolizer(1, 1, 5, noise_floor=0.1).push([*(20 + noise(500) * 0.01), 21, 19])
    assert symbols.flatten().tolist() == [2] * 500 + [4, 0]


@pytest.mark.parametrize("alphabet", [2, 3, 8, 40])
def test_decoded_values_get_their_symbols_back(alphabet):
    sax = Symbolizer(2, 1, alphabet)
    sax.push(np.exp(noise(2000, 2)))
    sax.freeze()
    symbols = np.tile(np.array([*range(alphabet), MISSING], np.uint8)[:, None], 2)
    np.testing.assert_array_equal(sax.push(sax.decode(symbols)), symbols)


def test_symbolizers_run_side_by_side_in_threads():
    frames = noise(100_000, 3)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: Symbolizer(3).push(frames).tobytes(), range(8)))
    assert len(set(results)) == 1
