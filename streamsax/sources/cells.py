"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError
from streamsax.sources.roles import VALUE, words
from streamsax.sources.table import Column

NULLS = frozenset(
    ["", "?", "-", "--", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "Null", "None", "\\N"]
)

WORDS = "words among the numbers, taken as missing"
ASK_DECIMAL = (
    "may have decimals or thousands: pass --decimal point if 1,234 is over a thousand, "
    "or --decimal comma if 1.234 is"
)

_DECORATION = re.compile(r"^'|(?<=\d)[ '\u2019](?=\d{3}(?!\d))|\s?(%|°[CF]?)$")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_OTHER = {".": ",", ",": "."}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[-+]?[\d.,]*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
_LONGEST = 400


@dataclass(frozen=True)
class Numerals:
    """How a file writes its numbers."""

    decimal: str = "."
    certain: bool = False
    """Whether the file has shown its decimal mark, so that the other one must group thousands."""

    def number(self, cell: str) -> float | None:
        """The cell's value: NaN if it is a null, and None if it is text.

        >>> Numerals(",", certain=True).number("1.234"), Numerals().number("2,5"), Numerals().number("on")
        (1234.0, 2.5, None)
        """
        if cell in NULLS:
            return math.nan
        if len(cell) > _LONGEST:
            return None
        if self.decimal == "." or "." not in cell:
            try:
                return float(cell.replace(self.decimal, "."))
            except ValueError:
                pass
        cell = _DECORATION.sub("", unicodedata.normalize("NFKC", cell)).replace("\u2212", "-")
        if _EITHER_WAY.fullmatch(cell):
            cell = cell.replace(_OTHER[self.decimal], "") if self.certain else cell
        else:
            for decimal, grouped in _GROUPED.items():
                if grouped.fullmatch(cell):
                    cell = cell.replace(_OTHER[decimal], "")
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return None

    def numbers(self, cells: Sequence[str]) -> tuple[Floats, list[int]]:
        """The cells' values, and the positions of those that are text."""
        if self.decimal == ".":
            try:
                return np.fromiter(map(float, cells), np.float64, len(cells)), []
            except ValueError:
                pass
        known = {cell: self.number(cell) for cell in set(cells)}
        values = [known[cell] for cell in cells]
        return np.array(values, np.float64), [row for row, value in enumerate(values) if value is None]

    def for_column(self, cells: Sequence[str]) -> "Numerals":
        """A column may show further down that it has the other decimal mark, and then 1,234 has it too."""
        other = _OTHER[self.decimal]
        if other in "".join(cells):
            shown = {_mark_shown_by(cell) for cell in set(cells)} - {None}
            if shown == {other}:
                return Numerals(other, certain=True)
            if other in shown:  # Both marks make decimals here, so neither groups thousands.
                return Numerals(other)
        return self

    def doubtful(self, cells: Sequence[str]) -> list[int]:
        """The positions of cells such as 1,234, if the file has shown no decimal mark."""
        if self != Numerals() or "," not in "".join(cells):
            return []
        return [row for row, cell in enumerate(cells) if "," in cell and _EITHER_WAY.fullmatch(cell)]

    def typed(self, cells: Sequence[str], share: float) -> Column:
        """Numbers, if at least this share of the cells that hold anything are numbers, and else text."""
        # Times are all different, and slow to fail as numbers, so a few cells are tried first.
        if len(cells) > 1000 and self.typed(cells[:: len(cells) // 500], share).dtype == object:
            return as_text(cells)
        values, text = self.numbers(cells)
        count = np.count_nonzero(~np.isnan(values))
        return values if not text or (count and count >= share * (count + len(text))) else as_text(cells)

    def guessed(self, name: str, cells: Sequence[str]) -> Column:
        """Numbers, if most of the cells are. A log's column of readings may be mostly words."""
        return self.typed(cells, 0.0 if VALUE.fullmatch(words(name)) else 0.5)


def as_text(cells: Iterable[str]) -> Column:
    return np.array([None if cell in NULLS else cell for cell in cells], object)


def numerals_of(rows: Sequence[Sequence[str]], separator: str, decimal: str | None) -> Numerals:
    """Find the decimal mark from the numbers that can be read only one way."""
    if decimal is not None:
        return Numerals(decimal, certain=True)
    columns = list(zip_longest(*rows, fillvalue=""))
    shown = [{mark for cell in column if (mark := _mark_shown_by(cell))} for column in columns]
    marks = set().union(*shown)
    numerals = Numerals(min(marks), certain=True) if len(marks) == 1 else Numerals()
    for column, own in zip(columns, shown, strict=True):
        cell = next(filter(_EITHER_WAY.fullmatch, column), None)
        if cell is None or cell[-4] in own or (numerals.certain and cell[-4] not in marks):
            continue
        # Only this column can say whether its 1,234 is a fraction: another's may be written otherwise.
        if (cell[-4] == "," or separator == ";") and _may_be_thousands(column, cell[-4], bool(marks)):
            raise InputError(f"{cell!r} {ASK_DECIMAL}")
        if cell[-4] == "," and not marks:
            numerals = Numerals(",")
    return numerals


def _mark_shown_by(cell: str) -> str | None:
    match = _DECIMAL.fullmatch(cell) if len(cell) <= _LONGEST else None
    return match[1] if match and cell.count(match[1]) == 1 and not _EITHER_WAY.fullmatch(cell) else None


def _may_be_thousands(column: Sequence[str], mark: str, has_fractions: bool) -> bool:
    """Whether the column has whole numbers too. In a file with fractions, 1,234 beside 2 is one of them."""
    whole = re.compile(r"\d{3}" if has_fractions else r"-?\d+")
    grouped = _GROUPED[_OTHER[mark]]
    return any(
        whole.fullmatch(cell) or (grouped.fullmatch(cell) and not _EITHER_WAY.fullmatch(cell))
        for cell in column
    )


def present(column: Column) -> Column:
    """Which of a column's cells hold something."""
    return np.not_equal(column, np.array(None)) if column.dtype == object else np.isfinite(column)
