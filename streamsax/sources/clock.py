"""A table's time columns as seconds."""

import re
from collections.abc import Mapping

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError
from streamsax.sources import dates
from streamsax.sources.cells import present
from streamsax.sources.rates import rate_of
from streamsax.sources.roles import words
from streamsax.sources.table import Column, Want

_UNITS = {
    1e3: r"ms|msecs?|millis\w*",
    1e6: r"[uµμ]s|usecs?|micros\w*",
    1e9: r"ns|nanos\w*",
    1 / 60: r"min|minutes?",
    1 / 3600: r"h|hours?",
    1.0: r"s|secs?|seconds?",
}
_SPREADSHEET_1970 = 25569
_SHORT_DATE = re.compile(r"\d\d[-/.]\d\d[-/.]\d\d(?!\d)")


def kind_of(name: str, column: Column) -> str | None:
    """What a column's first values are: "number", "date", "time of day", or None."""
    values = column[present(column)][:32]
    if column.dtype != object or not len(values):
        return "number" if len(values) else None
    # 10.03.04 is both, so its name decides.
    tests = [("time of day", dates.is_time_of_day), ("date", dates.is_date)]
    for kind, test in tests[:: -1 if re.search("dat|day", name.lower()) else 1]:
        if sum(map(test, values)) > 0.8 * len(values):
            return kind
    return None


def is_epoch(column: Column) -> bool:
    """Whether these are numbers that rise like a time since 1970, from 2001 to 2100."""
    values = column[present(column)]
    if column.dtype == object or not len(values):
        return False
    seconds = values / dates.per_second(values[0])
    return bool(
        seconds.min() > 1e9 and seconds.max() < 4.1e9 and np.sum(np.diff(seconds) < 0) <= len(values) / 10
    )


def _in_days(values: Floats) -> bool:
    """Whether these are whole seconds as a spreadsheet counts them, in days, and not otherwise round."""
    whole = [np.abs(values * unit - np.round(values * unit)).max() < 1e-2 for unit in (dates.DAY, 1e6)]
    return bool(whole[0] and not whole[1])


def _has_year_first(texts: list[str], otherwise: list[Floats]) -> bool:
    """Whether these are dates such as 24-03-29, of which, read otherwise, each day is another year."""
    if not all(map(_SHORT_DATE.match, texts)):
        return False
    span = np.ptp(np.array([dates.date_seconds(f"20{text}", True) for text in texts], float))
    return all(
        50 * span < np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
        for seconds in otherwise
        if not np.isnan(seconds).all()
    )


class Clock:
    """Reads one time column, or a date and a time of day that stand apart."""

    def __init__(self, sample: Mapping[str, Column], order: str | None, rate: float | None) -> None:
        self.kinds = {name: kind_of(name, column) for name, column in sample.items()}
        self.doubt = ""
        """Why the times count from the first day's midnight, if they do."""
        self._midnights: dict[bool, float] = {}
        self._is_settled = True
        self.wants = dict.fromkeys(sample, Want.TEXT)
        self._per_second, self._zero, self._day_first = 1.0, 0.0, order != "mdy"
        for name, kind in self.kinds.items():
            values = sample[name][present(sample[name])]
            if kind is None:
                example = f"{values[0][:40]!r} is no date or time" if len(values) else "it is empty"
                raise InputError(f"column {name!r} cannot give the time: {example}. Pass --time none")
            if kind == "number":
                self._choose_unit(name, values, rate)
            elif kind == "date" and values[0][4:5] == "-" and dates.iso_seconds(values[0]) is not None:
                self.wants[name] = Want.DATE
        self._century = ""
        if order is None and "date" in self.kinds.values():
            self._choose_order(sample)

    def _choose_unit(self, name: str, values: Floats, rate: float | None) -> None:
        self.wants[name] = Want.READING
        first, spelled = float(np.median(values)), words(re.sub(r"[][()]", " ", name))
        named = [unit for unit, pattern in _UNITS.items() if re.search(rf"\b({pattern})\b", spelled)]
        digits = f"{first:.0f}"
        if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?", digits) and (
            len(digits) > 8 or "date" in spelled
        ):
            self.kinds[name], self.wants[name] = "digits", Want.READING
        elif named:
            self._per_second = named[0]
        elif _SPREADSHEET_1970 < first < 3 * _SPREADSHEET_1970 and ("date" in spelled or _in_days(values)):
            self._per_second, self._zero = 1 / dates.DAY, _SPREADSHEET_1970
        elif rate and (seen := rate_of(values)) and not is_epoch(values):
            self._per_second = next((unit for unit in (1e3, 1e6, 1e9) if 0.5 < seen * unit / rate < 2), 1.0)
        else:
            self._per_second = dates.per_second(first)

    def _choose_order(self, sample: Mapping[str, Column]) -> None:
        name = next(name for name, kind in self.kinds.items() if kind == "date")
        if self.wants[name] is Want.DATE:
            return
        texts = list(dict.fromkeys(sample[name][present(sample[name])]))
        texts = texts[:: len(texts) // 2000 + 1]
        either = [
            np.array([dates.date_seconds(text, first) for text in texts], float) for first in (True, False)
        ]
        if _has_year_first(texts, either):
            self._century = "20"
            return
        if np.array_equal(either[0], either[1], equal_nan=True):
            return
        failures = [np.isnan(seconds).sum() for seconds in either]
        spans = [np.ptp(np.nan_to_num(seconds)) for seconds in either]
        if failures[0] != failures[1]:
            self._day_first = bool(failures[0] < failures[1])
        elif len(np.unique(either[0] // dates.DAY)) == 1:
            # One day alone does not show which is which, and the symbols do not depend on it.
            self._midnights = {
                first: either[not first][0] // dates.DAY * dates.DAY for first in (True, False)
            }
            self._is_settled = False
            self.doubt = f"{texts[0]!r} may have the day or the month first, so times count from its midnight"
            self.doubt += ": pass --dates dmy or --dates mdy"
        elif len(np.unique(either[0] // dates.DAY)) < len(sample[name]) and max(spans) > 5 * min(spans):
            # Several rows a day do not then skip a month.
            self._day_first = bool(spans[0] < spans[1])
        else:
            raise InputError(
                f"in column {name!r}, {texts[0]!r} may have the day or the month first: "
                "pass --dates dmy or --dates mdy"
            )

    def seconds(self, columns: Mapping[str, Column], after: float = np.nan) -> Floats:
        """Each row's time, or NaN. ``after`` is the time before them, which dates a bare time of day."""
        parts = [self._part(name, columns[name]) for name in self.kinds]
        if len(parts) == 2:
            return parts[0] + parts[1]
        if "time of day" in self.kinds.values():
            known = ~np.isnan(parts[0])
            steps = np.nan_to_num(np.diff(parts[0][known], prepend=after % dates.DAY))
            parts[0][known] += (
                np.cumsum(steps < -dates.DAY / 2) + np.nan_to_num(after // dates.DAY)
            ) * dates.DAY
        return parts[0]

    def _part(self, name: str, column: Column) -> Floats:
        kind = self.kinds[name]
        if column.dtype != object and kind != "digits":
            if kind != "number" or self._per_second == 1:
                return column
            return (
                np.round((column - self._zero) / self._per_second, 3)
                if self._zero
                else column / self._per_second
            )
        known = {value: self._read(kind, value) for value in dict.fromkeys(column[present(column)].tolist())}
        return np.array(list(map(known.get, column.tolist())), np.float64)

    def _read(self, kind: str | None, value: str) -> float | None:
        if kind == "digits":
            digits = f"{value:.0f}"
            return dates.iso_seconds(f"{digits[:8]}T{digits[8:] or '00'}")
        if kind == "time of day":
            return dates.time_of_day(value)
        if not self._is_settled:
            either = [self._date(value, first) for first in (True, False)]
            distances = [np.inf if seconds is None else abs(seconds) for seconds in either]
            if abs(distances[0] - distances[1]) > 1:
                self._day_first, self._is_settled = bool(distances[0] < distances[1]), True
        return self._date(value, self._day_first)

    def _date(self, text: str, day_first: bool) -> float | None:
        seconds = dates.date_seconds(self._century + text, day_first)
        return None if seconds is None else seconds - self._midnights.get(day_first, 0)
