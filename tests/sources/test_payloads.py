import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamsax.core.errors import InputError
from streamsax.sources.payloads import MAX_DEPTH, MAX_PAYLOAD_BYTES, MAX_READINGS, Payloads

T = 1_700_000_000


def read(payload, fields=None, now=None):
    return Payloads(fields).read(payload if isinstance(payload, bytes) else payload.encode(), now)


@pytest.mark.parametrize(
    ("payload", "readings"),
    [
        (" -2.5e1\r\n", [("", -25, None)]),
        ('"21.5"', [("", 21.5, None)]),
        ("Online", []),
        ("", []),
        ("1_000", []),
        ("2024-03-01T10:00:00", []),
        ('{"battery": "100.00"}', [("battery", 100, None)]),
        (
            '{"Time": "2019-11-25T01:23:17", "AM2301": {"Temperature": 20.4}, "TempUnit": "C"}',
            [("AM2301.Temperature", 20.4, 1574644997)],
        ),
        ('{"DS18B20": {"Id": "012345678901", "Temperature": 9}}', [("DS18B20.Temperature", 9, None)]),
        (
            '{"ENERGY": {"TotalStartTime": "2020-01-01T00:00:00", "Power": [1, 2]}}',
            [("ENERGY.Power.0", 1, None), ("ENERGY.Power.1", 2, None)],
        ),
        (f'{{"humidity": 50, "last_seen": {T}000, "contact": true, "x": null}}', [("humidity", 50, T)]),
        ('{"id": 169, "channel": 2, "seq": 5, "t": 20.5, "timestamp": 1234}', [("t", 20.5, None)]),
        ('{"Time": "1970-01-01T00:05:00", "a": 1}', [("a", 1, None)]),
        ('{"a": NaN, "b": 1, "c": "NaN"}', [("b", 1, None)]),
        ("[1, 2]", [("0", 1, None), ("1", 2, None)]),
        (f'[{{"ts": {T}, "v": 1}}, {{"ts": {T + 1}, "v": 2}}]', [("v", 1, T), ("v", 2, T + 1)]),
        ('[{"v": 1}, {"v": 2}]', [("0.v", 1, None), ("1.v", 2, None)]),
        (
            f'[{{"bn": "d:", "bt": {T}, "bv": 10, "n": "a", "v": 1}}, '
            '{"n": "a", "t": 5, "v": 2}, {"n": "s", "vs": "x"}]',
            [("d:a", 11, T), ("d:a", 12, T + 5)],
        ),
        (
            f'air,room=a\\ b,floor=2 t=1.5,n=3i,ok=t,s="x, y=1" {T}000000000\nair t=2',
            [("air.2.a b.t", 1.5, T), ("air.2.a b.n", 3, T), ("air.t", 2, None)],
        ),
    ],
)
def test_readings(payload, readings):
    assert read(payload) == readings


def test_a_bare_nan_is_a_missing_reading():
    assert math.isnan(read("nan")[0][1])


def test_senml_times_may_count_from_now():
    assert read('[{"n": "a", "t": -5, "v": 1}, {"n": "a", "v": 2}]', now=T) == [
        ("a", 1, T - 5),
        ("a", 2, None),
    ]


def test_fields_are_chosen_by_name_last_part_or_wildcard():
    payload = f'{{"ts": {T}, "id": 4, "door": true, "air": {{"temp": 1, "rh": 2}}}}'
    assert read(payload, ["Temp"]) == read(payload, ["air.t*"]) == [("air.temp", 1, T)]
    assert read(payload, ["id", "door"]) == [("id", 4, T), ("door", 1, T)]
    assert read("5", ["temp"]) == [("", 5, None)]


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        ("[-0,002,0,932]", "not valid JSON"),
        ('{"a": 1', "not valid JSON"),
        ("21,5", "one number or several"),
        (b"\xff\x00\x01", "not text"),
        ('[{"n": "a", "v": "x"}]', "not valid SenML"),
        ("air t=1x", "no value in line protocol"),
        ("[" * (MAX_DEPTH + 1) + "]" * (MAX_DEPTH + 1), "nested"),
        ("[" * 100_000, "not valid JSON"),
        ("1" * (MAX_PAYLOAD_BYTES + 1), "over the limit"),
        (json.dumps([1] * (MAX_READINGS + 1)), "over the limit"),
        (json.dumps({"a" * 1000: 1}), "over the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(payload, cause):
    with pytest.raises(InputError, match=cause):
        read(payload)


NAMES = st.sampled_from(["a", "bn", "n", "v", "t", "bt", "bv", "s", "vb", "time", "id", ""])
LEAVES = st.none() | st.booleans() | st.floats() | st.integers() | st.text("0123456789-.:Te", max_size=22)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, max_size=5)
)
SENML = st.lists(st.dictionaries(NAMES, LEAVES), min_size=1, max_size=3)


@settings(max_examples=500)
@given((JSON | SENML).map(json.dumps) | st.text('ab1.,= "\\\ni-', max_size=30) | st.binary(max_size=20))
def test_any_payload_gives_sound_readings_or_is_refused(payload):
    try:
        readings = read(payload, now=T)
    except InputError:
        return
    for name, value, time in readings:
        assert isinstance(name, str)
        assert isinstance(value, float)
        assert time is None or 0 < time < 1e11


@given(st.dictionaries(st.sampled_from("abc"), st.dictionaries(st.sampled_from("xyz"), st.floats(-1e9, 1e9))))
def test_every_number_comes_out_under_its_path(nested):
    expected = [
        (f"{outer}.{inner}", value, None) for outer in nested for inner, value in nested[outer].items()
    ]
    assert read(json.dumps(nested)) == expected


@pytest.mark.parametrize(
    ("stamps", "time"),
    [
        ({"date": "2023-11-14", "time": "22:13:20"}, T),
        ({"date": "2023-11-14", "timestamp": T}, T),
        ({"last_changed": "2023-11-01T00:00:00Z", "last_updated": "2023-11-14T22:13:20Z"}, T),
        ({"radio": {"timestamp": 2463457000}, "received_at": "2023-11-14T22:13:20Z"}, T),
        ({"time": "22:13", "unixtime": T}, T),
        ({"elapsed": 600_000_000}, None),
        ({"aenergy": {"minute_ts": T}, "sys": {"unixtime": T}}, None),
    ],
)
def test_only_the_readings_own_time_counts_and_no_time_is_a_reading(stamps, time):
    assert read(json.dumps({**stamps, "temp": 3})) == [("temp", 3, time)]


def test_pairs_are_not_line_protocol():
    assert read("temp=21.5 hum=40") == read("temp=21.5,hum=40 co2=400") == []


def test_a_c_strings_end_is_no_part_of_the_payload():
    assert read(b"21.5\0") == [("", 21.5, None)]
    assert read(b'{"a": 1}\0') == [("a", 1, None)]
