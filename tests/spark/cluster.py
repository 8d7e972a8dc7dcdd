"""Spark on this machine, on loopback only, and gone afterwards."""

import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

ROOT = Path(__file__).resolve().parents[2]


def end_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=2)


@contextmanager
def session(folder, master="local[2]", **options):
    """A session in a JVM of its own, which keeps its files in ``folder``."""
    import pyspark
    from pyspark.sql import SparkSession

    environment = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_HOME": pyspark.__path__[0],
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_DIRS": str(folder),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": str(ROOT),
    }
    options = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.log.level": "ERROR",
        **options,
    }
    with mock.patch.dict(os.environ, environment):
        spark = SparkSession.builder.master(master).config(map=options).getOrCreate()
    gateway = pyspark.SparkContext._gateway
    try:
        yield spark
    finally:
        jvm = psutil.Process(gateway.proc.pid)
        started = [jvm, *jvm.children(recursive=True)]
        spark.stop()
        gateway.shutdown()
        end_all(started)
        pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
