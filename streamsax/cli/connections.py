"""A source's streams into the service, each by a producer of its own."""

import asyncio
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from streamsax import client
from streamsax.cli.reading import naming
from streamsax.client.link import wait_for
from streamsax.client.producer import Publisher
from streamsax.service.descriptors import allow_open_files
from streamsax.sources.pacing import on_arrival
from streamsax.sources.pieces import Description, Frames, Piece, Silence, gathered

LIVE_CONNECTIONS = 4000
# A file gives a stream many rows at a time, and each idle connection costs a little.
FILE_CONNECTIONS = 100
# Opening and closing each wait for the server, so several streams take their turn together.
_AT_ONCE = 32


def as_they_arrive(source: Iterable[Piece | None], timed: bool) -> Iterable[Piece | None]:
    """A live source, for a service, which sees to silences itself."""
    stamped = on_arrival(source, time.time) if timed else source
    return (piece for piece in stamped if not isinstance(piece, Silence))


class Connections:
    """Up to ``most`` stay open. Further streams connect whenever they have something, and resume."""

    def __init__(
        self,
        url_of: Callable[[Description], str],
        keywords_for: Callable[[Description], dict[str, Any]],
        most: int,
    ) -> None:
        self._url_of, self._keywords_for = url_of, keywords_for
        self._open: dict[Description, tuple[Publisher, client.AsyncProducer]] = {}
        self._identity, self._most = secrets.token_hex(8), _allowed(most)
        self._staying: set[Description] = set()
        self._offsets: dict[Description, int] = {}
        self.frames: dict[Description, int] = {}

    def send(self, source: Iterable[Piece | None]) -> None:
        """Returns when all of it is safe. None in the source sends on what has come so far."""
        try:
            for pieces, is_last in gathered(source):
                turns = dict.fromkeys(self.frames, ()) | pieces if is_last else pieces
                wait_for(self._take_turns(iter(turns.items()), len(turns), is_last))
        finally:
            wait_for(self._abandon())

    async def _take_turns(
        self, turns: Iterator[tuple[Description, Iterable[Piece]]], count: int, is_last: bool
    ) -> None:
        async def work() -> None:
            for stream, pieces in turns:
                with naming(stream):
                    await self._turn(stream, pieces, is_last)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(min(count, _AT_ONCE)):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _turn(self, stream: Description, pieces: Iterable[Piece], is_last: bool) -> None:
        self.frames.setdefault(stream, 0)
        if len(self._staying) < self._most:
            self._staying.add(stream)
        if stream not in self._open:
            resumed: dict[str, Any] = {"producer": self._identity, "offset": self._offsets.get(stream, 0)}
            publisher = client.publish(self._url_of(stream), **resumed | self._keywords_for(stream))
            self._open[stream] = publisher, await publisher.__aenter__()
        publisher, producer = self._open[stream]
        for piece in pieces:
            await piece.play(producer)
            self.frames[stream] += len(piece.values) if isinstance(piece, Frames) else 0
        if is_last:
            await producer.flush()
        if is_last or stream not in self._staying:
            self._offsets[stream] = producer.offset
            del self._open[stream]
            await publisher.__aexit__(None)

    async def _abandon(self) -> None:
        """After a failure, what is on its way gets only a moment."""
        closings = [publisher.__aexit__(Exception) for publisher, _ in self._open.values()]
        await asyncio.gather(*closings, return_exceptions=True)


def _allowed(most: int) -> int:
    """As many of these as the system's limit on open files leaves room for."""
    if sys.platform == "win32":
        return min(most, 400)
    spare = 64 + _AT_ONCE
    return max(1, allow_open_files(most + spare) - spare)
