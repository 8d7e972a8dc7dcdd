"""A bridge needs only a few kernels, known at its start, and then has no more use for the compiler."""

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


def load_kernels(settings: Settings) -> None:
    """A process that compiles keeps over 100 MB for good, so a child does that.

    Should it fail, this process compiles for itself, and meets the cause.
    """
    try:
        with event.install_listener("numba:compile", _NoCompiling()):
            _load(settings)
    except _NotCached:
        subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=json.dumps(settings.changed()).encode(),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
        )
        _load(settings)


def _load(settings: Settings) -> None:
    from streamsax.service.server import compile_kernels

    compile_kernels(settings)
