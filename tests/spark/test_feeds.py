"""Each micro-batch here goes through saved state, as on Spark."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsax import Stream
from streamsax.protocol import messages
from streamsax.spark.feeds import Feed
from streamsax.spark.plan import plan_for
from tests.support import rows_of

X = np.random.default_rng(0).normal(size=(1200, 3)).cumsum(axis=0)
X[100:130, 1] = np.nan


def objects(arrays):
    return np.fromiter(arrays, object, len(arrays))


def frames(*rows, times=None):
    """From (offset, frames) pairs."""
    times = times or [np.nan] * len(rows)
    packed = [np.append([at, len(x), time], x) for (at, x), time in zip(rows, times, strict=True)]
    return {"values": objects(packed)}


def spans(*bounds):
    return frames(*((first, X[first:stop]) for first, stop in bounds))


def readings(times, values=None):
    times = np.array(times, float)
    return {"time": times, "values": np.sin(times) if values is None else values}


def run(batches, settings=None, *, finish=False, now=np.inf, **options):
    plan = plan_for(settings or {}, readings="time" in batches[0], events=True, **options)
    saved, said = None, []
    for rows in batches:
        feed = Feed.of(plan, "s")
        if saved:
            feed.load(*saved)
        feed.take(rows, now)
        if finish and rows is batches[-1]:
            feed.finish()
        saved = feed.save()
        said += map(json.loads, feed.drain())
    return said


def of_type(said, *kinds):
    return [message for message in said if message["type"] in kinds]


def total(said, name):
    return sum(message.get(name, 0) for message in of_type(said, "counts", "error"))


def wire(events):
    return [json.loads(messages.encode("s", event)) for event in events]


@given(st.randoms(use_true_random=True))
def test_any_order_with_repeats_and_overlaps_gives_the_librarys_symbols(random):
    bounds = sorted({0, len(X), *random.sample(range(len(X)), 30)})
    rows = list(pairwise(bounds))
    rows += [*random.sample(rows, 5), *(sorted(random.sample(range(len(X)), 2)) for _ in range(3))]
    random.shuffle(rows)
    said = run([spans(*rows[first : first + 7]) for first in range(0, len(rows), 7)], {"segment": 5})
    assert rows_of(said) == rows_of(Stream(3, segment=5).push(X))
    assert total(said, "repeated") == sum(stop - first for first, stop in rows) - len(X)
    assert all(message["start"] == 5 * message["seq"] for message in of_type(said, "symbols"))


def test_conditioning_words_and_anomalies_are_the_librarys():
    x = np.sin(np.arange(6000) / 5)[:, None] + np.random.default_rng(1).normal(0, 0.02, (6000, 1))
    x[5000:5030] += 9
    settings = {"rate": 128, "highpass": 1, "window": 32, "anomalies": True}
    said = run(
        [frames((at, x[at : at + 500])) for at in [500, 0, *range(1000, 6000, 500)]], settings, finish=True
    )
    stream = Stream(1, **settings)
    expected = wire(stream.push(x) + stream.flush())
    assert rows_of(said) == rows_of(expected)
    for kind in ("word", "anomaly"):
        assert of_type(said, kind) == of_type(expected, kind) != []


def test_a_hole_is_waited_for_until_the_buffer_overflows():
    batches = [spans((0, 20), (50, 150)), spans((150, 151)), spans((10, 50), (151, 400))]
    waiting = run(batches[:1], buffer=100)
    assert (len(rows_of(waiting)), total(waiting, "waiting")) == (2, 100)
    said, stream = run(batches, buffer=100), Stream(3)
    assert rows_of(said) == rows_of(stream.push(X[:20]) + stream.lose(30) + stream.push(X[50:400]))
    assert of_type(said, "gap") == [{"type": "gap", "stream": "s", "seq": 3, "next": 6, "reason": "lost"}]
    assert [total(said, name) for name in ("lost", "late", "repeated")] == [30, 30, 10]


def test_the_end_gives_up_every_hole():
    assert sorted(rows_of(run([spans((0, 8), (16, 24), (40, 48))], finish=True))) == [0, 2, 5]


def test_the_start_is_waited_for_unless_told_otherwise():
    assert not rows_of(run([spans((80, 96))]))
    said = run([spans((80, 96)), spans((104, 112))], wait_for_start=False)
    assert (sorted(rows_of(said)), total(said, "waiting")) == ([10, 11], 8)


def test_a_long_row_comes_out_in_pieces():
    x = np.random.default_rng(2).normal(size=(20_000, 64))
    said = run([frames((0, x))], {"segment": 1000})
    assert len(said) > 1 and rows_of(said) == rows_of(Stream(64, segment=1000).push(x))


def test_bad_rows_are_counted_and_use_no_offsets():
    bad = frames(
        (0, X[:8, :2]), (-1, X[:8]), (2**60, X[:8]), (0, X[:8]), (0, X[:0]), (8, X[8:16]), (16, X[16:24])
    )
    bad["values"][3][1] = np.nan
    said = run([bad, spans((0, 8))])
    assert rows_of(said) == rows_of(Stream(3).push(X[:24]))
    assert total(said, "count") == 4
    assert "a frame has 2 values, but there are 3 channels" in [m["message"] for m in of_type(said, "error")]


@pytest.mark.parametrize("settings", [{"channels": 2}, {"cuts": [[0], [1]]}])
def test_stated_channels_outvote_the_rows(settings):
    said = run([spans((0, 8), (8, 16)), frames((0, X[:8, :2]))], settings)
    assert total(said, "count") == 2 and len(rows_of(said)[0]) == 2


def test_a_width_that_no_stream_can_have_is_a_bad_row():
    said = run([frames((0, np.zeros((1, 5000)))), spans((0, 8))])
    assert total(said, "count") == 1 and len(rows_of(said)) == 1


def test_rows_without_a_stream_are_bad():
    feed = Feed.of(plan_for({}), None)
    feed.take(spans((0, 8), (8, 16)))
    [report] = map(json.loads, feed.drain())
    assert (report["stream"], report["count"], feed.save()) == (None, 2, None)


def test_rows_may_state_their_first_frames_time():
    rows = frames((8, X[8:16]), (0, X[:8]), (16, X[16:24]), (24, X[24:32]), times=[101, 100, 5, 1e15])
    said = run([rows], {"rate": 8})
    assert [m.get("time", m.get("reason")) for m in of_type(said, "symbols", "gap")] == [100, 101, "clock", 5]
    assert total(said, "count") == 1


def test_frames_at_a_rate_fill_timed_segments():
    settings = {"rate": 8, "segment": "2s"}
    said = run([spans((500, 1200)), spans((0, 500))], settings)
    assert rows_of(said) == rows_of(Stream(3, **settings).push(X))
    assert total(run([frames((0, X[:8]), times=[1])], {"segment": "2s"}), "count") == 1


@given(st.randoms(use_true_random=True))
def test_readings_in_any_order_within_the_lateness(random):
    times = np.cumsum([random.uniform(1, 50) for _ in range(300)])
    arrivals = sorted([*times, *times[::9]], key=lambda time: time + random.uniform(0, 300))
    batches = [
        readings(random.sample(arrivals[at : at + 20], len(arrivals[at : at + 20])))
        for at in range(0, 334, 20)
    ]
    stream = Stream(segment="60s")
    expected = stream.push(np.sin(times), times) + stream.flush()
    said = run(batches, {"segment": "60s", "lateness": "5min"}, finish=True)
    assert rows_of(said) == rows_of(expected)
    assert (total(said, "repeated"), total(said, "late")) == (34, 0)


def test_an_old_file_that_comes_again_is_no_clock_reset():
    days = [readings(np.arange(day * 24, day * 24 + 24) * 3600) for day in range(5)]
    said = run([*days[:4], days[0], days[4]], {"segment": "1h"})
    assert rows_of(said) == rows_of(run(days, {"segment": "1h"}))
    assert total(said, "late") == 24 and not of_type(said, "gap")


@pytest.mark.parametrize(("wild", "now"), [([4e9], np.inf), (4e9 + np.arange(9), 1e6)])
def test_a_wild_clock_does_not_end_a_stream(wild, now):
    batches = [readings([*range(0, 600, 10), *wild]), readings(range(600, 1200, 10))]
    last = of_type(run(batches, {"segment": "60s"}, now=now), "symbols")[-1]
    assert last["time"] + 60 * len(last["symbols"]) == 1140


def test_readings_of_several_channels_and_bad_ones():
    times = [*range(100), np.nan, 1.7e12, 50, 51]
    said = run([readings(times, objects([*X[:102], X[0, :2], X[0, :0]]))], {"segment": "10s"})
    assert rows_of(said) == rows_of(Stream(3, segment="10s").push(X[:100], np.arange(100)))
    assert total(said, "count") == 4
