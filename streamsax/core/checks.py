"""Checks for single settings.

Each takes a Python value or its text, from an option or a URL, and returns the one canonical form. It
raises ``ValueError`` with the words that finish "NAME must be ...".
"""

import json
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from numbers import Integral, Real
from typing import Any

import numpy as np

Check = Callable[[Any], Any]

MAX_CHANNELS = 4096
MAX_CHANNEL_NAME = 128
MAX_LABEL = 1024
LATEST_TIME = 1e11
BANDS = {"delta": (1, 4), "theta": (4, 8), "alpha": (8, 12), "beta": (13, 30), "gamma": (30, 45)}

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(r"([0-9.]+(?:e[+-]?[0-9]+)?) ?(ms|s|min|m|h|d|w)")
_LONGEST_DURATION = 1e10


class Seconds(float):
    """A duration, as opposed to a count."""

    def __str__(self) -> str:
        return float.__repr__(self).removesuffix(".0") + "s"

    __repr__ = __str__


def number(value: Any) -> float:
    try:
        if isinstance(value, Real | str) and not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError("a finite number")


def between(low: float, high: float) -> Check:
    def check(value: Any) -> float:
        if not low <= number(value) <= high:
            raise ValueError(f"a number from {low:g} to {high:g}")
        return number(value)

    return check


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64)


def count(low: int, high: int) -> Check:
    def check(value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r" *[0-9]{1,20} *", value):
            value = int(value)
        if not _is_whole(value) or not low <= int(value) <= high:
            raise ValueError(f"a whole number from {low} to {high:,}")
        return int(value)

    return check


def duration(value: Any) -> Seconds:
    """Text such as ``90s`` or ``5min``, a timedelta, or a number of seconds."""
    try:
        if isinstance(value, timedelta | np.timedelta64):
            value = value / np.timedelta64(1, "s")
        elif isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
            value = float(match[1]) * _UNITS[match[2]]
        return Seconds(between(0, _LONGEST_DURATION)(value))
    except (TypeError, ValueError):
        raise ValueError("a duration such as 500ms, 60s, 5min, 1h or 2d, of up to 300 years") from None


def count_or_duration(high: int) -> Check:
    def check(value: Any) -> int | Seconds:
        has_unit = isinstance(value, str) and value.strip()[-1:].isalpha()
        try:
            if not (has_unit or isinstance(value, Seconds | timedelta | np.timedelta64)):
                return int(count(1, high)(value))
            if duration(value) >= 0.001:
                return duration(value)
        except ValueError:
            pass
        raise ValueError(f"a whole number from 1 to {high:,}, or a duration from 1ms, such as 60s")

    return check


def label(value: Any) -> str:
    if not isinstance(value, str) or len(value) > MAX_LABEL:
        raise ValueError(f"text of up to {MAX_LABEL:,} characters")
    return value.encode(errors="replace").decode()


def in_seconds(times: Any) -> Any:
    """Dates, one or many, as seconds since 1970. Anything else is left as it is."""
    if isinstance(times, datetime):
        return times.timestamp() if times == times else math.nan
    if getattr(getattr(times, "dtype", None), "kind", "") == "M":
        return (np.asarray(times, "datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if isinstance(times, list | tuple) and times and isinstance(times[0], datetime | np.datetime64):
        return list(map(in_seconds, times))
    return times


def time(value: Any) -> float:
    value = in_seconds(value)
    if isinstance(value, str) or abs(number(value)) > LATEST_TIME:
        raise ValueError(f"a number of seconds, up to {LATEST_TIME:g}")
    return number(value)


def switch(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise ValueError("true or false")
    return word in ("1", "true", "yes", "on")


def one_of(*choices: str) -> Check:
    def check(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return value.lower()

    return check


def optional(check: Check) -> Check:
    def check_unless_none(value: Any) -> Any:
        return None if value is None or (isinstance(value, str) and value.lower() == "none") else check(value)

    return check_unless_none


def _items(value: Any) -> list[Any]:
    """A list, from a list, from JSON, from text with commas, or from a lone value."""
    if not isinstance(value, str):
        return list(value) if np.iterable(value) else [value]
    try:
        return (
            list(json.loads(value)) if value.startswith("[") else [part.strip() for part in value.split(",")]
        )
    except (ValueError, RecursionError):
        raise ValueError("a list, in JSON or with commas") from None


def numbers(value: Any) -> tuple[float, ...]:
    items = _items(value)
    if not 1 <= len(items) <= 16:
        raise ValueError("1 to 16 numbers")
    return tuple(sorted(map(number, items)))


def channels(value: Any) -> tuple[str, ...]:
    """Names. A bare count names its channels ``0``, ``1`` and so on."""
    if not np.iterable(value) or (isinstance(value, str) and re.fullmatch(r"[-+0-9. ]*", value)):
        return tuple(map(str, range(count(1, MAX_CHANNELS)(value))))
    if isinstance(value, set | frozenset):
        raise ValueError("names in an order, which a set lacks")
    names = tuple(str(name) if isinstance(name, Integral | str) else "" for name in _items(value))
    if not 1 <= len(names) <= MAX_CHANNELS:
        raise ValueError(f"1 to {MAX_CHANNELS:,} names")
    if not all(0 < len(name) <= MAX_CHANNEL_NAME and name.isprintable() for name in names):
        raise ValueError(f"names of 1 to {MAX_CHANNEL_NAME} printable characters")
    if len(set(names)) < len(names):
        raise ValueError("names that differ from each other")
    return names


def cuts(value: Any) -> str | tuple[tuple[float, ...], ...]:
    if isinstance(value, str) and value.lower() in ("quantile", "gaussian"):
        return value.lower()
    try:
        rows = np.atleast_2d(np.array(_items(value), np.float64))
    except (ValueError, TypeError, OverflowError):
        raise ValueError("quantile, gaussian, or rows of numbers") from None
    if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all() or (rows[:, 1:] < rows[:, :-1]).any():
        raise ValueError("quantile, gaussian, or rows of finite numbers in rising order")
    return tuple(map(tuple, rows.tolist()))


def band(value: Any) -> tuple[float, float]:
    if isinstance(value, str):
        value = BANDS.get(value.lower()) or re.sub(r"(?<=[0-9])\s*[-\u2013]", ",", value)
    try:
        low, high = map(number, _items(value))
        if 0 < low < high:
            return low, high
    except ValueError:
        pass
    raise ValueError("a range of Hz such as 8-12, or one of " + ", ".join(BANDS))


def limits(value: Any) -> tuple[float, float]:
    bounds = [number(item) for item in _items(value)]
    if len(bounds) == 1:
        bounds.insert(0, -bounds[0])
    if len(bounds) != 2 or bounds[0] >= bounds[1]:
        raise ValueError("a positive number, or a low and a high limit")
    return bounds[0], bounds[1]
