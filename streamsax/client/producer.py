"""Publishing: an outbox, a task that keeps sending it, and a face each for asyncio and for plain loops."""

import asyncio
import atexit
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from ssl import SSLContext
from typing import Any

import orjson
from numpy.typing import ArrayLike
from websockets.asyncio.client import ClientConnection
from websockets.exceptions import ConnectionClosed

from streamsax.client.link import Address, raise_if_final, stay_connected, wait_for, wait_for_closing
from streamsax.client.outbox import Outbox
from streamsax.core import checks
from streamsax.core.errors import ServiceError
from streamsax.core.settings import as_text, check_each, checked
from streamsax.protocol.frames import Format
from streamsax.protocol.messages import dumps
from streamsax.protocol.requests import offset_check

LINGER_SECONDS = 0.5
_LONGEST_HOLD = 0.02

Frames = ArrayLike | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def publish(
    url: str,
    *,
    token: str | None = None,
    tls: SSLContext | None = None,
    producer: str | None = None,
    offset: int | None = None,
    buffer: int = 32 << 20,
    timeout: float = 10,
    **settings: Any,
) -> "Publisher":
    """Publish to ``ws://HOST:PORT/publish/NAME``, in a ``with`` or an ``async with`` block.

    What is sent is kept until the server acknowledges it, and sent again after a break. When ``buffer``
    bytes are waiting, sending waits too. Leaving the block waits until everything is safe.

    ``producer`` and ``offset`` number the frames, so that a program that is run again can skip or resend
    what the server already holds. ``timeout`` bounds the first connection; the last wait gets six times it.
    """
    address = Address.of(url, "publish", None, token, tls)
    parameters = {name: as_text(value) for name, value in check_each(settings).items()}
    parameters = {**address.parameters, **parameters, "ack": "1"}
    parameters["producer"] = producer or parameters.get("producer") or secrets.token_hex(8)
    offset = checked(
        "offset", checks.optional(offset_check), parameters.get("offset") if offset is None else offset
    )
    return Publisher(address, parameters, offset, buffer, timeout)


class Publisher:
    """The connection behind a producer."""

    outbox: Outbox

    def __init__(
        self, address: Address, parameters: dict[str, str], offset: int | None, buffer: int, timeout: float
    ) -> None:
        self._address, self._parameters, self._first_offset = address, parameters, offset
        self._buffer, self._timeout = buffer, timeout
        self._has_started = self._is_waking = False
        self._sent, self._posted_at = 0, 0.0

    async def __aenter__(self) -> "AsyncProducer":
        self._loop = asyncio.get_running_loop()
        self._to_send, self._progress = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(
            stay_connected(self._address, self._session, lambda: self._has_started, self._timeout)
        )
        self._task.add_done_callback(lambda _: self._progress.set())
        try:
            await self._until(lambda: self._has_started)
        except BaseException:
            self._task.cancel()
            raise
        self._linger()
        return AsyncProducer(self)

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            await self.drain(6 * self._timeout if kind is None else 1)
        except ServiceError:
            if kind is None:
                raise
        finally:
            self._timer.cancel()
            self._task.cancel()
            await asyncio.wait([self._task])

    def __enter__(self) -> "Producer":
        wait_for(self.__aenter__())
        atexit.register(self._end_with_program, os.getpid())
        return Producer(self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        atexit.unregister(self._end_with_program)
        wait_for_closing(self.__aexit__(kind))

    def _end_with_program(self, process: int) -> None:
        """The block was never left, as in a generator: this is the last chance to send what waits."""
        if process == os.getpid():
            wait_for(self.__aexit__(SystemExit))

    async def _session(self) -> None:
        offset, parameters = self._first_offset, self._parameters
        if self._has_started:
            # The server may have lost the stream meanwhile.
            offset, channels = self.outbox.first_offset, self.outbox.channels
            parameters = {"channels": as_text(channels), **parameters} if channels else parameters
        async with await self._address.connect({**parameters, "offset": offset}) as socket:
            ready = orjson.loads(await socket.recv())
            if not self._has_started:
                self.outbox, self._has_started = Outbox(ready, offset), True
                self._progress.set()
            self._sent = 0
            sending = asyncio.create_task(self._keep_sending(socket))
            try:
                async for text in socket:
                    message = orjson.loads(text)
                    if message["type"] == "error":
                        raise_if_final(message)
                    elif message["type"] == "ack":
                        self._sent -= self.outbox.acknowledge(message, self._sent)
                        self._progress.set()
            finally:
                sending.cancel()

    async def _keep_sending(self, socket: ClientConnection) -> None:
        stated: Format | None = None
        try:
            while True:
                self._to_send.clear()
                while self._sent < len(self.outbox.items):
                    item = self.outbox.items[self._sent]
                    self._sent += 1
                    if item.format and item.format != stated:
                        stated = item.format
                        layout = {"dtype": stated.dtype, "times": stated.times, "channels": stated.channels}
                        await socket.send(dumps({"type": "format", **layout}), text=True)
                    await socket.send(item.data, text=item.format is None)
                await self._to_send.wait()
        except ConnectionClosed:
            pass  # The reader hears of it too.

    def _linger(self) -> None:
        self.outbox.seal(only_if_lingering=True)
        self._wake()
        self._timer = self._loop.call_later(LINGER_SECONDS, self._linger)

    def _wake(self) -> None:
        self._is_waking = False
        self._to_send.set()

    def check(self) -> None:
        """Raise what ended the connection for good, if anything has."""
        if self._task.done():
            raise (not self._task.cancelled() and self._task.exception()) or ServiceError(
                "the producer is closed"
            )

    def posted(self) -> bool:
        """Have new messages sent, from any thread. Returns whether the buffer is full."""
        if not self._is_waking:
            self._is_waking, self._posted_at = True, time.monotonic()
            self._loop.call_soon_threadsafe(self._wake)
        return self.outbox.size > self._buffer

    @property
    def is_starved(self) -> bool:
        """The caller has kept the event loop from sending, as by reading a device that blocks."""
        return self._is_waking and time.monotonic() - self._posted_at > _LONGEST_HOLD

    async def make_room(self) -> None:
        await self._until(lambda: self.outbox.size <= self._buffer)

    async def drain(self, patience: float | None) -> None:
        self.outbox.seal()
        self._wake()
        try:
            await self._until(lambda: not self.outbox.items, patience)
        except TimeoutError:
            waiting = self.outbox.offset - self.outbox.first_offset
            raise ServiceError(
                f"{self._address.server} has not acknowledged the last {waiting:,} frames"
            ) from None

    async def _until(self, condition: Callable[[], object], patience: float | None = None) -> None:
        while not condition():
            self.check()
            self._progress.clear()
            await asyncio.wait_for(self._progress.wait(), patience)


class _Verbs:
    """Each returns whether the caller has to wait for room."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher, self._outbox = publisher, publisher.outbox

    @property
    def offset(self) -> int:
        """The number of the next frame. At first, how many of this producer's the server holds."""
        return self._outbox.offset

    def _send(self, frames: Frames, times: ArrayLike | None) -> bool:
        self._publisher.check()
        return self._outbox.add_frames(frames, times) and self._publisher.posted()

    def _lose(self, frames: int) -> bool:
        self._publisher.check()
        if frames := checked("frames", offset_check, frames):
            self._outbox.add_loss(frames)
        return self._publisher.posted()

    def _command(self, kind: str, **fields: Any) -> bool:
        self._publisher.check()
        self._outbox.add_command(kind, **fields)
        return self._publisher.posted()

    def _interrupt(self, reason: str) -> bool:
        return self._command("break", reason=checked("reason", checks.label, reason))

    def _mark(self, label: str, time: float | None, back: int) -> bool:
        label, time = (
            checked("label", checks.label, label),
            checked("time", checks.optional(checks.time), time),
        )
        return self._command("marker", label=label, time=time, back=checked("back", offset_check, back))


class Producer(_Verbs):
    """The verbs of `Stream`, over the network. Each returns at once, unless the buffer is full."""

    def send(self, frames: Frames, times: ArrayLike | None = None) -> None:
        """``(n, channels)`` frames, one frame, or frames as dicts; with a time for each, or for the first."""
        self._wait_if(self._send(frames, times))

    push = send

    def lose(self, frames: int) -> None:
        self._wait_if(self._lose(frames))

    def interrupt(self, reason: str = "break") -> None:
        self._wait_if(self._interrupt(reason))

    def mark(self, label: str, time: float | None = None, back: int = 0) -> None:
        self._wait_if(self._mark(label, time, back))

    def flush(self) -> None:
        """The source has ended: close the timed segments that hold a reading."""
        self._wait_if(self._command("flush"))

    def drain(self, timeout: float | None = None) -> None:
        """Wait until everything so far would survive a crash of the server."""
        wait_for(self._publisher.drain(timeout))

    def _wait_if(self, is_full: bool) -> None:
        if is_full:
            wait_for(self._publisher.make_room())


class AsyncProducer(_Verbs):
    """`Producer`, to be awaited."""

    async def send(self, frames: Frames, times: ArrayLike | None = None) -> None:
        await self._wait_if(self._send(frames, times))

    push = send

    async def lose(self, frames: int) -> None:
        await self._wait_if(self._lose(frames))

    async def interrupt(self, reason: str = "break") -> None:
        await self._wait_if(self._interrupt(reason))

    async def mark(self, label: str, time: float | None = None, back: int = 0) -> None:
        await self._wait_if(self._mark(label, time, back))

    async def flush(self) -> None:
        await self._wait_if(self._command("flush"))

    async def drain(self, timeout: float | None = None) -> None:
        await self._publisher.drain(timeout)

    async def _wait_if(self, is_full: bool) -> None:
        if is_full:
            await self._publisher.make_room()
        elif self._publisher.is_starved:
            for _ in range(2):  # One turn of the loop wakes the sender, and the next runs it.
                await asyncio.sleep(0)
