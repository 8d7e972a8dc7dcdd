"""What every source yields, and the one way that it is played into a `Stream` or a producer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from streamsax.core.arrays import Floats

_GATHERED_SAMPLES = 1 << 21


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

    def __getitem__(self, rows: slice) -> "Frames":
        return Frames(self.stream, self.values[rows], None if self.times is None else self.times[rows])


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


def shortened(source: Iterable[Piece | None], samples: int) -> Iterator[Piece | None]:
    """The same source, in runs of frames that hold about so many samples at most."""
    for piece in source:
        if not isinstance(piece, Frames):
            yield piece
            continue
        step = max(1, samples // len(piece.stream.channels))
        for first in range(0, len(piece.values), step):
            yield piece[first : first + step]


def gathered(source: Iterable[Piece | None]) -> Iterator[tuple[dict[Description, list[Piece]], bool]]:
    """Each stream's pieces, up to a None or as many as can be held, and whether they are the last."""
    held: dict[Description, list[Piece]] = {}
    samples = 0
    for piece in source:
        if piece is not None:
            held.setdefault(piece.stream, []).append(piece)
            samples += 100 + (piece.values.size if isinstance(piece, Frames) else 0)
        if held and (piece is None or samples > _GATHERED_SAMPLES):
            yield held, False
            held, samples = {}, 0
    yield held, True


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
