import ipaddress
import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from streamsax import Stream
from tests.spark.cluster import end_all
from tests.spark.job import SETTINGS
from tests.support import ROOT, program, rows_of


class Job:
    def __init__(self, folder):
        self.folder, self.seen = folder, set()
        with (folder / "log").open("a") as log:
            command = [sys.executable, "-m", "tests.spark.job", folder]
            self.process = psutil.Popen(command, cwd=ROOT, stdout=log, stderr=subprocess.STDOUT)

    def family(self):
        """Remembers them, since a killed executor's workers stop being descendants."""
        with suppress(psutil.NoSuchProcess):
            self.seen |= {self.process, *self.process.children(recursive=True)}
        return [process for process in self.seen if process.is_running()]

    def executors(self):
        found = []
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [process] * any("CoarseGrainedExecutorBackend" in word for word in process.cmdline())
        return found

    def listening(self):
        hosts = set()
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                hosts |= {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"}
        return {ipaddress.ip_address(host.removeprefix("::ffff:")) for host in hosts}

    def wait_for(self, path):
        while not (self.folder / path).exists():
            assert self.process.poll() is None or (self.folder / path).exists(), self.log()
            self.family()
            time.sleep(0.05)

    def log(self):
        return (self.folder / "log").read_text()[-5000:]


@contextmanager
def running(folder):
    job = Job(folder)
    try:
        yield job
    finally:
        end_all(job.family())
        job.process.wait()


@pytest.mark.timeout(900)
def test_nothing_is_lost_or_repeated_when_an_executor_and_then_the_job_are_killed(tmp_path):
    program("java")
    random = np.random.default_rng(0)
    signals = {f"eeg/{index}": random.normal(4200, 30, (1500, 3)) for index in range(8)}
    # Rows end inside segments. Some come twice, and each kill finds others waiting behind a hole.
    rows = [
        {"stream": name, "offset": offset, "frames": frames[offset : offset + 50].tolist()}
        for name, frames in signals.items()
        for offset in range(0, 1500, 50)
    ]
    rows = sorted(rows + rows[::7], key=lambda row: row["offset"] + random.uniform(0, 500))
    (tmp_path / "in").mkdir()

    def deliver(index):
        part = rows[index * len(rows) // 5 : (index + 1) * len(rows) // 5]
        (tmp_path / "next").write_text("\n".join(map(json.dumps, part)))
        (tmp_path / "next").rename(tmp_path / f"in/{index}.json")

    with running(tmp_path) as job:
        deliver(0)
        job.wait_for("checkpoint/commits/0")
        while len(executors := job.executors()) < 2:
            time.sleep(0.2)
        assert len(executors) == 2
        assert {host.is_loopback for host in job.listening()} == {True}
        deliver(1)
        job.wait_for("checkpoint/offsets/1")
        # The one that has done the most work is sure to hold state.
        max(executors, key=lambda process: sum(process.cpu_times()[:2])).kill()
        job.wait_for("checkpoint/commits/1")
        deliver(2)
        # A task has saved its state, and the micro-batch is most likely not committed.
        job.wait_for("checkpoint/state/0/0/3.delta")
    assert "Lost executor" in (tmp_path / "log").read_text()

    deliver(3)
    deliver(4)
    (tmp_path / "all written").touch()
    with running(tmp_path) as job:
        job.wait_for("result")
        assert job.process.wait(120) == 0, job.log()

    result = json.loads((tmp_path / "result").read_text())
    for name, frames in signals.items():
        own = [{"type": "symbols", **row} for row in result if row["stream"] == name]
        assert rows_of(own) == rows_of(Stream(3, **SETTINGS).push(frames))
