"""The whole `streamsax encode` command beside whole programs that do the same in batch, or only read.

Each is a fresh process, timed by the clock on the wall and free to use every core, with the file in the page
cache. streamsax and DuckDB are timed with their imports. pyts compiles as it is imported, which takes longer
than its work, so rows that say "work only" leave the peers' imports out. The CSV is 500 MB of 14 channels
with a time column. The EDF is eight hours of 32 channels at 256 Hz. All use 8 frames a symbol and 8 quantile
bins. Payloads are timed in this process, beside a JSON parser that only parses.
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
from benchmarks.load import server

CSV_BYTES = 500 * 10**6
UNITS = ("s", "s, peer's work only", "CPU s", "MB at peak")

DUCKDB = "import duckdb, sys; duckdb.read_csv(sys.argv[1]).fetchnumpy()"
PYTS = """
import sys, time
{}
from pyts.approximation import PiecewiseAggregateApproximation as PAA, SymbolicAggregateApproximation as SAX
began = time.perf_counter()
x = {}
SAX(n_bins=8, strategy="quantile", alphabet="ordinal").transform(PAA(window_size=8).transform(x))
print("seconds", time.perf_counter() - began)
"""
PANDAS = PYTS.format("import pandas", "pandas.read_csv(sys.argv[1]).iloc[:, 1:].to_numpy(copy=True).T")
MNE = PYTS.format(
    "from mne.io import read_raw_edf", "read_raw_edf(sys.argv[1], verbose='error').get_data(units='uV')"
)
# A process inherits its parent's peak memory, so a small one starts each contender.
MEASURE = """
import os, subprocess, sys, tempfile, time
with tempfile.TemporaryFile() as output:
    began = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=output).pid, 0)
    seconds = time.perf_counter() - began
    output.seek(0)
    work = float(output.read()) if output.read(7) == b"seconds" else seconds
megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(seconds, work, usage.ru_utime + usage.ru_stime, megabytes)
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
    """The least seconds, CPU seconds and megabytes of a few runs. The first may have to compile."""
    command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, words)]
    free = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    runs = [subprocess.check_output(command, env=free).split() for _ in range(repeats)]
    return dict(zip(UNITS, np.array(runs).astype(float).min(axis=0), strict=True))


def beside(case, ours, peer, theirs, *units):
    return [Row(case, unit, ours[unit], peer, theirs[unit], lower_is_better=True) for unit in units]


def run():
    with tempfile.TemporaryDirectory() as folder:
        csv, edf = Path(folder, "eeg.csv"), Path(folder, "eeg.edf")
        write_csv(csv, 10**6)
        yield Row("encode, 4 MB CSV", "s", measure("-m", "streamsax", "encode", csv)["s"])
        write_csv(csv, CSV_BYTES)
        case, ours = "encode, 500 MB CSV", measure("-m", "streamsax", "encode", csv)
        yield from beside(case, ours, "DuckDB, only reading", measure("-c", DUCKDB, csv), "s", "CPU s")
        yield from beside(
            case, ours, "pandas and pyts", measure("-c", PANDAS, csv, repeats=1), *UNITS[:2], "MB at peak"
        )
        csv.unlink()
        write_edf(edf)
        case, ours = "encode, 470 MB EDF", measure("-m", "streamsax", "encode", edf)
        yield from beside(
            case, ours, "mne and pyts", measure("-c", MNE, edf, repeats=1), *UNITS[:2], "MB at peak"
        )
    yield from many_streams()
    yield from payloads()


def many_streams(count=2000):
    rows = [f"{1_700_000_000 + k // count * 10},s{k % count},{k % 97}\n" for k in range(40 * count)]
    with tempfile.TemporaryDirectory() as folder, server() as (port, _):
        Path(folder, "log.csv").write_text("time,sensor_id,value\n" + "".join(rows))
        ours = measure(
            "-m", "streamsax", "publish", f"{folder}/log.csv", f"ws://127.0.0.1:{port}/publish/log", repeats=1
        )
    yield Row(f"publish, a log of {count:,} streams", "ms a stream", 1e3 * ours["s"] / count)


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
