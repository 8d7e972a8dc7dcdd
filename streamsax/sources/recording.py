"""`read`: any file or pipe, as streams of frames."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import zip_longest

import numpy as np

from streamsax.core import checks
from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError
from streamsax.core.settings import check_setting, checked
from streamsax.sources.choices import Choices, Names, as_patterns, resolved
from streamsax.sources.formats import open_tables
from streamsax.sources.layout import SIGNALS, Layout, lay_out
from streamsax.sources.pieces import Break, Description, Frames, Loss, Mark, Piece
from streamsax.sources.roles import Role, role_of
from streamsax.sources.table import Batch, Ignored, Notes, Table
from streamsax.sources.tracks import Splitter

MAX_REVERSED_CELLS = 30_000_000
_BACKLOG_ROWS = 2000


def read(
    path: str | os.PathLike[str],
    columns: Names = None,
    time: Names = None,
    rate: float | None = None,
    key: Names = None,
    *,
    stream: str | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    markers: str | None = None,
) -> "Recording":
    """Open a recording or a log: delimited text, JSON Lines, ARFF, EDF, BDF, XDF, .npy, or ``-`` for a pipe.

    ``columns``, ``time`` and ``key`` overrule the reader's choice of columns. They take names, positions,
    ranges and wildcards; ``time`` and ``key`` also take ``"none"``. ``stream`` keeps only the streams of
    that name or wildcard. ``dates`` (``"dmy"`` or ``"mdy"``) and ``decimal`` (``"point"`` or ``"comma"``)
    are needed only where a file is ambiguous.

    ``lsl:NAME`` opens a live stream. ``markers`` then names the marker streams to follow, or ``"none"``.
    """
    mark = checked("decimal", checks.optional(checks.one_of("point", "comma")), decimal)
    choices = Choices(
        as_patterns(columns),
        as_patterns(time),
        as_patterns(key),
        check_setting("rate", rate),
        checked("dates", checks.optional(checks.one_of("dmy", "mdy")), dates),
        mark and {"point": ".", "comma": ","}[mark],
        markers,
    )
    return Recording(os.fspath(path), choices, stream)


@dataclass
class Summary:
    """What a whole pass over one stream found."""

    stream: Description
    frames: int = 0
    lost: int = 0
    breaks: int = 0
    markers: int = 0
    first_time: float | None = None
    last_time: float | None = None


class Recording:
    """An open file or pipe. Iterate over it for its pieces in order, a bounded run of frames at a time."""

    def __init__(self, path: str, choices: Choices, stream: str | None = None) -> None:
        self._wanted = stream
        self.path = "standard input" if path == "-" else path
        self.notes = Notes()
        self.on_progress: Callable[[float], object] = lambda share: None
        """Told the share of the file that has been read."""
        self.waiting = False
        """Whether all that a live source has sent so far has been read."""
        with self._naming_the_file():
            self.format, tables, self.live = open_tables(path, choices, self.notes)
            self._choices = resolved(choices, tables)
            self._parts = [(table, lay_out(table, self._choices)) for table in tables]
            self._note_columns()
        self._parts = [part for part in self._parts if part[1].signals or part[0].open_ended]
        self._notes_at_start = dict(self.notes.found)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _note_columns(self) -> None:
        for table, layout in self._parts:
            for name, role in layout.roles.items():
                if role not in SIGNALS and not table.settled:
                    used = layout.clock is not None and name in layout.clock.kinds
                    unsent = role in (Role.EVENT, Role.LABEL) and not (layout.signals or table.open_ended)
                    reason = "events or labels, in a stream with no channel" if unsent else role.value
                    if role is Role.TEXT and role_of(name) is Role.TIME:
                        example = next(filter(None, table.sample.columns[name]), "")
                        reason = f"{example[:40]!r} is no time that can be read: write it as ISO 8601"
                    self.notes.add(name, "gives the frames' times" if used else reason, None)
            if layout.clock and layout.clock.doubt:
                self.notes.add("the date", layout.clock.doubt, None)
        if not any(layout.signals or (table.open_ended and self.live) for table, layout in self._parts):
            found = "; ".join(str(note) for note in self.ignored[:8] if note.count is None)
            raise InputError(
                f"no column holds numbers that look like a signal ({found}). Choose one with --columns"
            )

    @property
    def ignored(self) -> list[Ignored]:
        """The columns that are no channel, and the rows and cells that the latest pass left out."""
        return list(self.notes.found.values())

    @property
    def roles(self) -> dict[str, Role]:
        return {name: role for _, layout in self._parts for name, role in layout.roles.items()}

    @property
    def keyed(self) -> bool:
        """Whether the rows name their streams."""
        return any(layout.keys for _, layout in self._parts)

    @property
    def _grows(self) -> bool:
        return self.keyed or any(table.open_ended and not table.complete for table, _ in self._parts)

    @cached_property
    def streams(self) -> list[Description]:
        """For a keyed log this takes a pass over the file, and a keyed pipe cannot tell in advance."""
        if self.keyed and self.live:
            raise InputError(f"{self.path}: a keyed pipe's streams are known only as they arrive")
        if self._grows and not self.live:
            return [summary.stream for summary in self.summarise()]
        with self._naming_the_file():
            every = [
                Splitter(table, layout, self._choices, Notes()).describe(
                    _in_order(table.sample, table, layout)
                )
                for table, layout in self._parts
            ]
            if not any(map(self._is_wanted, every)):
                raise self._no_such_stream(every)
        return list(filter(self._is_wanted, every))

    def _is_wanted(self, stream: Description) -> bool:
        return self._wanted in (None, stream.name) or fnmatchcase(stream.name, self._wanted or "")

    def _no_such_stream(self, streams: Sequence[Description]) -> InputError:
        return InputError(f"there is no stream {self._wanted!r}: choose one of {_listed(streams)}")

    def stream(self, name: str | None = None) -> Description:
        """The stream of this name, or the only one."""
        found = [stream for stream in self.streams if name in (None, stream.name)]
        if len(found) != 1:
            problem = "there are several streams" if found else f"there is no stream {name!r}"
            raise InputError(f"{self.path}: {problem}: choose one of {_listed(self.streams)}")
        return found[0]

    @property
    def channels(self) -> list[str]:
        """Of the only stream."""
        return list(self.stream().channels)

    @property
    def rate(self) -> float | None:
        """Of the only stream."""
        return self.stream().rate

    def array(self, stream: str | None = None) -> Floats:
        """All of one stream as ``(frames, channels)``. Lost frames are not filled in."""
        return np.ascontiguousarray(np.concatenate([piece.values for piece in self._frames(stream)]))

    def times(self, stream: str | None = None) -> Floats | None:
        """The time of each frame of `array`, if the source has times."""
        times = [piece.times for piece in self._frames(stream) if piece.times is not None]
        return np.concatenate(times) if times else None

    def _frames(self, name: str | None) -> list[Frames]:
        if self._grows and self.live:
            pieces = list(self)
            self.streams = list(dict.fromkeys(piece.stream for piece in pieces))
        wanted = self.stream(name).name
        source = pieces if self._grows and self.live else self
        return [piece for piece in source if isinstance(piece, Frames) and piece.stream.name == wanted]

    def summarise(self) -> list[Summary]:
        """Read to the end, and count."""
        summaries: dict[Description, Summary] = {}
        for piece in self:
            summary = summaries.setdefault(piece.stream, Summary(piece.stream))
            summary.lost += piece.count if isinstance(piece, Loss) else 0
            summary.breaks += isinstance(piece, Break)
            summary.markers += isinstance(piece, Mark)
            if isinstance(piece, Frames):
                if piece.times is not None:
                    summary.first_time = summary.first_time if summary.frames else float(piece.times[0])
                    summary.last_time = float(piece.times[-1])
                summary.frames += len(piece.values)
        return list(summaries.values())

    def __iter__(self) -> Iterator[Piece]:
        return (piece for piece in self.listen() if piece is not None)

    def listen(self) -> Iterator[Piece | None]:
        """The pieces, with None after each batch and, a few times a second, while a pipe is idle."""
        self.notes.found = dict(self._notes_at_start)
        splitters = [Splitter(table, layout, self._choices, self.notes) for table, layout in self._parts]
        wanted: dict[Description, bool] = {}
        with self._naming_the_file():
            for batches in zip_longest(
                *(self._batches(*part) for part in self._parts), fillvalue=Batch(0, {}, 1.0)
            ):
                for splitter, batch in zip(splitters, batches, strict=True):
                    for piece in splitter.split(batch):
                        if piece.stream not in wanted:
                            wanted[piece.stream] = self._is_wanted(piece.stream)
                        if wanted[piece.stream]:
                            yield piece
                self.on_progress(batch.progress)
                self.waiting = self.live and batch.rows < _BACKLOG_ROWS and batch.progress < 1
                yield None
            if wanted and not any(wanted.values()):
                raise self._no_such_stream(list(wanted))
            if not wanted:
                raise InputError(
                    "it holds no numbers to read" + "".join(f"; {note}" for note in self.ignored[-3:])
                )

    def _batches(self, table: Table, layout: Layout) -> Iterator[Batch]:
        batches = table.batches(layout.wants(table))
        if not _newest_first(table, layout):
            yield from batches
            return
        self.notes.add("the order of the rows", "the newest comes first, so they are read backwards", None)
        held, cells = [], 0
        for batch in batches:
            held.append(_in_order(batch, table, layout))
            if (cells := cells + batch.rows * len(batch.columns)) > MAX_REVERSED_CELLS:
                raise InputError(
                    f"the newest row comes first, in over {MAX_REVERSED_CELLS:,} cells: sort it by time"
                )
        yield from reversed(held)

    def __repr__(self) -> str:
        return f"<Recording {self.path!r}, {self.format}>"


def _listed(streams: Sequence[Description]) -> str:
    return ", ".join(repr(stream.name) for stream in streams[:8]) + ", ..." * (len(streams) > 8)


def _newest_first(table: Table, layout: Layout) -> bool:
    if layout.clock is None:
        return False
    steps = np.diff(
        layout.clock.seconds({name: table.sample.columns[name][:2000] for name in layout.clock.kinds})
    )
    return bool(np.sum(steps < 0) > 4 * np.sum(steps > 0) + 1)


def _in_order(batch: Batch, table: Table, layout: Layout) -> Batch:
    if not _newest_first(table, layout):
        return batch
    return replace(batch, columns={name: column[::-1] for name, column in batch.columns.items()})
