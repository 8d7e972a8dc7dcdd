"""What a stream emits: the wire's messages, as objects.

Every event has a ``type``, and a ``seq`` that places it among the stream's segments.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from streamsax.core.arrays import Bytes, Floats


@dataclass(slots=True, eq=False)
class Event:
    type: ClassVar[str]
    seq: int

    def fields(self) -> dict[str, Any]:
        """The event's part of its wire message."""
        return {name: getattr(self, name) for name in self.__match_args__}


@dataclass(slots=True, eq=False)
class Symbols(Event):
    """Consecutive segments, one row each. ``seq``, ``start`` and ``time`` are those of the first."""

    type = "symbols"
    start: int
    time: float | None
    symbols: Bytes
    means: Floats
    warming: int = 0
    """How many of the first rows were judged by cuts that had seen too little to be trusted."""
    flat: tuple[str, ...] = ()
    """The channels that were flat or railed at some point in these rows."""


@dataclass(slots=True)
class Gap(Event):
    """Segments from ``seq`` up to ``next`` have no symbols. If the two are equal, the length is unknown."""

    type = "gap"
    next: int
    reason: str


@dataclass(slots=True)
class Marker(Event):
    """A label on frame ``start``, which lies in segment ``seq``."""

    type = "marker"
    start: int
    time: float | None
    label: str


@dataclass(slots=True, eq=False)
class Cuts(Event):
    """The cuts in use from segment ``seq`` on."""

    type = "cuts"
    cuts: Floats
