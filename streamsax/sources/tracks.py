"""A table's batches of rows as pieces: frames, with the losses and markers between them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamsax.core.arrays import Floats, Ints
from streamsax.core.checks import LATEST_TIME
from streamsax.core.errors import InputError
from streamsax.sources.cells import Numerals, present
from streamsax.sources.choices import Choices, matching
from streamsax.sources.counters import RESET, Counter
from streamsax.sources.keys import group
from streamsax.sources.layout import SIGNALS, Layout
from streamsax.sources.pieces import Break, Description, Frames, Loss, Mark, Piece
from streamsax.sources.rates import rate_of
from streamsax.sources.roles import Role, role_of
from streamsax.sources.table import Batch, Column, Notes, Table, tidy

MAX_STREAMS = 100_000
_JITTER_SECONDS = 1.0
_NO_EVENT = ("0", "[]")


def spelled(value: Any) -> str:
    """A label's cell as text, the same whether it was read as a number or not."""
    number = Numerals().number(value) if isinstance(value, str) else float(value)
    return tidy(value) if number is None else f"{number:.15g}"


@dataclass
class Track:
    """What one stream remembers from batch to batch."""

    stream: Description
    counter: Counter = field(default_factory=Counter)
    labels: dict[str, str | None] = field(default_factory=dict)
    last_reading: Floats | None = None
    last_time: float = np.nan


class Splitter:
    """One pass over one table."""

    def __init__(self, table: Table, layout: Layout, choices: Choices, notes: Notes) -> None:
        self._table, self._layout, self._choices, self._notes = table, layout, choices, notes
        self._signals = list(layout.signals)
        self._seen = set(layout.roles)
        self._marking = layout.having(Role.EVENT, Role.LABEL)
        self._tracks: dict[str, list[Track]] = {}
        self._time = np.nan

    def describe(self, sample: Batch) -> Description:
        """The stream of a table that has no keys."""
        times = self._times(sample)
        is_frame = _filled(_stacked(sample.columns, self._signals, sample.rows))
        is_frame[self._missing_frames(np.flatnonzero(~is_frame), sample.columns)] = True
        return self._open(self._table.name, self._signals, None if times is None else times[is_frame]).stream

    def split(self, batch: Batch) -> Iterator[Piece]:
        if not batch.rows:
            for track in self._tracks.get(self._table.name, ()) if batch.marks else ():
                yield from (Mark(track.stream, label, time, -row) for row, label, time in batch.marks)
            return
        self._admit(batch)
        times = self._times(batch)
        if not self._layout.keys:
            yield from self._streams(self._table.name, batch, slice(None), times)
            return
        keys, places = group([batch.columns[name] for name in self._layout.keys], batch.rows)
        joined = ("/".join(str(part) for part in key if part is not None) for key in keys)
        names = [tidy(name).lstrip("/") or "unnamed" for name in joined]
        numbers: dict[str, int] = {}
        places = np.array([numbers.setdefault(name, len(numbers)) for name in names])[places]
        order = np.argsort(places, kind="stable")
        for name, rows in zip(
            numbers, np.split(order, np.flatnonzero(np.diff(places[order])) + 1), strict=True
        ):
            yield from self._streams(name, batch, rows, times)

    def _admit(self, batch: Batch) -> None:
        """Take in the fields that a log of JSON objects brings late."""
        for name in batch.columns if self._table.open_ended else ():
            if name not in self._seen:
                self._seen.add(name)
                role = Role.TEXT if batch.columns[name].dtype == object else role_of(name)
                if (patterns := self._choices.columns) is not None and role is not Role.TEXT:
                    is_chosen = any(matching(pattern, [name]) for pattern in patterns)
                    role = Role.SIGNAL if is_chosen else Role.UNCHOSEN
                if role in (*SIGNALS, Role.AUXILIARY):
                    self._signals.append(name)
                else:
                    self._notes.add(
                        name, role.value if role in (Role.TEXT, Role.UNCHOSEN) else "no signal", None
                    )

    def _times(self, batch: Batch) -> Floats | None:
        if self._layout.clock is None:
            return batch.times if self._choices.time is None else None
        times = self._layout.clock.seconds(batch.columns, self._time)
        known = np.abs(times) <= LATEST_TIME
        if not known.all():
            self._notes.add(
                "rows with no readable time", "given the time of the row before", int(np.sum(~known))
            )
            first = self._time if np.isfinite(self._time) or not known.any() else times[known][0]
            latest = np.maximum.accumulate(np.where(known, np.arange(1, len(times) + 1), 0))
            times = np.concatenate([[np.nan_to_num(first)], times])[latest]
        self._time = times[-1]
        return times

    def _streams(self, name: str, batch: Batch, rows: slice | Ints, times: Floats | None) -> Iterator[Piece]:
        """The rows of one key. Fields that its first rows lacked form a further stream."""
        columns = {name: column[rows] for name, column in batch.columns.items()}
        times = None if times is None or np.isnan(times[rows]).any() else times[rows]
        sparse = bool(self._layout.keys) or self._table.open_ended
        tracks = self._tracks.get(name, [])
        taken = {channel for track in tracks for channel in track.stream.channels}
        fresh = [channel for channel in self._signals if channel in columns and channel not in taken]
        if sparse:
            fresh = [channel for channel in fresh if present(columns[channel]).any()]
        count = batch.rows if isinstance(rows, slice) else len(rows)
        groups = [track.stream.channels for track in tracks] + [tuple(fresh)] * bool(fresh)
        if not groups:
            self._notes.add("rows with no reading", f"the first is of {name or 'the log'}", count)
            return
        stacks = [_stacked(columns, channels, count) for channels in groups]
        frames = [_filled(values) for values in stacks]
        if len(blank := np.flatnonzero(~np.logical_or.reduce(frames))):
            early = blank < np.argmax(frames[0]) if sparse and not tracks else np.zeros(len(blank), bool)
            self._notes.add("rows with no reading", f"the first is of {name or 'the log'}", int(early.sum()))
            frames[0][self._missing_frames(blank[~early], columns)] = True
        for at, (values, is_frame) in enumerate(zip(stacks, frames, strict=True)):
            if at == len(self._tracks.get(name, ())):
                self._open(name, fresh, None if times is None else times[is_frame])
            track = self._tracks[name][at]
            if times is not None and self._layout.keys:
                self._drop_repeats(track, values, times, is_frame)
            if times is not None and self._layout.clock and not at:
                self._note_disorder(track, times)
            yield from self._pieces(track, batch, columns, values, times, is_frame)

    def _missing_frames(self, blank: Ints, columns: dict[str, Column]) -> Ints:
        """A row without a value is a missing frame, unless it is there for an event."""
        for name in self._layout.having(Role.EVENT):
            blank = blank[~present(columns[name][blank]) | (columns[name][blank] == 0)]
        return blank

    def _open(self, name: str, channels: list[str], times: Floats | None) -> Track:
        if len(self._tracks) >= MAX_STREAMS:
            raise InputError(f"there are over {MAX_STREAMS:,} streams: choose their names with --key")
        rate = self._choices.rate or self._table.rate
        if rate is None and times is not None:
            rate = rate_of(np.unique(times) if self._layout.keys and len(times) < 32 else times)
            if rate and len(times) < min(rate, 1000) and not self._table.complete:
                rate = None  # A pipe's first few times, in milliseconds, cannot tell 250 from 256.
        tracks = self._tracks.setdefault(name, [])
        full_name = f"{name}/{channels[0]}".lstrip("/") if tracks else name
        tracks.append(Track(Description(full_name, tuple(channels), rate)))
        return tracks[-1]

    def _note_disorder(self, track: Track, times: Floats) -> None:
        back = np.count_nonzero(times[1:] < times[:-1] - _JITTER_SECONDS)
        back += bool(times[0] < track.last_time - _JITTER_SECONDS)
        track.last_time = times[-1]
        advice = "they keep the file's order: sort them by time, or pass --key if they are of several sources"
        self._notes.add("rows whose time goes back", advice, int(back))

    def _drop_repeats(self, track: Track, values: Floats, times: Floats, is_frame: Column) -> None:
        """Radio sensors send each reading several times."""
        rows = np.flatnonzero(is_frame)
        if not len(rows):
            return
        readings = np.column_stack([times[rows], values[rows]])
        before = np.vstack(
            [readings[0] + np.inf if track.last_reading is None else track.last_reading, readings[:-1]]
        )
        repeats = ((readings == before) | (np.isnan(readings) & np.isnan(before))).all(axis=1)
        track.last_reading = readings[-1].copy()
        is_frame[rows[repeats]] = False
        self._notes.add(
            "repeated rows", "the same key, time and values as the one before", int(repeats.sum())
        )

    def _pieces(
        self,
        track: Track,
        batch: Batch,
        columns: dict[str, Column],
        values: Floats,
        times: Floats | None,
        is_frame: Column,
    ) -> Iterator[Piece]:
        stream, whole = track.stream, is_frame.all()
        marks = batch.marks + [
            (row, label, None)
            for name in self._marking
            for row, label in self._marks(track, name, columns[name], is_frame)
        ]
        frames_before = np.arange(len(values) + 1) if whole else np.concatenate([[0], np.cumsum(is_frame)])
        kept = slice(None) if whole else is_frame
        between: list[tuple[int, Piece]] = [
            (frames_before[row], Break(stream, why)) for row, why in batch.breaks
        ]
        if self._layout.counter and frames_before[-1]:
            broken = {frame for frame, _ in between}
            between += [
                (frame, Break(stream, "counter reset") if lost == RESET else Loss(stream, lost))
                for frame, lost in track.counter.losses(columns[self._layout.counter][kept])
                if frame not in broken  # Across a break, the counter may have wrapped any number of times.
            ]
        for row, label, time in sorted(marks, key=lambda mark: mark[0]):
            time = None if times is None else float(times[row]) if time is None else time
            between.append((frames_before[max(row, 0)], Mark(stream, label, time, back=max(-row, 0))))
        frames, first = Frames(stream, values[kept], None if times is None else times[kept]), 0
        for frame, piece in [*sorted(between, key=lambda item: item[0]), (len(frames.values), None)]:
            if frame > first:
                yield frames[first:frame]
                first = frame
            if piece is not None:
                yield piece

    def _marks(self, track: Track, name: str, column: Column, is_frame: Column) -> Iterator[tuple[int, str]]:
        """A label marks each change. An event marks each start, and each row that is there for it alone."""
        is_event, filled = self._layout.roles[name] is Role.EVENT, present(column)
        changed = np.ones(len(column), bool)
        changed[1:] = (column[1:] != column[:-1]) & (filled[1:] | filled[:-1])
        alone = ~is_frame & filled if is_event and not self._layout.keys else np.zeros(len(column), bool)
        for row in np.flatnonzero(changed | alone).tolist():
            label = spelled(column[row]) if filled[row] else None
            if (
                label
                and (label != track.labels.get(name) or alone[row])
                and not (is_event and label in _NO_EVENT)
            ):
                bare = is_event and Numerals().number(label) is None
                yield row, label if bare else tidy(f"{name}={label}")
            if label or is_event:
                track.labels[name] = label


def _stacked(columns: dict[str, Column], channels: list[str] | tuple[str, ...], rows: int) -> Floats:
    values = np.empty((len(channels), rows))
    for row, name in zip(values, channels, strict=True):
        row[:] = columns.get(name, np.nan)
    return values.T


def _filled(values: Floats) -> Column:
    """The rows that hold any value. Nearly all show it in their first."""
    filled = ~np.isnan(values[:, 0])
    if not filled.all():
        filled[~filled] = ~np.isnan(values[~filled]).all(axis=1)
    return filled
