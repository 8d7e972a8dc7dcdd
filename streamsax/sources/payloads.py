"""A message's bytes as named readings: a bare number, nested JSON, SenML or Influx line protocol.

>>> Payloads().read(b'{"Time": "2019-11-25T01:23:17", "AM2301": {"Temperature": 20.4}, "TempUnit": "C"}')
[('AM2301.Temperature', 20.4, 1574644997.0)]
>>> Payloads().read(b"21.5"), Payloads().read(b"Online")
([('', 21.5, None)], [])
"""

import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import orjson

from streamsax.core.errors import InputError
from streamsax.sources import dates
from streamsax.sources.roles import Role, role_of, words

MAX_PAYLOAD_BYTES = 1 << 20
MAX_DEPTH = 16
MAX_READINGS = 10_000
MAX_FIELD_NAME = 256

Reading = tuple[str, float, float | None]
"""The field's name (empty for a bare number), its value, and its time in seconds if the payload has one."""

_SKIP, _TAKE, _CHOSEN, _TIME = range(4)
_NO_READING = (Role.COUNTER, Role.ROW, Role.BOOKKEEPING, Role.PRIVATE)
# A device that has not set its clock counts from 1970, or from when it was switched on.
_EARLIEST, _LATEST = 2**28, 1e11
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_is_number = re.compile(_NUMBER, re.A).fullmatch
_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+(?:"|\\?$))|-?\b(?:NaN|nan|Infinity|inf)\b', re.S)
_INFLUX_LINE = re.compile(
    r'((?:[^ \\]|\\.)++) ((?:[^ ="\\]|\\.)++=(?:[^ "\\]|\\.|"(?:[^"\\]|\\.)*+")++)(?: (-?\d{1,20}))?', re.A
)
_INFLUX_FIELD = re.compile(r'((?:[^,=\\]|\\.)++)=("(?:[^"\\]|\\.)*+"|[^,"]++)(?:,|$)')
_INFLUX_PART = re.compile(r"(?:[^,\\]|\\.)+")
_starts_with_pair = re.compile(r"[^ ,=\\]*=").match
_TRUTH = {"t": True, "true": True, "f": False, "false": False}


def series_name(topic: str, field: str) -> str:
    """The stream that a reading belongs to."""
    return f"{topic}/{field}" if topic and field else topic or field


def load_json(text: bytes) -> Any:
    """JSON, with the NaN that many devices write taken as null."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        try:
            return orjson.loads(_NOT_FINITE.sub(lambda match: match[1] or b"null", text))
        except orjson.JSONDecodeError:
            raise InputError(f"it is not valid JSON: {error.msg}") from None


def flatten(value: Any, prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """An object's or array's leaves, named by their paths.

    >>> flatten({"a": {"b": 1, "c": [2, "x"]}})
    {'a.b': 1, 'a.c.0': 2, 'a.c.1': 'x'}
    """
    if depth > MAX_DEPTH or len(prefix) > MAX_FIELD_NAME:
        raise InputError(
            f"it is nested beyond the limit of {MAX_DEPTH} levels and {MAX_FIELD_NAME} characters"
        )
    leaves = {}
    for name, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) is dict or type(item) is list:
            leaves.update(flatten(item, f"{prefix}{name}.", depth + 1))
        else:
            leaves[f"{prefix}{name}"] = item
    return leaves


def is_senml(value: Any) -> bool:
    first = value[0] if type(value) is list and value else None
    return type(first) is dict and (
        "bn" in first or ("n" in first and not first.keys().isdisjoint(("v", "vs", "vb", "s")))
    )


def is_influx(line: str) -> bool:
    """Not ``temp=21.5 hum=40``, which would name a new series after every temperature."""
    return "=" in line and _INFLUX_LINE.fullmatch(line) is not None and not _starts_with_pair(line)


class Payloads:
    """Reads payloads.

    By default every number is a reading, but for times, identifiers, counters and the like. ``fields``
    chooses instead, by whole name, last part or wildcard, and then true and false count as 1 and 0. A bare
    number has no name, and is always taken.
    """

    def __init__(self, fields: Sequence[str] | None = None) -> None:
        self._patterns = [field.casefold() for field in fields or ()]
        self._uses: dict[str, int] = {}

    def read(self, payload: bytes, now: float | None = None) -> list[Reading]:
        """The readings, or none for plain text. A damaged payload raises `InputError`.

        ``now`` is the time of arrival, from which SenML's relative times count.
        """
        if len(payload) > MAX_PAYLOAD_BYTES:
            raise InputError(f"it has {len(payload):,} bytes, over the limit of {MAX_PAYLOAD_BYTES:,}")
        payload = payload.strip(b" \t\r\n\0")  # Firmware in C often sends the string's end too.
        if payload[:1] in (b"{", b"["):
            return self._json(load_json(payload), now)
        try:
            value = float(payload)
        except ValueError:
            return self._text(payload)
        return [] if b"_" in payload else [("", value if math.isfinite(value) else math.nan, None)]

    def _use(self, name: str) -> int:
        if len(name) > MAX_FIELD_NAME:
            raise InputError(f"a field's name is over the limit of {MAX_FIELD_NAME} characters")
        last = name.rpartition(".")[2]
        role, spelled = role_of(last), words(last)
        if any(fnmatchcase(part.casefold(), pattern) for pattern in self._patterns for part in (name, last)):
            use = _CHOSEN
        elif (
            role is Role.TIME
            and len(spelled) > 1
            and spelled != "elapsed"  # Zigbee2MQTT's milliseconds since the message before
            and (last == name or spelled in ("time", "timestamp", "ts"))
        ) or name in ("t", "received_at", "created_at"):
            use = _TIME
        else:
            identifies = role in (Role.KEY, Role.IDENTITY) and spelled not in ("sensor", "meter", "probe")
            stamps = (role is Role.TIME and len(spelled) > 2) or spelled.endswith(" ts")
            use = _SKIP if self._patterns or identifies or stamps or role in _NO_READING else _TAKE
        if len(self._uses) >= 4 * MAX_READINGS:
            self._uses.clear()
        self._uses[name] = use
        return use

    def _readings(self, leaves: dict[str, Any], time: float | None = None) -> list[Reading]:
        _check_count(len(leaves))
        found, uses, given, clocks = [], self._uses, time, 0
        for name, value in leaves.items():
            use = uses[name] if name in uses else self._use(name)
            if use == _TIME:
                stated = _seconds(value)
                time, clocks = stated if time is None else time, clocks + 1
                if stated is not None or name != "t" or self._patterns:  # A small t is a temperature.
                    continue
            elif use == _SKIP:
                continue
            kind = type(value)
            if kind is float:
                found.append((name, value))
            elif (
                kind is int or (kind is bool and use == _CHOSEN) or (kind is str and _is_plain_number(value))
            ):
                found.append((name, float(value)))
        if clocks > 1 and given is None:
            time = _best_time({name: value for name, value in leaves.items() if uses.get(name) == _TIME})
        return [(name, value, time) for name, value in found]

    def _json(self, value: Any, now: float | None) -> list[Reading]:
        if type(value) is dict or not value or type(value[0]) is not dict:
            return self._readings(flatten(value))
        if not all(type(item) is dict for item in value):
            raise InputError("it is a list of objects and other things")
        if is_senml(value):
            return self._senml(value, now)
        # Objects that carry times are a batch of readings. Others are parts of one.
        items = list(map(flatten, value))
        _check_count(sum(map(len, items)))
        batch = [reading for item in items for reading in self._readings(item)]
        once = len({(name, time) for name, _, time in batch}) == len(batch)
        return batch if once else self._readings(flatten(value))

    def _senml(self, records: list[dict[str, Any]], now: float | None) -> list[Reading]:
        base: dict[str, Any] = {"bn": "", "bt": 0, "bv": 0, "bs": 0}
        _check_count(len(records))
        readings = []
        try:
            for record in records:
                base.update((name, record[name]) for name in base if name in record)
                name = "".join([base["bn"], record.get("n", "")])
                time = float(base["bt"] + record.get("t", 0))
                field = next((field for field in ("v", "s", "vb") if record.get(field) is not None), None)
                if field is None:
                    continue
                value = record[field] if field == "vb" else float(base["b" + field] + record[field])
                chosen = self._chosen(name.replace(":", ".").replace("/", "."))
                if (chosen or not self._patterns) and (chosen or field != "vb"):
                    readings.append((name, float(value), _senml_seconds(time, now)))
        except (TypeError, ValueError):
            raise InputError(
                "it is not valid SenML: a name is not text, or a value or time is no number"
            ) from None
        return readings

    def _chosen(self, name: str) -> bool:
        return (self._uses[name] if name in self._uses else self._use(name)) == _CHOSEN

    def _text(self, payload: bytes) -> list[Reading]:
        try:
            text = payload.decode().removeprefix("\ufeff")
        except UnicodeDecodeError:
            raise InputError("it is not text") from None
        if text[:1] in ("{", "[") or (text[:1] == text[-1:] == '"' and _is_plain_number(text[1:-1])):
            return self.read(text.strip('"').encode())
        lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]
        if lines and is_influx(lines[0]):
            readings: list[Reading] = []
            for line in lines:
                readings += self._influx(line)
                _check_count(len(readings))
            return readings
        if re.fullmatch(r"[-+\d.,;\s]*\d,\s*[-+]?\d[-+\d.,;\s]*", text[:64]):
            raise InputError(
                f"{text[:40]!r} may be one number or several: send a point for decimals, or JSON"
            )
        return []

    def _influx(self, line: str) -> list[Reading]:
        if not (match := _INFLUX_LINE.fullmatch(line)) or not (parts := _INFLUX_PART.findall(match[1])):
            raise InputError(f"{line[:40]!r} is not valid line protocol")
        tags = [tag.partition("=")[2] for tag in sorted(parts[1:])]
        prefix, leaves, at = ".".join([parts[0], *tags, ""]), {}, 0
        while at < len(match[2]):
            if not (field := _INFLUX_FIELD.match(match[2], at)):
                raise InputError(f"{line[:40]!r} is not valid line protocol")
            name, text, at = prefix + field[1], field[2], field.end()
            value = _TRUTH.get(text.lower(), text.rstrip("iu"))
            if isinstance(value, str) and text[0] != '"' and not _is_plain_number(value):
                raise InputError(f"{text[:40]!r} is no value in line protocol")
            leaves[re.sub(r"\\(.)", r"\1", name) if "\\" in name else name] = value
        return self._readings(leaves, _seconds(int(match[3])) if match[3] else None)


def _check_count(values: int) -> None:
    if values > MAX_READINGS:
        raise InputError(f"it has {values:,} values, over the limit of {MAX_READINGS:,}")


def _is_plain_number(text: str) -> bool:
    """Not a code such as 0042, nor a hexadecimal address such as 12e456."""
    if (
        len(text) > 32
        or _is_number(text) is None
        or (text[0] == "0" and text[1:2].isdigit() and "." not in text)
    ):
        return False
    return math.isfinite(float(text))


def _senml_seconds(time: float, now: float | None) -> float | None:
    """A small time counts from now, and 0 is none."""
    if _EARLIEST <= time < _LATEST:
        return time
    return now + time if time and now and abs(time) < _EARLIEST else None


def _best_time(stamps: dict[str, Any]) -> float | None:
    """The outermost time, and of those the latest: the others tell of a day, or of an earlier change."""
    within = [value for value in stamps.values() if type(value) is str and dates.is_time_of_day(value)]
    ranked = [
        (-name.count("."), seconds)
        for name, value in stamps.items()
        for stamp in [value, *(f"{value} {time}" for time in within[:1])]
        if (seconds := _seconds(stamp)) is not None
    ]
    return max(ranked)[1] if ranked else None


def _seconds(value: Any) -> float | None:
    if type(value) is str:
        if value[4:5] in ("-", "/"):
            value = dates.date_seconds(value, day_first=True)
        else:
            value = float(value) if _is_plain_number(value) else None
    if type(value) is not int and type(value) is not float:
        return None
    seconds: float = value / dates.per_second(value)
    return seconds if _EARLIEST <= seconds < _LATEST else None
