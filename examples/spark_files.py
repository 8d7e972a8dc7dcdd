"""From a folder of JSON or Parquet files to a table of symbols, with Spark Structured Streaming.

    python examples/spark_files.py work

It reads work/frames and appends to work/symbols. Run it again, and it takes only the files that are new.
If work/frames has no files, it writes there a minute of two made-up signals.
"""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

from streamsax import StreamsaxError
from streamsax.spark import symbolize

JSON_SCHEMA = "stream string, offset long, frames array<array<double>>"
LOCAL = {
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}


def write_sample(folder):
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    for name, hertz in {"left": 1, "right": 3}.items():
        wave = np.sin(2 * np.pi * hertz * np.arange(60 * 128) / 128)
        frames = wave[:, None] + random.normal(0, 0.2, (len(wave), 2))
        rows = [
            {"stream": name, "offset": offset, "frames": frames[offset : offset + 128].tolist()}
            for offset in range(0, len(frames), 128)
        ]
        (folder / f"{name}.json").write_text("\n".join(map(json.dumps, rows)))


def read(spark, folder):
    if not any(folder.rglob("*.parquet")):
        return spark.readStream.schema(JSON_SCHEMA).json(str(folder))
    # Parquet must be read with its own types, and symbolize takes any numeric ones.
    only = {"pathGlobFilter": "*.parquet"}
    schema = spark.read.options(**only).parquet(str(folder)).schema
    return spark.readStream.options(**only).schema(schema).parquet(str(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--segment", default=8, help="frames, or for Parquet readings a duration such as 60s")
    arguments = parser.parse_args()
    folder = arguments.folder
    if not any((folder / "frames").glob("*")):
        write_sample(folder / "frames")

    # For a run on this machine alone. On a cluster, leave these out and use spark-submit.
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    spark = SparkSession.builder.config(map=LOCAL).getOrCreate()

    symbols = symbolize(read(spark, folder / "frames"), segment=arguments.segment, alphabet=8)
    query = (
        symbols.writeStream.option("checkpointLocation", str(folder / "checkpoint"))
        .trigger(availableNow=True)
        .start(str(folder / "symbols"), format="parquet")
    )
    query.awaitTermination()

    for progress in query.recentProgress:
        for metrics in progress.observedMetrics.values():
            print(metrics.asDict())
    spark.read.schema(symbols.schema).parquet(str(folder / "symbols")).orderBy("stream", "seq").show(
        truncate=70
    )


if __name__ == "__main__":
    try:
        main()
    except (StreamsaxError, OSError) as error:
        sys.exit(str(error))
