"""What a file format hands over: tables of named columns, read a batch of rows at a time.

A format knows nothing of what its columns mean. `layout` decides that from a table's sample.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from numpy.typing import NDArray

from streamsax.core.arrays import Floats
from streamsax.core.checks import MAX_CHANNEL_NAME
from streamsax.sources.roles import Role

BATCH_BYTES = 4 << 20
MAX_LABEL = 200

Column = NDArray[Any]
"""Numbers as float64, with NaN for none, or text as objects, with None for none."""


class Want(Enum):
    """How a column of a text file is to be read."""

    NUMBER = "numbers, where a damaged number is an error"
    READING = "numbers, where any text is a missing value"
    TEXT = "text"
    DATE = "ISO 8601 dates: as text, or already as seconds"
    EITHER = "numbers if they all are, or else text"


@dataclass
class Batch:
    rows: int
    columns: dict[str, Column]
    progress: float = 0.0
    """The share of the file that has been read."""
    times: Floats | None = None
    """The format's own times, where it keeps them apart from the columns."""
    marks: list[tuple[int, str, float | None]] = field(default_factory=list)
    """Rows, labels and times. A negative row lies in an earlier batch."""
    breaks: list[tuple[int, str]] = field(default_factory=list)


@dataclass
class Table:
    sample: Batch
    """The first rows, with every column."""
    batches: Callable[[Mapping[str, Want]], Iterator[Batch]]
    """All the rows, with at least the wanted columns. An idle pipe gives empty batches."""
    name: str = ""
    rate: float | None = None
    roles: dict[str, Role] = field(default_factory=dict)
    """What the format itself says of its columns."""
    has_header: bool = True
    complete: bool = False
    """Whether the sample is all there is."""
    open_ended: bool = False
    """Whether later batches may bring new columns."""
    settled: bool = False
    """Whether the format has applied the user's choice of columns itself."""


@dataclass(frozen=True)
class Ignored:
    """A column, or some rows or cells, that gave no frames."""

    name: str
    reason: str
    count: int | None = None
    """How many rows or cells. None for a column."""

    def __str__(self) -> str:
        return (
            f"{self.name}: {self.reason}"
            if self.count is None
            else f"{self.name} ({self.count:,}): {self.reason}"
        )


class Notes:
    """What was left out, counted by kind, with the first example of each."""

    LIMIT = 10_000

    def __init__(self) -> None:
        self.found: dict[str, Ignored] = {}
        self.listener: Callable[[Ignored], object] = lambda note: None

    def add(self, name: str, reason: str, count: int | None = 1) -> None:
        if count == 0:
            return
        if (known := self.found.get(name)) is not None:
            if count and known.count:
                self.found[name] = Ignored(name, known.reason, known.count + count)
        elif len(self.found) < self.LIMIT:
            self.found[name] = Ignored(name, reason, count)
            self.listener(self.found[name])


def tidy(text: str, limit: int = MAX_LABEL) -> str:
    """Someone's text as one printable line."""
    text = unicodedata.normalize("NFC", text[: 4 * limit])
    if not text.isprintable():
        text = re.sub(r"\x1b\[[0-9;]*m", "", text)
        text = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(text.split())[:limit].rstrip()


def column_names(given: Iterable[str | None]) -> list[str]:
    """Names that can serve as channels: a blank one becomes its position, and a repeated one gains it."""
    texts = [tidy(text or "", MAX_CHANNEL_NAME - 16) for text in given]
    blank = "Unnamed: " if any(texts) else ""
    names: dict[str, None] = {}
    for position, text in enumerate(texts):
        name = text or f"{blank}{position}"
        while name in names:
            name += f".{position}"
        names[name] = None
    return list(names)
