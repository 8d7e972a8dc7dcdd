"""A process that has compiled kernels keeps over 100 MB for good, so a bridge leaves that to a child."""

import json
import os
import subprocess
import sys
from typing import Any

from numba.core import event

from streamsax.core.settings import Settings

_CHILD = """
import json, sys
from streamsax.core.settings import Settings
from streamsax.service.server import compile_kernels
compile_kernels(Settings.of(json.load(sys.stdin)))
"""


class _NotCached(Exception):
    pass


class _NoCompiling(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        # With nowhere to keep a kernel, a child could not hand it over.
        if started.data["dispatcher"].stats.cache_path:
            raise _NotCached

    def on_end(self, ended: Any) -> None:
        pass


def fill_cache(settings: Settings) -> None:
    """Should the child fail, this process compiles for itself later, and meets the cause then."""
    try:
        with event.install_listener("numba:compile", _NoCompiling()):
            from streamsax.service.server import compile_kernels

            compile_kernels(settings)
    except _NotCached:
        subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=json.dumps(settings.changed()).encode(),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
        )
