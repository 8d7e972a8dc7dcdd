"""Delimited text: CSV and its kin.

DuckDB reads each large block of regular rows. The csv module reads the rest: what trickles from a pipe,
and any block with a comment, a word among the numbers or a fault, for it can name the line.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from streamsax.core.errors import InputError
from streamsax.sources.cells import NULLS, as_text
from streamsax.sources.dialect import Dialect, is_comment, is_value, sniff, stated_rate
from streamsax.sources.duck import read_ahead
from streamsax.sources.layout import Choices
from streamsax.sources.roles import VALUE, Role, words
from streamsax.sources.table import Batch, Column, Notes, Table, Want
from streamsax.sources.text import Block, Text

SNIFF_BYTES = 1 << 17
MAX_COLUMNS = 16_384


def tables(text: Text, choices: Choices, notes: Notes) -> list[Table]:
    dialect = sniff(text.head.lines(SNIFF_BYTES), choices.decimal)
    notes.add(
        "lines above the table", "a title or comments", sum(bool(line.strip()) for line in dialect.preamble)
    )
    table = table_of(text, dialect, notes)
    table.rate = stated_rate([*dialect.preamble, *dialect.header[:1]])
    stated = re.search(r"number of channels\W+(\d{1,4})", "".join(dialect.preamble), re.I)
    if stated and not dialect.header and len(dialect.names) > int(stated[1]) + 1:
        # The older OpenBCI GUI: a counter, the electrodes, other sensors, then times.
        others = [
            name
            for name in dialect.names[int(stated[1]) + 1 :][:3]
            if table.sample.columns[name].dtype != object
        ]
        table.roles = {dialect.names[0]: Role.COUNTER} | dict.fromkeys(others, Role.AUXILIARY)
    return [table]


def table_of(text: Text, dialect: Dialect, notes: Notes) -> Table:
    if len(dialect.names) > MAX_COLUMNS:
        raise InputError(
            f"it has {len(dialect.names):,} columns, over the limit of {MAX_COLUMNS:,}. Each row must be a frame"
        )

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        blocks = (block.after(dialect.skip) if block.line == 1 else block for block in text.blocks())
        for block, batch in read_ahead(blocks, dialect, wants, ahead=not text.live):
            yield batch or _Lines(dialect, notes, text.live).read(block, wants)

    sample = _sample(text.head.after(dialect.skip), dialect)
    if not sample.rows:
        raise InputError("it has a header, but no rows of numbers")
    return Table(sample, batches, has_header=bool(dialect.header), complete=text.complete)


def _sample(block: Block, dialect: Dialect) -> Batch:
    """The first block, with each column as numbers if most of it is."""
    start = replace(block, data="".join(block.lines(1 << 14)).encode())
    first = _Lines(dialect, Notes(), lenient=True).read(start, dict.fromkeys(dialect.names, Want.EITHER))
    wants = {
        name: Want.TEXT if column.dtype == object else Want.EITHER for name, column in first.columns.items()
    }
    [(_, batch)] = read_ahead(iter([block]), dialect, wants, ahead=False)
    batch = batch or _Lines(dialect, Notes(), lenient=True).read(block, wants)
    if not batch.rows:
        _Lines(dialect, Notes(), lenient=False).read(block, wants)
    for name, column in batch.columns.items():
        if column.dtype == object:
            cells, share = [cell or "" for cell in column], 0.0 if VALUE.fullmatch(words(name)) else 0.5
            # Times are all different, and slow to fail as numbers.
            if dialect.numerals.typed(cells[:: len(cells) // 500 + 1], share).dtype != object:
                batch.columns[name] = dialect.numerals.typed(cells, share)
    return batch


class _Lines:
    """Reads a block line by line. A pipe is lenient: it counts a bad line, where a file stops at it."""

    def __init__(self, dialect: Dialect, notes: Notes, lenient: bool) -> None:
        self._dialect, self._notes, self._lenient = dialect, notes, lenient

    def read(self, block: Block, wants: Mapping[str, Want]) -> Batch:
        numbers, rows = self._rows(block)
        cells = dict(zip(self._dialect.names, zip(*rows, strict=True), strict=False))
        columns = {
            name: self._column(name, want, cells.get(name, ()), numbers) for name, want in wants.items()
        }
        return Batch(len(rows), columns, block.progress)

    def _fault(self, kind: str, line: int, fault: str) -> None:
        if not self._lenient:
            raise InputError(f"line {line:,} {fault}")
        self._notes.add(kind, f"line {line:,} {fault}")

    def _rows(self, block: Block) -> tuple[list[int], list[list[str]]]:
        lines, width = block.lines(), len(self._dialect.names)
        self._notes.add("comment lines", "among the rows", sum(map(is_comment, lines)))
        numbers: list[int] = []
        rows: list[list[str]] = []
        line, shortest, empty = block.line - 1, width, 0
        try:
            for end, row in self._dialect.rows(lines):
                first, line = line + 1, block.line + end - 1
                if line > first and "".join(lines[first - block.line : end]).count('"') % 2:
                    self._fault("damaged rows", first, "opens a quote that is never closed")
                elif not any(map(_has_digit, row)) and not self._is_missing_frame(row, line, lines[end - 1]):
                    empty += not any(row) and not is_comment(lines[end - 1])
                elif self._is_header(row, line):
                    continue
                elif any(cell.strip(",") for cell in row[width:]):
                    fault = f"has {len(row)} cells, but the table has {width} columns: {lines[end - 1].strip()[:60]!r}"
                    self._fault("damaged rows", line, fault)
                elif len(row) < shortest and end == len(lines) and not lines[-1].endswith(("\n", "\r")):
                    self._notes.add(
                        "the last line", f"the file is truncated: it has {len(row)} of {width} cells"
                    )
                elif len(row) * 2 <= width + (width == 2) and not any(map(is_value, row)):
                    self._notes.add("lines of text", f"the first is line {line:,}")
                else:
                    shortest = min(shortest, len(row))
                    numbers.append(line)
                    rows.append(row if len(row) == width else (row + [""] * width)[:width])
        except csv.Error as error:
            self._fault("damaged rows", line + 1, f"cannot be read: {error}")
        self._notes.add("empty rows", "they hold nothing", empty)
        return numbers, rows

    def _is_missing_frame(self, row: list[str], line: int, text: str) -> bool:
        """Whether a row without a digit still stands for a frame, as ``NaN,NaN`` does. Words are counted."""
        if not any(row):
            return text.strip() == '""'
        if any(self._dialect.numerals.number(cell) is not None for cell in row if cell) and set(row) - {
            "-",
            "--",
            "",
        }:
            return True
        if not self._is_header(row, line):
            self._notes.add("lines of text", f"the first is line {line:,}")
        return False

    def _is_header(self, row: list[str], line: int) -> bool:
        header = self._dialect.header
        if not header or (row[-1] not in header and row[0] not in header) or is_value(row[-1]):
            return False
        if row == header:
            self._notes.add("repeated headers", f"the first is line {line:,}")
            return True
        if len(set(row) & set(header) - NULLS) > 1 and not any(map(is_value, row)):
            raise InputError(
                f"line {line:,} starts a table with other columns: save each table in its own file"
            )
        return False

    def _column(self, name: str, want: Want, cells: Sequence[str], numbers: list[int]) -> Column:
        if want in (Want.TEXT, Want.DATE):
            return as_text(cells)
        if want is Want.EITHER:
            return self._dialect.numerals.typed(cells, 1.0)
        values, text = self._dialect.numerals.numbers(cells)
        for row in text:
            where = f"has {cells[row][:40]!r} in column {name!r}"
            if want is Want.NUMBER and _has_digit(cells[row]) and not cells[row].startswith("#"):
                self._fault(
                    "damaged numbers, taken as missing", numbers[row], f"{where}, which is not a number"
                )
            else:
                self._notes.add("words among the numbers, taken as missing", f"line {numbers[row]:,} {where}")
        return values


_has_digit = re.compile(r"\d").search
