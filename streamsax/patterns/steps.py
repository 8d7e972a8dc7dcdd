"""The optional steps that follow the symbolizer in a stream."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from streamsax.core.arrays import Bytes, Floats
from streamsax.core.events import Event
from streamsax.core.settings import Settings


@dataclass(slots=True)
class Run:
    """The next stretch of a stream, as its steps see it."""

    samples: Floats
    """Conditioned frames or, where segments are timed, segment means: evenly spaced either way."""
    symbols: Bytes
    """Of the segments that these samples finish."""
    means: Floats
    locate: Callable[[int], tuple[int, int, float | None]]
    """The ``seq``, ``start`` and ``time`` of a sample, by its row. A negative row counts back, as far as
    the last gap. It is valid during this call only."""


class Step(Protocol):
    def push(self, run: Run) -> list[Event]: ...

    def interrupt(self) -> list[Event]:
        """A gap: what comes next does not follow on from what came before."""

    def save(self) -> Any: ...

    def load(self, saved: Any) -> None: ...


def steps_for(settings: Settings) -> list[Step]:
    return []
