"""A named stream in the service: its `Stream`, who has written to it, and its unsaved history.

`push` and `call` are all that change it. They run for live input and again, with the same result, when
the journal is replayed after a crash.
"""

import secrets
from typing import Any

import orjson
from numpy.typing import NDArray

from streamsax.core.clock import Times
from streamsax.core.events import Cuts, Event, Symbols
from streamsax.core.settings import Settings
from streamsax.protocol.messages import description, dumps
from streamsax.service import limits
from streamsax.service.records import Numbered, record_of
from streamsax.service.store import Chunk
from streamsax.stream import Stream

_FACTS = (
    "name",
    "epoch",
    "seq",
    "serial",
    "frames",
    "active",
    "due",
    "saved_at",
    "was_reset",
    "writer",
    "held",
    "notes",
)


def new_epoch() -> str:
    return secrets.token_hex(6)


class Feed:
    __slots__ = (
        *_FACTS,
        "cuts",
        "history_bytes",
        "id",
        "settings",
        "stream",
        "tail",
        "tail_first",
        "writing",
    )

    def __init__(self, id: int, name: str, epoch: str, settings: Settings) -> None:
        self.id, self.name, self.epoch, self.settings = id, name, epoch, settings
        self.stream: Stream | None = None
        """None while it is idle and lies in the store."""
        self.seq = self.frames = 0
        self.serial = 0
        """How many events there have been, other than symbols and cuts."""
        self.active: float | None = None
        self.due: float | None = None
        """When, by the server's clock, silence will close a timed segment."""
        self.saved_at = 0
        """The last commit that the saved state includes."""
        self.was_reset = False
        self.writer: str | None = None
        self.held: dict[str, list[int]] = {}
        """Each recent producer's offset, and the id of its last command."""
        self.writing = [0, 0]
        self.notes: dict[str, Any] = {}
        """JSON values that a bridge keeps with the stream."""
        self.cuts: Cuts | None = None
        self.tail = bytearray()
        self.tail_first = self.history_bytes = 0

    @property
    def is_blank(self) -> bool:
        """Reset and not written to since, so that its next producer may bring other settings."""
        return self.was_reset and not self.frames

    def description(self) -> dict[str, Any]:
        return description(self.settings)

    def facts(self) -> bytes:
        return dumps({"settings": self.settings.changed(), **{name: getattr(self, name) for name in _FACTS}})

    @classmethod
    def from_facts(cls, id: int, text: bytes) -> "Feed":
        facts = orjson.loads(text)
        feed = cls(id, facts["name"], facts["epoch"], Settings.of(facts["settings"]))
        for name in _FACTS:
            setattr(feed, name, facts[name])
        feed.writing, feed.tail_first = feed.held.get(feed.writer or "", [0, 0]), feed.seq
        return feed

    def load(self, state: bytes) -> Stream:
        self.stream = Stream.from_bytes(state) if state else Stream.of(self.settings)
        self.stream.report_cuts()
        has_cuts = self.seq or not isinstance(self.settings.cuts, str)
        self.cuts = Cuts(self.seq, self.stream.symbolizer.cuts) if has_cuts else None
        return self.stream

    def push(self, stream: Stream, frames: NDArray[Any], times: Times, arrived: float) -> list[Numbered]:
        events = stream.push(frames, times, arrived)
        self.writing[0] += len(frames)
        self.frames, self.active = stream.frames, arrived
        return self._record(stream, events) if events else []

    def call(self, stream: Stream, verb: str, *arguments: Any) -> list[Numbered]:
        """One of the stream's own methods, or one of the three that keep the books."""
        if verb == "write":
            self._change_writer(*arguments)
        elif verb == "command":
            self.writing[1] = arguments[0]
        elif verb == "note":
            self.notes[arguments[0]] = arguments[1]
        else:
            events = getattr(stream, verb)(*arguments)
            self.writing[0] += stream.frames - self.frames
            self.frames = stream.frames
            return self._record(stream, events)
        return []

    def _change_writer(self, producer: str | None, offset: int) -> None:
        self.writer, self.writing = producer, [offset, self.held.pop(producer or "", [0, 0])[1]]
        if producer is not None:
            self.held[producer] = self.writing
            if len(self.held) > limits.REMEMBERED_PRODUCERS:
                del self.held[next(iter(self.held))]

    def _record(self, stream: Stream, events: list[Event]) -> list[Numbered]:
        numbered: list[Numbered] = []
        if events and not self.tail and self.cuts:
            # Each chunk of history opens with the cuts in use, so it can be read without the one before.
            self.tail += record_of(self.cuts, None)
        for event in events:
            serial = None
            if type(event) is Cuts:
                self.cuts = event
            elif type(event) is not Symbols:
                serial = self.serial = self.serial + 1
            self.tail += record_of(event, serial)
            numbered.append((event, serial))
        self.seq = stream.seq
        return numbered

    def tail_chunk(self) -> Chunk:
        return Chunk(self.seq, self.serial, self.tail_first, bytes(self.tail))
