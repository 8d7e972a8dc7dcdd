"""Which of a table's columns are signal, time, counter, markers and keys.

A name suggests a role (`roles`), the values confirm it (`evidence`), and the user's choices overrule both.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamsax.core.checks import MAX_CHANNELS
from streamsax.core.errors import InputError
from streamsax.sources import counters
from streamsax.sources.cells import present
from streamsax.sources.choices import Choices, matching
from streamsax.sources.clock import Clock, kind_of
from streamsax.sources.evidence import ENOUGH_ROWS, roles_in
from streamsax.sources.keys import find_keys
from streamsax.sources.roles import VALUE, Role, role_of, words
from streamsax.sources.table import Column, Table, Want

SIGNALS = (Role.SIGNAL, Role.BIOSIGNAL)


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


def lay_out(table: Table, choices: Choices) -> Layout:
    sample = table.sample.columns
    names = list(sample)

    def chosen(patterns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for pattern in patterns for name in matching(pattern, names)))

    roles = roles_in(table)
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
    if table.complete and not asked and not any(present(sample[name]).any() for name in signals):
        roles, signals = roles | dict.fromkeys(signals, Role.EMPTY), []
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


def _settle_signals(roles: dict[str, Role], table: Table) -> None:
    """Roles that hold only beside others: a lone ``battery`` or ``state`` is what the file is about."""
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
        return constant, role_of(name) is not Role.TIME, kinds[name] == "time of day"

    ranked = sorted(kinds, key=rank)
    days = [name for name in ranked if kinds[name] == "date" and not _has_time_of_day(sample[name])]
    within = [name for name in ranked if kinds[name] == "time of day"]
    if ranked and ranked[0] in days + within:
        others = [name for name in ranked if name not in days + within and not rank(name)[0]]
        return others[:1] or days[:1] + within[:1]
    return ranked[:1]


def _has_time_of_day(column: Column) -> bool:
    return any(re.search(r"\d:\d\d", text) and "00:00" not in text for text in column[present(column)][:32])


def _can_count(column: Column, keyed: bool) -> bool:
    # In a keyed log, one counter may serve all streams or each its own.
    if keyed or column.dtype == object:
        return False
    return len(column) < ENOUGH_ROWS or counters.counts_packets(column)
