"""``python -m benchmarks [NAME ...]`` prints each benchmark as a Markdown table."""

import os
import sys
from importlib import import_module
from pathlib import Path

# Every contender gets one thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[variable] = "1"

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if set(sys.argv[1:]) - set(known):
    sys.exit("the benchmarks are: " + ", ".join(known))
for name in sys.argv[1:] or known:
    module = import_module(f"benchmarks.bench_{name}")
    print(f"\n## {name}\n\n{module.__doc__.strip()}\n")
    print("| Case | Unit | streamsax | Beside | Its figure | Ratio |\n|---|---|--:|---|--:|--:|")
    for row in module.run():
        print(row, flush=True)
