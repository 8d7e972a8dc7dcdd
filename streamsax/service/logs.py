"""A log that a bad device cannot flood."""

import logging
import time


class RateLimit(logging.Filter):
    """Lets each kind of line through ten times a minute, and then says how many it held back."""

    def __init__(self, lines: int = 10, seconds: float = 60) -> None:
        super().__init__()
        self._lines, self._seconds = lines, seconds
        self._windows: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        now, kind = time.monotonic(), record.msg
        began, seen = self._windows.get(kind, (now, 0))
        if now - began >= self._seconds:
            if seen > self._lines:
                record.msg = f"{kind} (and {seen - self._lines:,} more like it)"
            began, seen = now, 0
        self._windows[kind] = began, seen + 1
        return seen < self._lines


def limited_log(name: str) -> logging.Logger:
    log = logging.getLogger(name)
    log.filters = [RateLimit()]
    return log
