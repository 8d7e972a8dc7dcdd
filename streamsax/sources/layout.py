"""Which of a table's columns are signal, time, counter, markers and keys.

A name suggests a role (`roles`), the values in the sample confirm it, and the user's choices overrule both.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from streamsax.core.checks import MAX_CHANNELS
from streamsax.core.errors import InputError
from streamsax.sources import counters
from streamsax.sources.cells import present
from streamsax.sources.clock import Clock, is_epoch, kind_of
from streamsax.sources.keys import find_keys
from streamsax.sources.roles import BRAINFLOW_ELECTRODES, MAYBE_COUNTER, VALUE, Role, role_of, words
from streamsax.sources.table import Column, Table, Want

SIGNALS = (Role.SIGNAL, Role.BIOSIGNAL)
_ENOUGH_ROWS = 16


@dataclass(frozen=True)
class Choices:
    """What the user said. None leaves a choice to the reader, and an empty list means no such column."""

    columns: Sequence[str] | None = None
    time: Sequence[str] | None = None
    key: Sequence[str] | None = None
    rate: float | None = None
    dates: str | None = None
    decimal: str | None = None
    markers: str | None = None


@dataclass
class Layout:
    roles: dict[str, Role]
    signals: list[str]
    keys: list[str] = field(default_factory=list)
    clock: Clock | None = None
    counter: str | None = None

    def having(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def wants(self, table: Table) -> dict[str, Want]:
        sample = table.sample.columns
        wants = {
            name: Want.EITHER if sample[name].dtype != object and present(sample[name]).any() else Want.TEXT
            for name in self.having(Role.EVENT, Role.LABEL)
        }
        wants |= dict.fromkeys(self.keys, Want.TEXT) | (self.clock.wants if self.clock else {})
        wants |= {self.counter: Want.READING} if self.counter else {}
        for name in self.signals:
            worded = self.keys and VALUE.fullmatch(words(name))
            proven = not worded and sample[name].dtype != object and present(sample[name]).any()
            wants[name] = Want.NUMBER if proven else Want.READING
        return wants


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    """The columns meant by a name in any letter case, a position, a range such as 3-16, or a wildcard."""
    if pattern in names:
        return [pattern]
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", pattern):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(names[first : last + 1]) if last < len(names) else []
    folded = pattern.casefold()
    return (
        [name for name in names if name.casefold() == folded]
        or [name for name in names if fnmatchcase(name.casefold(), folded)]
        or [name for name in names if name.casefold() in (f"eeg.{folded}", f"eeg {folded}")]
    )


def lay_out(table: Table, choices: Choices) -> Layout:
    sample = table.sample.columns
    names = list(sample)

    def chosen(patterns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for pattern in patterns for name in matching(pattern, names)))

    roles = {name: _role(name, table) for name in names}
    if not table.has_header and len(names) > 1:
        roles |= _roles_without_names(table)
    roles |= table.roles
    asked = chosen(choices.columns or ())
    time, keys = chosen(choices.time or ()), chosen(choices.key or ())
    roles |= (
        dict.fromkeys(asked, Role.SIGNAL) | dict.fromkeys(time, Role.TIME) | dict.fromkeys(keys, Role.KEY)
    )
    _settle_signals(roles, table)

    if choices.time is None and table.sample.times is None:
        time = _find_time(roles, table)
    if len(time) > 2:
        raise InputError("time takes one column, or a date and a time of day")
    rate = choices.rate or table.rate
    clock = Clock({name: sample[name] for name in time}, choices.dates, rate) if time else None
    if choices.key is None:
        keys = find_keys(roles, table, clock.seconds(sample) if clock else None)
    roles |= {name: Role.IDENTITY for name in names if roles[name] is Role.KEY} | dict.fromkeys(
        keys, Role.KEY
    )

    if choices.columns is not None:
        roles |= {name: Role.UNCHOSEN for name in names if roles[name] in SIGNALS and name not in asked}
    signals = [name for name in (names if choices.columns is None else asked) if roles[name] in SIGNALS]
    for name in signals:
        if sample[name].dtype == object and not keys:
            example = sample[name][present(sample[name])][0]
            raise InputError(f"column {name!r} holds text, such as {example[:40]!r}, and not numbers")
    if len(signals) > MAX_CHANNELS:
        raise InputError(
            f"there are {len(signals):,} columns of signal, and the limit is {MAX_CHANNELS:,}. "
            "Each row must be a frame, and each column a channel"
        )
    counting = [
        name for name in names if roles[name] is Role.COUNTER and _can_count(sample[name], bool(keys))
    ]
    roles |= {
        name: Role.BOOKKEEPING for name in names if roles[name] is Role.COUNTER and name not in counting[:1]
    }
    return Layout(roles, signals, keys, clock, counting[0] if counting else None)


def _role(name: str, table: Table) -> Role:
    """The role that a column's name suggests, if its values bear that out."""
    column = table.sample.columns[name]
    role, values = role_of(name), column[present(column)]
    if role in (Role.PRIVATE, Role.BOOKKEEPING):
        return role
    if not len(values):
        awaited = role in (Role.EVENT, Role.LABEL) or (not table.complete and not name.isdigit())
        return role if awaited and role is not Role.TIME else Role.EMPTY
    if column.dtype == object:
        if role is Role.TIME or kind_of(name, column):
            return Role.TIME
        return role if role in (Role.EVENT, Role.LABEL, Role.KEY, Role.IDENTITY) else Role.TEXT
    spelled = words(name)
    if role is Role.TIME:
        # T is as often a temperature.
        return role if len(spelled) > 2 or spelled == "ts" or _rises(values) else Role.SIGNAL
    if role in (Role.EVENT, Role.LABEL) and _restless(values):
        return (
            Role.SIGNAL
            if role is Role.EVENT or spelled in ("state", "phase", "activity")
            else Role.BOOKKEEPING
        )
    if role in (Role.KEY, Role.IDENTITY) and not spelled.endswith("id"):
        measured = _restless(values) and not counters.counts(values, 0.5)
        return Role.SIGNAL if measured or np.any(values != np.round(values)) else role
    if role is Role.SIGNAL and len(table.sample.columns) > 1:
        unnamed_first = table.has_header and name == "0" and "1" not in table.sample.columns
        if counters.wraps(values):
            return Role.COUNTER
        if (unnamed_first or MAYBE_COUNTER.fullmatch(spelled)) and (
            len(values) < 2 or counters.counts(values)
        ):
            return Role.ROW if len(values) > 1 or spelled != "count" else role
        if is_epoch(values) and (not table.has_header or re.search(r"time|date|\b(at|ts|when)\b", spelled)):
            return Role.TIME
    return role


def _roles_without_names(table: Table) -> dict[str, Role]:
    names, columns = list(table.sample.columns), list(table.sample.columns.values())
    first, width = columns[0][present(columns[0])], len(columns) - (not present(columns[-1]).any())
    if first.dtype == object:
        return {}
    for position, electrodes in BRAINFLOW_ELECTRODES.items():
        if (
            width - position in (1, 2)
            and is_epoch(columns[position])
            and np.all((first >= 0) & (first < 256))
        ):
            roles = [Role.COUNTER, *[Role.BIOSIGNAL] * electrodes]
            roles += [Role.AUXILIARY] * (position - len(roles)) + [Role.TIME, Role.EVENT]
            return dict(zip(names, roles, strict=False))
    steps = np.diff(first)
    if len(first) < _ENOUGH_ROWS or counters.wraps(first):
        return {}
    if counters.counts(first, 0.95) and not is_epoch(first) and np.sum(steps < 0) == 0:
        return {names[0]: Role.ROW}
    even = np.all(steps > 0) and np.mean(np.abs(steps - np.median(steps)) < 0.3 * np.median(steps)) > 0.95
    return {names[0]: Role.TIME} if even else {}


def _settle_signals(roles: dict[str, Role], table: Table) -> None:
    """Roles that hold only beside others: a lone ``battery`` or ``state`` column is what the file is about."""
    sample = table.sample.columns
    electrodes = Role.BIOSIGNAL in roles.values()
    if not electrodes:
        roles |= {
            name: Role.SIGNAL
            for name, role in roles.items()
            if role is Role.AUXILIARY and name not in table.roles
        }
    if table.name or any(role in SIGNALS for role in roles.values()):
        return
    numeric = [name for name in roles if sample[name].dtype != object and present(sample[name]).any()]
    for fallback in (
        [name for name in numeric if VALUE.fullmatch(words(name))],
        [name for name in numeric if roles[name] is Role.HEALTH],
        [name for name in numeric if roles[name] is Role.KEY and not words(name).endswith("id")][-1:],
        [name for name in roles if VALUE.fullmatch(words(name)) and Role.KEY in roles.values()],
    ):
        if fallback:
            roles |= dict.fromkeys(fallback, Role.SIGNAL)
            return


def _find_time(roles: dict[str, Role], table: Table) -> list[str]:
    sample = table.sample.columns
    kinds = {name: kind_of(name, sample[name]) for name, role in roles.items() if role is Role.TIME}

    def rank(name: str) -> tuple[bool, ...]:
        constant = bool(np.all(sample[name][1:] == sample[name][:-1]))
        return kinds[name] is None, constant, role_of(name) is not Role.TIME, kinds[name] == "time of day"

    ranked = sorted(kinds, key=rank)
    days = [name for name in ranked if kinds[name] == "date" and not _has_time_of_day(sample[name])]
    within = [name for name in ranked if kinds[name] == "time of day"]
    if ranked and ranked[0] in days + within:
        others = [name for name in ranked if name not in days + within and not any(rank(name)[:2])]
        return others[:1] or days[:1] + within[:1]
    return ranked[:1]


def _has_time_of_day(column: Column) -> bool:
    return any(re.search(r"\d:\d\d", text) and "00:00" not in text for text in column[present(column)][:32])


def _rises(values: Column) -> bool:
    steps = np.diff(values)
    if not len(steps):
        return bool(values[0] == 0 or is_epoch(values))
    return bool(np.mean(steps > 0) > 0.9 or is_epoch(values))


def _restless(values: Column) -> bool:
    """Whether the values move as a measurement does, and not as codes do."""
    return (
        bool(np.mean(values[1:] != values[:-1]) > 0.5 and len(np.unique(values)) > 32)
        if len(values) > 32
        else False
    )


def _can_count(column: Column, keyed: bool) -> bool:
    # In a keyed log, one counter may serve all streams or each its own.
    if keyed or column.dtype == object:
        return False
    return len(column) < _ENOUGH_ROWS or counters.counts(column, 0.45)
