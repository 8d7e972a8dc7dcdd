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
from streamsax.sources.table import column_names

COMMENTS = ("#", "%", "//")
ONE_COLUMN = "\x1f"
_SEPARATORS = "\t;|, "
_UNITS = re.compile(
    r"[\[(].*[\])]|[munkµμ]?(s|v|a|w|g|m|pa|hz|wh)|sec|°?[cf]|deg ?[cf]?|%|bar|rpm|m/s.?|", re.I
)
_RATE = re.compile(
    r"(?:sampl\w{0,3}[ _]?(?:rate|freq\w*)?|\bsrate|\bsfreq|\bfs|(?<![a-z] )\brate)(?<!sample)(?<!samples)"
    r"(?:[ _]?[(\[]?hz[)\]]?)?[\s:=,;\"]{1,6}(?:eeg_)?(\d+(?:\.\d+)?)(?![\d.]) ?(khz|hz|sps|(?![ ]?[a-z]))",
    re.I,
)
_MAX_ROWS = 300


@dataclass
class Dialect:
    separator: str
    names: list[str]
    skip: int
    """Lines before the rows."""
    numerals: Numerals = field(default_factory=Numerals)
    header: list[str] = field(default_factory=list)
    preamble: list[str] = field(default_factory=list)
    quote: str = '"'

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the count of lines up to its end. Comments give no cells."""
        lines = ("" if is_comment(line) else line for line in lines)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, strict=strict
        )
        for row in reader:
            yield reader.line_num, list(map(str.strip, row))


def is_comment(line: str) -> bool:
    return line.startswith(COMMENTS) and not re.match(r"#(N/A|[A-Z/0]+[!?])", line)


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
    separator = _separator(lines)
    dialect = _sniff_with(separator, lines, decimal)
    body = lines[dialect.skip :]
    if (
        separator == ","
        and decimal != "."
        and all(re.fullmatch(r"\s*([-+]?\d+(,\d+)?)?\s*", line) for line in body)
    ):
        # One column with decimal commas, unless a header or the lack of whole numbers suggests two.
        whole = any(line.strip() and "," not in line for line in body[:-1])
        if len(dialect.header) < 2 and (
            whole or decimal or (dialect.skip and not is_comment(lines[dialect.skip - 1]))
        ):
            return _sniff_with(ONE_COLUMN, lines, decimal)
    return dialect


def _split(separator: str, lines: list[str]) -> list[tuple[int, list[str]]]:
    try:
        return [(end, row) for end, row in Dialect(separator, [], 0).rows(lines) if any(row)]
    except csv.Error as error:
        raise InputError(f"it cannot be read as delimited text: {error}") from None


def _separator(lines: list[str]) -> str:
    """The one that leaves the largest share of cells as numbers or times."""
    lines = [line for line in lines if not is_comment(line) and re.search(r"\d|nan", line, re.I)][-30:]
    shares = {}
    for separator in _SEPARATORS + ONE_COLUMN:
        if separator == ONE_COLUMN or any(separator in line for line in lines):
            rows = [row for _, row in _split(separator, lines)]
            cells = [cell for row in rows for cell in row[:200] if cell not in NULLS]
            if cells and (separator == ONE_COLUMN or sum(len(row) > 1 for row in rows) * 2 >= len(rows)):
                shares[separator] = sum(map(is_value, cells)) / len(cells)
    if shares.get(" ", 0) <= shares.get(ONE_COLUMN, 0) and all(map(dates.is_date, map(str.strip, lines))):
        shares.pop(" ", None)
    return max(shares, key=shares.__getitem__, default=ONE_COLUMN)


def _sniff_with(separator: str, lines: list[str], decimal: str | None) -> Dialect:
    rows = _split(separator, lines)
    valued = [row for _, row in rows if any(map(is_value, row))][-30:]
    if not valued:
        raise InputError(
            "it has no rows of numbers" + (f": it starts {lines[0].strip()[:40]!r}" if lines else "")
        )
    width = Counter(map(len, reversed(valued))).most_common(1)[0][0]
    columns = [[row[at] for row in valued if at < len(row) and row[at] not in NULLS] for at in range(width)]
    numeric = [
        at for at, cells in enumerate(columns) if cells and sum(map(is_value, cells)) * 2 >= len(cells)
    ]

    def balance(row: list[str]) -> int:
        """Values less words, in the columns that hold values."""
        return sum(1 if is_value(row[at]) else -1 for at in numeric if at < len(row) and row[at] not in NULLS)

    def names_columns(row: list[str]) -> bool:
        enough = len(row) > max(numeric, default=0) - (len(numeric) > 2) and sum(map(bool, row)) * 2 >= len(
            numeric
        )
        return enough and balance(row) < 0 and not any(map(dates.is_date, row))

    # A lone date or number may be part of a title, so rows start where several follow each other.
    fits = [balance(row) > 0 and len(row) * 2 > min(width, len(numeric) + 1) for _, row in rows]
    early_header = next(
        (at for at, (_, row) in enumerate(rows[:-1]) if names_columns(row) and fits[at + 1]), None
    )
    first = next((at for at in range(len(rows)) if all(fits[at : at + 3])), len(rows))
    if (
        early_header is not None
        and first > early_header + 1
        and not any(names_columns(row) for _, row in rows[early_header + 1 : first])
    ):
        first = early_header + 1
    above = [at for at in range(first) if names_columns(rows[at][1])]
    named = [at for at in above if not all(map(_UNITS.fullmatch, rows[at][1]))] or above
    if (above and named[-1] + 1 < above[-1]) or (above and len(rows[named[-1]][1]) < len(rows[above[-1]][1])):
        named = above
    if first + 1 < len(rows) and not above and _numbers_columns(rows[first][1], rows[first + 1][1]):
        named = [first]
    elif first and not above and _numbers_columns(rows[first - 1][1], []):
        named = [first - 1]
    if named:
        skip, header = rows[named[-1]]
        preamble = lines[: skip - 1]
    else:
        skip = (
            next((end for end, row in rows if balance(row) > 0 and (len(row) >= width or len(rows) < 3)), 1)
            - 1
        )
        skip = min(skip, rows[first][0] - 1) if first < len(rows) else skip
        preamble = lines[:skip]
        header = _header_in(preamble, separator, width)
    body = [row for end, row in rows if end > skip]
    if (
        header
        and len(header) == width - 1
        and all(row[0] == str(at + 1) and row[-1] for at, row in enumerate(body[:5]))
    ):
        header = ["", *header]  # R leaves its row names without a heading.
    names = column_names(header or [""] * width)
    return Dialect(separator, names, skip, numerals_of(body, separator, decimal), header, preamble)


def _numbers_columns(row: list[str], following: list[str]) -> bool:
    """Whether this is a header such as ``0,1,2`` or ``time,1,2,3``."""
    labelled = not is_value(row[0])
    numbers = row[labelled:]
    counted = any(numbers == [str(start + at) for at in range(len(numbers))] for start in (0, 1))
    return counted and len(numbers) > 1 and (labelled or any("." in cell for cell in following))


def _header_in(preamble: list[str], separator: str, width: int) -> list[str]:
    """Names in the last comment, as NumPy writes them, or after ``labels:``, as Emotiv's older software does."""
    for line in preamble[-1:]:
        if labels := re.search(r"\blabels:([^,]*)", line):
            return labels[1].split()
        if is_comment(line) and not re.search("[=:]", line):
            # A first column may itself be headed "#".
            bare = "n" + line[1:] if line[1:2] == separator != " " else line.lstrip("#%/ ")
            for _, row in _split(separator, [bare]):
                if len(row) == width and not any(map(is_value, row)) and (width > 1 or " " not in row[0]):
                    return row
    return []
