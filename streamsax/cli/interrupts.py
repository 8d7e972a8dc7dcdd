"""Ctrl-C while kernels compile: the compiler would swallow it, and an event loop would put it off."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

INTERRUPTED = 130


def _interrupt(_number: int, frame: FrameType | None) -> None:
    if any(caller.f_globals.get("__package__") == "numba.core" for caller, _ in walk_stack(frame)):
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    usual = signal.getsignal(signal.SIGINT)
    if callable(usual):
        signal.signal(signal.SIGINT, _interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
