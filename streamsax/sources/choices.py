"""What the user may say about how a file is read, and the columns that the words mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from streamsax.core.errors import InputError
from streamsax.sources.table import Table

Names = str | int | Sequence[str | int] | None


@dataclass(frozen=True)
class Choices:
    """What the user said. None leaves a choice to the reader, and an empty list means no such column."""

    columns: Sequence[str] | None = None
    time: Sequence[str] | None = None
    key: Sequence[str] | None = None
    rate: float | None = None
    dates: str | None = None
    decimal: str | None = None
    markers: str | None = None


def as_patterns(given: Names) -> list[str] | None:
    if given is None:
        return None
    patterns = [str(item).strip() for item in ([given] if isinstance(given, str | int) else given)]
    return [] if patterns == ["none"] else patterns


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    """The columns meant by a name in any letter case, a position, a range such as 3-16, or a wildcard."""
    if pattern in names:
        return [pattern]
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", pattern):
        first, last = int(span[1]), int(span[2] or span[1])
        return list(names[first : last + 1]) if last < len(names) else []
    folded = pattern.casefold()
    return (
        [name for name in names if name.casefold() == folded]
        or [name for name in names if fnmatchcase(name.casefold(), folded)]
        or [name for name in names if name.casefold() in (f"eeg.{folded}", f"eeg {folded}")]
    )


def resolved(choices: Choices, tables: list[Table]) -> Choices:
    """Split lists with commas, unless a column has that very name, and refuse what matches nothing."""
    if any(table.settled for table in tables):
        return Choices(rate=choices.rate, time=None if choices.time != [] else [])
    names = [list(table.sample.columns) for table in tables]

    def resolve(option: str, patterns: Sequence[str] | None) -> list[str] | None:
        if patterns is None:
            return None
        parts = [
            part.strip()
            for pattern in patterns
            for part in ([pattern] if any(pattern in known for known in names) else pattern.split(","))
        ]
        awaited = option == "columns" and any(table.open_ended and not table.complete for table in tables)
        for part in parts:
            if not awaited and not any(matching(part, known) for known in names):
                every = [name for known in names for name in known]
                listed = ", ".join(every[:24]) + ", ..." * (len(every) > 24)
                raise InputError(f"{option} names {part!r}, but the columns are {listed}")
        return parts

    return replace(
        choices,
        columns=resolve("columns", choices.columns),
        time=resolve("time", choices.time),
        key=resolve("key", choices.key),
    )
