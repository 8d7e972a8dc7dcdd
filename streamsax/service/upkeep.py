"""The hub's housekeeping: when streams are saved, unloaded and closed by silence, and what history goes."""

import heapq
import time
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from streamsax.core.errors import StateError
from streamsax.service import limits
from streamsax.service.feed import Feed
from streamsax.service.store import Store
from streamsax.stream import Stream

# These bound the journal, and with it the time that a start after a crash takes.
JOURNAL_BYTES = 192 << 20
UNSAVED_SECONDS = 120
TAIL_BYTES = 96 << 10
# Saving gets this much of a tick, unless a stream is so many times overdue.
SAVING_SECONDS = 0.0005
_PATIENCE = 2
# Readings may be this much slower to arrive than the one before, and still find their segment open.
GRACE_SECONDS = 2.0
# After a start, producers get this long to send what they held back.
START_SECONDS = 10.0


class Upkeep:
    def __init__(self, store: Store, feeds: dict[str, Feed], history_limit: int) -> None:
        self._store, self._feeds, self._history_limit = store, feeds, history_limit
        self._tail_limit = min(TAIL_BYTES, history_limit // 8)
        self.longest_tail = _PATIENCE * self._tail_limit
        self.history_bytes = 0
        self.loaded: dict[Feed, float] = {}
        """Streams in memory, and since when."""
        self.unsaved: dict[Feed, tuple[int, int, float]] = {}
        """Oldest first, with the commit, the journal's length and the time at their first change."""
        self.has_heard: Callable[[float], bool] = lambda until: True
        """Whether all input up to a time has come. A bridge that has lost its broker says no."""
        self._journal_bytes = self._loaded_channels = 0
        self._long_tailed: dict[Feed, None] = {}
        self._added: dict[Feed, bytes] = {}
        self._removed: list[Feed] = []
        self._stirred: set[Feed] = set()
        self._alarms: list[tuple[float, int, Feed]] = []
        self._alarm_of: dict[Feed, float] = {}
        self._quiet_until: float | None = None
        self._swept = 0.0

    def add(self, feed: Feed) -> None:
        self._feeds[feed.name], self._added[feed] = feed, feed.facts()
        self._hold(feed, b"")

    def remove(self, feed: Feed) -> None:
        del self._feeds[feed.name]
        self.history_bytes -= feed.history_bytes
        self._removed.append(feed)
        self._stirred.discard(feed)
        self._unload(feed)
        for table in (self.unsaved, self._long_tailed, self._alarm_of):
            table.pop(feed, None)

    def load(self, feed: Feed) -> Stream:
        try:
            with self._store.guard():
                return self._hold(feed, self._store.state_of(feed.id))
        except StateError as error:
            raise self._store.damaged(f"stream {feed.name!r}: {error}") from None

    def _hold(self, feed: Feed, state: bytes) -> Stream:
        stream = feed.load(state)
        self.loaded[feed] = time.time()
        self._loaded_channels += len(feed.settings.channels)
        return stream

    def _unload(self, feed: Feed) -> None:
        if self.loaded.pop(feed, None) is not None:
            self._loaded_channels -= len(feed.settings.channels)
            feed.stream = feed.cuts = None

    def commit(self, entries: bytes, changed: Collection[Feed], saving: Collection[Feed] = ()) -> None:
        """One transaction: the entries, and as much saving as there is time for."""
        store, now = self._store, time.time()
        since = store.commits + 1, self._journal_bytes, now
        self._journal_bytes += len(entries)
        for feed in changed:
            if feed not in self.unsaved:
                self.unsaved[feed] = since
            if len(feed.tail) > self._tail_limit:
                self._long_tailed[feed] = None
        self._stirred.update(changed)
        with store.transaction(entries):
            for feed in self._removed:
                store.delete(feed.id)
            for feed, facts in self._added.items():
                store.save(feed.id, facts, b"")
            self._removed, self._added = [], {}
            for feed in saving:
                self._save(feed)
            stop = time.perf_counter() + SAVING_SECONDS
            while feed_due := self._next_to_save(now, 1 if time.perf_counter() < stop else _PATIENCE):
                self._save(feed_due)
            if self.history_bytes > self._history_limit:
                self._trim_history()
            store.trim_journal(next(iter(self.unsaved.values()), (store.commits,))[0])

    def _next_to_save(self, now: float, patience: int) -> Feed | None:
        for feed in islice(self._long_tailed, 1):
            if len(feed.tail) > patience * self._tail_limit:
                return feed
        for feed, (_, journal_bytes, since) in islice(self.unsaved.items(), 1):
            if (
                self._journal_bytes - journal_bytes > patience * JOURNAL_BYTES
                or now - since > patience * UNSAVED_SECONDS
            ):
                return feed
        return None

    def _save(self, feed: Feed) -> None:
        assert feed.stream is not None
        if feed.tail:
            self._store.add_chunk(feed.id, feed.tail_chunk())
            feed.history_bytes += len(feed.tail)
            self.history_bytes += len(feed.tail)
            feed.tail, feed.tail_first = bytearray(), feed.seq
        feed.saved_at, feed.due = self._store.commits, self.due(feed, feed.stream)
        self._store.save(feed.id, feed.facts(), feed.stream.to_bytes())
        del self.unsaved[feed]
        self._long_tailed.pop(feed, None)

    def save_all(self) -> None:
        while self.unsaved:
            self.commit(b"", (), list(islice(self.unsaved, 256)))
        with self._store.transaction(b""):
            self._store.trim_journal(self._store.commits, most=2**62)

    def _trim_history(self) -> None:
        """Take from whichever streams hold most, so that a busy one cannot crowd out the slow ones."""
        largest = [
            (-feed.history_bytes, feed.id, feed) for feed in self._feeds.values() if feed.history_bytes
        ]
        heapq.heapify(largest)
        while self.history_bytes > 0.99 * self._history_limit:
            feed = largest[0][2]
            freed = self._store.drop_oldest_chunk(feed.id)
            feed.history_bytes -= freed
            self.history_bytes -= freed
            heapq.heapreplace(largest, (-feed.history_bytes, feed.id, feed))

    def tend(self, now: float) -> None:
        """Call it with nothing left to commit."""
        if self._next_to_save(now, 1):
            self.commit(b"", ())
        if (
            now - self._swept < limits.IDLE_SECONDS / 30
            and self._loaded_channels <= limits.MAX_LOADED_CHANNELS
        ):
            return
        self._swept, spare, leaving = now, self._loaded_channels - 0.9 * limits.MAX_LOADED_CHANNELS, []
        for used, _, feed in sorted(
            (max(since, feed.active or 0), feed.id, feed) for feed, since in self.loaded.items()
        ):
            if spare <= 0 and now - used < limits.IDLE_SECONDS:
                break
            spare -= len(feed.settings.channels)
            leaving.append(feed)
        if saving := [feed for feed in leaving if feed in self.unsaved]:
            self.commit(b"", (), saving)
        for feed in leaving:
            self._unload(feed)

    @staticmethod
    def due(feed: Feed, stream: Stream) -> float | None:
        """When silence closes the next timed segment. The device's clock is taken to run on from its last
        reading, so it need not agree with the server's."""
        deadline = stream.deadline
        if deadline is None or feed.active is None:
            return None
        return feed.active + (deadline - stream.newest) + GRACE_SECONDS

    def silent_feeds(self, now: float) -> Iterator[Feed]:
        """The streams that may have a segment to close."""
        if self._quiet_until is None:
            self._quiet_until = now + START_SECONDS
            for feed in self._feeds.values():
                self._set_alarm(feed, feed.due and max(feed.due, self._quiet_until))
        for feed in self._stirred:
            if feed.stream:
                self._set_alarm(feed, self.due(feed, feed.stream))
        self._stirred.clear()
        while self._alarms and self._alarms[0][0] <= now and self.has_heard(self._alarms[0][0]):
            due, _, feed = heapq.heappop(self._alarms)
            if self._alarm_of.get(feed) == due:
                del self._alarm_of[feed]
                self._stirred.add(feed)
                yield feed

    def _set_alarm(self, feed: Feed, due: float | None) -> None:
        # An alarm that rings early is harmless, so one is moved only to ring much sooner.
        if due is not None and due < self._alarm_of.get(feed, float("inf")) - GRACE_SECONDS / 4:
            self._alarm_of[feed] = due
            heapq.heappush(self._alarms, (due, feed.id, feed))
        if len(self._alarms) > 2 * len(self._alarm_of) + 1024:
            self._alarms = sorted((due, feed.id, feed) for feed, due in self._alarm_of.items())
