"""Which columns of a long log say whose reading a row holds."""

import numpy as np

from streamsax.core.arrays import Floats, Ints
from streamsax.core.errors import InputError
from streamsax.sources.roles import Role, words
from streamsax.sources.table import Column, Table

# A stream's name runs from the general to the particular.
_FIRST = ("measurement", "model")
_LAST = ("field", "metric", "variable", "parameter")
_FEW_ROWS = 8


def group(columns: list[Column], rows: int) -> tuple[list[tuple[object, ...]], Ints]:
    """The distinct rows of these columns in order of appearance, and each row's place among them."""
    cells = [(column if column.dtype == object else np.nan_to_num(column)).tolist() for column in columns]
    places: dict[tuple[object, ...], int] = {}
    keys = zip(*cells, strict=True) if cells else [()] * rows
    found = np.array([places.setdefault(key, len(places)) for key in keys], np.int64)
    return list(places), found


def find_keys(roles: dict[str, Role], table: Table, times: Floats | None) -> list[str]:
    if table.sample.times is not None or table.settled:
        return [name for name, role in table.roles.items() if role is Role.KEY]
    sample, rows = table.sample.columns, table.sample.rows
    keys = [name for name, role in roles.items() if role is Role.KEY]
    others = [name for name, role in roles.items() if role is Role.IDENTITY]
    others += [name for name, role in roles.items() if role is Role.TEXT and sample[name].dtype == object]
    others += [name for name, role in roles.items() if role is Role.LABEL and sample[name].dtype == object]
    distinct = {name: len(group([sample[name]], rows)[0]) for name in others}
    if "_field" in sample:  # InfluxDB: every other text column is a tag.
        keys += [name for name in others if not name.startswith("_") and name != "result"]
    else:
        early = rows < _FEW_ROWS and not table.complete
        repeating = [name for name in others if distinct[name] <= 0.9 * rows or early]
        keys += [
            name
            for name in others
            if words(name) == "id"
            and (keys or (name in repeating and not _numbers_rows(sample[name], early)))
        ]
        for name in repeating:
            if name not in keys and distinct[name] > 1 and _untangles(name, keys, table, times):
                keys.append(name)
        unsure = [name for name in repeating if roles[name] is not Role.LABEL and words(name) != "id"]
        if not keys and not (keys := _by_name_alone(unsure, roles, table, early)):
            _refuse_if_ambiguous(unsure, distinct, roles, table)
    return sorted(
        keys, key=lambda name: (words(name) not in _FIRST, words(name) in _LAST, list(sample).index(name))
    )


def _numbers_rows(ids: Column, early: bool) -> bool:
    """Whether a pipe's first ids are 0 or 1, and count on."""
    return early and ids.dtype != object and ids[0] <= 1 and bool(np.all(np.diff(ids) == 1))


def _untangles(name: str, keys: list[str], table: Table, times: Floats | None) -> bool:
    """Whether splitting by this column too does away with times that stand still or go back."""
    if times is None:
        return False

    def tangles(names: list[str]) -> int:
        _, places = group([table.sample.columns[key] for key in names], len(times))
        order = np.argsort(places, kind="stable")
        steps = np.diff(times[order])[np.diff(places[order]) == 0]
        return int(min(np.sum(steps <= 0), np.sum(steps >= 0)))

    return tangles([*keys, name]) * 4 < tangles(keys)


def _alternates(column: Column) -> bool:
    return len(column) > 1 and bool(np.mean(column[1:] != column[:-1]) > 0.4)


def _by_name_alone(names: list[str], roles: dict[str, Role], table: Table, early: bool) -> list[str]:
    """An identifier that changes from row to row. A pipe's first rows may be too few to show that."""
    sample = table.sample.columns
    return [
        name
        for name in names
        if (roles[name] is Role.IDENTITY and (_alternates(sample[name]) or early))
        or (early and not table.has_header and name == "0")
    ][:1]


def _refuse_if_ambiguous(
    names: list[str], distinct: dict[str, int], roles: dict[str, Role], table: Table
) -> None:
    if sum(role in (Role.SIGNAL, Role.BIOSIGNAL) for role in roles.values()) != 1:
        return
    for name in names:
        column = table.sample.columns[name]
        if _alternates(column) and distinct[name] * 3 <= len(column) and all(column):
            raise InputError(f"column {name!r} may name several streams: pass --key {name}, or --key none")
