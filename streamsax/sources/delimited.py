"""Delimited text: CSV and its kin.

DuckDB reads each large block of regular rows. The csv module reads the rest: what trickles from a pipe,
and any block with a comment, a word among the numbers or a fault, for it can name the line.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from streamsax.core.errors import InputError
from streamsax.sources import headsets
from streamsax.sources.cells import ASK_DECIMAL, WORDS, Numerals, as_text
from streamsax.sources.choices import Choices
from streamsax.sources.dialect import Dialect, Row, is_comment, is_null, is_value, sniff, stated_rate
from streamsax.sources.duck import read_ahead
from streamsax.sources.table import Batch, Column, Notes, Table, Want
from streamsax.sources.text import Block, Text

SNIFF_BYTES = 1 << 17
MAX_COLUMNS = 16_384
_OPEN_QUOTE = "opens a quote that is never closed"


def tables(text: Text, choices: Choices, notes: Notes) -> list[Table]:
    dialect = sniff(text.head.lines(SNIFF_BYTES), choices.decimal)
    notes.add(
        "lines above the table", "a title or comments", sum(bool(line.strip()) for line in dialect.preamble)
    )
    table = table_of(text, dialect, notes)
    table.rate = stated_rate([*dialect.preamble, *dialect.header[:1]])
    if not dialect.header:
        table.roles = headsets.openbci("".join(dialect.preamble), table.sample.columns)
    return [table]


def table_of(text: Text, dialect: Dialect, notes: Notes) -> Table:
    if len(dialect.names) > MAX_COLUMNS:
        raise InputError(f"it has {len(dialect.names):,} columns, over the limit of {MAX_COLUMNS:,}")

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        blocks = (block.after(dialect.skip) if block.line == 1 else block for block in text.blocks())
        lines = _Lines(dialect, notes, lenient=text.live)
        for read in read_ahead(blocks, dialect, wants, ahead=not text.live):
            yield read if isinstance(read, Batch) else lines.read(read, wants)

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
    [read] = read_ahead(iter([block]), dialect, wants, ahead=False)
    batch = read if isinstance(read, Batch) else _Lines(dialect, Notes(), lenient=True).read(block, wants)
    if not batch.rows:
        _Lines(dialect, Notes(), lenient=False).read(block, wants)
    for name, column in batch.columns.items():
        if column.dtype == object:
            batch.columns[name] = dialect.numerals.guessed(name, [cell or "" for cell in column])
    return batch


class _Lines:
    """Reads a block line by line. A pipe is lenient: it counts a bad line, where a file stops at it."""

    def __init__(self, dialect: Dialect, notes: Notes, lenient: bool) -> None:
        self._dialect, self._notes, self._lenient = dialect, notes, lenient
        self._numerals: dict[str, Numerals] = {}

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

    def _rows(self, block: Block) -> tuple[list[int], list[Row]]:
        """The rows that hold readings, each as wide as the table, and their line numbers."""
        lines, width = block.lines(), len(self._dialect.names)
        numbers: list[int] = []
        rows: list[Row] = []
        start, shortest = 0, width
        try:
            for end, row in self._dialect.rows(lines):
                number, text = block.line + start, "".join(lines[start:end])
                spans_lines, start = end > start + 1, end
                is_unended = not text.endswith(("\n", "\r"))
                if spans_lines and text.count(self._dialect.quote) % 2:
                    self._fault("damaged rows", number, _OPEN_QUOTE)
                elif kind := self._kind_of_other(row, text, number):
                    self._notes.add(kind, f"the first is line {number:,}")
                elif len(row) > width and any(cell.strip(",") for cell in row[width:]):
                    fault = f"has {len(row)} cells, but the table has {width} columns"
                    self._fault("damaged rows", number, f"{fault}: {text.strip()[:60]!r}")
                elif len(row) < shortest and is_unended:
                    self._notes.add("the last line", f"the file is truncated: {len(row)} of {width} cells")
                elif is_unended and (text.count(self._dialect.quote) % 2 or _is_half_a_number(row[-1])):
                    self._notes.add("the last line", "the file is truncated within its last cell")
                else:
                    shortest = min(shortest, len(row))
                    numbers.append(number)
                    rows.append(row if len(row) == width else (row + [""] * width)[:width])
        except csv.Error as error:
            is_open = lines[start].count(self._dialect.quote) % 2
            self._fault(
                "damaged rows", block.line + start, _OPEN_QUOTE if is_open else f"cannot be read: {error}"
            )
        return numbers, rows

    def _kind_of_other(self, row: Row, text: str, number: int) -> str | None:
        """What a row is, if it is no row of readings. ``NaN,NaN`` is one: it stands for a missing frame."""
        if row and row[0][:1].isdigit() and row[-1][-1:].isdigit() and len(row) == len(self._dialect.names):
            return None
        header, filled = self._dialect.header, [cell for cell in row if cell.strip(",")]
        if is_comment(text):
            return "comment lines"
        if not filled:
            # pandas writes a lone missing value so. Right after a title, it is an empty row.
            return None if text.strip() == '""' and number > self._dialect.skip + 1 else "empty rows"
        if row == header and not all(map(is_value, row)):
            return "repeated headers"
        if self._dialect.is_totals(text):
            return "rows of totals"
        if any(map(is_value, filled)) or (any(map(is_null, filled)) and set(filled) - {"-", "--"}):
            return None
        if len(set(filled) & set(header)) > 1:
            raise InputError(f"line {number:,} starts a table with other columns: save each in its own file")
        # A reading that is a damaged number, or a word such as "unavailable", keeps its place.
        worded = len(row) == len(self._dialect.names) and (
            len(filled) == len(row) == 1 or any(map(_has_digit, row))
        )
        return None if worded and number > self._dialect.skip + 1 and " " not in row[0] else "lines of text"

    def _column(self, name: str, want: Want, cells: Sequence[str], numbers: list[int]) -> Column:
        if want in (Want.TEXT, Want.DATE):
            return as_text(cells)
        if want is Want.EITHER:
            return self._dialect.numerals.typed(cells, 1.0)
        numerals = self._numerals[name] = self._numerals.get(name, self._dialect.numerals).for_column(cells)
        values, text = numerals.numbers(cells)
        for row in numerals.doubtful(cells)[:1]:
            self._fault(
                "doubtful numbers, taken to have decimals",
                numbers[row],
                f"has {cells[row]!r}, which {ASK_DECIMAL}",
            )
        for row in text:
            where = f"has {cells[row][:40]!r} in column {name!r}"
            if want is Want.NUMBER and _has_digit(cells[row]) and not is_null(cells[row]):
                self._fault(
                    "damaged numbers, taken as missing", numbers[row], f"{where}, which is not a number"
                )
            else:
                self._notes.add(WORDS, f"line {numbers[row]:,} {where}")
        return values


_is_half_a_number = re.compile(r"[-+]?\d+([.,]\d+)?[eE][-+]?").fullmatch
_has_digit = re.compile(r"\d").search
