"""The job that test_crash.py kills: ``python -m tests.spark.job FOLDER``."""

import json
import sys
from pathlib import Path

from streamsax.spark import symbolize
from tests.spark.cluster import session

SETTINGS = {"segment": 8, "rate": 128, "highpass": 1}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with session(folder / "scratch", "local-cluster[2,1,1024]") as spark:
        source = spark.readStream.schema("stream string, offset long, frames array<array<double>>")
        frames = source.option("maxFilesPerTrigger", 1).json(str(folder / "in"))
        sink = symbolize(frames, **SETTINGS).writeStream.option(
            "checkpointLocation", str(folder / "checkpoint")
        )
        query = sink.start(str(folder / "out"), format="parquet")
        while not (folder / "all written").exists():
            query.awaitTermination(0.2)
        query.processAllAvailable()
        query.stop()
        rows = spark.read.parquet(str(folder / "out")).collect()
        (folder / "result").write_text(json.dumps([row.asDict() for row in rows]))
