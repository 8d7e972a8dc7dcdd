"""How a delimited file is written: its separator, decimal mark, header and what stands above that."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from streamsax.core.errors import InputError
from streamsax.sources import dates
from streamsax.sources.cells import NULLS, Numerals, numerals_of
from streamsax.sources.roles import Role, role_of
from streamsax.sources.table import column_names

COMMENTS = ("#", "%", "//")
ONE_COLUMN = "\x1f"
SPACED_COMMA = ", "
"""Between numbers that have decimal commas, as the OpenBCI GUI wrote them in many countries."""

_TOTALS = re.compile(
    r""""?(?: (grand\ |sub)?totals? | sum(me)? | gesamt | mean | average | avg | mittelwert | median | count
        | (min|max)(imum)? | st(d|andard)?\.?\ ?dev(iation)? | std ) [.:]?"?(?![^\t;|,\r\n])""",
    re.I | re.X,
)
_SEPARATORS = "\t;|,"
_NOT_COMMENTS = ("#N/A", "#DIV/", "#VALUE!", "#NUM!", "#REF!", "#NAME?")
_UNITS = re.compile(
    r"""[\[(].*[\])] | [munkhµμ]?(s|v|a|w|g|m|pa|hz|wh|bar) | sec | °?[cfk] | deg\ ?[cf]? | celsius | %(rh)?
        | percent | rpm | pp[mb] | lu?x | \w{1,3}/(s|min|h|m|l)[23²³]?
        | utc | (yy|dd|hh|mm)[-/.:ymdhs\ ]+ | -?""",
    re.I | re.X,
)
_RATE = re.compile(
    r"""(?: sampling | sampl\w{0,3}[ _]?(?:rate|freq\w*) | \bsrate | \bsfreq | \bfs | (?<![a-z]\ )\brate )
        (?:[ _]?[(\[]?hz[)\]]?)? [\s:=,;"]{1,6} (?:eeg_)? (\d+(?:\.\d+)?) (?![\d.])
        \ ?(khz|hz|sps|(?!\ ?[a-z]))""",
    re.I | re.X,
)
_MAX_ROWS = 300

Row = list[str]


@dataclass
class Dialect:
    separator: str
    names: list[str] = field(default_factory=list)
    skip: int = 0
    """Lines before the rows."""
    numerals: Numerals = field(default_factory=Numerals)
    header: Row = field(default_factory=list)
    preamble: list[str] = field(default_factory=list)
    quote: str = '"'
    starts_with_text: bool = False
    """Whether the first column holds names, of which ``total`` or ``max`` may be one."""

    def is_totals(self, line: str) -> bool:
        if not _TOTALS.match(line):
            return False
        return not self.starts_with_text or not all(cell.strip() for cell in line.split(self.separator))

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[int, Row]]:
        """Each row's cells, with the count of lines up to its end. Comments give no cells."""
        lines = ("" if is_comment(line) else line for line in lines)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        delimiter = "\t" if self.separator == SPACED_COMMA else self.separator
        if self.separator == SPACED_COMMA:
            lines = (line.replace(SPACED_COMMA, delimiter) for line in lines)
        reader = csv.reader(lines, delimiter=delimiter, quotechar=self.quote, skipinitialspace=True)
        for row in reader:
            yield reader.line_num, list(map(str.strip, row))


def is_comment(line: str) -> bool:
    return line.startswith((*COMMENTS, "sep=", "```")) and not line.startswith(_NOT_COMMENTS)


def is_null(cell: str) -> bool:
    return cell in NULLS or cell.startswith(_NOT_COMMENTS)


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    if cell in NULLS:
        return False
    return Numerals().number(cell) is not None or dates.is_date(cell) or dates.is_time_of_day(cell)


def has_a_row(line: str) -> bool:
    """Whether a line looks like readings, and not like a title or a header."""
    spaced = line.split()
    cells = re.split(r"[\t;|,]", line.strip()) + (spaced if len(spaced) == 2 else spaced[:1])
    return not is_comment(line) and any(is_value(cell.strip(' "')) for cell in cells)


def stated_rate(lines: Iterable[str]) -> float | None:
    """The rate that a title or a comment gives.

    >>> stated_rate(["%Sample Rate = 250 Hz"]), stated_rate(["samples:2025, sampling rate:eeg_128;mot_64"])
    (250.0, 128.0)
    """
    for line in lines:
        match = _RATE.search(line[:4096]) or re.match(r"time:(\d+)(hz)", line, re.I)
        if match and 0 < float(match[1]) < 1e6:
            return float(match[1]) * (1000 if match[2].lower() == "khz" else 1)
    return None


def sniff(lines: list[str], decimal: str | None) -> Dialect:
    lines = lines[: sum(map(is_comment, lines)) + _MAX_ROWS]
    dialect = _sniff_with(_separator(lines), lines, decimal)
    body = lines[dialect.skip :]
    if dialect.separator == "," and decimal != "." and len(dialect.header) < 2:
        # Rows such as 21,5 are one column if a lone heading, a whole number or the user says so.
        pairs = all(re.fullmatch(r"\s*([-+]?\d+(,\d+)?)?\s*", line) for line in body)
        whole = any(line.strip() and "," not in line for line in body[:-1])
        headed = dialect.skip and not is_comment(lines[dialect.skip - 1])
        if pairs and (whole or headed or decimal):
            return _sniff_with(ONE_COLUMN, lines, decimal)
    named = any(line.count(",") + 1 == len(dialect.header) for line in body[:1])
    if dialect.separator == "," and decimal != "." and not named and _has_spaced_decimals(body):
        return _sniff_with(SPACED_COMMA, lines, decimal)
    return dialect


def _has_spaced_decimals(lines: list[str]) -> bool:
    """Whether the rows are like ``7, 1,5, -2,5``."""
    rows = [row for _, row in _split(SPACED_COMMA, lines)]
    split = [[cell for cell in row if "," in cell] for row in rows]
    decimals = all(re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", cell, re.I) for row in split for cell in row)
    return decimals and 2 * sum(len(row) > 1 for row in split) > len(rows)


def _split(separator: str, lines: list[str]) -> list[tuple[int, Row]]:
    try:
        return [(end, row) for end, row in Dialect(separator).rows(lines) if any(row)]
    except csv.Error as error:
        raise InputError(f"it cannot be read as delimited text: {error}") from None


def _separator(lines: list[str]) -> str:
    """The one that sets free the most numbers and times."""
    lines = [line for line in lines if not is_comment(line) and re.search(r"\d|nan", line, re.I)][-30:]

    def values(separator: str) -> int:
        if separator != ONE_COLUMN and sum(separator in line.strip() for line in lines) * 2 < len(lines):
            return 0
        return sum(is_value(cell) for _, row in _split(separator, lines) for cell in row[:200])

    best = max([*_SEPARATORS, ONE_COLUMN], key=values)
    # Spaces also stand within dates and names, so they must account for all else.
    words = [cell for _, row in _split(" ", lines) for cell in row[:200] if not is_value(cell)]
    mixed = sum(any(mark in word for mark in _SEPARATORS) for word in words) * 2 > len(lines)
    if values(" ") > values(best) and not mixed and (best != "\t" or not values(best)):
        return ONE_COLUMN if all(dates.is_date(line.strip()) for line in lines) else " "
    return best if values(best) and any(best in line for line in lines) else ONE_COLUMN


class _Shape:
    """What the rows are like, told from the last of them, since the first may be anything."""

    def __init__(self, rows: list[Row]) -> None:
        rows = [row for row in rows if any(map(is_value, row))][-30:]
        self.width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
        columns = [
            [row[at] for row in rows if at < len(row) and not is_null(row[at])] for at in range(self.width)
        ]
        self.numeric = [
            at for at, cells in enumerate(columns) if sum(map(is_value, cells)) * 2 > len(cells) - 1 >= 0
        ]

    def balance(self, row: Row) -> int:
        """Values less words, in the columns that hold values."""
        cells = [row[at] for at in self.numeric if at < len(row) and not is_null(row[at])]
        return 2 * sum(map(is_value, cells)) - len(cells)

    def fits(self, row: Row) -> bool:
        return self.balance(row) > 0 and len(row) * 2 > min(self.width, len(self.numeric) + 1)

    def could_head(self, row: Row) -> bool:
        reaches = len(row) > max(self.numeric, default=0) - (len(self.numeric) > 2)
        filled = sum(map(bool, row)) * 2 >= len(self.numeric)
        return reaches and filled and self.balance(row) < 0 and not any(map(dates.is_date, row))


def _sniff_with(separator: str, lines: list[str], decimal: str | None) -> Dialect:
    numbered = _split(separator, lines)
    ends, rows = [end for end, _ in numbered], [row for _, row in numbered]
    if not any(is_value(cell) for row in rows for cell in row):
        raise InputError(f"it has no rows of numbers: it starts {''.join(lines[:1]).strip()[:40]!r}")
    shape = _Shape(rows)
    # A lone date or number may be part of a title, so rows start where several follow each other.
    fits = list(map(shape.fits, rows))
    first = next((at for at in range(len(rows)) if all(fits[at : at + 3])), len(rows))
    heading = _heading(rows, first, shape)
    if heading is not None:
        header, skip = rows[heading], ends[heading]
        preamble = lines[: skip - 1]
    else:
        full = [at for at in range(first) if len(rows[at]) >= shape.width and shape.balance(rows[at]) >= 0]
        start = next((at for at in full if is_value(rows[at][0]) or is_null(rows[at][0]) or fits[at]), first)
        skip = ends[start] - 1 if start < len(rows) else 0
        preamble = lines[:skip]
        header = _header_in(preamble, separator, shape.width)
    body = [row for end, row in numbered if end > skip]
    if len(header) == shape.width - 1 > 0 and _has_row_names(body[:5]):
        header = ["", *header]  # R leaves its row names without a heading.
    names = column_names(header or [""] * shape.width)
    numerals = numerals_of(body, separator, decimal)
    return Dialect(
        separator, names, skip, numerals, header, preamble, starts_with_text=0 not in shape.numeric
    )


def _has_row_names(rows: list[Row]) -> bool:
    if not all(row[0].isdecimal() and len(row[0]) < 10 and row[-1] for row in rows):
        return False
    return all(int(row[0]) == int(rows[0][0]) + at for at, row in enumerate(rows))


def _heading(rows: list[Row], first: int, shape: _Shape) -> int | None:
    """Which row names the columns: the last that could, unless that one gives their units."""
    above = [at for at in range(first) if shape.could_head(rows[at])]
    if not above and 0 < first < len(rows) and _splits_decimals(rows[first - 1], rows[first]):
        return first - 1
    if not above:
        numbered = [
            at
            for at in (first - 1, first)
            if 0 <= at < len(rows) - 1 and _numbers_columns(*rows[at : at + 2])
        ]
        return numbered[0] if numbered else None
    last = above[-1]
    # Data loggers follow the names with rows of units and of methods.
    alike = [at for at in above if at > last - 3 and len(rows[at]) == len(rows[last]) and all(rows[at])]
    if timed := [at for at in alike if len(rows[at][0]) > 3 and role_of(rows[at][0]) is Role.TIME]:
        last = timed[0] if len(timed) == 1 and not all(rows[last]) else last
    units = all(map(_UNITS.fullmatch, rows[last]))
    return (
        last - 1
        if units and shape.width > 1 and last - 1 in above and len(rows[last - 1]) >= len(rows[last])
        else last
    )


def _splits_decimals(header: Row, row: Row) -> bool:
    """Whether ``a,b`` heads ``1,5,2,5``. The rows are then too long, which is better refused than misread."""
    whole = all(cell.lstrip("-").isdigit() for cell in row)
    return whole and 1 < len(header) < len(row) <= 2 * len(header) and not any(map(is_value, header))


def _numbers_columns(row: Row, following: Row) -> bool:
    """Whether this is a header such as ``0,1,2`` or ``time,1,2,3``."""
    labelled = not is_value(row[0])
    numbers = row[labelled:]
    counted = any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
    fractions = any("." in cell for cell in following[labelled:])
    return counted and len(numbers) > 1 and (fractions or (labelled and is_value(following[0])))


def _header_in(preamble: list[str], separator: str, width: int) -> Row:
    """Names in the last comment, as NumPy writes them, or after ``labels:``, as Emotiv's TestBench does."""
    line = preamble[-1] if preamble else ""
    if labels := re.search(r"\blabels:([^,]*)", line):
        return labels[1].split()
    if line.startswith(COMMENTS) and not re.search("[=:]", line):
        # A first column may itself be headed "#".
        bare = "n" + line[1:] if line[1:2] == separator != " " else line.lstrip("#%/ ")
        for _, row in _split(separator, [bare]):
            if len(row) == width and not any(map(is_value, row)) and (width > 1 or " " not in row[0]):
                return row
    return []
