"""The hub's events on their way to the broker, each at least once and each stream's in order.

A short queue holds what is about to go. A stream whose events find it full, or find no broker, falls
behind and catches up from the hub's history. How far the broker has confirmed each stream is noted with
the stream, so a new connection or a new process goes on from there.
"""

import logging
import time
from collections import deque
from typing import NamedTuple

from streamsax.core.events import Cuts
from streamsax.mqtt.link import Link
from streamsax.mqtt.topics import output_topic
from streamsax.protocol import messages
from streamsax.service.cursor import Cursor
from streamsax.service.feed import Feed
from streamsax.service.hub import Hub, Listener
from streamsax.service.records import Numbered

QUEUE_MESSAGES = 4096
QUEUE_BYTES = 8 << 20
RETRY_SECONDS = 30

Place = tuple[int, int]
"""A stream's ``seq`` and ``serial``."""


class Parcel(NamedTuple):
    feed: Feed
    payload: bytes
    retain: bool
    completes: Place | None
    """How far the stream is published once the broker has this."""


class Outbox(Listener):
    def __init__(self, hub: Hub, log: logging.Logger, prefix: str, means: bool) -> None:
        self._hub, self._log, self._prefix, self._means = hub, log, prefix, means
        self._link: Link | None = None
        self._queue: deque[Parcel] = deque()
        self._queue_bytes = 0
        self._in_flight: dict[int, Parcel] = {}
        self._queued_to: dict[Feed, Place] = {}
        """Holds the streams that have been described on this connection."""
        self._confirmed: dict[Feed, Place] = {}
        self._behind: deque[Feed] = deque()
        self._is_behind: set[Feed] = set()
        self._refused: dict[Feed, float] = {}

    @property
    def is_empty(self) -> bool:
        return not (self._queue or self._in_flight or self._behind)

    @property
    def awaits_receipts(self) -> bool:
        """More would be sent, were the broker's window not full."""
        return bool(self._queue or self._behind)

    def attach(self, link: Link | None) -> None:
        """Start again from what the broker has confirmed."""
        self._link, self._queue_bytes = link, 0
        for held in (
            self._queue,
            self._in_flight,
            self._queued_to,
            self._behind,
            self._is_behind,
            self._refused,
        ):
            held.clear()
        if link:
            for feed in self._hub.feeds.values():
                if self._published(feed) != (feed.seq, feed.serial):
                    self._fall_behind(feed)
            self._hub.note_work()

    def _published(self, feed: Feed) -> Place:
        seq, serial = self._confirmed.get(feed) or feed.notes.get("published", (0, 0))
        return seq, serial

    def _fall_behind(self, feed: Feed) -> None:
        if feed not in self._is_behind:
            self._is_behind.add(feed)
            self._behind.append(feed)

    def _has_room(self, share: float = 1) -> bool:
        return len(self._queue) < share * QUEUE_MESSAGES and self._queue_bytes < share * QUEUE_BYTES

    def committed(self, fresh: dict[Feed, list[Numbered]]) -> None:
        if self._link is None:
            return
        for feed, events in fresh.items():
            if not events or feed in self._is_behind or feed in self._refused:
                continue
            if self._has_room() and not self._behind:
                self._enqueue(feed, events, (feed.seq, feed.serial))
            else:
                self._fall_behind(feed)
        # History can be read only now, with nothing left to commit.
        while self._behind and self._has_room(1 / 8):
            self._catch_up(self._behind.popleft())
        self.send()

    def _catch_up(self, feed: Feed) -> None:
        self._is_behind.remove(feed)
        if self._hub.feeds.get(feed.name) is feed and feed not in self._refused:
            cursor = Cursor(*self._queued_to.get(feed) or self._published(feed))
            self._enqueue(feed, cursor.read(self._hub, feed), (cursor.seq, cursor.serial or 0))
            if cursor.seq <= feed.seq and not cursor.is_at_end(feed):
                self._fall_behind(feed)

    def _enqueue(self, feed: Feed, events: list[Numbered], reached: Place) -> None:
        if feed not in self._queued_to:
            self._add(feed, messages.describe(feed.name, feed.epoch, feed.settings), retain=True)
        self._queued_to[feed] = reached
        payloads = [
            messages.encode(feed.name, event, self._means, serial)
            for event, serial in events
            if type(event) is not Cuts
        ]
        for number, payload in enumerate(payloads, 1):
            self._add(feed, payload, False, reached if number == len(payloads) else None)

    def _add(self, feed: Feed, payload: bytes, retain: bool, completes: Place | None = None) -> None:
        # A copy, since orjson leaves kilobytes of room behind even the shortest message.
        self._queue.append(Parcel(feed, bytes(memoryview(payload)), retain, completes))
        self._queue_bytes += len(payload)

    def replaced(self, old: Feed | None, new: Feed | None) -> None:
        if old is None:
            return
        for table in self._queued_to, self._confirmed, self._refused:
            table.pop(old, None)
        if self._link and new:
            self._enqueue(new, [], (0, 0))
        elif self._link:
            # An empty message is how MQTT takes back a retained one.
            self._add(old, b"", retain=True)

    def send(self) -> None:
        """As much as the broker's window takes."""
        link, queue = self._link, self._queue
        while link and queue and len(self._in_flight) < link.send_window:
            parcel = queue.popleft()
            self._queue_bytes -= len(parcel.payload)
            topic = output_topic(self._prefix, parcel.feed.name)
            if len(topic.encode()) + len(parcel.payload) + 16 > link.largest_packet:
                self._note_refusal(
                    parcel.feed, f"a message is over its limit of {link.largest_packet:,} bytes"
                )
            elif parcel.feed not in self._refused:
                self._in_flight[link.publish(topic, parcel.payload, parcel.retain)] = parcel
        if self._behind and self._has_room(1 / 32):
            self._hub.note_work()

    def delivered(self, id: int, refusal: str | None) -> None:
        parcel = self._in_flight.pop(id, None)
        if parcel is None:
            return
        if refusal:
            self._note_refusal(parcel.feed, refusal)
            return
        self._hub.totals["mqtt_published"] += 1
        if parcel.completes and parcel.feed in self._queued_to and parcel.feed not in self._refused:
            self._confirmed[parcel.feed] = parcel.completes

    def _note_refusal(self, feed: Feed, why: str) -> None:
        self._hub.totals["mqtt_refused_publications"] += 1
        if feed not in self._refused:
            self._refused[feed] = time.monotonic()
            topic = output_topic(self._prefix, feed.name)
            self._log.error("the broker refused symbols on %r, so they are held back: %s", topic, why)

    def tend(self) -> None:
        """Note what has been confirmed, and try again what was refused."""
        confirmed, self._confirmed = self._confirmed, {}
        for feed, place in confirmed.items():
            self._hub.call(feed, "note", "published", place)
        long_ago = time.monotonic() - RETRY_SECONDS
        if again := {feed for feed, since in self._refused.items() if since < long_ago}:
            self._queue = deque(parcel for parcel in self._queue if parcel.feed not in again)
            self._queue_bytes = sum(len(parcel.payload) for parcel in self._queue)
            for feed in again:
                del self._refused[feed]
                self._queued_to.pop(feed, None)
                self._fall_behind(feed)
            self._hub.note_work()
