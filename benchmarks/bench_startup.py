"""Wall-clock time and peak memory of whole processes: the best of three, or one first run with an empty
kernel cache."""

import os
import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.harness import Row

FIRST_SYMBOL = "import streamsax; streamsax.Symbolizer(1).push(range(64)); print(flush=True); input()"
PYTS = (
    "from pyts.approximation import SymbolicAggregateApproximation as S; "
    "S().transform([range(64)]); print(flush=True); input()"
)
SERVE = ["-m", "streamsax", "serve", "--ephemeral", "--port", "0"]


def until_first_line(words, cache=None):
    """Seconds, and MB by then."""
    environment = {**os.environ, **({"NUMBA_CACHE_DIR": cache} if cache else {})}
    began, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen([sys.executable, *words], stdin=pipe, stdout=pipe, env=environment) as process:
        process.stdout.readline()
        result = time.perf_counter() - began, psutil.Process(process.pid).memory_info().rss / 1e6
        process.kill()
    return result


def warm(*words):
    return min(until_first_line(words) for _ in range(3))


def cold(*words):
    with tempfile.TemporaryDirectory() as cache:
        return until_first_line(words, cache)[0]


def run():
    bare = warm("-c", "import numpy; print()")[0]
    yield Row("streamsax --help", "s", warm("-m", "streamsax", "--help")[0], "import numpy", bare, True)
    ours, theirs = warm("-c", FIRST_SYMBOL), warm("-c", PYTS)
    yield Row("Import, and a first symbol", "s", ours[0], "pyts", theirs[0], True)
    yield Row("The same: memory", "MB", ours[1], "pyts", theirs[1], True)
    yield Row(
        "The same, compiling for the first time", "s", cold("-c", FIRST_SYMBOL), "pyts", theirs[0], True
    )
    seconds, memory = warm(*SERVE)
    yield Row("streamsax serve, until it listens", "s", seconds)
    yield Row("The same: memory", "MB", memory)
    yield Row("The same, compiling for the first time", "s", cold(*SERVE))
