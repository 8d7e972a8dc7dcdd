"""Subscribing connections: which streams each follows, and whose turn it is to catch up."""

import asyncio
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from websockets.frames import CloseCode

from streamsax.core import checks
from streamsax.core.errors import InputError, SettingError
from streamsax.patterns.matching import Matcher, check_pattern
from streamsax.protocol import messages
from streamsax.protocol.frames import loads
from streamsax.protocol.requests import Subscribing, name_matcher
from streamsax.service import limits
from streamsax.service.access import Refusal
from streamsax.service.connection import Connection, Peer
from streamsax.service.cursor import Cursor
from streamsax.service.feed import Feed
from streamsax.service.follower import Follower, encoded_events
from streamsax.service.hub import Hub, Listener
from streamsax.service.records import Numbered
from streamsax.service.store import StoreError

_SLICE_SECONDS = 0.004


class Subscriber(Peer):
    def __init__(self, subscribers: "Subscribers", connection: Connection, request: Subscribing) -> None:
        self._subscribers, self.connection, self.request = subscribers, connection, request
        self.is_wild = "*" in request.pattern
        self.wants = name_matcher(request.pattern) if self.is_wild else request.pattern.__eq__
        self.style = request.means + 2 * request.cuts
        self.followers: dict[str, Follower] = {}
        self.behind: dict[Follower, None] = {}
        self._places: dict[str, tuple[str, int, int | None]] = {}
        self._has_started = self._owes_subscribed = False
        if subscribers.followed + (len(subscribers.hub.feeds) if self.is_wild else 1) > limits.MAX_FOLLOWED:
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE, f"subscribers follow {limits.MAX_FOLLOWED:,} streams in all"
            )
        if request.match is not None:
            check_pattern(request.match)
            if feed := subscribers.hub.feeds.get(request.pattern):
                Matcher(request.match, feed.settings, request.channel)

    def opened(self) -> None:
        if not self.request.resume:
            self._start(self.request.start)

    def received(self, message: bytes, is_text: bool) -> None:
        try:
            if self._has_started:
                raise InputError("a subscriber sends nothing but, with resume=1, its places at the start")
            self._resume(loads(message))
        except InputError as error:
            self.connection.send(messages.error("message", str(error)))

    def _resume(self, message: Any) -> None:
        number = checks.count(0, 2**62)
        try:
            places = {
                name: (str(epoch), number(seq), checks.optional(number)(serial))
                for name, (epoch, seq, serial) in message["streams"].items()
            }
        except (ValueError, TypeError, KeyError, AttributeError):
            raise InputError('a resume message is {"streams": {NAME: [epoch, seq, serial]}}') from None
        self._places.update((name, place) for name, place in places.items() if self.wants(name))
        if len(self._places) > limits.MAX_STREAMS:
            self.connection.close(
                CloseCode.POLICY_VIOLATION, "limit", "there are more places than there can be streams"
            )
        elif not message.get("more"):
            self._owes_subscribed = True
            self._start(0 if message.get("known") else self.request.start)

    def _start(self, start: int | None) -> None:
        hub = self._subscribers.hub
        hub.commit()
        self._has_started = True
        self._subscribers.add(self)
        for name in hub.feeds if self.is_wild else {self.request.pattern} & hub.feeds.keys():
            if self.wants(name):
                self.follow(hub.feeds[name], start)
        self._subscribers.wake(self)

    def follow(self, feed: Feed, start: int | None, old: Follower | None = None) -> None:
        """Start at the place that was given for this stream, or else at ``start``."""
        request = self.request
        if start is None:
            place: tuple[str | None, int, int | None] = request.epoch, feed.seq, feed.serial
        else:
            place = request.epoch, max(0, feed.seq + start) if start < 0 else start, None
        epoch, seq, serial = (old.feed.epoch, 0, 0) if old else self._places.pop(feed.name, place)
        is_new_epoch = epoch not in (None, feed.epoch)
        follower = Follower(self, feed, Cursor(0, 0) if is_new_epoch else Cursor(seq, serial), is_new_epoch)
        if request.match is not None:
            try:
                follower.matcher = Matcher(request.match, feed.settings, request.channel)
            except SettingError as error:
                if not self.is_wild:
                    self.connection.close(CloseCode.POLICY_VIOLATION, "settings", str(error))
                return
        self.followers[feed.name] = follower
        self._subscribers.attach(follower)

    def catch_up(self) -> Iterator[None]:
        """Take turns among the streams that are behind, for as long as the peer reads."""
        while self.connection.is_open and not self.connection.stalled_since:
            follower = next(iter(self.behind), None)
            if self._owes_subscribed and (follower is None or follower.is_introduced):
                self._owes_subscribed = False
                self.connection.send(b'{"type":"subscribed"}')
            if follower is None:
                return
            del self.behind[follower]
            if follower.catch_up(self._subscribers.hub):
                self.behind[follower] = None
            yield

    def drained(self) -> None:
        self._subscribers.wake(self)

    def closing(self) -> None:
        if not self.connection.service.has_failed:
            self._subscribers.hub.commit()

    def closed(self) -> None:
        self._subscribers.remove(self)


class Subscribers(Listener):
    def __init__(self, hub: Hub) -> None:
        self.hub = hub
        self.followed = 0
        self._followers: dict[Feed, set[Follower]] = {}
        self._by_pattern: dict[str, set[Subscriber]] = {}
        self._wild: set[Subscriber] = set()
        self._awake: dict[Subscriber, None] = {}
        self._told: dict[Feed, tuple[int, int]] = {}

    def add(self, subscriber: Subscriber) -> None:
        (
            self._wild
            if subscriber.is_wild
            else self._by_pattern.setdefault(subscriber.request.pattern, set())
        ).add(subscriber)

    def remove(self, subscriber: Subscriber) -> None:
        for follower in list(subscriber.followers.values()):
            self._detach(follower)
        self._wild.discard(subscriber)
        alike = self._by_pattern.get(subscriber.request.pattern, set())
        alike.discard(subscriber)
        if not alike:
            self._by_pattern.pop(subscriber.request.pattern, None)

    def attach(self, follower: Follower) -> None:
        self._followers.setdefault(follower.feed, set()).add(follower)
        self._told[follower.feed] = follower.feed.seq, follower.feed.serial
        self.followed += 1
        self._put_behind(follower)

    def _detach(self, follower: Follower) -> None:
        feed, subscriber = follower.feed, follower.subscriber
        del subscriber.followers[feed.name]
        subscriber.behind.pop(follower, None)
        self.followed -= 1
        self._followers[feed].discard(follower)
        if not self._followers[feed]:
            del self._followers[feed], self._told[feed]

    def _put_behind(self, follower: Follower) -> None:
        follower.subscriber.behind[follower] = None
        self.wake(follower.subscriber)

    def replaced(self, old: Feed | None, new: Feed | None) -> None:
        before = {follower.subscriber: follower for follower in self._followers.get(old, ())} if old else {}
        for subscriber, follower in before.items():
            self._detach(follower)
            if new is None:
                subscriber.connection.send(messages.dumps({"type": "deleted", "stream": follower.feed.name}))
        if new is not None:
            for subscriber in [*self._by_pattern.get(new.name, ()), *self._wild]:
                if subscriber.wants(new.name) and self.followed < limits.MAX_FOLLOWED:
                    subscriber.follow(new, max(0, subscriber.request.start or 0), before.get(subscriber))

    def committed(self, fresh: dict[Feed, list[Numbered]]) -> None:
        for feed, events in fresh.items():
            if not events or feed not in self._followers:
                continue
            encoded: dict[int, bytes] = {}
            for follower in self._followers[feed]:
                subscriber = follower.subscriber
                if not follower.is_live:
                    self._put_behind(follower)
                elif subscriber.connection.stalled_since or follower.unmatched:
                    follower.is_live, follower.cursor = False, Cursor(*self._told[feed])
                    self._put_behind(follower)
                elif follower.matcher:
                    follower.deliver(events)
                    self._put_behind(follower)
                else:
                    if subscriber.style not in encoded:
                        request = subscriber.request
                        encoded[subscriber.style] = encoded_events(
                            feed.name, events, request.means, request.cuts
                        )
                    subscriber.connection.write(encoded[subscriber.style])
            self._told[feed] = feed.seq, feed.serial

    def wake(self, subscriber: Subscriber) -> None:
        if not subscriber.connection.stalled_since:
            if not self._awake:
                asyncio.get_running_loop().call_soon(self._catch_up)
            self._awake[subscriber] = None

    def _catch_up(self) -> None:
        """Give those who are behind a slice of time, by turns."""
        stop = time.perf_counter() + _SLICE_SECONDS
        while self._awake and time.perf_counter() < stop:
            subscriber = next(iter(self._awake))
            service = subscriber.connection.service
            try:
                self.hub.commit()
                has_more = next(subscriber.catch_up(), False) is None
            except StoreError as error:
                return service.fail(error)
            del self._awake[subscriber]
            if has_more:
                self._awake[subscriber] = None
                service.note_rush()
        if self._awake:
            asyncio.get_running_loop().call_soon(self._catch_up)
        return None
