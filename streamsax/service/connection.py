"""One socket, as a thin shell around websockets' sans-I/O protocol.

What arrives is only queued. Each tick gives every queued connection a turn of bounded time, and reading
pauses while much is waiting, so a flood starves no one and takes no memory. Reading also pauses while the
peer will not read.
"""

import asyncio
import logging
from collections.abc import Iterator
from http import HTTPStatus
from time import monotonic, perf_counter
from typing import TYPE_CHECKING, Any, cast

from websockets import http11
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol

from streamsax.protocol import messages
from streamsax.protocol.frames import MAX_MESSAGE
from streamsax.service import limits
from streamsax.service.store import StoreError

if TYPE_CHECKING:
    from streamsax.service.server import Service

_SLICE_SECONDS = 0.002
_BITE = 8192
_UNREAD_BYTES = 256 << 10
_TEXT, _BINARY, _CONTINUATION = Opcode.TEXT, Opcode.BINARY, Opcode.CONT

http11.MAX_LINE_LENGTH = limits.MAX_REQUEST
# Its debug messages would hold tokens, and its others let a peer flood the log.
_SILENT = logging.Logger("streamsax.websockets", logging.CRITICAL)


def framed(message: bytes) -> bytes:
    """A text message as it goes on the wire, the same for every subscriber (RFC 6455, section 5.2)."""
    size = len(message)
    if size < 126:
        return b"\x81%c%b" % (size, message)
    return (
        b"\x81\x7e%b%b" % (size.to_bytes(2), message)
        if size < 65536
        else b"\x81\x7f%b%b" % (size.to_bytes(8), message)
    )


class Peer:
    """What a websocket is for: a producer, a subscriber or a manager."""

    __slots__ = ()

    def opened(self) -> None:
        pass

    def received(self, message: bytes, is_text: bool) -> Iterator[None] | None:
        """Deal with a message. Long work is returned as an iterator, to be done a step at a time."""
        return None

    def drained(self) -> None:
        """The peer is reading again."""

    def closing(self) -> None:
        """The last chance to write."""

    def closed(self) -> None:
        pass


class Connection(asyncio.Protocol):
    __slots__ = (
        "_events",
        "_fragments",
        "_has_hung_up",
        "_is_ending",
        "_is_lost",
        "_is_paused",
        "_is_queued",
        "_job",
        "_request_bytes",
        "_timer",
        "_unread",
        "address",
        "is_open",
        "peer",
        "protocol",
        "service",
        "stalled_since",
        "transport",
    )

    def __init__(self, service: "Service") -> None:
        self.service = service
        self.protocol = ServerProtocol(max_size=MAX_MESSAGE, logger=_SILENT)
        self.peer: Peer | None = None
        self.stalled_since: float | None = None
        self.is_open = False
        self._unread = bytearray()
        self._events: list[Any] = []  # The next is last.
        self._fragments: tuple[bool, bytearray] = (False, bytearray())
        self._job: Iterator[None] | None = None
        self._is_queued = self._is_paused = self._is_ending = self._has_hung_up = self._is_lost = False
        self._request_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(limits.WRITE_BUFFER)
        self.address = str((transport.get_extra_info("peername") or "?")[0])
        self._timer = asyncio.get_running_loop().call_later(limits.HANDSHAKE_SECONDS, self.transport.abort)
        self.service.connected(self)

    def data_received(self, data: bytes) -> None:
        if self._is_ending:
            return
        self._unread += data
        if not self._is_queued:
            self._is_queued = True
            self.service.queue(self)
        if len(self._unread) > _UNREAD_BYTES:
            self._set_reading()

    def work(self) -> bool:
        """Take this tick's turn. Returns whether there is more to do."""
        has_more = False
        try:
            has_more = self._work_until(perf_counter() + _SLICE_SECONDS)
        except StoreError as error:
            self.service.fail(error)
        except Exception:
            self.service.log.exception("a connection from %s failed", self.address)
            self.close(CloseCode.INTERNAL_ERROR, "internal", "the server failed: see its log")
        self._is_queued = has_more
        if self._is_paused:
            self._set_reading()
        if self._has_hung_up and not has_more:
            self._finish() if self._is_lost else self.transport.close()
        return has_more

    def parse(self) -> None:
        """Turn the next bite of input into events, once the last are dealt with."""
        if not (self._job or self._events or self.protocol.writes or self._is_ending):
            bite = self._unread[:_BITE]
            del self._unread[:_BITE]
            self.protocol.receive_data(bite)
            self._events = self.protocol.events_received()[::-1]
            if self.peer is None:
                self._count_request(len(bite))

    def _work_until(self, stop: float) -> bool:
        protocol, unread = self.protocol, self._unread
        while not self._is_ending:
            if self._job:
                self._job = self._job if next(self._job, False) is None else None
            elif self._events:
                self._handle(self._events.pop())
            elif protocol.writes:
                self._flush()
            if not (self._job or self._events or unread or protocol.writes):
                break
            if perf_counter() > stop:
                return True
            self.parse()
        return False

    def _count_request(self, size: int) -> None:
        self._request_bytes += size
        if self._request_bytes > limits.MAX_REQUEST:
            self.respond(self.protocol.reject(HTTPStatus.REQUEST_URI_TOO_LONG, "the request is over 1 MB\n"))

    def _handle(self, event: Frame | Request) -> None:
        if isinstance(event, Request):
            self.service.route(self, event)
        elif self.peer is None:
            return
        elif event.opcode is _BINARY or event.opcode is _TEXT:
            if event.fin:
                self._job = self.peer.received(bytes(event.data), event.opcode is _TEXT)
            else:
                self._fragments = event.opcode is _TEXT, bytearray(event.data)
        elif event.opcode is _CONTINUATION:
            is_text, parts = self._fragments
            parts += event.data
            if event.fin:
                self._job = self.peer.received(bytes(parts), is_text)
                parts.clear()

    def respond(self, response: Response, peer: Peer | None = None) -> None:
        """Answer the request. A websocket's answer comes with its peer."""
        if self.protocol.eof_sent:
            return self._flush()
        self.protocol.send_response(response)
        self._flush()
        if peer is not None:
            self._timer.cancel()
            self.peer, self.is_open = peer, not self._is_lost
            peer.opened()
        return None

    def write(self, data: bytes) -> None:
        """Send what `framed` made."""
        if self.is_open and not self.transport.is_closing():
            self.transport.write(data)

    def send(self, message: bytes) -> None:
        self.write(framed(message))

    def ping(self) -> None:
        """Keeps routers from forgetting the connection, and lets TCP notice a peer that has gone."""
        if self.protocol.state is State.OPEN and self.is_open and not self._is_queued:
            self.protocol.send_ping(b"")
            self._flush()

    def close(self, status: CloseCode, code: str | None, reason: str) -> None:
        """Say why, as an ``error`` if there is a code for it, and hang up. Unread input is dropped."""
        if not self._is_ending:
            self._say_last_words()
            if code:
                self.send(messages.error(code, reason))
            self.protocol.fail(status, reason.encode()[:120].decode(errors="ignore"))
            self._flush()

    def _say_last_words(self) -> None:
        if self.peer is not None and self.is_open:
            self.peer.closing()

    def _flush(self) -> None:
        writes = self.protocol.data_to_send()
        ending = b"" in writes and not self._is_ending
        if ending:
            self._say_last_words()
        if self._is_lost or self.transport.is_closing():
            return
        self.transport.write(b"".join(writes))
        if ending:
            self._is_ending, self.is_open = True, False
            # Closing outright, with input unread, would reset the connection and lose these last words.
            if self.transport.can_write_eof():
                self.transport.write_eof()
            else:
                self.transport.close()
            self._set_reading()
            self._timer.cancel()
            patience = limits.CLOSE_SECONDS if self.peer else limits.HANDSHAKE_SECONDS
            self._timer = asyncio.get_running_loop().call_later(patience, self.transport.abort)

    def _set_reading(self) -> None:
        if self._has_hung_up or self.transport.is_closing():
            return
        self._is_paused = not self._is_ending and bool(
            len(self._unread) > _UNREAD_BYTES or self.stalled_since
        )
        self.transport.pause_reading() if self._is_paused else self.transport.resume_reading()

    def pause_writing(self) -> None:
        self.stalled_since = monotonic()
        self._set_reading()

    def resume_writing(self) -> None:
        self.stalled_since = None
        self._set_reading()
        if self.peer is not None:
            self.peer.drained()

    def eof_received(self) -> bool:
        """Stays open for the answer to what is still queued."""
        self._has_hung_up = True
        return self._is_queued and self.transport.can_write_eof()

    def connection_lost(self, _error: Exception | None) -> None:
        self._is_lost = self._has_hung_up = True
        self.is_open = False
        self._timer.cancel()
        # What a producer sent before it vanished is still worked through.
        if not self._is_queued:
            self._finish()

    def _finish(self) -> None:
        if self.peer is not None:
            self.peer.closed()
        self.peer = None
        self.service.connections.discard(self)
