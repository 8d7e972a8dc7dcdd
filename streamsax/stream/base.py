"""What callers see of a stream, and the links of the chain that both kinds of segment share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from streamsax.core import checks, state
from streamsax.core.arrays import Bytes, Floats, as_frames
from streamsax.core.clock import Times, as_times
from streamsax.core.conditioning import Conditioner
from streamsax.core.events import Cuts, Event, Gap, Marker, Symbols
from streamsax.core.flatness import Flatness
from streamsax.core.settings import Settings, checked
from streamsax.core.symbolizer import Symbolizer
from streamsax.patterns.steps import Run, steps_for, top_words

MAX_FRAMES = 2**52

Place = tuple[int, int, float | None]
"""A ``seq``, a ``start`` and a ``time``."""


class Stream:
    """The whole chain: conditioning, segments, the symbolizer and patterns. It takes all their settings.

    >>> stream = Stream(channels=["AF3", "F7"], segment=2, alphabet=4)
    >>> [event] = stream.push([[1, 5], [1, 5], [2, 4], [2, 4]])
    >>> event.type, event.seq, event.symbols.tolist()
    ('symbols', 0, [[2, 2], [3, 0]])

    A call that raises has changed nothing. Use a stream from one thread at a time.
    """

    __slots__ = (
        "_conditioner",
        "_flatness",
        "_is_conditioned",
        "_names",
        "_reported_cuts",
        "_resets",
        "_steady",
        "_steps",
        "_width",
        "frames",
        "seq",
        "settings",
        "symbolizer",
    )

    settings: Settings
    symbolizer: Symbolizer
    seq: int
    """The number of the next segment."""
    frames: int
    """How many frames have been pushed or lost."""

    # Each kind of segment has its own.
    _push: Callable[..., list[Event]]
    _place_marker: Callable[..., Place]
    _save_segments: Callable[..., Any]
    _load_segments: Callable[..., None]

    def __new__(cls, channels: int | Sequence[str] = 1, **settings: Any) -> "Stream":
        return cls.of(Settings.of({"channels": channels, **settings}))

    @staticmethod
    def of(settings: Settings) -> "Stream":
        if settings.timed:
            from streamsax.stream.timed import TimedStream

            stream: Stream = object.__new__(TimedStream)
        else:
            from streamsax.stream.counted import CountedStream

            stream = object.__new__(CountedStream)
        stream._start(settings)
        return stream

    def _start(self, settings: Settings) -> None:
        self.settings = settings
        self.symbolizer = Symbolizer.within(settings)
        self.seq = self.frames = self._resets = 0
        self._names, self._width = settings.channels, len(settings.channels)
        self._conditioner = Conditioner(settings)
        self._is_conditioned = bool(self._conditioner.stages or settings.missing)
        self._flatness = Flatness(settings)
        self._steps = tuple(steps_for(settings))
        self._reported_cuts: Floats | None = None
        # Segments that can pass before the cuts are looked at again.
        self._steady = MAX_FRAMES

    def push(
        self, frames: ArrayLike, times: ArrayLike | None = None, arrived: float | None = None
    ) -> list[Event]:
        """Take ``(n, channels)`` frames, or one.

        ``times`` are seconds: one for each frame, or the first frame's alone. ``arrived`` stands in
        where there are none.
        """
        return self._push(as_frames(frames, self._width, self._names), times, arrived)

    def advance(self, now: float) -> list[Event]:
        """Time has passed with no reading. This closes timed segments, and means nothing to counted ones."""
        checked("now", checks.time, now)
        return []

    def flush(self) -> list[Event]:
        """The source has ended: close the timed segments that hold a reading, and each word's run."""
        return [event for step in self._steps for event in step.flush()]

    def lose(self, frames: int) -> list[Event]:
        """So many frames are known to be lost. They count as missing, so segments keep their places."""
        self.frames += checked("frames", checks.count(0, MAX_FRAMES - self.frames), frames)
        return []

    def interrupt(self, reason: str = "break") -> list[Event]:
        """A break of unknown length. It ends a counted segment early, with the frames that it has."""
        checked("reason", checks.label, reason)
        return []

    def mark(self, label: str, time: float | None = None, back: int = 0) -> list[Event]:
        """Put a label on the next frame to come, or on the one ``back`` frames before it."""
        label = checked("label", checks.label, label)
        back = min(checked("back", checks.count(0, MAX_FRAMES), back), self.frames)
        time = None if time is None else checked("time", checks.time, time)
        seq, start, estimate = self._place_marker(time, back)
        return [Marker(max(seq, 0), start, estimate if time is None else time, label)]

    def check_times(self, count: int, times: ArrayLike | None, arrived: float | None = None) -> Times:
        """Raise unless `push` would take these times for so many frames."""
        return None if times is None else as_times(times, count)

    @property
    def newest(self) -> float:
        """The latest time of a reading in timed segments."""
        return -math.inf

    @property
    def deadline(self) -> float | None:
        """The time at which `advance` would next give symbols, if any reading is waiting or held."""
        return None

    @property
    def counts(self) -> dict[str, int]:
        """Readings dropped as ``late``, readings ``repeated``, and clock ``resets``."""
        return {"late": 0, "repeated": 0, "resets": self._resets}

    def top_words(self, k: int = 10) -> dict[str, list[dict[str, Any]]]:
        """Each channel's ``k`` commonest recent words: ``word``, ``count``, and where it was ``at``."""
        return top_words(self._steps, k)

    def report_cuts(self) -> None:
        """From now on, emit a ``cuts`` event whenever the cuts move. This is not saved with the state."""
        self._reported_cuts, self._steady = self.symbolizer.cuts, self.symbolizer.steady

    def to_bytes(self) -> bytes:
        """All the state, versioned and checksummed."""
        saved = {
            "settings": self.settings.changed(),
            "progress": [self.seq, self.frames, self._resets],
            "symbolizer": self.symbolizer.save(),
            "conditioner": self._conditioner.save(),
            "flatness": self._flatness.state,
            "segments": self._save_segments(),
            "steps": [step.save() for step in self._steps],
        }
        return state.pack("Stream", saved)

    @staticmethod
    def from_bytes(data: bytes) -> "Stream":
        with state.unpack("Stream", data) as saved:
            stream = Stream.of(Settings.of(saved["settings"]))
            stream.seq, stream.frames, stream._resets = map(checks.count(0, 2**62), saved["progress"])
            stream.symbolizer.load(saved["symbolizer"])
            stream._conditioner.load(saved["conditioner"])
            state.restore(stream._flatness.state, saved["flatness"])
            stream._load_segments(saved["segments"])
            for step, theirs in zip(stream._steps, saved["steps"], strict=True):
                step.load(theirs)
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return Stream.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"Stream({', '.join(f'{name}={value!r}' for name, value in self.settings.changed().items())})"

    def _symbols(self, seq: int, start: int, time: float | None, symbols: Bytes, means: Floats) -> Symbols:
        """The event for the newest rows."""
        rows, warming_left = len(symbols), self.symbolizer.warming_left
        warming = rows if warming_left >= 0 else max(rows + warming_left, 0)
        return Symbols(seq, start, time, symbols, means, warming, self._flatness.take())

    def _passed(self, segments: int, events: list[Event]) -> None:
        """Count finished segments, and report the cuts if those moved them."""
        self.seq += segments
        self._steady -= segments
        if self._steady <= 0:
            self._look_at_cuts(events)

    def _look_at_cuts(self, events: list[Event]) -> None:
        if self._reported_cuts is None:
            self._steady = MAX_FRAMES
            return
        before = self._reported_cuts
        self.report_cuts()
        if self._reported_cuts.tobytes() != before.tobytes():
            events.append(Cuts(self.seq, self._reported_cuts))

    def _run_steps(
        self, samples: Floats, symbols: Bytes, means: Floats, locate: Callable[[int], Place]
    ) -> list[Event]:
        run = Run(samples, symbols, means, locate)
        return [event for step in self._steps for event in step.push(run)]

    def _gap(self, segments: int, reason: str) -> list[Event]:
        ended = [event for step in self._steps for event in step.interrupt()]
        self.seq += segments
        return [*ended, Gap(self.seq - segments, self.seq, reason)]
