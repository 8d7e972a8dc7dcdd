"""From a folder of JSON or Parquet files to a table of symbols, with Spark Structured Streaming.

    python examples/spark_files.py work

It reads work/frames and appends to work/symbols. Run it again, and it takes only the files that are new.
If there is no work/frames, it makes one with a minute of two made-up signals.
"""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

from streamsax.spark import symbolize

SCHEMA = "stream string, offset long, frames array<array<double>>"


def write_sample(folder):
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for name, hertz in {"left": 1, "right": 3}.items():
        frames = np.sin(2 * np.pi * hertz * np.arange(60 * 128) / 128)[:, None] + random.normal(
            0, 0.2, (7680, 2)
        )
        rows = [
            {"stream": name, "offset": offset, "frames": frames[offset : offset + 128].tolist()}
            for offset in range(0, len(frames), 128)
        ]
        (folder / f"{name}.json").write_text("\n".join(map(json.dumps, rows)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if not (folder / "frames").exists():
        write_sample(folder / "frames")
    kind = "parquet" if any((folder / "frames").rglob("*.parquet")) else "json"

    # For a run on this machine alone. On a cluster, leave these out and use spark-submit.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    local = {"spark.sql.shuffle.partitions": "2", "spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    spark = SparkSession.builder.config(map=local).getOrCreate()

    frames = spark.readStream.schema(SCHEMA).format(kind).load(str(folder / "frames"))
    query = (
        symbolize(frames, segment=8, alphabet=8)
        .writeStream.option("checkpointLocation", str(folder / "checkpoint"))
        .trigger(availableNow=True)
        .start(str(folder / "symbols"), format="parquet")
    )
    query.awaitTermination()

    for progress in query.recentProgress:
        for metrics in progress.observedMetrics.values():
            print(metrics.asDict())
    spark.read.parquet(str(folder / "symbols")).orderBy("stream", "seq").show(truncate=70)


if __name__ == "__main__":
    main()
