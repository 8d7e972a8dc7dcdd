"""The chain for segments that are a span of time."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core import checks, ordering, timed
from streamsax.core.arrays import FLOAT, PIECE_SAMPLES, Floats
from streamsax.core.clock import as_times
from streamsax.core.conditioning import without
from streamsax.core.errors import InputError
from streamsax.core.events import Event
from streamsax.core.settings import Settings, checked
from streamsax.stream.base import Place, Stream

_segment_at = ordering.segment_at.py_func  # type: ignore[attr-defined]


class TimedStream(Stream):
    __slots__ = ("_origin", "_segment", "_segments", "_unaged", "_waiting")

    def _start(self, settings: Settings) -> None:
        super()._start(settings)
        self._segment = float(settings.segment)
        self._waiting = ordering.WaitingRoom(settings)
        self._segments = timed.TimedSegments(settings)
        # Silence ages the estimators only when the next segment closes. If the reading that ended it
        # proves to be from a wild clock, they have lost nothing.
        self._unaged = 0
        # The time of frame 0, for frames that come at a known rate and without times.
        self._origin = 0.0

    def _push(self, frames: NDArray[Any], times: ArrayLike | None, arrived: float | None) -> list[Event]:
        count = len(frames)
        if not count:
            return []
        each = self.check_times(count, times, arrived)
        if self.settings.rate and (times is not None or not self.frames):
            self._origin = float(each[-1]) - (self.frames + count - 1) / self.settings.rate
        self.frames += count
        events: list[Event] = []
        step = max(16, PIECE_SAMPLES // self._width)
        for first in range(0, count, step):
            piece = np.ascontiguousarray(frames if count <= step else frames[first : first + step], FLOAT)
            if self.settings.missing:
                piece = without(piece, self.settings.missing)
            self._admit(each[first : first + step], piece, events)
        return events

    def advance(self, now: float) -> list[Event]:
        return self._close_until(checked("now", checks.time, now) - self.settings.lateness)

    def flush(self) -> list[Event]:
        newest = self._waiting.registers[ordering.NEWEST]
        if newest == -math.inf:
            return []
        return self._close_until((_segment_at(newest, self._segment) + 1) * self._segment) + super().flush()

    @property
    def newest(self) -> float:
        return float(self._waiting.registers[ordering.NEWEST])

    @property
    def deadline(self) -> float | None:
        closed = float(self._waiting.registers[ordering.CLOSED])
        if closed >= self.newest + (self.settings.hold or self._segment):
            return None
        # A hair over, so that taking the lateness off again cannot round to before the segment's end.
        due = (_segment_at(closed, self._segment) + 1) * self._segment + self.settings.lateness
        return math.nextafter(due, math.inf) if self.settings.lateness else float(due)

    @property
    def counts(self) -> dict[str, int]:
        late, repeated = self._waiting.registers[[ordering.LATE, ordering.REPEATED]]
        return {"late": int(late), "repeated": int(repeated), "resets": self._resets}

    def check_times(self, count: int, times: ArrayLike | None, arrived: float | None = None) -> Floats:
        rate = self.settings.rate
        if times is None and rate and (arrived is None or self.frames):
            # Frames at a known rate keep their own time, however they bunch on the way.
            return self._origin + np.arange(self.frames, self.frames + count) / rate
        given = arrived if times is None else times
        if given is None:
            raise InputError("timed segments need times, or a rate")
        stated = as_times(given, count)
        if math.isnan(stated if isinstance(stated, float) else stated.sum()):
            raise InputError("timed segments need every frame's time, and one is missing")
        if not isinstance(stated, float):
            return stated
        if count > 1 and not rate:
            raise InputError(f"timed segments need a time for each of the {count} frames, or a rate")
        return stated + np.arange(count) / rate if rate else np.array((stated,))

    def _admit(self, times: Floats, frames: Floats, events: list[Event]) -> None:
        while True:
            taken, changed = self._waiting.admit(times, frames)
            if not changed:
                return
            self._release(events)
            if self._waiting.was_reset:
                self._follow_new_clock(events)
            if taken == len(times):
                return
            times, frames = times[taken:], frames[taken:]

    def _follow_new_clock(self, events: list[Event]) -> None:
        if self._waiting.is_wild:
            self._unaged = 0
        else:
            events += self.flush()
        self._resets += 1
        events += self._gap(0, "clock")
        self._conditioner.restart()
        self._segments.restart()
        self._admit(*self._waiting.restart(), events)

    def _close_until(self, time: float) -> list[Event]:
        events: list[Event] = []
        self._waiting.close_until(time)
        self._release(events)
        return events

    def _release(self, events: list[Event]) -> None:
        """Run the readings that are final down the rest of the chain."""
        times, raw, until = self._waiting.release()
        self._flatness.watch(raw)
        clean = self._conditioner(raw, times)
        gain = self._conditioner.gain if self._conditioner.stages else 0.0
        while True:
            seq, most = self.seq, 0 if self._unaged else self._steady
            taken, silent, start, began, symbols, means, self.symbolizer.warming_left = self._segments.close(
                self.symbolizer.buffer, times, clean, raw, gain, until, most
            )
            if len(symbols):
                self._passed(len(symbols), events)
                events.append(self._symbols(seq, start, began, symbols, means))
                if self._steps:
                    events += self._run_steps(means, symbols, means, partial(self._locate, seq, began))
            if not silent:
                return
            if silent > 0:
                self._unaged += silent
                events += self._gap(silent, "silence")
            elif self._unaged:
                self.symbolizer.skip(self._unaged)
                self._unaged = 0
                self._look_at_cuts(events)
            times, clean, raw = times[taken:], clean[taken:], raw[taken:]

    def _locate(self, seq: int, began: float, row: int) -> Place:
        """Pattern steps see one sample a segment, so they count segments where others count frames."""
        return seq + row, seq + row, (round(began / self._segment) + row) * self._segment

    def _place_marker(self, time: float | None, back: int) -> Place:
        when = self.newest if time is None else time
        ahead = (
            _segment_at(when, self._segment) - self._segments.registers[timed.OPEN] if when > -math.inf else 0
        )
        seq = self.seq + (0 if math.isnan(ahead) else int(ahead))
        return seq, self.frames - back, when if when > -math.inf else None

    def _save_segments(self) -> Any:
        return [self._waiting.save(), self._segments.save(), self._unaged, self._origin]

    def _load_segments(self, saved: Any) -> None:
        waiting, segments, unaged, origin = saved
        self._waiting.load(waiting)
        self._segments.load(segments)
        self._unaged, self._origin = checks.count(0, 2**61)(unaged), checks.number(origin)
