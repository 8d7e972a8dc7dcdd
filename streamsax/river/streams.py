"""One state for each key of river's dicts: a whole `Stream` where the settings need one.

`Streams` and `pool.Pool` both learn a frame, and view each key's latest symbol as if a frame were learnt.
"""

import math
from collections.abc import Hashable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from streamsax.core.alphabet import MISSING
from streamsax.core.arrays import Bytes, Floats, is_pandas_null
from streamsax.core.clock import as_times
from streamsax.core.errors import InputError
from streamsax.core.events import Event, Symbols
from streamsax.core.settings import Settings
from streamsax.river.frames import Features, Frame, is_part, make_room, samples_in, shown
from streamsax.sources.dates import iso_seconds
from streamsax.stream import Stream


class Streams:
    """For timed segments and conditioning."""

    def __init__(self, settings: Settings, most: int, time: Hashable | None) -> None:
        self._settings, self._most, self._time = settings, most, time
        self._states: dict[Hashable, tuple[Stream, int]] = {}
        self._last: tuple[float | None, Frame] = None, {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _streams, (self._settings.changed(), self._most, self._time, self._states, self._last)

    def learn(self, x: Features) -> None:
        time, frame = self._read(x)
        make_room(self._states, tuple(frame), self._most)
        for key, sample in frame.items():
            stream, latest = self._states.pop(key) if key in self._states else self._fresh()
            self._states[key] = stream, _latest(stream.push(sample, time), latest)
        self._last = time, frame

    def view(self, x: Features) -> dict[Any, int]:
        time, frame = self._read(x)
        is_learnt = time == self._last[0] and is_part(frame, self._last[1])
        symbols = []
        for key, sample in frame.items():
            stream, latest = self._states.get(key) or self._fresh()
            if not is_learnt and self._may_finish(stream, time):
                latest = _latest(Stream.from_bytes(stream.to_bytes()).push(sample, time), latest)
            symbols.append(latest)
        return shown(frame, symbols)

    def learn_rows(self, keys: tuple[Hashable, ...], samples: Floats, times: list[Any]) -> Bytes:
        """Returns what each row showed once it was learnt."""
        stamps = [{self._time: _seconds(time, self._time)} for time in times] or [{}] * len(samples)
        symbols = np.empty(samples.shape, np.uint8)
        for row, (values, stamp) in enumerate(zip(samples.tolist(), stamps, strict=True)):
            self.learn({**dict(zip(keys, values, strict=True)), **stamp})
            symbols[row] = [self._states[key][1] for key in keys]
        return symbols

    def _fresh(self) -> tuple[Stream, int]:
        return Stream.of(self._settings), MISSING

    def _read(self, x: Features) -> tuple[float | None, Frame]:
        frame = samples_in(x)
        if self._time is None:
            return None, frame
        frame.pop(self._time, None)
        return _seconds(x.get(self._time), self._time), frame

    def _may_finish(self, stream: Stream, time: float | None) -> bool:
        """Only then is it worth a copy of the stream to find out."""
        settings = self._settings
        if not settings.timed:
            return stream.symbolizer.filled + 1 == settings.segment
        [when] = np.ravel(stream.check_times(1, time))  # type: ignore[arg-type]
        return not stream.newest <= when < (stream.deadline or -math.inf)


def _streams(settings: dict[str, Any], most: int, time: Hashable | None, states: Any, last: Any) -> Streams:
    streams = Streams(Settings.of(settings), most, time)
    streams._states, streams._last = states, last
    return streams


def _latest(events: list[Event], before: int) -> int:
    return next((int(one.symbols[-1, 0]) for one in reversed(events) if type(one) is Symbols), before)


def _seconds(value: Any, key: Hashable) -> float:
    """A time with no zone is UTC, as in files."""
    if isinstance(value, datetime) and value == value:
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, str):
        value = iso_seconds(value)
    is_null = value is None or is_pandas_null(type(value)) or value != value
    seconds = math.nan if is_null else as_times(value, 1)
    if not isinstance(seconds, float) or math.isnan(seconds):
        raise InputError(f"{key!r} must hold each frame's time: seconds, a datetime or ISO 8601 text")
    return seconds
