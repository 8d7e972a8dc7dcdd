"""Long logs: one stream a key."""

import json

import numpy as np
import pytest

from streamsax import StreamsaxError
from streamsax.sources import text
from tests.sources.support import opened, reasons, table

EPOCH = 1_700_000_000


def contents(recording):
    return {stream.name: recording.array(stream.name).tolist() for stream in recording.streams}


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


@pytest.mark.parametrize("key", ["sensor", "entity_id", "id", "name", "channel", "Messstelle"])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_key_is_found_by_its_name_or_by_the_times(tmp_path, key, grouped):
    rows = [
        [EPOCH + 10 * k, name, k * k + offset] for k in range(12) for name, offset in (("a", 0), ("b", 0.5))
    ]
    recording = opened(tmp_path, table(["time", key, "value"], sorted(rows, key=lambda row: row[grouped])))
    assert contents(recording) == {"a": [[k * k] for k in range(12)], "b": [[k * k + 0.5] for k in range(12)]}
    assert [stream.rate for stream in recording.streams] == [0.1, 0.1]


def test_an_ambiguous_key_is_asked_for(tmp_path):
    content = table(["time", "wo", "value"], [[k, "ab"[k % 2], k * k] for k in range(20)])
    with pytest.raises(StreamsaxError, match="pass --key wo, or --key none"):
        opened(tmp_path, content)
    assert list(contents(opened(tmp_path, content, key="wo"))) == ["a", "b"]
    assert opened(tmp_path, content, key="none").array().shape == (20, 1)


def test_an_id_that_numbers_the_rows_is_no_key(tmp_path):
    for count in (5, 50):
        assert opened(tmp_path, table(["id", "a"], [[k + 1, k * k] for k in range(count)])).array().shape == (
            count,
            1,
        )


def test_states_that_are_words(tmp_path):
    states = [("door", "on"), ("t", 20), ("door", "off"), ("t", "unavailable"), ("v", "1.2.3"), ("t", 21)]
    recording = opened(
        tmp_path,
        table(["entity_id", "state", "last_changed"], [[*row, EPOCH + k] for k, row in enumerate(states)]),
    )
    assert str(contents(recording)) == "{'t': [[20.0], [nan], [21.0]]}"
    assert reasons(recording)["rows with no reading"].count == 3


def test_streams_carry_on_from_block_to_block(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 70_000)
    rows = [[EPOCH + k // 50, f"{k % 50:03}", k] for k in range(20_000)]
    recording = opened(tmp_path, table(["ts", "device_id", "value"], rows))
    assert len(recording.streams) == 50
    assert np.array_equal(recording.array("007")[:, 0], np.arange(7, 20_000, 50))


def test_json_lines_with_nested_and_late_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BATCH_BYTES", 1000)
    rows = [
        {"ts": EPOCH + k, "device": "a", "air": {"t": k % 7, "rh": "50.5"}, "ok": True} for k in range(60)
    ]
    recording = opened(
        tmp_path, lines(*rows, {**rows[0], "ts": EPOCH + 60, "co2": 400}) + '{"ts": 17', "log.jsonl"
    )
    assert [(stream.name, stream.channels) for stream in recording.streams] == [
        ("a", ("air.t", "air.rh")),
        ("a/co2", ("co2",)),
    ]
    assert recording.array("a").tolist() == [[k % 7, 50.5] for k in [*range(60), 0]]
    assert "line 62" in reasons(recording)["damaged or truncated lines"].reason


@pytest.mark.parametrize(
    "content",
    [
        lines({"a": 1, "b": 2}, {"b": None, "a": 3}),
        lines([1, 2], [3, None]),
        '{"a": 1, "b": 2}\n{"a": 3, "b": NaN}\n',
        json.dumps([{"a": 1, "b": 2}, {"a": 3}]),
        json.dumps({"feeds": [{"a": 1, "b": 2}, {"a": 3}], "title": "x"}, indent=2),
        json.dumps({"a": [1, 3], "b": [2, None]}),
    ],
)
def test_json_in_its_usual_shapes(tmp_path, content):
    assert str(opened(tmp_path, content, "log.json").array().tolist()) == "[[1.0, 2.0], [3.0, nan]]"


def test_a_log_of_topics_and_payloads(tmp_path):
    content = """tele/plug/LWT Online
plant/a/temp 21.5
zigbee2mqtt/Living room {"temperature": 20, "update": {"state": "idle"}}
plant/a/temp [-0,002,0,932]
plant/a/temp 22
metrics cpu,host=a idle=9i 1700000000000000000
"""
    recording = opened(tmp_path, content, "log.txt")
    assert contents(recording) == {
        "plant/a/temp": [[21.5], [22]],
        "zigbee2mqtt/Living room/temperature": [[20]],
        "metrics/cpu.a.idle": [[9]],
    }
    assert "line 4" in reasons(recording)["refused messages"].reason
    assert recording.times("plant/a/temp") is None
    assert recording.times("metrics/cpu.a.idle").tolist() == [EPOCH]
    assert len(opened(tmp_path, content, "log.txt", columns="idle").streams) == 2


def test_line_protocol_senml_and_stamped_topics(tmp_path):
    assert contents(opened(tmp_path, "air,room=a t=1,h=2 1700000000\nair,room=a t=3 1700000001\n")) == {
        "air.a.t": [[1], [3]],
        "air.a.h": [[2]],
    }
    assert contents(opened(tmp_path, lines([{"bn": "d/", "n": "t", "v": 1}], [{"n": "d/t", "v": 2}]))) == {
        "d/t": [[1], [2]]
    }
    assert opened(tmp_path, "1700000000.5 a/b 1\n1700000001.5 a/b 2\n").times().tolist() == [
        EPOCH + 0.5,
        EPOCH + 1.5,
    ]


def test_rows_out_of_order_are_reported(tmp_path):
    times = [EPOCH + 60 * minute for minute in [*range(50), 10, *range(50, 60), 20]]
    recording = opened(tmp_path, table(["time", "a"], [[time, 1.5] for time in times]))
    assert recording.times().tolist() == times
    assert reasons(recording)["rows whose time goes back"].count == 2


def test_words_among_the_numbers_of_json_lines_are_counted(tmp_path):
    recording = opened(tmp_path, lines(*({"a": value} for value in [1, 2, "ERR", 4, "4.5.6", 6])))
    assert np.isnan(recording.array()).sum() == 2
    note = reasons(recording)["words among the numbers, taken as missing"]
    assert (note.count, note.reason) == (2, "the first is 'ERR' in field 'a'")


@pytest.mark.parametrize(
    "saved",
    [
        {"a": {"1700000000000": 1, "1700000001000": 3}, "b": {"1700000000000": 2, "1700000001000": 4}},
        {"2023-11-14T22:13:20": {"a": 1, "b": 2}, "2023-11-14T22:13:21": {"a": 3, "b": 4}},
    ],
)
def test_json_that_pandas_indexed_is_a_table_and_not_one_wide_frame(tmp_path, saved):
    recording = opened(tmp_path, json.dumps(saved))
    assert (recording.channels, recording.array().tolist()) == (["a", "b"], [[1, 2], [3, 4]])
    assert recording.times().tolist() == [EPOCH, EPOCH + 1]
