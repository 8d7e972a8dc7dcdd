"""What every benchmark shares. Each ``bench_*`` module has a ``run()`` that yields `Row` objects."""

import time
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class Row:
    """Our figure beside a peer's or a baseline's, from the same run. A lone figure has no peer."""

    case: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    lower_is_better: bool = False

    def __str__(self):
        if self.theirs is None:
            return f"| {self.case} | {self.unit} | {figure(self.ours)} | {self.peer} | | |"
        ratio = self.theirs / self.ours if self.lower_is_better else self.ours / self.theirs
        cells = [self.case, self.unit, figure(self.ours), self.peer, figure(self.theirs), f"{figure(ratio)}x"]
        return "| " + " | ".join(cells) + " |"


def figure(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def best_seconds(job, repeats=5, budget=2.0):
    """The least CPU time of a few runs, after one that warms caches and compilers."""
    job()
    times = []
    while len(times) < repeats and sum(times) < budget:
        began = time.process_time()
        job()
        times.append(time.process_time() - began)
    return min(times)
