"""A column's role: what its name suggests, if its values bear that out."""

import re

import numpy as np

from streamsax.sources import counters, headsets
from streamsax.sources.cells import present
from streamsax.sources.clock import is_epoch, kind_of
from streamsax.sources.roles import MAYBE_COUNTER, Role, role_of, words
from streamsax.sources.table import Column, Table

ENOUGH_ROWS = 16
_CODES = 32
_PANDAS_INDEX = re.compile(r"unnamed 0( \d+)?")
_WHEN = re.compile(r"time|date|\b(at|ts|when|unnamed|created|recorded|received|logged)\b")
# Such as /muse/eeg, in each row of a log of OSC messages.
_OSC_ADDRESS = re.compile(r"(/[\w-]+){2,}")


def roles_in(table: Table) -> dict[str, Role]:
    roles = {name: _role(name, column, table) for name, column in table.sample.columns.items()}
    names = [name for name, role in roles.items() if not (name.startswith("Unnamed") and role is Role.ROW)]
    # A header of mere numbers, as pandas writes, says no more than none.
    if len(names) > 1 and all(name.isdigit() for name in names) and table.sample.times is None:
        roles |= _by_position(names, table)
    return roles | table.roles


def _role(name: str, column: Column, table: Table) -> Role:
    role, spelled, values = role_of(name), words(name), column[present(column)]
    if role is Role.BOOKKEEPING:
        return role
    if not len(values):
        # A dead electrode is still a channel, and events may be yet to come.
        nameless = not spelled or name.isdigit() or spelled.startswith("unnamed")
        unused = table.open_ended and table.complete
        return Role.EMPTY if nameless or unused or role in (Role.TIME, Role.KEY) else role
    if column.dtype == object:
        if role is not Role.PRIVATE and kind_of(name, column):
            return Role.TIME
        if not table.has_header and all(map(_OSC_ADDRESS.fullmatch, values[:100])):
            return Role.KEY
        return role if role in (Role.PRIVATE, Role.EVENT, Role.LABEL, Role.KEY, Role.IDENTITY) else Role.TEXT
    if role is Role.SIGNAL and len(table.sample.columns) > 1:
        return _of_unknown_name(spelled, values, table.has_header)
    return _of_numbers(role, spelled, values)


def _of_numbers(role: Role, spelled: str, values: Column) -> Role:
    fractions = bool(np.any(values != np.round(values)))
    if spelled == "epoch":
        return role if is_epoch(values) else Role.BOOKKEEPING
    if role is Role.TIME and len(spelled) <= 2 and spelled != "ts":
        return role if _rises(values) else Role.SIGNAL  # T is as often a temperature.
    if role in (Role.EVENT, Role.LABEL) and _is_restless(values):
        return Role.SIGNAL if role is Role.EVENT or spelled in ("state", "activity") else Role.BOOKKEEPING
    if role in (Role.KEY, Role.IDENTITY) and not spelled.endswith("id"):
        return (
            Role.SIGNAL if fractions or (_is_restless(values) and not counters.counts(values, 0.5)) else role
        )
    return Role.SIGNAL if spelled == "user" and fractions else role


def _of_unknown_name(spelled: str, values: Column, has_header: bool) -> Role:
    if counters.wraps(values):
        return Role.COUNTER
    if is_epoch(values) and (not has_header or _WHEN.search(spelled)):
        return Role.TIME
    if _PANDAS_INDEX.fullmatch(spelled):
        # Sorting, filtering and joining leave an index in any order.
        if np.all(values == np.round(values)) and (values.min() >= 0 or _rises(values)):
            return Role.ROW
        if _rises(values) or _rises(values[::-1]) or len(values) == 1:
            return Role.TIME
    if MAYBE_COUNTER.fullmatch(spelled) and (
        counters.counts(values) or (len(values) == 1 and spelled != "count")
    ):
        return Role.ROW
    return Role.SIGNAL


def _by_position(names: list[str], table: Table) -> dict[str, Role]:
    if known := headsets.brainflow({name: table.sample.columns[name] for name in names}):
        return known
    first = table.sample.columns[names[0]]
    if first.dtype == object:
        return {}
    first = first[present(first)]
    steps = np.diff(first)
    if len(first) < ENOUGH_ROWS or not np.all(steps > 0):
        return {}
    if counters.counts(first, 0.95) and not is_epoch(first):
        return {names[0]: Role.ROW}
    usual = np.median(steps)
    return {names[0]: Role.TIME} if np.mean(np.abs(steps - usual) < 0.3 * usual) > 0.95 else {}


def _rises(values: Column) -> bool:
    steps = np.diff(values)
    return is_epoch(values) or bool(np.mean(steps > 0) > 0.9 if len(steps) else values[0] == 0)


def _is_restless(values: Column) -> bool:
    """Whether the values move as a measurement does, and not as codes do."""
    return len(np.unique(values[:10_000])) > _CODES and bool(np.mean(values[1:] != values[:-1]) > 0.5)
