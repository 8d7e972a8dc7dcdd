"""JSON Lines: an object or an array a row. A file that is one JSON array of rows is read too."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from streamsax.core.checks import MAX_CHANNEL_NAME, MAX_CHANNELS
from streamsax.core.errors import InputError
from streamsax.sources.cells import WORDS, Numerals, as_text
from streamsax.sources.choices import Choices
from streamsax.sources.dialect import is_value
from streamsax.sources.payloads import flatten, load_json
from streamsax.sources.table import Batch, Column, Notes, Table, Want, tidy
from streamsax.sources.text import Text

MAX_DOCUMENT_BYTES = 100 << 20
_BATCH_CELLS = 2_000_000
_NUMERALS = Numerals()
_ONLY_NUMBERS = {int, float, type(None)}

Row = dict[str, Any]


def recognises(lines: list[str]) -> bool:
    """A first line may be cut short, or be a program's greeting."""
    starts = [bool(re.match(r'\{\s*("|$)|\[\s*([-\d\[{]|null|$)', line)) for line in lines]
    return (starts[0] and not re.match(r"\[[^\[\]{]*\].", lines[0])) or sum(
        line[0] == "{" for line in lines
    ) * 2 > len(lines)


def tables(text: Text, choices: Choices, notes: Notes) -> list[Table]:
    document = _document(text)

    def batches(wants: Mapping[str, Want], notes: Notes = notes) -> Iterator[Batch]:
        if document is not None:
            yield from _batches(map(flatten, document), wants, 1.0, notes)
            return
        for block in text.blocks():
            yield from _batches(_rows(block.data, block.line, notes), wants, block.progress, notes)

    head = map(flatten, document) if document is not None else _rows(text.head.data, 1, faults := Notes())
    sample = next(_batches(head, {}, 0.0, Notes()))
    if not sample.rows:
        raise InputError("it has no JSON objects" + "".join(f"; {note}" for note in faults.found.values()))
    return [Table(sample, batches, complete=text.complete, open_ended=True)]


def _document(text: Text) -> list[Any] | None:
    """The rows of a file that is one JSON value, such as ``[...]`` or ``{"data": [...]}``."""
    lines = re.split(rb"[\r\n]+\s*", text.head.data.strip(), maxsplit=2)
    first = lines[0].strip()
    if (
        (text.live and not text.complete)
        or (len(lines) > 1 and first.endswith((b"}", b"]")))
        or first[:1] not in b"[{"
    ):
        return None
    if len(lines) > 1 and first[:1] == b"{" and lines[1].startswith(b"{") and b"[" not in first:
        return None
    data = bytearray()
    for block in text.blocks():
        data += block.data
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"one JSON value of over {MAX_DOCUMENT_BYTES >> 20} MB is too large: save it as JSON Lines"
            )
    value = load_json(bytes(data))
    if isinstance(value, dict):
        if rows := _indexed_rows(value):
            return rows
        lists = [item for item in value.values() if isinstance(item, list) and len(item) > 1]
        if (
            len(lists) == len(value) > 0
            and len(set(map(len, lists))) == 1
            and not isinstance(lists[0][0], dict | list)
        ):
            return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
        value = max((item for item in lists if isinstance(item[0], dict | list)), key=len, default=[value])
    return [row if isinstance(row, dict | list) else [row] for row in value] or [{}]


def _indexed_rows(value: Row) -> list[Row]:
    """Rows under their numbers or times, or columns of those, as pandas writes by default."""
    if not value or not all(isinstance(item, dict) for item in value.values()):
        return []
    inner = next(iter(value.values()))
    if inner and all(map(is_value, inner)) and len(inner) >= len(value) * all(map(is_value, value)):
        value = {index: {name: column.get(index) for name, column in value.items()} for index in inner}
    return [{"Unnamed: 0": index, **row} for index, row in value.items()] if all(map(is_value, value)) else []


def _rows(data: bytes, first: int, notes: Notes) -> Iterator[Row]:
    for number, line in enumerate(map(bytes.strip, data.splitlines()), first):
        if not line:
            continue
        try:
            value = load_json(line.rstrip(b","))
            if not isinstance(value, dict | list):
                raise InputError("it is no object or array")
            several = isinstance(value, list) and all(isinstance(item, dict | list) for item in value)
            yield from [flatten(row) for row in value] if several else [flatten(value)]
        except InputError as error:
            notes.add("damaged or truncated lines", f"the first is line {number:,}: {error}")


def _batches(
    rows: Iterable[Row], wants: Mapping[str, Want], progress: float, notes: Notes
) -> Iterator[Batch]:
    held: list[Row] = []
    fields: Row = {}
    for row in rows:
        held.append(row)
        fields.update(row)
        if len(fields) > MAX_CHANNELS:
            raise InputError(f"its rows have over {MAX_CHANNELS:,} different fields")
        if len(held) * len(fields) >= _BATCH_CELLS:
            yield _batch(held, fields, wants, progress, notes)
            held, fields = [], {}
    yield _batch(held, fields, wants, progress, notes)


def _batch(rows: list[Row], fields: Row, wants: Mapping[str, Want], progress: float, notes: Notes) -> Batch:
    names = {name: name for name in wants} | {
        tidy(field, MAX_CHANNEL_NAME) or "unnamed": field for field in fields
    }
    columns = {
        name: _column(name, [row.get(field) for row in rows], wants.get(name), notes)
        for name, field in names.items()
    }
    return Batch(len(rows), columns, progress)


def _column(name: str, values: list[Any], want: Want | None, notes: Notes) -> Column:
    if want not in (Want.TEXT, Want.DATE) and set(map(type, values)) <= _ONLY_NUMBERS:
        return np.array(values, np.float64)
    cells = ["" if value is None else _spelled(value) for value in values]
    if want in (Want.TEXT, Want.DATE):
        return as_text(cells)
    if want in (Want.NUMBER, Want.READING):
        numbers, words = _NUMERALS.numbers([{"True": "1", "False": "0"}.get(cell, cell) for cell in cells])
        if words:
            notes.add(WORDS, f"the first is {cells[words[0]][:40]!r} in field {name!r}", len(words))
        return numbers
    return _NUMERALS.typed(cells, 1.0) if want else _NUMERALS.guessed(name, cells)


def _spelled(value: Any) -> str:
    return str(value).removesuffix(".0") if type(value) is float else str(value).strip()
