"""One subscriber's place in one stream.

While a follower is *live* it gets each commit's events, encoded once for all. When its subscriber stops
reading it keeps only its place, and catches up from history when there is room again. So a stalled
subscriber costs a buffer, and misses nothing that is still held.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from streamsax.core.events import Cuts, Event, Gap, Symbols
from streamsax.patterns.matching import LOOK_BACK, Match, Matcher
from streamsax.protocol import messages
from streamsax.service.connection import framed
from streamsax.service.cursor import Cursor, rows_of
from streamsax.service.feed import Feed
from streamsax.service.hub import Hub
from streamsax.service.records import Numbered

if TYPE_CHECKING:
    from streamsax.service.subscriber import Subscriber

# A stranger's pattern can be slow, so it is run by turns, on this many symbols at a time.
_MATCHED_AT_ONCE = 64


def encoded_events(name: str, events: Iterable[Numbered], means: bool, cuts: bool) -> bytes:
    encoded = []
    for event, serial in events:
        if cuts or type(event) is not Cuts:
            encoded.append(framed(messages.encode(name, event, means, serial)))
    return b"".join(encoded)


class Follower:
    __slots__ = (
        "cursor",
        "feed",
        "is_introduced",
        "is_live",
        "is_new_epoch",
        "matcher",
        "subscriber",
        "unmatched",
    )

    def __init__(self, subscriber: "Subscriber", feed: Feed, cursor: Cursor, is_new_epoch: bool) -> None:
        self.subscriber, self.feed, self.cursor, self.is_new_epoch = subscriber, feed, cursor, is_new_epoch
        self.is_live = self.is_introduced = False
        self.matcher: Matcher | None = None
        self.unmatched: list[Event] = []
        """What the matcher has yet to see, the latest first."""

    def deliver(self, events: list[Numbered]) -> None:
        request = self.subscriber.request
        if self.matcher:
            self.unmatched = list(self._in_small_pieces(events))[::-1]
        elif data := encoded_events(self.feed.name, events, request.means, request.cuts):
            self.subscriber.connection.write(data)

    def catch_up(self, hub: Hub) -> bool:
        """Take one step. Returns whether there is more to do now."""
        feed, cursor, connection = self.feed, self.cursor, self.subscriber.connection
        if not self.is_introduced:
            self.is_introduced = True
            place = {"seq": cursor.seq, "serial": cursor.serial}
            connection.send(messages.describe(feed.name, feed.epoch, feed.settings, **place))
            if self.is_new_epoch:
                connection.send(messages.encode(feed.name, Gap(0, 0, "epoch")))
        elif self.matcher and self.unmatched:
            for match in self.matcher.push(self.unmatched.pop()):
                connection.send(self._encode_match(match))
        elif not self.is_live:
            self.deliver(cursor.read(hub, feed))
            self.is_live = cursor.is_at_end(feed)
            if self.is_live and self.subscriber.request.cuts and not cursor.has_cuts and not self.matcher:
                hub.stream_of(feed)
                self.deliver([(feed.cuts, None)] if feed.cuts else [])
        return bool(self.unmatched) or (not self.is_live and cursor.seq <= feed.seq)

    def _in_small_pieces(self, events: list[Numbered]) -> Iterator[Event]:
        step = max(1, _MATCHED_AT_ONCE // self._matched_channels())
        for event, _ in events:
            if isinstance(event, Symbols) and len(event.symbols) > step:
                for seq in range(event.seq, event.seq + len(event.symbols), step):
                    yield rows_of(event, seq, seq + step, self.feed)
            elif isinstance(event, Symbols | Gap):
                yield event

    def _matched_channels(self) -> int:
        return 1 if self.subscriber.request.channel else len(self.feed.settings.channels)

    def _encode_match(self, match: Match) -> bytes:
        """``resume`` is the latest ``from`` that misses no later match, in this channel or another."""
        resume = match.next if self._matched_channels() == 1 else max(0, match.next - LOOK_BACK)
        return messages.dumps(
            {"type": match.type, "stream": self.feed.name, **match.fields(), "resume": resume}
        )
