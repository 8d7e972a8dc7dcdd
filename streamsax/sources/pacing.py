"""Sources against the wall clock: a recording played at its own pace, and live readings timed on arrival."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from streamsax.core.errors import InputError
from streamsax.sources.pieces import Description, Frames, Piece, Silence, gathered

TICK_SECONDS = 1 / 32


def schedule(source: Iterable[Piece], speed: float = 1.0) -> Iterator[tuple[float, Piece]]:
    """The pieces, cut short and merged by time, each with the seconds from the start at which it is due.

    Frames keep to their times if they have any, and else to the rate. A clock that steps back takes no time.
    """
    origin: float | None = None
    # Of each stream: its latest stated time, and when that was due.
    clocks: dict[Description, tuple[float, float]] = {}

    def timeline(pieces: list[Piece]) -> Iterator[tuple[float, Piece]]:
        for piece in pieces:
            if not isinstance(piece, Frames):
                yield clocks.get(piece.stream, (0.0, 0.0))[1], piece
                continue
            stated, due = clocks.get(piece.stream, (origin or 0.0, 0.0))
            if piece.times is not None:
                steps, stated = np.maximum(np.diff(piece.times, prepend=stated), 0), float(piece.times[-1])
            elif piece.stream.rate:
                steps = np.full(len(piece.values), 1 / piece.stream.rate)
            else:
                raise InputError("to keep a pace, the source needs times or a rate: pass --rate")
            dues = due + np.cumsum(steps) / speed
            clocks[piece.stream] = stated, float(dues[-1])
            stops = [*(np.flatnonzero(np.diff(dues // TICK_SECONDS)) + 1).tolist(), len(dues)]
            for first, stop in zip([0, *stops], stops, strict=False):
                yield float(dues[stop - 1]), piece[first:stop]

    # A log may give one stream's rows after another's.
    for by_stream, _ in gathered(source):
        window = by_stream.values()
        if origin is None:
            firsts = [
                next((piece for piece in pieces if isinstance(piece, Frames)), None) for pieces in window
            ]
            origin = min(
                (float(first.times[0]) for first in firsts if first and first.times is not None), default=None
            )
        yield from heapq.merge(*map(timeline, window), key=lambda item: item[0])


def paced(
    timeline: Iterable[tuple[float, Piece | None]],
    clock: Callable[[], float],
    sleep: Callable[[float], object],
) -> Iterator[Piece | None]:
    """A `schedule`'s pieces, each when it is due, with None before each wait."""
    began = None
    for due, piece in timeline:
        began = clock() - due if began is None else began
        if began + due > clock():
            yield None
            sleep(max(began + due - clock(), 0))
        yield piece


def on_arrival(source: Iterable[Piece | None], clock: Callable[[], float]) -> Iterator[Piece | None]:
    """Give frames with neither times nor a rate the time of their arrival, and tell of their silences."""
    stamped: dict[Description, None] = {}
    told = 0.0
    for piece in source:
        if isinstance(piece, Frames) and piece.times is None and piece.stream.rate is None:
            stamped[piece.stream] = None
            # Readings that came together stay distinct and in order.
            piece = replace(piece, times=clock() + np.arange(len(piece.values)) * 1e-6)
        elif piece is None and (now := clock()) - told > 0.2 + len(stamped) * 1e-4:
            told = now
            yield from (Silence(stream, now) for stream in stamped)
        yield piece
