"""What every source yields, and the one way that it is played into a `Stream` or a producer."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamsax.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class Description:
    """One stream of a source. A source's only stream may have an empty name."""

    name: str
    channels: tuple[str, ...] = field(hash=False)
    rate: float | None = None

    def keywords(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings of its `Stream`: what the source states, unless the user gave otherwise."""
        return {"channels": self.channels, **({"rate": self.rate} if self.rate else {}), **given}


@dataclass(frozen=True, slots=True, eq=False)
class Frames:
    """A run of ``(frames, channels)``, with a time in seconds for each if the source has any."""

    stream: Description
    values: Floats
    times: Floats | None = None

    def play(self, sink: Any) -> Any:
        return sink.push(self.values, self.times)


@dataclass(frozen=True, slots=True)
class Loss:
    """This many frames are known to be lost here."""

    stream: Description
    count: int

    def play(self, sink: Any) -> Any:
        return sink.lose(self.count)


@dataclass(frozen=True, slots=True)
class Break:
    """A break of unknown length."""

    stream: Description
    reason: str

    def play(self, sink: Any) -> Any:
        return sink.interrupt(self.reason)


@dataclass(frozen=True, slots=True)
class Mark:
    """A label on the next frame to come, or on the one ``back`` frames before it."""

    stream: Description
    label: str
    time: float | None = None
    back: int = 0

    def play(self, sink: Any) -> Any:
        return sink.mark(self.label, self.time, self.back)


@dataclass(frozen=True, slots=True)
class Silence:
    """A live stream, timed by arrival, has had no reading up to ``now``."""

    stream: Description
    now: float

    def play(self, sink: Any) -> Any:
        return sink.advance(self.now)


Piece = Frames | Loss | Break | Mark | Silence


def play(
    source: Iterable[Piece],
    connect: Callable[[Description], Any],
    emit: Callable[[Description, Any], object] = lambda stream, events: None,
) -> None:
    """Play a source to its end.

    ``connect`` makes each stream's sink when the stream first appears: a `Stream`, a producer, or
    anything with ``push``, ``lose``, ``interrupt``, ``mark`` and ``flush``. ``emit`` is given what
    each of those calls returns.
    """
    sinks: dict[Description, Any] = {}
    for piece in source:
        if piece.stream not in sinks:
            sinks[piece.stream] = connect(piece.stream)
        emit(piece.stream, piece.play(sinks[piece.stream]))
    for stream, sink in sinks.items():
        emit(stream, sink.flush())
