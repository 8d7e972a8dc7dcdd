"""A bridge needs only a few kernels, known at its start, and then has no more use for the compiler."""

import ctypes
import json
import mmap
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import event

from streamsax.core.settings import Settings

_CHILD = """
import json, sys
from streamsax.core.settings import Settings
from streamsax.service.server import compile_kernels
compile_kernels(Settings.of(json.load(sys.stdin)))
"""
_LLVM_MAPPING = re.compile(rb"^(\w+)-(\w+) r-.p [^\n]*/libllvmlite[^\n]*\n.*?^Anonymous: +(\d+)", re.M | re.S)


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
    _unmap_compiler()


def _load(settings: Settings) -> None:
    from streamsax.service.server import compile_kernels

    compile_kernels(settings)


def _unmap_compiler() -> None:
    """On Linux, hand back the 60 MB of LLVM's file that loading touched. They return if they are needed."""
    with suppress(OSError):
        for start, stop, changed in _LLVM_MAPPING.findall(Path("/proc/self/smaps").read_bytes()):
            # Pages that the linker has written to cannot be read from the file again.
            if not int(changed):
                size = ctypes.c_size_t(int(stop, 16) - int(start, 16))
                ctypes.CDLL(None).madvise(ctypes.c_void_p(int(start, 16)), size, mmap.MADV_DONTNEED)
