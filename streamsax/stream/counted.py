"""The chain for segments that are a count of frames."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core import checks
from streamsax.core.arrays import BYTE, Bytes, Floats, pieces
from streamsax.core.clock import Times, as_times, find_resets, time_of
from streamsax.core.conditioning import without
from streamsax.core.events import Event
from streamsax.core.settings import Settings, checked
from streamsax.core.symbolizer import NOTHING
from streamsax.stream.base import MAX_FRAMES, Place, Stream


class CountedStream(Stream):
    __slots__ = ("_broken_at", "_last_stated", "_open_time", "_segment")

    def _start(self, settings: Settings) -> None:
        super()._start(settings)
        self._segment = int(settings.segment)
        self._last_stated = -math.inf
        self._open_time: float | None = None
        self._broken_at = 0

    def _push(self, frames: NDArray[Any], times: ArrayLike | None, arrived: float | None) -> list[Event]:
        if times is None:
            return self._take(frames, arrived, None)
        times = as_times(times, len(frames))
        if not len(frames):
            return []
        resets, last_stated = find_resets(times, self._last_stated)
        events: list[Event] = []
        for first, stop in zip([0, *resets], [*resets, None], strict=True):
            own = times if isinstance(times, float) else times[first:stop]
            events += self._take(frames[first:stop], own, self.settings.rate)
            if stop is not None:
                self._resets += 1
                events += self.interrupt("clock")
        self._last_stated = last_stated
        return events

    def lose(self, frames: int) -> list[Event]:
        frames = checked("frames", checks.count(0, MAX_FRAMES - self.frames), frames)
        head = min(frames, -self.symbolizer.filled % self._segment)
        segments, tail = divmod(frames - head, self._segment)
        events = self._take(self._missing_frames(head), None, None)
        if segments:
            self.frames += segments * self._segment
            self.symbolizer.skip(segments)
            events += self._gap(segments, "lost")
            self._look_at_cuts(events)
        return events + self._take(self._missing_frames(tail), None, None)

    def interrupt(self, reason: str = "break") -> list[Event]:
        reason = checked("reason", checks.label, reason)
        if self._broken_at == self.frames:
            return []
        events: list[Event] = []
        if filled := self.symbolizer.filled:
            seq, (symbols, means) = self.seq, self._new_rows(1)
            # Missing frames add nothing, so one of them can stand for all that the segment lacks.
            self.symbolizer.filled = self._segment - 1
            self._symbolize(self._missing_frames(1).copy(), NOTHING, symbols, means, events)
            events.append(self._symbols(seq, self.frames - filled, self._open_time, symbols, means))
        self._conditioner.restart()
        self._last_stated, self._open_time, self._broken_at = -math.inf, None, self.frames
        return events + self._gap(0, reason)

    def _take(self, frames: NDArray[Any], times: Times, rate: float | None) -> list[Event]:
        """Run unbroken frames down the chain. ``rate`` spaces the times that are not stated."""
        symbolizer, count, seq, first = self.symbolizer, len(frames), self.seq, self.frames
        filled = symbolizer.filled
        rows = (filled + count) // self._segment
        symbols, means = self._new_rows(rows)
        events: list[Event] = []
        found: list[Event] = []
        for raw in pieces(frames):
            clean = raw
            if self._is_conditioned:
                raw = without(raw, self.settings.missing or ())
                clean = self._conditioner(raw, self.frames)
            row = self.seq - seq
            own_symbols, own_means = (symbols[row:], means[row:]) if row else (symbols, means)
            done = self._symbolize(clean, NOTHING if clean is raw else raw, own_symbols, own_means, events)
            self._flatness.watch(raw)
            if self._steps:
                locate = partial(self._locate, seq, filled, first, self.frames - first, times)
                found += self._run_steps(clean, own_symbols[:done], own_means[:done], locate)
            self.frames += len(raw)
        if count and (not filled or self._open_time is None):
            self._open_time = time_of(-filled, times, rate)
        if rows:
            events.append(self._symbols(seq, first - filled, self._open_time, symbols, means))
            self._open_time = time_of(count - symbolizer.filled, times, rate) if symbolizer.filled else None
        return events + found if found else events

    def _symbolize(
        self, clean: Floats, raw: Floats, symbols: Bytes, means: Floats, events: list[Event]
    ) -> int:
        """Fill rows, pausing wherever the cuts may move, if those are reported. Returns how many."""
        symbolizer, gain = self.symbolizer, 0.0 if raw is NOTHING else self._conditioner.gain
        total = 0
        while (steady := self._steady * self._segment - symbolizer.filled) < len(clean):
            done = symbolizer.fill(clean[:steady], raw[:steady], gain, symbols, means)
            self._passed(done, events)
            clean, raw, symbols, means, total = (
                clean[steady:],
                raw[steady:],
                symbols[done:],
                means[done:],
                total + done,
            )
        done = symbolizer.fill(clean, raw, gain, symbols, means)
        self._passed(done, events)
        return total + done

    def _locate(self, seq: int, filled: int, first: int, base: int, times: Times, row: int) -> Place:
        offset = base + row
        return (
            seq + (filled + offset) // self._segment,
            first + offset,
            time_of(offset, times, self.settings.rate),
        )

    def _place_marker(self, time: float | None, back: int) -> Place:
        filled = self.symbolizer.filled
        return self._locate(self.seq, 0, self.frames - filled, filled, self._open_time, -back)

    def _new_rows(self, rows: int) -> tuple[Bytes, Floats]:
        return np.empty((rows, self._width), BYTE), np.empty((rows, self._width))

    def _missing_frames(self, count: int) -> Floats:
        return np.broadcast_to(np.nan, (count, self._width))

    def _save_segments(self) -> Any:
        return [self._last_stated, self._open_time, self._broken_at]

    def _load_segments(self, saved: Any) -> None:
        last_stated, open_time, broken_at = saved
        self._last_stated, self._broken_at = float(last_stated), int(broken_at)
        self._open_time = checks.optional(checks.number)(open_time)
