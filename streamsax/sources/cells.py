"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError
from streamsax.sources.table import Column

NULLS = frozenset(
    ["", "?", "-", "--", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "null", "NULL", "Null", "None", "\\N"]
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

    def typed(self, cells: Sequence[str], share: float) -> Column:
        """Numbers, if at least this share of the cells that hold anything are numbers, and else text."""
        values, text = self.numbers(cells)
        count = np.count_nonzero(~np.isnan(values))
        return values if not text or (count and count >= share * (count + len(text))) else as_text(cells)


def as_text(cells: Iterable[str]) -> Column:
    return np.array([None if cell in NULLS else cell for cell in cells], object)


def numerals_of(rows: Sequence[Sequence[str]], separator: str, decimal: str | None) -> Numerals:
    """Find the decimal mark from the numbers that can be read only one way."""
    if decimal is not None:
        return Numerals(decimal, certain=True)
    shown, doubtful = set(), {}
    for row in rows:
        for position, cell in enumerate(row):
            if len(cell) <= _LONGEST and (match := _DECIMAL.fullmatch(cell)):
                if _EITHER_WAY.fullmatch(cell):
                    doubtful[match[1], position] = cell
                elif cell.count(match[1]) == 1:
                    shown.add(match[1])
        if len(shown) == 2:
            return Numerals()
    if shown:
        return Numerals(shown.pop(), certain=True)
    for (mark, position), cell in doubtful.items():
        # Among whole numbers, 1,234 may be the largest or the smallest of them.
        whole = any(row[position].lstrip("-").isdigit() for row in rows if position < len(row))
        if whole and (mark == "," or separator == ";"):
            raise InputError(
                f"{cell!r} may have decimals or thousands: pass --decimal point or --decimal comma"
            )
    return Numerals("," if any(mark == "," for mark, _ in doubtful) else ".")


def present(column: Column) -> Column:
    """Which of a column's cells hold something."""
    return np.not_equal(column, np.array(None)) if column.dtype == object else np.isfinite(column)
