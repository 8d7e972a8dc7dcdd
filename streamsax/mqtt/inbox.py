"""Messages are taken a tick at a time, since a commit and a wake-up each cost as much as many of them.

That must not starve a broker that sends only a few before it wants them acknowledged. So once a second a
whole tick is watched, to see how many messages it brings and how soon. Until the next, so many end a tick,
and the link rests until they should be there.
"""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from streamsax.mqtt.link import Link
from streamsax.mqtt.packets import Message

TICK_SECONDS = 0.05
BACKLOG = 1024
"""So many messages at once are a backlog."""

_WATCH_EVERY_SECONDS = 1
# The loop's timers are no finer than this.
_SHORTEST_REST = 0.002


class Batch(NamedTuple):
    """What one read brought. It came between two times, which are the same unless the link had rested."""

    link: Link
    messages: list[Message]
    acknowledgement: bytes
    since: float
    until: float


class Inbox:
    """``on_tick`` is given each tick's batches and their count of messages."""

    def __init__(self, on_tick: Callable[[list[Batch], int], None], may_rest: Callable[[], bool]) -> None:
        self._on_tick, self._may_rest, self._loop = on_tick, may_rest, asyncio.get_running_loop()
        self._batches: list[Batch] = []
        self._count = 0
        self._timer: asyncio.TimerHandle | None = None
        self._enough = 0
        """Messages that end a tick, or 0 while one is watched."""
        self._filling_seconds = self._watched_at = self._full_at = self._rested_from = 0.0

    @property
    def is_empty(self) -> bool:
        return not self._batches

    def add(self, link: Link, messages: list[Message], acknowledgement: bytes) -> None:
        """Call it for every read, even one without messages."""
        now = time.time()
        has_rested = 0 < now - self._rested_from < 2 * TICK_SECONDS
        since, self._rested_from = self._rested_from if has_rested else now, 0.0
        if messages:
            self._batches.append(Batch(link, messages, acknowledgement, since, now))
            self._count += len(messages)
        if has_rested or self._count >= (self._enough or BACKLOG):
            self.end_tick()
        elif self._batches and self._timer is None:
            self._timer = self._loop.call_later(TICK_SECONDS, self.end_tick)
        seconds = self._full_at - time.monotonic()
        if seconds >= _SHORTEST_REST and self._may_rest():
            self._rested_from = now
            link.rest(seconds)

    def end_tick(self) -> None:
        if self._timer:
            self._timer.cancel()
        batches, count, now = self._batches, self._count, time.monotonic()
        self._batches, self._count, self._timer = [], 0, None
        if not batches:
            return
        if not self._enough:
            self._enough, self._watched_at = min(count, BACKLOG), now
            self._filling_seconds = min(batches[-1].until - batches[0].until, TICK_SECONDS)
        elif now - self._watched_at > _WATCH_EVERY_SECONDS:
            self._enough, self._filling_seconds = 0, 0.0
        self._full_at = now + self._filling_seconds * (count < BACKLOG)
        self._on_tick(batches, count)
