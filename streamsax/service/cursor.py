"""A reader's place in a stream's history."""

from collections.abc import Iterator
from dataclasses import replace

from streamsax.core.clock import locate_segment
from streamsax.core.events import Cuts, Gap, Symbols
from streamsax.service.feed import Feed
from streamsax.service.hub import Hub
from streamsax.service.records import Numbered, read_records


class Cursor:
    """Everything before segment ``seq`` has been read, and the other events up to ``serial``.

    Without a serial, it reads the other events that came once the stream had reached ``seq``.
    """

    __slots__ = ("has_cuts", "seq", "serial")

    def __init__(self, seq: int, serial: int | None) -> None:
        self.seq, self.serial, self.has_cuts = seq, serial, False

    def is_at_end(self, feed: Feed) -> bool:
        return self.seq == feed.seq and self.serial is not None and self.serial >= feed.serial

    def read(self, hub: Hub, feed: Feed) -> list[Numbered]:
        """The unread events of the next chunk. What history no longer holds is a gap."""
        if self.seq > feed.seq or self.is_at_end(feed):
            return []
        chunk = hub.chunk_after(feed, self.seq, -1 if self.serial is None else self.serial)
        events: list[Numbered] = []
        if chunk.first > self.seq:
            events.append((Gap(self.seq, chunk.first, "expired"), None))
            self.has_cuts = False
        events += self._unread(feed, chunk.first, chunk.records)
        self.seq, self.serial = chunk.next, chunk.serial
        return events

    def _unread(self, feed: Feed, reached: int, records: bytes) -> Iterator[Numbered]:
        earlier_cuts = None
        for index, (event, serial) in enumerate(read_records(records, len(feed.settings.channels))):
            if isinstance(event, Cuts):
                if event.seq <= self.seq or not index:
                    earlier_cuts = None if self.has_cuts and not index and event.seq <= reached else event
                    continue
            elif isinstance(event, Symbols):
                reached = event.seq + len(event.symbols)
                if reached <= self.seq:
                    continue
                event = rows_of(event, self.seq, reached, feed) if event.seq < self.seq else event
            elif isinstance(event, Gap) and event.next > max(event.seq, self.seq):
                reached, event = event.next, replace(event, seq=max(event.seq, self.seq))
            else:
                was_read = reached < self.seq or (self.serial is not None and (serial or 0) <= self.serial)
                reached = event.next if isinstance(event, Gap) else reached
                if was_read:
                    continue
            if earlier_cuts:
                yield earlier_cuts, None
            self.has_cuts, earlier_cuts = self.has_cuts or bool(earlier_cuts) or isinstance(event, Cuts), None
            yield event, serial


def rows_of(event: Symbols, seq: int, stop: int, feed: Feed) -> Symbols:
    """The part of an event from segment ``seq`` up to ``stop``."""
    rows = slice(seq - event.seq, stop - event.seq)
    start, time = locate_segment(feed.settings, (event.seq, event.start, event.time), seq)
    start = event.start if feed.settings.timed else start
    warming = max(0, event.warming - rows.start)
    return Symbols(seq, start, time, event.symbols[rows], event.means[rows], warming, event.flat)
