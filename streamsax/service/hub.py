"""All the streams, made durable. The server and the MQTT bridge both stand on it.

Input is applied at once and noted in a journal. `commit` writes a tick's entries in one transaction, and
only then do listeners and acknowledgements hear of them. So nothing that anyone has seen can be undone by
a crash. Each stream's whole state is saved now and then, which lets the journal be trimmed.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsax.core.clock import Times
from streamsax.core.errors import InputError, ServiceError
from streamsax.core.settings import Settings
from streamsax.service import limits
from streamsax.service.feed import Feed, new_epoch
from streamsax.service.records import Numbered, call_entry, frames_entry, read_entries
from streamsax.service.store import Chunk, Store
from streamsax.service.upkeep import Upkeep
from streamsax.stream import Stream


class Listener:
    """Hears of changes once they are on disk."""

    def committed(self, fresh: dict[Feed, list[Numbered]]) -> None:
        """Each stream's new events."""

    def replaced(self, old: Feed | None, new: Feed | None) -> None:
        """A stream was created, reset or deleted."""


class Hub:
    def __init__(self, store: Store, history_bytes: int) -> None:
        self.store = store
        self.feeds: dict[str, Feed] = {}
        self.listeners: list[Listener] = []
        self.totals: Counter[str] = Counter()
        self.on_work: Callable[[], object] = lambda: None
        """Called when there is first something to commit."""
        self.upkeep = Upkeep(store, self.feeds, history_bytes)
        self.is_mid_message = False
        """Set by a bridge between pushes that a crash must not part."""
        self._entries: list[bytes] = []
        self._fresh: dict[Feed, list[Numbered]] = {}
        self._waiting: list[Callable[[], None]] = []
        self._replacements: list[tuple[Feed | None, Feed | None]] = []
        self._has_work = False
        self._last_id = 0
        with store.guard():
            self._recover()

    def _recover(self) -> None:
        by_id = {}
        for id, facts, history_bytes in self.store.streams():
            feed = by_id[id] = Feed.from_facts(id, facts)
            feed.history_bytes, self.feeds[feed.name] = history_bytes, feed
            self.upkeep.history_bytes += history_bytes
        self._last_id = max(by_id, default=0)
        for number, entries in self.store.journal():
            for id, arrived, body, times in read_entries(entries):
                self._last_id = max(self._last_id, id)
                if id in by_id and number > by_id[id].saved_at:
                    self._replay(by_id[id], arrived, body, times)
                    self.upkeep.unsaved.setdefault(by_id[id], (number, 0, 0.0))
        if self.store.may_have_rolled_back:
            for feed in self.feeds.values():
                feed.epoch = new_epoch()
                self.stream_of(feed)
                self.upkeep.unsaved.setdefault(feed, (self.store.commits, 0, 0.0))
        self.save_all()

    def _replay(self, feed: Feed, arrived: float, body: list[Any] | NDArray[Any], times: Times) -> None:
        stream = self.stream_of(feed)
        if isinstance(body, np.ndarray):
            feed.push(stream, body.reshape(-1, len(feed.settings.channels)), times, arrived)
        else:
            feed.call(stream, *body)

    def stream_of(self, feed: Feed) -> Stream:
        """The feed's stream, brought back from the store if it was idle."""
        return feed.stream or self.upkeep.load(feed)

    def open(self, name: str, settings: Settings, epoch: str | None = None) -> Feed:
        """Create a stream, or give a blank one these settings."""
        limits.check_size(settings)
        old = self.feeds.get(name)
        if old is None and len(self.feeds) >= limits.MAX_STREAMS:
            raise ServiceError(f"there are {limits.MAX_STREAMS:,} streams already: delete some")
        if old and old.settings == settings:
            return old
        return self._replace(name, settings, old.epoch if old else epoch or new_epoch())

    def reset(self, name: str) -> None:
        """Forget a stream's estimators and history, and start a new epoch."""
        self._replace(name, self._known(name).settings, new_epoch())

    def delete(self, name: str) -> None:
        self._retire(self._known(name), None)
        self.commit()

    def _known(self, name: str) -> Feed:
        if name not in self.feeds:
            raise InputError(f"there is no stream {name!r}")
        return self.feeds[name]

    def _replace(self, name: str, settings: Settings, epoch: str) -> Feed:
        self._last_id += 1
        feed = Feed(self._last_id, name, epoch, settings)
        old = self.feeds.get(name)
        if old:
            # What producers resend after a reset is still a repeat.
            feed.was_reset, feed.held = True, old.held
        self._retire(old, feed)
        feed.saved_at = self.store.commits
        self.upkeep.add(feed)
        if old:
            self.commit()  # So that its producers hear of it before they can write to the old one.
        return feed

    def _retire(self, old: Feed | None, new: Feed | None) -> None:
        if old:
            self.commit()
            self.upkeep.remove(old)
        self._replacements.append((old, new))
        self.note_work()

    def push(self, feed: Feed, frames: NDArray[Any], times: Times, arrived: float) -> None:
        """Contiguous frames of one of the wire's dtypes. If this raises, nothing has changed."""
        events = feed.push(feed.stream or self.upkeep.load(feed), frames, times, arrived)
        self.totals["frames"] += len(frames)
        self._journal(feed, frames_entry(feed.id, frames, times, arrived), events)

    def call(self, feed: Feed, verb: str, *arguments: Any) -> None:
        """See `Feed.call`."""
        events = feed.call(self.stream_of(feed), verb, *arguments)
        self._journal(feed, call_entry(feed.id, [verb, *arguments], 0), events)

    def _journal(self, feed: Feed, entry: bytes, events: list[Numbered]) -> None:
        self._entries.append(entry)
        if feed in self._fresh:
            self._fresh[feed] += events
        else:
            self._fresh[feed] = events
            self.note_work()
        if len(feed.tail) > self.upkeep.longest_tail and not self.is_mid_message:
            self.commit()  # History is trimmed by chunks, so none may grow large.

    def after_commit(self, callback: Callable[[], None]) -> None:
        """Call back once everything so far is on disk."""
        self._waiting.append(callback)
        self.note_work()

    def note_work(self) -> None:
        if not self._has_work:
            self._has_work = True
            self.on_work()

    def commit(self) -> None:
        """Put everything so far on disk, and then tell of it. A StoreError is fatal."""
        if not self._has_work:
            return
        entries, fresh, waiting, replacements = self._entries, self._fresh, self._waiting, self._replacements
        self._entries, self._fresh, self._waiting, self._replacements, self._has_work = [], {}, [], [], False
        if entries or replacements:
            self.upkeep.commit(b"".join(entries) if self.store.folder else b"", fresh)
        for listener in self.listeners:
            for old, new in replacements:
                listener.replaced(old, new)
            listener.committed(fresh)
        for callback in waiting:
            callback()

    def chunk_after(self, feed: Feed, seq: int, serial: int) -> Chunk:
        """The oldest history that ends beyond a position. Commit first, so that all of it is on disk."""
        with self.store.guard():
            return self.store.chunk_after(feed.id, seq, serial) or feed.tail_chunk()

    def tend(self, now: float) -> None:
        """A few times a second: close timed segments in silence, save streams and unload idle ones."""
        for feed in self.upkeep.silent_feeds(now):
            stream = self.stream_of(feed)
            while (due := self.upkeep.due(feed, stream)) is not None and due <= now:
                self.call(feed, "advance", stream.deadline)
        self._commit_all()
        self.upkeep.tend(now)

    def save_all(self) -> None:
        """Save every stream, so that the next start has nothing to replay."""
        self._commit_all()
        self.upkeep.save_all()

    def _commit_all(self) -> None:
        """Listeners may add entries, and a saved state must not be ahead of the journal."""
        while self._has_work:
            self.commit()
