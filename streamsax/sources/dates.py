"""Dates and times of day as people write them, in seconds. A time with no zone is taken as UTC."""

import re
from datetime import UTC, date, datetime
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = "(?:" + "|".join(_MONTHS) + r")[a-z]*\.?"
_DAY = rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)? ([-/.]|\.?\ )
    (\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)? (?:\2|,?\ )
    (\d{{4}}|\d\d?)"""
# Hours east of UTC. CST, IST and the like are left out, since each names several zones.
_ZONES = {"wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"edt": -4, "est": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "aest": 10, "aedt": 11}
_TIME = rf"""(?:\d+\ days?,?\ )? (\d{{1,2}}|\d{{3,4}}(?=:\d\d:))([:.])(\d\d)(?:\2(\d\d)(?:[.,:](\d+))?)?
    [\ \u202f\xa0]?([ap]\.?m\.?)?
    \ ?(?:z|utc|gmt|({"|".join(_ZONES)}))?\ ?(?:([-+])(\d\d):?(\d\d)?)?(?:\ utc)?"""
_DATE_PATTERN = re.compile(rf"{_DAY}(?:(?:t|_|,?\ +|\ at\ )(.+))?", re.I | re.X | re.A)
_TIME_PATTERN = re.compile(_TIME, re.I | re.X | re.A)
_EPOCH = date(1970, 1, 1).toordinal()
_LONGEST = 64

DAY = 86400


def iso_seconds(text: str) -> float | None:
    """An ISO 8601 date, with or without a time."""
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=1 << 17)
def time_of_day(text: str) -> float | None:
    """Seconds since midnight. Of an elapsed time, such as 26:00:00, the whole days are dropped.

    >>> time_of_day("1:30 PM"), time_of_day("18.00.00")
    (48600.0, 64800.0)
    """
    if len(text) > _LONGEST or not (match := _TIME_PATTERN.fullmatch(text)):
        return None
    hour, mark, minute, second, fraction, half, named, sign, zone_hours, zone_minutes = match.groups()
    is_elapsed = int(hour) > 24
    if (is_elapsed and not (second and mark == ":")) or int(minute) > 59 or int(second or 0) > 60:
        return None
    hours = int(hour) % 12 + 12 * (half[0] in "pP") if half else int(hour) % 24 if is_elapsed else int(hour)
    hours -= _ZONES[named.lower()] if named and not sign else 0
    zone = int(sign + "1") * (int(zone_hours) * 3600 + int(zone_minutes or 0) * 60) if sign else 0
    return hours * 3600 + int(minute) * 60 + int(second or 0) - zone + float(f"0.{fraction or 0}")


def date_seconds(text: str, day_first: bool) -> float | None:
    """A date, with or without a time. ``day_first`` settles only dates such as 01/02/2024.

    >>> date_seconds("02/01/1970 00:01", day_first=True), date_seconds("Jan 2, 1970", day_first=True)
    (86460.0, 86400.0)
    """
    if text[4:5] == "-" and text[13:14] != "." and (seconds := iso_seconds(text)) is not None:
        return seconds
    if len(text) > _LONGEST:
        return None
    if not (match := _DATE_PATTERN.fullmatch(text)):
        return iso_seconds(text) if text[8:9] == "T" else None
    midnight = _midnight(match[1], match[2], match[3], match[4], day_first)
    within = time_of_day(match[5]) if match[5] else 0.0
    return None if midnight is None or within is None else midnight + within


@lru_cache(maxsize=4096)
def _midnight(first: str, mark: str, second: str, third: str, day_first: bool) -> float | None:
    if first.isdigit() and len(first) > 2:
        year, month, day = first, second, third
    elif first.isdigit() and (day_first or mark[0] == "." or not second.isdigit()):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        century = {2: 2000 if int(year) < 69 else 1900, 4: 0}[len(year)]
        return float((date(century + int(year), number, int(day)).toordinal() - _EPOCH) * DAY)
    except (ValueError, KeyError):
        return None


def is_date(text: str) -> bool:
    return date_seconds(text, True) is not None or date_seconds(text, False) is not None


def is_time_of_day(text: str) -> bool:
    return (":" in text or text.count(".") >= 2) and time_of_day(text) is not None


def per_second(stamp: float) -> float:
    """How many units of a time since 1970 make a second, told from its size."""
    return 1.0 if stamp < 1e11 else 1e3 if stamp < 1e14 else 1e6 if stamp < 1e17 else 1e9
