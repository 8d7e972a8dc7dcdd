import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsax import MISSING, Stream, StreamsaxError, Symbolizer
from tests.core import naive
from tests.support import rows_of

YEAR = 365 * 86400


def means_of(events, segment=60, channel=0):
    return {
        event.time + row * segment: mean
        for event in events
        if event.type == "symbols"
        for row, mean in enumerate(event.means[:, channel].tolist())
    }


def one_by_one(stream, values, times):
    return [
        event for value, time in zip(values, times, strict=True) for event in stream.push(value, float(time))
    ]


def test_means_are_weighted_by_time():
    stream = Stream(1, segment="60s")
    assert stream.push([0, 100], [0, 59]) == stream.advance(59.9) == []
    assert stream.deadline == 60
    assert means_of(stream.advance(60)) == {0: pytest.approx(100 / 60)}
    assert means_of(stream.advance(120)) == {60: 100}
    assert stream.deadline is None


@given(st.integers(0, 2**32), st.sampled_from([5, 60, 500]), st.sampled_from([0, 30, 200]))
def test_matches_the_obvious_version_in_any_chunking(seed, hold, lateness):
    random = np.random.default_rng(seed)
    steps = random.choice([0, 1, 7, 45, 400], 300, p=[0.1, 0.3, 0.3, 0.25, 0.05])
    times = 1.7e9 + steps.cumsum() - random.choice([0, 20, 150], 300, p=[0.8, 0.1, 0.1])
    values = random.normal(size=300)
    settings = {"segment": "60s", "hold": hold, "lateness": lateness, "memory": 30}
    whole, live, events = Stream(1, **settings), Stream(1, **settings), []
    replayed = whole.push(values, times) + whole.flush()
    assert means_of(replayed) == pytest.approx(naive.timed_means(times, values, 60, hold, lateness))
    for index, (value, time) in enumerate(zip(values, times, strict=True)):
        events += live.advance(time - 1) + live.push(value, time)
        if index % 40 == 0:
            live = Stream.from_bytes(live.to_bytes())
    assert rows_of(events + live.flush()) == rows_of(replayed)
    assert live.counts == whole.counts


def test_symbols_are_the_symbolizers_with_silence_as_missing():
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 9))
    values[random.random(3000) < 0.2] = values[1000:1100] = np.nan
    present = np.flatnonzero(~np.isnan(values[:, 0]))
    values = values[present[0] : present[-1] + 1]
    stream = Stream(9, segment="1s", memory=64)
    events = stream.push(values[present - present[0]], present * 1.0) + stream.flush()
    expected = Symbolizer(9, 1, memory=64).push(values).tolist()
    assert rows_of(events) == {seq: row for seq, row in enumerate(expected) if row[0] != MISSING}


def test_a_reading_out_of_order_is_placed_or_late():
    stream = Stream(1, segment="60s")
    events = stream.push([1, 1, 8, 1], [10, 11, 3, 12]) + stream.flush()
    assert means_of(events) == {0: pytest.approx((8 * 7 + 50) / 57)}
    stream = Stream(1, segment="5s")
    assert means_of(stream.push([1, 1, 8, 1], [10, 11, 3, 12]) + stream.flush(), 5) == {10: 1}
    assert stream.counts["late"] == 1


def test_a_repeated_reading_weighs_as_once():
    stream = Stream(2, segment="60s")
    events = stream.push([[0, 1], [6, 1], [6, np.nan], [6, None]], [0, 30, 30, 30]) + stream.flush()
    assert events[0].means.tolist() == [[3, 1]]
    assert stream.counts["repeated"] == 2


@pytest.mark.parametrize("jump", [11 * 86400, 50 * YEAR])
def test_a_long_silence_is_one_gap(jump):
    stream = Stream(1, segment="1s")
    stream.push(1, 0.0)
    first, gap = stream.push(2, float(jump))
    assert (len(first.symbols), gap.seq, gap.next, gap.reason) == (1, 1, jump, "silence")
    assert rows_of(stream.flush()) == {jump: [4]}


@pytest.mark.parametrize("wild", [[50 * YEAR], [3600], [-50 * YEAR], [50 * YEAR, 50 * YEAR + 1]])
def test_a_wild_clock_does_not_harm_later_readings(wild):
    values, times = np.random.default_rng(0).normal(size=600), 1.8e9 + 60 * np.arange(600)
    stream, clean = Stream(1, segment="60s"), Stream(1, segment="60s")
    events = one_by_one(stream, values[:300], times[:300])
    events += one_by_one(stream, [9] * len(wild), times[299] + wild)
    events += one_by_one(stream, values[300:], times[300:])
    assert list(rows_of(events).values()) == list(rows_of(clean.push(values, times)).values())
    assert stream.counts["late"] == len(wild)


def test_a_clock_that_restarts_is_followed():
    stream = Stream(1, segment="60s")
    times = [*(1.8e9 + 60 * np.arange(5)), *(60 * np.arange(5))]
    events = stream.push(np.arange(10), times) + stream.flush()
    assert list(means_of(events).values()) == list(range(10))
    assert [event.reason for event in events if event.type == "gap"] == ["clock"]
    assert stream.counts == {"late": 0, "repeated": 0, "resets": 1}


def test_a_clock_that_was_wrong_from_the_start_is_followed():
    stream, times = Stream(1, segment="60s"), 60.0 * np.array([120, 121, 122, 123, 4, 5, 6, 7])
    assert list(means_of(stream.push(np.arange(8), times) + stream.flush())) == list(times)


def test_a_backlog_sent_twice_counts_once():
    stream, times = Stream(1, segment="60s"), 20.0 * np.arange(200)
    stream.push(times, times)
    assert stream.push(times[100:], times[100:]) == []


def test_a_meter_gives_its_use_for_each_segment_and_survives_a_reset():
    stream = Stream(1, segment="60s", difference=True)
    events = stream.push([100, 101, 103, 107, 0, 2], [0, 30, 90, 210, 240, 300]) + stream.flush()
    means = np.array(list(means_of(events).values()))
    assert set(means[~np.isnan(means)]) == {2}


def test_few_distinct_values_get_steady_symbols():
    values = np.random.default_rng(0).choice([20.0, 20.5, 21.0], 3000, p=[0.2, 0.6, 0.2])
    stream = Stream(1, segment="60s")
    symbols = np.array(list(rows_of(stream.push(values, 60.0 * np.arange(3000)) + stream.flush()).values()))
    assert [set(symbols[500:][values[500:] == value].flat) for value in (20, 20.5, 21)] == [{1}, {4}, {7}]


def test_a_rate_stands_in_for_times():
    frames = np.random.default_rng(0).normal(size=(1281, 2))
    events = Stream(2, segment="125ms", rate=128).push(frames)
    assert list(rows_of(events).values()) == Symbolizer(2, 16).push(frames).tolist()
    with pytest.raises(StreamsaxError, match="times"):
        Stream(1, segment="1s").push([1])


@pytest.mark.parametrize("step", [1e-4, 3.0])
def test_chunking_changes_nothing_through_leaps_strays_and_crowds(step):
    random = np.random.default_rng(3)
    jumps = random.choice([step, -2 * step, 0, 900, -700], 3000, p=[0.99, 0.004, 0.004, 0.001, 0.001])
    times, frames = jumps.cumsum(), random.normal(size=(3000, 300))
    whole, single = (Stream(300, segment="10s", lateness="5s") for _ in range(2))
    expected = [
        event for frame, time in zip(frames, times, strict=True) for event in single.push(frame, time)
    ]
    assert rows_of(whole.push(frames, times)) == rows_of(expected)
    assert whole.counts == single.counts
    assert whole.counts["resets"]
    assert whole.to_bytes() == single.to_bytes()


def test_a_crowded_segment_takes_bounded_space():
    stream, times = Stream(1, segment="1h"), np.linspace(0, 3600, 300_000, endpoint=False)
    stream.push(times, times)
    assert len(stream.to_bytes()) < 600_000
    assert means_of(stream.flush()) == {0: pytest.approx(1800, abs=0.01)}
