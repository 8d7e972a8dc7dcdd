"""Timed means of real long-format logs, beside a version that looks at every second in turn."""

import csv
import json
from collections import defaultdict
from datetime import UTC, datetime
from statistics import fmean

import pytest

from tests.support import run, shared


def seconds(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def home_assistant(lines):
    for row in csv.DictReader(lines):
        yield row["entity_id"], "state", row["last_changed"], row["state"]


def influx_export(lines):
    for row in csv.DictReader(line for line in lines if not line.startswith("#")):
        if row["_time"] not in ("_time", "", None):
            yield (
                f"{row['_measurement']}/{row['sensor_id']}/{row['_field']}",
                "_value",
                row["_time"],
                row["_value"],
            )


def rtl433(lines):
    for row in map(json.loads, lines):
        for field in row.keys() & {"temperature_F", "temperature_C", "humidity"}:
            yield f"{row['model']}/{row['id']}", field, row["time"], row[field]


def slow_means(readings, segment, hold):
    """{(stream, channel, segment's start): mean}."""
    series, means = defaultdict(dict), {}
    for stream, channel, time, value in readings:
        series[stream, channel][seconds(time)] = float(value)
    for key, values in series.items():
        latest = min(values)
        for start in range(latest // segment * segment, max(values) + 1, segment):
            standing = []
            for second in range(start, start + segment):
                latest = second if second in values else latest
                if latest <= second < latest + hold:
                    standing.append(values[latest])
            if standing:
                means[*key, start] = fmean(standing)
    return means


def printed_means(printed, segment):
    channels, means = {}, {}
    for message in map(json.loads, printed.splitlines()):
        stream = message["stream"]
        channels.setdefault(stream, message.get("channels"))
        for number, row in enumerate(message.get("means", ())):
            for channel, mean in zip(channels[stream], row, strict=True):
                key = stream, channel, message["time"] + number * segment
                assert key not in means
                means[key] = mean
    return {key: mean for key, mean in means.items() if mean is not None}


@pytest.mark.parametrize(
    ("name", "parse", "segment", "hold", "series"),
    [
        ("home-assistant.csv", home_assistant, 86400, 86400, 1),
        ("home-assistant.csv", home_assistant, 3600, 9000, 1),
        ("influx-export.csv", influx_export, 60, 60, 24),
        ("influx-export.csv", influx_export, 25, 7, 24),
        ("rtl433.jsonl", rtl433, 300, 300, 7),
        ("rtl433.jsonl", rtl433, 20, 45, 7),
    ],
)
def test_timed_means_equal_a_slow_version(name, parse, segment, hold, series):
    path = shared(f"data/recordings/{name}")
    wanted = slow_means(parse(path.read_text().splitlines()), segment, hold)
    assert len({key[:2] for key in wanted}) == series
    options = "--segment", f"{segment}s", "--hold", f"{hold}s", "--means", "--format", "jsonl"
    assert printed_means(run("encode", path, *options).stdout, segment) == pytest.approx(wanted, rel=1e-12)
