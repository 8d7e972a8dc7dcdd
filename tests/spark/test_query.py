"""Real queries, all in one JVM. test_feeds.py has the finer points."""

import json
import runpy
import sys
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pyspark.sql import Observation

from streamsax import Stream, StreamsaxError
from streamsax.protocol import messages
from streamsax.spark import symbolize
from tests.support import ROOT, rows_of

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support")

FRAMES = "stream string, offset long, frames array<array<double>>"
READINGS = "stream string, time double, value double"
OUTPUT = "struct<stream:string,seq:bigint,start:bigint,symbols:array<array<int>>>"
X = np.random.default_rng(0).normal(size=(400, 2)).cumsum(axis=0)
X[16:24, 1] = X[50] = np.nan


def frames(name, *offsets, size=50):
    """Missing samples are nulls, and so is a frame that has no others."""
    cells = [[None if np.isnan(value) else value for value in frame] for frame in X.tolist()]
    return [(name, at, [cell if any(cell) else None for cell in cells[at : at + size]]) for at in offsets]


def by_seq(rows, name):
    return rows_of({"type": "symbols", **row.asDict()} for row in rows if row.stream == name)


def streamed(spark, folder, schema, rows, **options):
    """Add a file, and run to the end from the last checkpoint. Returns all output, and the metrics."""
    (folder / "in").mkdir(exist_ok=True)
    names = [column.split()[0] for column in schema.split(", ")]
    lines = [row if isinstance(row, str) else json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    (folder / f"in/{time.time_ns()}.json").write_text("\n".join(lines))
    sink = symbolize(spark.readStream.schema(schema).json(str(folder / "in")), **options).writeStream
    sink = sink.option("checkpointLocation", str(folder / "checkpoint")).trigger(availableNow=True)
    query = sink.start(str(folder / "out"), format="parquet")
    query.awaitTermination()
    return spark.read.parquet(str(folder / "out")), query.lastProgress.observedMetrics["streamsax"]


def test_a_batch_in_any_order_with_bad_rows(spark):
    good = frames("a", 350, 0, 100, 50, 150, 300, 200, 250, 100) + frames("", 0, 150)
    bad = [(None, 0, [[1.0]]), ("a", None, [[1.0, 2.0]]), ("a", 0, None), ("a", 0, [[1.0], [1.0, 2.0, 3.0]])]
    bad += [("a", 0, [[1.0]]), ("a", 0, [[]]), ("a", 0, [None]), ("b", -4, [[1.0]])]
    seen = Observation()
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 9)
    df = symbolize(spark.createDataFrame([*bad, ("a", 9, []), *good], FRAMES), channels=2, observe=seen)
    rows, holed = df.collect(), Stream(2)
    spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    assert df.schema.simpleString() == OUTPUT
    assert by_seq(rows, "a") == rows_of(Stream(2).push(X))
    assert by_seq(rows, "") == rows_of(holed.push(X[:50]) + holed.lose(100) + holed.push(X[150:200]))
    assert 255 in by_seq(rows, "a")[2] and not any(255 in each for row in rows for each in row.symbols)
    assert [seen.get[name] for name in ("bad_rows", "repeated_frames", "lost_frames")] == [len(bad), 50, 100]


def test_events_are_the_wires_messages(spark):
    x = np.sin(np.arange(9000) / 5) + np.random.default_rng(1).normal(0, 0.02, 9000)
    x[5000:] += 9
    settings = {"channels": ["Fz"], "rate": 128, "words": True, "step": 50, "anomalies": True, "drift": True}
    rows = [(7, 0, x[:8000].tolist(), 100.0), (7, 8800, x[8800:].tolist(), None)]
    df = spark.createDataFrame(rows, "Stream int, Offset int, Frames array<double>, Time double")
    lines = symbolize(df, events=True, means=True, **settings).selectExpr("to_json(struct(*))").collect()
    stream = Stream(**settings)
    events = stream.push(x[:8000], 100.0) + stream.lose(800) + stream.push(x[8800:]) + stream.flush()
    assert {event.type for event in events} == {"symbols", "gap", "word", "anomaly", "drift"}
    wire = [json.loads(messages.encode("7", event, means=True)) for event in events]
    assert [message for (line,) in lines if (message := json.loads(line))["type"] != "counts"] == [
        {name: value for name, value in message.items() if value is not None} for message in wire
    ]


def test_every_type_of_time_gives_the_same_segments(spark):
    times = [datetime(2024, 10, 26, tzinfo=UTC) + timedelta(seconds=1000.25 * step) for step in range(200)]
    rows = [
        (when, when.replace(tzinfo=None), when.isoformat(), X[at].tolist()) for at, when in enumerate(times)
    ]
    table = spark.createDataFrame(
        rows[::-1], "zoned timestamp, bare timestamp_ntz, text string, x array<double>"
    )
    stream = Stream(2, segment="1h")
    expected = stream.push(X[:200], [when.timestamp() for when in times]) + stream.flush()
    for column in ("zoned", "bare", "text"):
        df = table.selectExpr("'s' AS stream", f"{column} AS time", "x AS value")
        found = symbolize(df, segment="1h", events=True, means=True).collect()
        assert by_seq(found, "s") == rows_of(expected) and found[0].time == times[0].timestamp()
        np.testing.assert_array_equal(np.array(found[0].means, float), expected[0].means)
    days = table.selectExpr("'s' AS stream", "CAST(bare AS date) AS time", "1 AS value")
    assert symbolize(days, segment="1d", events=True).first().time == times[0].timestamp()


def test_a_streaming_query_waits_for_holes_counts_bad_rows_and_ends(spark, tmp_path):
    rows = [*frames("a", 100, 0), *frames("b", 0, 100, 150, 200), "not JSON", ("a", 50, [[1]])]
    _, metrics = streamed(spark, tmp_path, FRAMES, rows, buffer=100)
    assert (metrics.bad_rows, metrics.waiting_frames, metrics.lost_frames) == (2, 50, 50)
    assert metrics.example == "a: a frame has 1 values, but there are 2 channels"
    df, metrics = streamed(spark, tmp_path, FRAMES, frames("a", 0, 50) + frames("b", 50), buffer=100)
    assert (metrics.repeated_frames, metrics.late_frames, metrics.waiting_frames) == (50, 50, 0)
    rows, holed = df.collect(), Stream(2)
    assert df.schema.simpleString() == OUTPUT
    assert by_seq(rows, "a") == rows_of(Stream(2).push(X[:150]))
    assert by_seq(rows, "b") == rows_of(holed.push(X[:50]) + holed.lose(50) + holed.push(X[100:250]))
    with pytest.raises(Exception, match="alphabet is 5 here, but 8 in the checkpoint"):
        streamed(spark, tmp_path, FRAMES, frames("a", 150), alphabet=5)


def test_streaming_readings(spark, tmp_path):
    rows = [("s", 10.0 * at, value) for at, value in enumerate(X[:, 0].tolist())]
    rows[50] = ("s", 500.0, None)
    streamed(spark, tmp_path, READINGS, rows[200::-1], segment="60s")
    df, _ = streamed(spark, tmp_path, READINGS, rows[:190:-1], segment="60s")
    assert by_seq(df.collect(), "s") == rows_of(Stream(segment="60s").push(X[:, 0], np.arange(400) * 10))


def test_idle_state_expires_and_gives_up_what_it_held(spark, tmp_path):
    spark.createDataFrame(frames("a", 0, 100), FRAMES).coalesce(1).write.parquet(str(tmp_path / "in"))
    df = symbolize(spark.readStream.schema(FRAMES).parquet(str(tmp_path / "in")), expire="500ms")
    sink = df.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    query = sink.trigger(processingTime="300 milliseconds").start(format="memory", queryName="expired")
    while not any(
        batch.stateOperators[0].numRowsRemoved for batch in query.recentProgress if batch.stateOperators
    ):
        assert not query.awaitTermination(0.2)
    query.stop()
    holed = Stream(2)
    expected = holed.push(X[:50]) + holed.lose(50) + holed.push(X[100:150])
    assert by_seq(spark.table("expired").collect(), "a") == rows_of(expected)


@pytest.fixture
def example(spark, tmp_path, monkeypatch):
    """Runs it on ``tmp_path``, and returns all the symbols so far."""
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")

    def run(*options):
        monkeypatch.setattr("sys.argv", ["spark_files.py", str(tmp_path), *options])
        runpy.run_path(str(ROOT / "examples/spark_files.py"), run_name="__main__")
        return spark.read.parquet(str(tmp_path / "symbols")).collect()

    return run


def test_the_example(example, tmp_path, capsys):
    (tmp_path / "frames").mkdir()
    found = example()
    assert "'bad_rows': 0" in capsys.readouterr().out
    lines = (tmp_path / "frames/left.json").read_text().splitlines()
    x = np.concatenate([json.loads(line)["frames"] for line in lines])
    assert by_seq(found, "left") == rows_of(Stream(2).push(x))


def test_the_example_reads_parquet_of_other_types_and_goes_on_with_new_files(spark, example, tmp_path):
    schema = "stream int, offset int, frames array<array<float>>"
    for offsets in (0, 50), (100,):
        spark.createDataFrame(frames(7, *offsets), schema).write.parquet(str(tmp_path / "frames"), "append")
        found = example()
    assert by_seq(found, "7") == rows_of(Stream(2).push(X[:150].astype(np.float32)))
    with pytest.raises(SystemExit, match="need a time column"):
        example("--segment", "60s")


@pytest.mark.parametrize(
    ("schema", "options", "cause"),
    [
        ("id string, x double", {}, r"must include \(stream, offset, frames\) or .* but are \(id, x\)"),
        (FRAMES, {"alfabet": 4}, "did you mean alphabet"),
        (FRAMES, {"highpass": 1}, "highpass needs rate"),
        (FRAMES, {"segment": "1s"}, "need a time column, or a rate"),
        (FRAMES, {"buffer": -1}, "buffer must be"),
        (FRAMES, {"expire": "soon"}, "expire must be a duration"),
        (FRAMES.replace("long", "double"), {}, "offset must be a whole number, not double"),
        (FRAMES.replace("array<double>", "double"), {}, "if channels is set"),
        (READINGS, {}, "need a duration as segment"),
        (READINGS, {"segment": "1s", "channels": 2}, "value must be an array"),
        ("stream string, time double, value string", {"segment": "1s"}, "value must be a number"),
        ("stream string, time binary, value int", {"segment": "1s"}, "time must be a timestamp"),
    ],
)
def test_mistakes_are_named_before_any_job_runs(spark, schema, options, cause):
    with pytest.raises(StreamsaxError, match=cause):
        symbolize(spark.createDataFrame([], schema), **options)


def test_patterns_that_would_go_unseen_are_warned_of(spark):
    with pytest.warns(UserWarning, match="events=True"):
        assert symbolize(spark.createDataFrame([], FRAMES), anomalies=True).schema.simpleString() == OUTPUT


def test_streams_that_share_a_key_stay_apart(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("streamsax.spark.query.KEYS", 2)
    signals = {f"s{index}": X[52 + 20 * index :][:80] for index in range(9)}
    rows = [(name, at, x[at : at + 10].tolist()) for at in range(0, 80, 10) for name, x in signals.items()]
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 7)
    streamed(spark, tmp_path, FRAMES, [*rows[:20], *rows[40:], "{}"])
    df, _ = streamed(spark, tmp_path, FRAMES, rows[20:40])
    spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    found = df.collect()
    assert {name: by_seq(found, name) for name in signals} == {
        name: rows_of(Stream(2).push(x)) for name, x in signals.items()
    }
