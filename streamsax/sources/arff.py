"""Weka's ARFF: delimited rows under a header that declares each column."""

import re

from streamsax.core.errors import InputError
from streamsax.sources.choices import Choices
from streamsax.sources.delimited import table_of
from streamsax.sources.dialect import Dialect, stated_rate
from streamsax.sources.roles import Role, role_of
from streamsax.sources.table import Notes, Table, column_names
from streamsax.sources.text import Text

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(.*)""", re.I)


def recognises(lines: list[str]) -> bool:
    return lines[0].lower().startswith(("@relation", "@attribute"))


def tables(text: Text, choices: Choices, notes: Notes) -> list[Table]:
    lines = [line.strip() for line in text.head.lines(1 << 20)]
    skip = next((at + 1 for at, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    attributes = [match for line in lines[:skip] if (match := _ATTRIBUTE.match(line))]
    if not attributes:
        raise InputError("it is truncated, or not ARFF: it needs @attribute lines and then @data")
    rows = [line for line in lines[skip : skip + 100] if line and not line.startswith("%")]
    if any(row.startswith("{") for row in rows) or any(
        match[4].lower() == "relational" for match in attributes
    ):
        raise InputError("sparse and relational ARFF are not read: save it with one frame a row")
    names = column_names(match[1] or match[2] or match[3] for match in attributes)
    separator = next((mark for mark in ",\t " if any(mark in row for row in rows)), ",")
    quote = '"' if any('"' in row for row in rows) else "'"
    table = table_of(text, Dialect(separator, names, skip, header=names, quote=quote), notes)
    table.rate = stated_rate(line for line in lines[:skip] if line.startswith("%"))
    for name, match in zip(names, attributes, strict=True):
        if match[4].startswith("{") and role_of(name) not in (Role.PRIVATE, Role.KEY):
            table.roles[name] = Role.LABEL
    return [table]
