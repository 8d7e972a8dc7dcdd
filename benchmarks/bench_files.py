"""The whole `streamsax encode` command beside whole programs that do the same in batch, or only read.

Each is a fresh process, timed by the clock on the wall with its imports, and free to use every core; the
file is in the page cache. The CSV is 500 MB of 14 channels with a time column. The EDF is eight hours of
32 channels at 256 Hz (470 MB). Peers use 8 frames a symbol and 8 quantile bins, as streamsax does.
Payloads are timed in this process, beside a JSON parser that only parses.
"""

import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import edfio
import numpy as np

from benchmarks.harness import Row, best_seconds

CSV_BYTES = 500 * 10**6

DUCKDB = "import duckdb, sys; duckdb.read_csv(sys.argv[1]).fetchnumpy()"
PYTS = """
from pyts.approximation import PiecewiseAggregateApproximation as PAA, SymbolicAggregateApproximation as SAX
SAX(n_bins=8, strategy="quantile", alphabet="ordinal").transform(PAA(window_size=8).transform(x))
"""
PANDAS = "import pandas, sys; x = pandas.read_csv(sys.argv[1]).to_numpy()[:, 1:].T" + PYTS
MNE = "import mne, sys; x = mne.io.read_raw_edf(sys.argv[1], verbose='error').get_data() * 1e6" + PYTS
# A process inherits its parent's peak memory, so a small one starts each contender.
MEASURE = """
import os, subprocess, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
sys.exit(status != 0)
"""


def wandering(frames, channels):
    random = np.random.default_rng(0)
    return 4200 + random.normal(0, 20, (frames, channels)) + random.normal(0, 1, (frames, channels)).cumsum(0)


def write_csv(path, size):
    block = io.StringIO()
    np.savetxt(block, wandering(1 << 15, 14), fmt="%.2f", delimiter=",")
    rows, frame = block.getvalue().splitlines(), 0
    with path.open("w") as file:
        file.write("time," + ",".join(f"EEG {k}" for k in range(14)) + "\n")
        while file.tell() < size:
            file.write("".join([f"{at / 128:.4f},{row}\n" for at, row in enumerate(rows, frame)]))
            frame += len(rows)


def write_edf(path, hours=8):
    signals = [
        edfio.EdfSignal(row, 256, label=f"EEG {k}", physical_dimension="uV")
        for k, row in enumerate(wandering(256 * 600, 32).T)
    ]
    data, header = edfio.Edf(signals).to_bytes(), 256 * 33
    with path.open("wb") as file:
        file.write(data[:236] + b"%-8d" % (3600 * hours) + data[244:header])
        file.writelines([data[header:]] * (6 * hours))


def measure(*words, repeats=3):
    """The least seconds of a few runs, and the most megabytes."""
    command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, words)]
    free = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    runs = [subprocess.check_output(command, env=free).split() for _ in range(repeats)]
    return min(float(seconds) for seconds, _ in runs), max(float(memory) for _, memory in runs)


def encode(path):
    return measure("-m", "streamsax", "encode", path)


def run():
    with tempfile.TemporaryDirectory() as folder:
        small, csv, edf = (Path(folder, name) for name in ("small.csv", "large.csv", "large.edf"))
        write_csv(small, 1)
        yield Row(
            "encode, 4 MB CSV",
            "s",
            encode(small)[0],
            "pandas and pyts",
            measure("-c", PANDAS, small, repeats=1)[0],
            True,
        )
        write_csv(csv, CSV_BYTES)
        seconds, memory = encode(csv)
        yield Row(
            "encode, 500 MB CSV", "s", seconds, "DuckDB, only reading", measure("-c", DUCKDB, csv)[0], True
        )
        peer_seconds, peer_memory = measure("-c", PANDAS, csv, repeats=1)
        yield Row("encode, 500 MB CSV", "s", seconds, "pandas and pyts", peer_seconds, True)
        yield Row("encode, 500 MB CSV", "MB at peak", memory, "pandas and pyts", peer_memory, True)
        csv.unlink()
        write_edf(edf)
        (seconds, memory), (peer_seconds, peer_memory) = encode(edf), measure("-c", MNE, edf, repeats=1)
        yield Row("encode, 470 MB EDF", "s", seconds, "mne and pyts", peer_seconds, True)
        yield Row("encode, 470 MB EDF", "MB at peak", memory, "mne and pyts", peer_memory, True)
    yield from payloads()


def payloads():
    from streamsax.sources.payloads import Payloads

    def microseconds(read, payload):
        return best_seconds(lambda: [read(payload) for _ in range(20_000)]) / 20_000 * 1e6

    timed = {"time": time.strftime("%Y-%m-%dT%H:%M:%S"), "temperature": 21.5, "humidity": 40}
    for case, payload in {
        "a bare number": b"21.5",
        "a small JSON object": json.dumps(timed).encode(),
    }.items():
        yield Row(
            f"payload, {case}",
            "µs",
            microseconds(Payloads().read, payload),
            "json.loads",
            microseconds(json.loads, payload),
            True,
        )
