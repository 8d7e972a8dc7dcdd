"""One stream's rows in, the wire's messages out. Nothing here needs Spark."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsax.core import state
from streamsax.core.arrays import Floats
from streamsax.core.checks import LATEST_TIME
from streamsax.core.errors import InputError, SettingError
from streamsax.core.events import Event
from streamsax.core.ordering import WITNESSES
from streamsax.protocol import messages
from streamsax.protocol.requests import MAX_OFFSET
from streamsax.spark.ordering import Chunk, Queue
from streamsax.spark.plan import MAX_BUFFERED_SAMPLES, Plan
from streamsax.stream import Stream

Rows = Mapping[str, NDArray[Any]]
"""Some of a stream's rows, in any order, as the columns that ``columns.py`` makes."""

# Samples in one push, which bounds the size of a row of output.
_PUSH_SAMPLES = 1 << 19
_MOST_CAUSES = 16
_NO_COUNTS = {"lost": 0, "late": 0, "repeated": 0, "waiting": 0}

log = logging.getLogger("streamsax.spark")


class Feed(ABC):
    """A `Stream`, made when the first good row shows its channels, and the rows that wait for it."""

    _logged_at = -math.inf

    def __init__(self, plan: Plan, name: str | None) -> None:
        self.plan, self.name = plan, name
        self.stream: Stream | None = None
        self._events: list[Event] = []
        self._bad: dict[str, int] = {}
        self._counts = dict(_NO_COUNTS)
        self._reported = {"late": 0, "repeated": 0}

    @staticmethod
    def of(plan: Plan, name: str | None) -> "Feed":
        return (ReadingFeed if plan.readings else FrameFeed)(plan, name)

    def save(self) -> tuple[bytes, state.State] | None:
        """The library's own bytes, and what is known about the order of rows."""
        return None if self.stream is None else (self.stream.to_bytes(), self._save())

    def load(self, own: Any, order: state.State) -> None:
        stream = Stream.from_bytes(own)
        self.plan.check_unchanged(stream.settings)
        self._start(stream)
        self._load(order)

    def take(self, rows: Rows, now: float = math.inf) -> None:
        """``now`` is the processing time, which a true reading is not ahead of."""
        if self.name is None:
            self._refuse("stream is null", len(rows["values"]))
        else:
            self._take(rows, now)

    def finish(self) -> None:
        """No more rows will come."""
        if self.stream is not None:
            self._events += self.stream.flush()

    def drain(self) -> list[bytes]:
        """The messages since the last call, with what was dropped among them."""
        plan, name = self.plan, self.name
        wanted = [event for event in self._events if plan.events or event.type == "symbols"]
        said = [messages.encode(name or "", event, plan.means) for event in wanted]
        for cause, count in self._bad.items():
            said.append(messages.error("row", cause, stream=name, count=count))
            self._log(f"{count:,} bad rows were left out: {cause}")
        if self.stream is not None:
            totals = self.stream.counts
            for key, before in self._reported.items():
                self._counts[key] += totals[key] - before
                self._reported[key] = totals[key]
        if any((counts := self._counts).values()):
            said.append(messages.dumps({"type": "counts", "stream": name, **counts}))
            if counts["late"] or counts["lost"]:
                self._log(f"{counts['lost']:,} frames were lost, and {counts['late']:,} came too late")
        self._events, self._bad, self._counts = [], {}, dict(_NO_COUNTS)
        return said

    def _log(self, problem: str) -> None:
        """One line a second at most: ten thousand streams may all have the same fault."""
        if time.monotonic() > Feed._logged_at + 1:
            Feed._logged_at = time.monotonic()
            log.warning("streamsax: in stream %.300r, %s", self.name, problem)

    def _refuse(self, cause: str, rows: int = 1) -> None:
        if cause not in self._bad and len(self._bad) >= _MOST_CAUSES:
            cause = "other causes"
        self._bad[cause] = self._bad.get(cause, 0) + rows

    def _fitting(self, widths: list[int]) -> list[bool]:
        """Which rows have the stream's channels. Most of its first rows decide, unless the settings do."""
        tally = Counter(widths)
        if self.stream is None:
            for width, rows in tally.most_common():
                try:
                    self._start(Stream.of(self.plan.settings_for(self.plan.width or width)))
                    break
                except SettingError as error:
                    self._refuse(str(error), rows)
                    del tally[width]
        channels = len(self.stream.settings.channels) if self.stream else None
        for width, rows in tally.items():
            if width != channels:
                self._refuse(f"a frame has {width} values, but there are {channels} channels", rows)
        return [width == channels for width in widths]

    def _start(self, stream: Stream) -> None:
        self.stream = stream
        self._reported = {key: stream.counts[key] for key in self._reported}

    @abstractmethod
    def _take(self, rows: Rows, now: float) -> None: ...

    @abstractmethod
    def _save(self) -> Any: ...

    @abstractmethod
    def _load(self, saved: Any) -> None: ...


class FrameFeed(Feed):
    """Each row's ``values`` are an offset, a count of frames, the first one's time, and their samples."""

    def _start(self, stream: Stream) -> None:
        super()._start(stream)
        self._queue = Queue(stream.settings.rate)

    def _take(self, rows: Rows, now: float) -> None:
        chunks = sorted(self._chunks(rows), key=lambda chunk: (chunk.offset, chunk.frames.shape))
        fitting = self._fitting([chunk.frames.shape[1] for chunk in chunks])
        if (stream := self.stream) is None:
            return
        chunks = [
            chunk
            for chunk, fits in zip(chunks, fitting, strict=True)
            if fits and self._is_timely(stream, chunk)
        ]
        late, repeated = self._queue.admit(chunks)
        self._counts["late"] += late
        self._counts["repeated"] += repeated
        if not self.plan.wait_for_start:
            self._lose(stream, self._queue.give_up_start())
        self._release(stream, min(self.plan.buffer, MAX_BUFFERED_SAMPLES // len(stream.settings.channels)))

    def finish(self) -> None:
        if self.stream is not None:
            self._release(self.stream, 0)
        super().finish()

    def _chunks(self, rows: Rows) -> list[Chunk]:
        chunks = []
        for values in rows["values"]:
            offset, count, when = values[:3].tolist()
            if not 0 <= offset <= MAX_OFFSET - len(values):
                self._refuse(f"offset is null, or not from 0 to {MAX_OFFSET:,}")
            elif not 0 <= count <= len(values) - 3:
                self._refuse("frames is null, or its frames are empty or of unequal length")
            elif count:
                chunks.append(Chunk(int(offset), values[3:].reshape(int(count), -1), when))
        return chunks

    def _is_timely(self, stream: Stream, chunk: Chunk) -> bool:
        try:
            if abs(chunk.time) > LATEST_TIME:
                raise InputError(f"time is not in seconds, up to {LATEST_TIME:g}")
            if stream.settings.timed:
                stream.check_times(len(chunk.frames), _stated(chunk))
        except InputError as error:
            self._refuse(str(error))
            return False
        return True

    def _release(self, stream: Stream, most_waiting: int) -> None:
        for lost, run in self._queue.release(most_waiting):
            self._lose(stream, lost)
            # Only a row that states a time needs a push of its own.
            firsts = [index for index, chunk in enumerate(run) if not index or _stated(chunk) is not None]
            for first, stop in zip(firsts, [*firsts[1:], None], strict=True):
                frames, when = (
                    np.concatenate([chunk.frames for chunk in run[first:stop]]),
                    _stated(run[first]),
                )
                for piece in _pieces(frames):
                    self._events += stream.push(frames[piece], when if not piece.start else None)
        self._counts["waiting"] = self._queue.waiting

    def _lose(self, stream: Stream, frames: int) -> None:
        if frames:
            self._counts["lost"] += frames
            self._events += stream.lose(frames)

    def _save(self) -> Any:
        return self._queue.save()

    def _load(self, saved: Any) -> None:
        self._queue.load(saved)


class ReadingFeed(Feed):
    """Rows of ``time`` and ``values``, which are numbers or arrays of them.

    A `Stream` takes a run of old readings for a clock that was reset. Here they are more likely a file that
    came twice, so they are dropped, unless the newer ones are too few to believe, or in the future.
    """

    def _start(self, stream: Stream) -> None:
        super()._start(stream)
        self._newest: list[float] = []

    def _take(self, rows: Rows, now: float) -> None:
        times, frames = self._readings(rows)
        if (stream := self.stream) is None or not len(times):
            return
        order = np.argsort(times)
        if (np.diff(times[order]) == 0).any():
            # Where rows disagree, the winner must not depend on the order of a shuffle.
            order = np.lexsort([*frames.T, times])
        times, frames = times[order], frames[order]
        if len(self._newest) == WITNESSES:
            closed = self._newest[0] - stream.settings.lateness - 2 * stream.settings.segment
            late = int(times.searchsorted(closed))
            self._counts["late"] += late
            times, frames = times[late:], frames[late:]
        for piece in _pieces(frames):
            self._events += stream.push(frames[piece], times[piece])
        self._note_newest(times, now)

    def _readings(self, rows: Rows) -> tuple[Floats, Floats]:
        times, values = rows["time"], rows["values"]
        if not (timely := abs(times) <= LATEST_TIME).all():
            self._refuse(f"time is null, or not in seconds, up to {LATEST_TIME:g}", int((~timely).sum()))
            times, values = times[timely], values[timely]
        if values.dtype != object:
            # The driver has seen to it that such rows have one channel.
            self._fitting([1] * len(values[:1]))
            return times, values.reshape(-1, 1)
        order = np.argsort(times, kind="stable")
        order = order[self._fitting([len(frame) for frame in values[order]])]
        return times[order], np.array(values[order].tolist())

    def _note_newest(self, times: Floats, now: float) -> None:
        stop = int(times.searchsorted(now, "right"))
        for _ in range(WITNESSES):
            if stop:
                self._newest.append(float(times[stop - 1]))
                stop = int(times.searchsorted(times[stop - 1]))
        self._newest = sorted(set(self._newest))[-WITNESSES:]

    def _save(self) -> Any:
        return {"newest": self._newest}

    def _load(self, saved: Any) -> None:
        self._newest = [float(time) for time in saved["newest"]]


def _stated(chunk: Chunk) -> float | None:
    return None if math.isnan(chunk.time) else chunk.time


def _pieces(frames: Floats) -> list[slice]:
    step = _PUSH_SAMPLES // frames.shape[1]
    return [slice(first, first + step) for first in range(0, len(frames), step)]
