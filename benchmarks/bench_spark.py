"""Spark Structured Streaming in local mode, from Parquet files to a sink that discards rows, with default
settings. The baseline, "doing nothing", groups the same rows by stream for a stateful function that only
reads them and stores one number. streamsax puts several streams under a key, which spares it much of Spark's
cost for each, so "our plan, idle" is the stricter measure: our own query around that same idle function.
The queries run side by side and take turns, a micro-batch each. A figure is the median micro-batch by the
clock, after one that creates the state. For the gain from a second core, the JVM and its workers are pinned
to one core and to two in turn. A row of frames is a second of a headset: 128 frames of 14 channels.
"""

import os
import shutil
import statistics
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Row
from streamsax.spark import columns, query, symbolize
from streamsax.spark.plan import plan_for
from tests.spark.cluster import session

FRAMES = "stream string, offset long, frames array<array<double>>"
READINGS = "stream string, time double, value double"
ROW_FRAMES = 128
UNIT = "million samples a second"


def nested(values, size):
    return pa.ListArray.from_arrays(np.arange(0, len(values) + 1, size, dtype=np.int32), values)


def frames_table(turn, streams, rows, channels):
    """So many rows for each stream, shuffled."""
    random = np.random.default_rng(turn)
    row, stream = np.divmod(random.permutation(streams * rows), streams)
    samples = pa.array(random.normal(4200, 30, streams * rows * ROW_FRAMES * channels))
    return pa.table(
        {
            "stream": stream.astype(str),
            "offset": (turn * rows + row) * ROW_FRAMES,
            "frames": nested(nested(samples, channels), ROW_FRAMES),
        }
    )


def readings_table(turn, streams, rows, _channels):
    random = np.random.default_rng(turn)
    row, stream = np.divmod(random.permutation(streams * rows), streams)
    times = 1.7e9 + (turn * rows + row) * 10.0
    return pa.table({"stream": stream.astype(str), "time": times, "value": random.normal(20, 2, len(row))})


def do_nothing(value, _key, tables, state):
    for _ in tables:
        pass
    state.update(value)
    yield from ()


def baseline(df, **_settings):
    function, output = (
        partial(do_nothing, (1,)),
        "stream string, seq long, start long, symbols array<array<int>>",
    )
    return df.groupBy("stream").applyInPandasWithState(function, output, "one long", "append", "NoTimeout")


def idle(df, **settings):
    plan = plan_for(settings, readings=columns.holds_readings(df))
    wire = query.stateful(columns.prepared(df, plan), partial(do_nothing, (b"1",)), plan)
    return query.parsed(wire, plan, "streamsax")


def write(table, folder):
    """As two files, so that two cores can read."""
    folder.mkdir()
    half = len(table) // 2
    for index, part in enumerate([table[:half], table[half:]]):
        pq.write_table(part, folder / f"{index}.parquet", compression="none", use_dictionary=False)


def race(spark, home, contenders, shape, turns, before_turn=None):
    """For each contender, the seconds of each micro-batch but the first."""
    folder = Path(tempfile.mkdtemp(dir=home))
    make, schema, settings = (
        (frames_table, FRAMES, {}) if shape[2] else (readings_table, READINGS, {"segment": "60s"})
    )
    queries, seconds = [], [[] for _ in contenders]
    for index, contender in enumerate(contenders):
        (folder / f"in{index}").mkdir()
        source = spark.readStream.schema(schema).parquet(f"{folder}/in{index}/*")
        sink = contender(source, **settings).writeStream.format("noop")
        queries.append(sink.option("checkpointLocation", f"{folder}/state{index}").start())
    for turn in range(turns + 1):
        table = make(turn, *shape)
        for index, running in enumerate(queries):
            write(table, folder / "next")
            if before_turn:
                before_turn(turn)
            (folder / "next").rename(folder / f"in{index}" / str(turn))
            while len(done := [batch for batch in running.recentProgress if batch.numInputRows]) <= turn:
                running.processAllAvailable()
            assert done[turn].numInputRows == len(table)
            seconds[index].append(done[turn].durationMs["triggerExecution"] / 1000)
    for running in queries:
        running.stop()
    shutil.rmtree(folder)
    return [each[1:] for each in seconds]


def millions(shape, seconds):
    streams, rows, channels = shape
    return streams * rows * (channels * ROW_FRAMES or 1) / statistics.median(seconds) / 1e6


def pin(cores):
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            for thread in process.threads():
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.id, cores)


def gain_from_a_core(spark, home, case, shape):
    cores = sorted(os.sched_getaffinity(0))
    [seconds] = race(spark, home, [symbolize], shape, 6, lambda turn: pin(cores[: 2 - turn % 2]))
    pin(cores)
    one, two = millions(shape, seconds[::2]), millions(shape, seconds[1::2])
    return Row(f"{case}, on two cores", UNIT, two, "one core", one)


def run():
    cases = {
        "100 headsets, 60 rows each a micro-batch": (100, 60, 14),
        "10,000 headsets, a row each": (10_000, 1, 14),
        "100 sensors, 6,000 readings each, one a row": (100, 6000, 0),
        "10,000 sensors, 60 readings each": (10_000, 60, 0),
    }
    options = {"spark.driver.memory": "6g", "spark.sql.streaming.pollingDelay": "200ms"}
    with tempfile.TemporaryDirectory() as home, session(Path(home), **options) as spark:
        race(spark, home, [symbolize, baseline], (100, 20, 14), 4)  # The JVM compiles what is hot.
        for case, shape in cases.items():
            ours, theirs, floor = (
                millions(shape, seconds)
                for seconds in race(spark, home, [symbolize, baseline, idle], shape, 3)
            )
            yield Row(case, UNIT, ours, "doing nothing", theirs)
            yield Row("The same", UNIT, ours, "our plan, idle", floor)
        if hasattr(os, "sched_setaffinity"):
            for case, shape in list(cases.items())[:2]:
                yield gain_from_a_core(spark, home, case.rpartition(", ")[0], shape)
