"""A publishing connection: its frames reach the hub exactly once, and never interleave with another's."""

import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from websockets.frames import CloseCode

from streamsax.core import checks
from streamsax.core.clock import time_of
from streamsax.core.errors import InputError, ServiceError, SettingError
from streamsax.core.settings import DECLARED, Settings, as_text, same
from streamsax.protocol import messages
from streamsax.protocol.frames import Command, Format, Frames, Names, decode_binary, decode_text
from streamsax.protocol.requests import MAX_OFFSET, Publishing
from streamsax.service import limits
from streamsax.service.access import Refusal
from streamsax.service.connection import Connection, Peer
from streamsax.service.feed import Feed, new_epoch
from streamsax.service.hub import Hub, Listener
from streamsax.service.store import StoreError
from streamsax.stream import Stream

if TYPE_CHECKING:
    from streamsax.service.records import Numbered

SettingsFor = Callable[[dict[str, Any]], Settings]

# With more producers than this waiting in one tick, their acks wait for a sweep: each is a packet.
_PROMPT_ACKS = 32


class Conflict(SettingError):
    """Settings that contradict the stream's."""


def check_agreement(feed: Feed, given: dict[str, Any]) -> None:
    if source := feed.notes.get("source"):
        raise Conflict(f"stream {feed.name!r} is fed by {source}: choose another name")
    for name, value in given.items():
        own = getattr(feed.settings, name)
        is_their_count = name == "channels" and value == checks.channels(len(own))
        if not same(own, value) and not is_their_count:
            ours, theirs = (_brief(name, one) for one in (own, value))
            raise Conflict(
                f"stream {feed.name!r} has {name}={ours}, not {theirs}. To start it afresh with other "
                f"settings, run: streamsax streams reset {feed.name}"
            )


def _brief(name: str, value: Any) -> str:
    is_count = name == "channels" and value == checks.channels(len(value))
    text = as_text(len(value) if is_count else value)
    return text if len(text) < 200 else text[:200] + "..."


class Producers(Listener):
    """Who is connected to each stream, and who is owed an ack."""

    def __init__(self, hub: Hub, settings_for: SettingsFor, defaults: dict[str, Any]) -> None:
        self.hub, self.settings_for, self.defaults = hub, settings_for, defaults
        self.by_stream: dict[str, set[Producer]] = {}
        self.writers: dict[Feed, Producer] = {}
        self.owed: dict[Producer, None] = {}
        self._deferred: dict[Producer, None] = {}

    def committed(self, fresh: "dict[Feed, list[Numbered]]") -> None:
        owed, self.owed = self.owed, {}
        if len(owed) > _PROMPT_ACKS:
            self._deferred |= owed
        else:
            for producer in owed:
                producer.acknowledge()

    def sweep(self) -> None:
        """Send a quarter of the deferred acks, the oldest. Call it with nothing left to commit."""
        for producer in list(islice(self._deferred, max(2 * _PROMPT_ACKS, len(self._deferred) // 4))):
            del self._deferred[producer]
            producer.acknowledge()

    def replaced(self, old: Feed | None, new: Feed | None) -> None:
        for producer in list(self.by_stream.get(old.name, ())) if old else ():
            if producer.feed is old and new:
                producer.connection.close(
                    CloseCode.SERVICE_RESTART, "reset", "the stream was reset: connect again"
                )
            elif producer.feed is old:
                producer.connection.close(CloseCode.POLICY_VIOLATION, "deleted", "the stream was deleted")


class Producer(Peer):
    __slots__ = (
        "_channels",
        "_epoch",
        "_format",
        "_given",
        "_held",
        "_hub",
        "_is_owed",
        "_is_timed",
        "_is_writer",
        "_offset",
        "_producers",
        "_request",
        "_step",
        "_wants_acks",
        "connection",
        "feed",
    )

    def __init__(self, producers: Producers, connection: Connection, request: Publishing) -> None:
        self._producers, self._hub = producers, producers.hub
        self.connection, self._request = connection, request
        self._format = Format(request.dtype) if request.dtype else None
        self._given = dict(request.settings)
        self._epoch = new_epoch()
        self.feed: Feed | None = None
        self._channels: Names | None = None
        self._wants_acks = request.ack
        self._is_writer = self._is_owed = False
        try:
            self._find_feed()
        except Conflict as conflict:
            raise Refusal(HTTPStatus.CONFLICT, str(conflict)) from None
        known = self._hub.feeds.get(request.stream)
        self._held = known.held.get(request.producer or "", [0, 0]) if known else [0, 0]
        self._offset = self._held[0] if request.offset is None else request.offset
        """The number of this connection's next frame."""

    def _find_feed(self, channels: Any = None, first: Frames | None = None) -> None:
        """Join the stream, or create it if its channels are known and it would take these frames."""
        given = self._given if channels is None else {"channels": channels, **self._given}
        feed = self._hub.feeds.get(self._request.stream)
        if feed and not feed.is_blank:
            check_agreement(feed, given)
        elif "channels" in given:
            settings = self._producers.settings_for(given)
            if first and settings.timed:
                limits.check_size(settings)
                Stream.of(settings).check_times(len(first.values), first.times, time.time())
            feed = self._hub.open(self._request.stream, settings, self._epoch)
        else:
            trial = {**self._producers.defaults, **given}
            rows = len(trial["cuts"]) if isinstance(trial.get("cuts"), tuple) else 1
            Settings.of({"channels": rows, **trial})
            return
        self.feed, self._step = feed, limits.frames_at_once(feed.settings)
        self._channels, self._is_timed = feed.settings.channels, feed.settings.timed

    def opened(self) -> None:
        name, producer = self._request.stream, self._request.producer
        others = self._producers.by_stream.setdefault(name, set())
        for other in [other for other in others if producer and other._request.producer == producer]:
            other._give_way()
        others.add(self)
        self._hub.commit()
        known = self._hub.feeds.get(name)
        if self.feed:
            facts = self.feed.description()
        else:
            wanted = {**self._producers.defaults, **self._given}
            segment = wanted.get("segment", DECLARED["segment"].default)
            facts = {
                "segment": str(segment) if isinstance(segment, checks.Seconds) else segment,
                "rate": wanted.get("rate"),
            }
        ready = {
            "type": "ready",
            "stream": name,
            "epoch": known.epoch if known else self._epoch,
            **self._progress(),
        }
        self.connection.send(messages.dumps({**facts, **ready}))

    def _progress(self) -> dict[str, int]:
        """What is held, and how many of those frames are in the open segment."""
        feed = self._hub.feeds.get(self._request.stream)
        follows_on = feed and feed is self.feed and (self._is_writer or self._continues(feed))
        filled = self._hub.stream_of(feed).symbolizer.filled if feed and follows_on else 0
        return {"offset": self._held[0], "id": self._held[1], "filled": filled}

    def _continues(self, feed: Feed) -> bool:
        return self._request.offset is not None and feed.writer == self._request.producer

    def received(self, message: bytes, is_text: bool) -> Iterator[None] | None:
        try:
            if self.feed is None:
                self._find_feed()
            channels = self._channels
            if not is_text:
                width = channels or (self._format and self._format.channels)
                return self._take_frames(decode_binary(message, self._format, len(width) if width else None))
            decoded = decode_text(message, channels)
            if isinstance(decoded, Frames):
                return self._take_frames(decoded)
            if isinstance(decoded, Command):
                self._take_command(decoded)
            else:
                self._take_format(decoded)
        except StoreError:
            raise
        except SettingError as error:
            self._refuse("settings", error)
        except InputError as error:
            self._refuse("message", error)
        except ServiceError as error:
            self._refuse("limit", error)
        return None

    def _refuse(self, code: str, error: Exception) -> None:
        what = f"a message for {self._request.stream!r}"
        self.connection.service.note_refusal(self.connection, what, error)
        self.connection.send(messages.error(code, str(error)))

    def _take_format(self, layout: Format) -> None:
        if layout.channels and self.feed:
            check_agreement(self.feed, {"channels": layout.channels})
        elif layout.channels:
            self._find_feed(layout.channels)
        self._format = layout

    def _take_frames(self, frames: Frames) -> Iterator[None] | None:
        values, times, count = frames.values, frames.times, len(frames.values)
        if not count:
            return None
        if self.feed is None:
            self._find_feed(frames.names or checks.channels(values.shape[1]), frames)
        feed = self.feed
        assert feed is not None
        arrived = time.time()
        if self._is_timed:
            self._hub.stream_of(feed).check_times(count, times, arrived)
        if self._is_writer and count <= self._step and self._offset == self._held[0]:
            self._hub.push(feed, values, times, arrived)
            self._moved(count)
            return None
        return self._push_in_steps(feed, frames, arrived)

    def _push_in_steps(self, feed: Feed, frames: Frames, arrived: float) -> Iterator[None]:
        count, times = len(frames.values), frames.times
        repeats = self._skip_repeats(feed, count)
        for first in range(repeats, count, self._step):
            values = frames.values[first : first + self._step]
            own = (
                times[first : first + self._step]
                if isinstance(times, np.ndarray)
                else time_of(first, times, feed.settings.rate)
            )
            self._hub.push(feed, values, own, arrived)
            self._moved(len(values))
            yield

    def _take_command(self, command: Command) -> None:
        feed = self.feed
        if feed is None:
            raise InputError(
                "the stream has no channels yet: give channels in the URL, or send a frame first"
            )
        if command.verb == "lose":
            self._check_room(feed, command.arguments[0])
            if fresh := command.arguments[0] - self._skip_repeats(feed, command.arguments[0]):
                self._hub.call(feed, "lose", fresh)
                self._moved(fresh)
            return
        if command.id is None or command.id > self._held[1]:
            self._become_writer(feed)
            if command.id is not None:  # First, since the hub may commit after any call that emits.
                self._hub.call(feed, "command", command.id)
            self._hub.call(feed, command.verb, *command.arguments)
        self._moved(0)

    def _skip_repeats(self, feed: Feed, count: int) -> int:
        """Pass over those of the next frames that are already held, and get ready for the rest."""
        repeats = min(count, max(0, self._held[0] - self._offset))
        self._moved(repeats)
        if repeats < count:
            self._become_writer(feed)
        return repeats

    def _check_room(self, feed: Feed, lost: int) -> None:
        if feed.frames + lost > MAX_OFFSET // 2:
            raise InputError(f"a stream cannot lose {lost:,} frames: its count would overflow")

    def _become_writer(self, feed: Feed) -> None:
        if self._is_writer:
            return
        if previous := self._producers.writers.get(feed):
            previous._give_way()
        self._producers.writers[feed], self._is_writer = self, True
        held, continues = self._held[0], self._continues(feed)
        if feed.frames and not continues:
            self._hub.call(
                feed, "interrupt", "reconnect" if feed.writer == self._request.producer else "producer"
            )
        lost = self._offset - held if continues or not feed.frames else 0
        self._hub.call(feed, "write", self._request.producer, held if lost > 0 else max(held, self._offset))
        self._held = feed.writing
        if lost > 0:
            self._hub.call(feed, "lose", min(lost, max(0, MAX_OFFSET // 2 - feed.frames)))
            self._hub.call(feed, "write", self._request.producer, self._offset)
            self._held = feed.writing

    def _give_way(self) -> None:
        self.connection.close(
            CloseCode.POLICY_VIOLATION, "replaced", "another connection now publishes this stream"
        )
        self.closed()

    def _moved(self, frames: int) -> None:
        self._offset += frames
        if self._wants_acks:
            self._is_owed = True
            self._producers.owed[self] = None
            self._hub.note_work()

    def acknowledge(self) -> None:
        if self._is_owed and self.connection.is_open:
            self._is_owed = False
            self.connection.send(messages.dumps({"type": "ack", **self._progress()}))

    def closing(self) -> None:
        if self._is_owed and not self.connection.service.has_failed:
            self._hub.commit()
            self.acknowledge()

    def closed(self) -> None:
        others = self._producers.by_stream.get(self._request.stream, set())
        others.discard(self)
        if not others:
            self._producers.by_stream.pop(self._request.stream, None)
        if self.feed and self._producers.writers.get(self.feed) is self:
            del self._producers.writers[self.feed]
