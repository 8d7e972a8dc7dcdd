"""The service: it listens, routes each request, and drives the hub's commits."""

import asyncio
import errno
import gc
import signal
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from websockets.frames import CloseCode
from websockets.http11 import Request

from streamsax.core.errors import InputError, ServiceError
from streamsax.core.settings import Settings
from streamsax.patterns.steps import warm_up
from streamsax.protocol.requests import Publishing, Subscribing, split_target
from streamsax.service import limits, routes
from streamsax.service.access import SUBPROTOCOL, Access, Refusal, offered_subprotocols
from streamsax.service.connection import Connection, Peer
from streamsax.service.descriptors import allow_open_files
from streamsax.service.hub import Hub
from streamsax.service.logs import limited_log
from streamsax.service.manager import Manager
from streamsax.service.producer import Producer, Producers, SettingsFor
from streamsax.service.store import StoreError
from streamsax.service.subscriber import Subscriber, Subscribers
from streamsax.stream import Stream

# A wake-up and a commit each cost more than a message does, so a busy server gathers messages into ticks.
LATENCY_SECONDS = 0.03
_SECONDS_A_PRODUCER = 0.0006
_SPARE_FILES = 128
_SWEEP_SECONDS = 0.25
_SWEEPS_A_PING = int(limits.PING_SECONDS / _SWEEP_SECONDS)


class Service:
    """Drives a hub on the running event loop and, once told to `listen`, serves it."""

    def __init__(
        self,
        hub: Hub,
        access: Access | None = None,
        defaults: Mapping[str, Any] | None = None,
        settings_for: SettingsFor = Settings.of,
    ) -> None:
        self.hub, self._access = hub, access or Access()
        self.log = limited_log("streamsax.service")
        self.connections: set[Connection] = set()
        self.producers = Producers(
            hub, lambda given: settings_for({**(defaults or {}), **given}), dict(defaults or {})
        )
        self.subscribers = Subscribers(hub)
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[StoreError | None] = self._loop.create_future()
        self._server: asyncio.Server | None = None
        self._to_ping: list[Connection] = []
        self._sweeps = 0
        self._queued: list[Connection] = []
        self._is_secure = self.has_failed = self._is_tick_due = False
        self._ticked_at = self._rush_until = 0.0
        self._most_connections = allow_open_files(limits.MAX_CONNECTIONS + _SPARE_FILES) - _SPARE_FILES
        hub.listeners += [self.subscribers, self.producers]
        hub.totals.update(frames=0, refusals=0, dropped_connections=0)
        hub.on_work = self._call_tick

    async def listen(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> int:
        """Returns the port."""
        self._is_secure = tls is not None
        timeouts: dict[str, Any] = {"ssl_handshake_timeout": limits.HANDSHAKE_SECONDS} if tls else {}
        try:
            self._server = await self._loop.create_server(
                lambda: Connection(self), host, port, ssl=tls, backlog=4096, **timeouts
            )
        except OSError as error:
            is_busy = error.errno == errno.EADDRINUSE
            reason = "it is in use. Stop what has it, or give another --port" if is_busy else error.strerror
            raise ServiceError(f"cannot listen on {host} port {port}: {reason}") from None
        return int(self._server.sockets[0].getsockname()[1])

    async def run(self) -> None:
        """Until `stop`. Then drain, save and hang up. Raises the store's error, if that ended it."""
        while not (await asyncio.wait([self._ended], timeout=_SWEEP_SECONDS))[0]:
            self._guarded(self._sweep)
        if self._server:
            self._server.close()
        drained_at = time.monotonic() + 1
        while self._queued and time.monotonic() < drained_at:
            self._take_turns()
        self._guarded(self.hub.commit)
        for connection in list(self.connections):
            connection.close(CloseCode.GOING_AWAY, None, "the server is stopping")
        self._guarded(self.hub.save_all)
        hang_up_at = time.monotonic() + limits.CLOSE_SECONDS
        while self.connections and time.monotonic() < hang_up_at:
            await asyncio.sleep(0.01)
        for connection in list(self.connections):
            connection.transport.abort()
        if self.has_failed:
            raise self._failure

    def stop(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def stop_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # Windows' event loops take no signal handlers.
                self._loop.add_signal_handler(number, self.stop)

    def fail(self, error: StoreError) -> None:
        """Memory is now ahead of the disk, so nothing more may be said of it."""
        if not self.has_failed:
            self.has_failed, self._failure = True, error
            self.hub.listeners.clear()
            for connection in list(self.connections):
                connection.close(
                    CloseCode.INTERNAL_ERROR, "store", "the server's store has failed, as on a full disk"
                )
            self.stop()

    def _guarded(self, job: Callable[..., None], *arguments: Any) -> None:
        try:
            if not self.has_failed:
                job(*arguments)
        except StoreError as error:
            self.fail(error)

    def queue(self, connection: Connection) -> None:
        self._queued.append(connection)
        if not self._is_tick_due:
            self._call_tick()

    def _call_tick(self) -> None:
        if not self._is_tick_due:
            self._is_tick_due = True
            self._loop.call_soon(self._gather)

    def _gather(self) -> None:
        """Sleep, and then let the loop read all that came meanwhile.

        A message waits out the tick before it and then its own, so the sleep is shorter by both and more.
        """
        now = time.monotonic()
        longest = min(LATENCY_SECONDS, len(self.producers.by_stream) * _SECONDS_A_PRODUCER)
        if now > self._rush_until and (rest := longest - 2.5 * (now - self._ticked_at)) > 0.001:
            time.sleep(rest)
        self._ticked_at = time.monotonic()
        self._loop.call_soon(self._tick)

    def _tick(self) -> None:
        self._take_turns()
        self._is_tick_due = False
        self._guarded(self.hub.commit)
        if self._queued:
            self.note_rush()
            self._call_tick()

    def _take_turns(self) -> None:
        # One kind of work at a time keeps its code in the processor's caches.
        for connection in self._queued:
            connection.parse()
        self._queued = [connection for connection in self._queued if connection.work()]

    def note_rush(self) -> None:
        """Work is waiting that takes many turns of the loop, so this is no time to sleep."""
        self._rush_until = time.monotonic() + 0.01

    def _sweep(self) -> None:
        self.hub.tend(time.time())
        self.producers.sweep()
        # A few each time, since pinging thousands at once would hold up symbols.
        self._sweeps = (self._sweeps + 1) % _SWEEPS_A_PING
        if not self._sweeps:
            self._to_ping = list(self.connections)
        for connection in self.connections.intersection(self._to_ping[self._sweeps :: _SWEEPS_A_PING]):
            if time.monotonic() - (connection.stalled_since or float("inf")) > limits.STALL_SECONDS:
                self.hub.totals["dropped_connections"] += 1
                self.log.warning(
                    "dropped %s, which read nothing for %d s", connection.address, limits.STALL_SECONDS
                )
                connection.close(
                    CloseCode.TRY_AGAIN_LATER, "stalled", "nothing was read for too long: resume"
                )
            connection.ping()

    def connected(self, connection: Connection) -> None:
        self.note_rush()
        self.connections.add(connection)
        if self._ended.done() or len(self.connections) > self._most_connections + 64:
            connection.transport.abort()

    def note_refusal(self, connection: Connection, what: str, error: Exception) -> None:
        self.hub.totals["refusals"] += 1
        self.log.warning("refused %s from %s: %.300r", what, connection.address, str(error))

    def route(self, connection: Connection, request: Request) -> None:
        origin = None
        try:
            origin = self._access.check_source(request.headers, self._is_secure)
            route, name, parameters = split_target(request.path)
            if request.method not in ("GET", "HEAD", "OPTIONS"):
                raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "plain HTTP here only reads, with GET")
            if route not in routes.PUBLIC and request.method != "OPTIONS":
                self._access.check_token(request.headers, to_write=route in ("publish", "manage"))
            if request.method == "OPTIONS":
                response = routes.response(HTTPStatus.OK, routes.TEXT, b"")
            elif route in ("publish", "subscribe", "manage"):
                return self._upgrade(connection, request, route, name, parameters)
            else:
                response = routes.response(HTTPStatus.OK, *routes.answer(self, route, name, parameters))
        except StoreError:
            raise
        except (Refusal, InputError, ServiceError) as error:
            self.note_refusal(connection, "a request", error)
            fallback = (
                HTTPStatus.BAD_REQUEST if isinstance(error, InputError) else HTTPStatus.TOO_MANY_REQUESTS
            )
            body = f"{error}\n".encode(errors="replace")
            response = routes.response(getattr(error, "status", fallback), routes.TEXT, body)
        if origin:
            response.headers["Access-Control-Allow-Origin"] = origin
            response.headers["Access-Control-Allow-Headers"] = "Authorization"
        if request.method == "HEAD":
            response.body = b""
        return connection.respond(response)

    def _upgrade(
        self, connection: Connection, request: Request, route: str, name: str, parameters: dict[str, str]
    ) -> None:
        if len(self.connections) > self._most_connections:
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE, f"there are {self._most_connections:,} connections already"
            )
        peer: Peer | None = None
        if route == "subscribe":
            # Checked first: a browser hides why a handshake failed, so its client asks again by plain HTTP.
            peer = Subscriber(self.subscribers, connection, Subscribing.parse(name, parameters))
        response = connection.protocol.accept(request)
        if response.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
            return connection.respond(response)
        if SUBPROTOCOL in offered_subprotocols(request.headers):
            response.headers["Sec-WebSocket-Protocol"] = SUBPROTOCOL
        if route == "publish":
            peer = Producer(self.producers, connection, Publishing.parse(name, parameters))
        elif route == "manage":
            peer = Manager(connection)
        return connection.respond(response, peer)


def compile_kernels(only: Settings | None = None) -> None:
    """Before listening, since no pong could be sent while a kernel compiles.

    Those that ``only`` does not need would take 60 MB, mostly for scipy's filters.
    """
    every: Any = {"highpass": 1, "difference": True}, {"segment": "1s", "difference": True}
    for stream in [Stream.of(only)] if only else [Stream(1, rate=8, **settings) for settings in every]:
        stream.report_cuts()
        frames = [[0.0] * len(stream.settings.channels)] * 16
        stream.push(frames, [step * stream.settings.segment / 4 for step in range(16)])
        stream.lose(16)
        stream.advance(5.0 * stream.settings.segment)
        stream.symbolizer.skip(1)
    if not only:
        warm_up()
    # What is loaded by now lives for good, and need not be walked by each collection.
    gc.freeze()
    gc.set_threshold(20_000)
