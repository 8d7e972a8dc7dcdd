"""What people really have in hand: data frames, dicts, nulls and dates."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from streamsax import Stream, StreamsaxError, Symbolizer

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))


def means(frames, times=None):
    [event] = Stream(list("abc"), segment=1).push(frames, times)
    return event.means


def test_named_columns_go_to_their_channels():
    shuffled = TABLE[list("cab")]
    for given in (shuffled, shuffled.to_dict("list"), TABLE.set_axis(list("xyz"), axis=1)):
        np.testing.assert_array_equal(means(given), TABLE)
    for row in (shuffled.iloc[0], shuffled.iloc[0].to_dict()):
        np.testing.assert_array_equal(means(row), TABLE[:1])
    np.testing.assert_array_equal(means({"b": 2}), [[np.nan, 2, np.nan]])
    one, other = (Symbolizer(list("abc"), segment=1).push(given) for given in (TABLE, shuffled))
    np.testing.assert_array_equal(one, other)


def test_nulls_of_every_kind_are_missing():
    nullable = pd.DataFrame([[None, 1, 2]], dtype="Float64")
    for given in ([pd.NA, 1, 2], [None, True, Decimal(2)], nullable, nullable.values):
        np.testing.assert_array_equal(means(given), [[np.nan, 1, 2]])


@pytest.mark.parametrize(
    ("frames", "named"),
    [
        (TABLE.assign(c=pd.date_range("2024", periods=20)), "Timestamp"),
        (["1.5", None, 2], "text"),
        (TABLE.set_axis(list("bax"), axis=1), "'c'"),
        ({"a": 1, "z": 2}, "'z'"),
    ],
)
def test_what_is_no_sample_is_refused(frames, named):
    with pytest.raises(StreamsaxError, match=named):
        means(frames)


@pytest.mark.parametrize("minute", [timedelta(minutes=1), np.timedelta64(60, "s"), pd.Timedelta("1min")])
@pytest.mark.parametrize(
    "date", [datetime(2024, 1, 1, tzinfo=UTC), pd.Timestamp("2024"), np.datetime64("2024-01-01")]
)
def test_dates_serve_as_times(date, minute):
    stream = Stream(1, segment=minute)
    assert stream.push(1, date) + stream.push([2], [date]) == []
    assert stream.mark("x", date)[0].time == 1704067200
    [event] = stream.advance(datetime(2024, 1, 1, 0, 1, tzinfo=UTC))
    assert (event.time, event.means.item()) == (1704067200, 2)


@pytest.mark.parametrize(
    "settings",
    [{"channels": {"a", "b"}}, {"alphabet": np.timedelta64(8, "s")}, {"segment": np.timedelta64(1, "M")}],
)
def test_odd_settings_are_refused(settings):
    with pytest.raises(StreamsaxError, match=next(iter(settings))):
        Stream(**settings)
