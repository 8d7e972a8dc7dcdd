"""Subscribing: a task that keeps its place in every stream, and so resumes with nothing lost or repeated."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from itertools import islice
from ssl import SSLContext
from typing import Any, Self

import orjson
from websockets.asyncio.client import ClientConnection

from streamsax.client.link import Address, raise_if_final, stay_connected, wait_for, wait_for_closing
from streamsax.core.errors import ServiceError

Message = dict[str, Any]

_WAITING_BYTES = 1 << 20
_PLACES_A_MESSAGE = 2000


def subscribe(
    url: str,
    *,
    start: int | None = None,
    epoch: str | None = None,
    means: bool = False,
    cuts: bool = False,
    match: str | None = None,
    channel: str | None = None,
    token: str | None = None,
    tls: SSLContext | None = None,
    timeout: float = 10,
) -> "Subscription":
    """Follow ``ws://HOST:PORT/subscribe/PATTERN``. Use ``for`` or ``async for`` to get messages, as dicts.

    ``start`` is the wire's ``from``. In a ``with`` or ``async with`` block it is connected from the
    block's start; otherwise from the loop's. ``timeout`` bounds the first connection.
    """
    address = Address.of(url, "subscribe", "*", token, tls)
    given = {
        "from": start,
        "epoch": epoch,
        "means": means or None,
        "cuts": cuts or None,
        "match": match,
        "channel": channel,
    }
    parameters = {**address.parameters, **{name: value for name, value in given.items() if value is not None}}
    return Subscription(address, {**parameters, "resume": 1}, timeout)


class Places:
    """How far each stream has been read: its epoch, ``seq`` and ``serial``."""

    def __init__(self) -> None:
        self.by_stream: dict[str, list[Any]] = {}
        self.are_complete = False
        """Whether any stream that is not among them must be new, and is to be read from its start."""
        self._descriptions: dict[str, Message] = {}
        self._matched: dict[str, dict[str, int]] = {}

    def note(self, message: Message) -> bool:
        """Returns whether the message is news."""
        kind, name = message["type"], message.get("stream", "")
        if kind == "subscribed":
            self.are_complete = True
            return False
        if kind == "stream":
            return self._note_stream(name, message)
        place = self.by_stream.get(name)
        if kind == "deleted":
            for table in (self.by_stream, self._descriptions, self._matched):
                table.pop(name, None)
        elif place and kind == "match":
            return self._note_match(place, self._matched[name], message)
        elif place and kind == "symbols":
            place[1] = message["seq"] + len(message["symbols"])
        elif place:
            place[1] = max(place[1], message["next"]) if kind == "gap" else place[1]
            place[2] = message.get("serial", place[2])
        return True

    def _note_stream(self, name: str, message: Message) -> bool:
        self.by_stream[name] = [message["epoch"], message["seq"], message["serial"]]
        description = {**message, "seq": None, "serial": None}
        if self._descriptions.get(name) == description:
            return False
        self._descriptions[name], self._matched[name] = description, {}
        return True

    @staticmethod
    def _note_match(place: list[Any], ends: dict[str, int], match: Message) -> bool:
        """Matching resumes a look-back early, for matches that were under way, so some come again."""
        is_news = match["next"] >= max(ends.values(), default=0) and match["seq"] >= ends.get(
            match["channel"], 0
        )
        if is_news:
            ends[match["channel"]] = match["next"]
            place[1], place[2] = max(place[1], match["resume"]), None
        return bool(is_news)

    async def send(self, socket: ClientConnection) -> None:
        places = iter(self.by_stream.items())
        while some := dict(islice(places, _PLACES_A_MESSAGE)):
            await socket.send(orjson.dumps({"streams": some, "more": True}), text=True)
        await socket.send(orjson.dumps({"streams": {}, "known": self.are_complete}), text=True)


class Subscription:
    def __init__(self, address: Address, parameters: dict[str, Any], timeout: float) -> None:
        self._address, self._parameters, self._timeout = address, parameters, timeout
        self._places = Places()
        self._messages: deque[Message] = deque()
        self._task: asyncio.Task[None] | None = None
        self._has_started = self._is_full = False
        self.is_connected = False
        """False during a break, while it tries again."""

    async def __aenter__(self) -> Self:
        self._arrived, self._emptied = asyncio.Event(), asyncio.Event()
        self._task = task = asyncio.create_task(
            stay_connected(self._address, self._session, lambda: self._has_started, self._timeout)
        )
        task.add_done_callback(lambda _: self._arrived.set())
        try:
            await self._arrived.wait()
        finally:
            if not self._has_started:
                task.cancel()
        if not self._has_started:
            await task
        return self

    async def __aexit__(self, *_: object) -> None:
        if task := self._task:
            self._task, self._has_started = None, False
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def __enter__(self) -> Self:
        return wait_for(self.__aenter__())

    def __exit__(self, *_: object) -> None:
        wait_for_closing(self.__aexit__())

    async def _session(self) -> None:
        parameters = self._parameters
        if self._places.are_complete:
            parameters = {**parameters, "from": None, "epoch": None}
        socket = await self._address.connect(parameters)
        try:
            await self._places.send(socket)
            waiting = 0
            async for text in socket:
                message = orjson.loads(text)
                if message["type"] == "error":
                    raise_if_final(message)
                    continue
                if self._places.note(message):
                    waiting = waiting + len(text) if self._messages else 0
                    self._messages.append(message)
                self._has_started = self.is_connected = True
                self._arrived.set()
                if waiting > _WAITING_BYTES:
                    self._is_full = True
                    while self._messages:
                        self._emptied.clear()
                        await self._emptied.wait()
                    self._is_full = False
        finally:
            self._is_full = self.is_connected = False
            # A polite close would have to wait behind all that is unread.
            socket.transport.abort()

    @property
    def waiting(self) -> int:
        """How many messages can be had at once."""
        return len(self._messages)

    async def receive(self, timeout: float | None = None) -> Message:
        """The next message, or TimeoutError."""
        if not self._messages:
            await self._wait(timeout)
        return self._take()

    def get(self, timeout: float | None = None) -> Message:
        """`receive`, for a plain loop."""
        if not self._messages:
            wait_for(self._wait(timeout))
        return self._take()

    def _take(self) -> Message:
        message = self._messages.popleft()
        # A caller that polls `waiting` never waits, so reading has to go on from here.
        if self._is_full and not self._messages and self._task:
            self._task.get_loop().call_soon_threadsafe(self._emptied.set)
        return message

    async def _wait(self, timeout: float | None) -> None:
        async with asyncio.timeout(timeout):
            while not self._messages:
                if self._task is None:
                    raise ServiceError("the subscription is not open: use it in a with block")
                if self._task.done():
                    await self._task
                self._arrived.clear()
                await self._arrived.wait()

    def __iter__(self) -> Iterator[Message]:
        with nullcontext() if self._task else self:
            while True:
                yield self.get()

    async def __aiter__(self) -> AsyncIterator[Message]:
        async with nullcontext() if self._task else self:
            while True:
                yield await self.receive()
