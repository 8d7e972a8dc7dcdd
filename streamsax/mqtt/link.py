"""One connection to a broker. paho speaks MQTT, and the event loop moves the bytes.

paho is given buffers for a socket, so that all that comes or goes together costs one system call.
"""

import asyncio
import io
import os
import ssl
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from streamsax.core.errors import ServiceError
from streamsax.mqtt.broker import Broker
from streamsax.mqtt.packets import PING, Message, Splitter, publication
from streamsax.mqtt.session import Session
from streamsax.mqtt.topics import is_shared

VERSIONS = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}

RECEIVE_WINDOW = 20_000
"""Messages that an MQTT 5 broker may send before the first is acknowledged. Under 3.1.1 it chooses."""
MAX_PACKET_BYTES = 16 << 20
ANSWER_SECONDS = 10
_KEEPALIVE_SECONDS = 30
_SESSION_SECONDS, _EPHEMERAL_SESSION_SECONDS = 7 * 86400, 300
_SEND_WINDOW = 128
_MOST_IDS = 65535
_FIRST_REFUSAL = 0x80


class Unspoken(ServiceError):
    """The broker may not know this version of MQTT."""


class _Buffers:
    """What paho takes for its socket."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._loop = transport, asyncio.get_running_loop()
        self._unsent = bytearray()
        self._unread = io.BytesIO()

    def fill(self, data: bytes) -> None:
        self._unread = io.BytesIO(data)

    def recv(self, size: int) -> bytes:
        if data := self._unread.read(size):
            return data
        raise BlockingIOError

    def send(self, data: bytes) -> int:
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent += data
        return len(data)

    def _flush(self) -> None:
        unsent, self._unsent = self._unsent, bytearray()
        if unsent and not self._transport.is_closing():
            self._transport.write(unsent)

    def close(self) -> None:
        if not self._loop.is_closed():
            self._flush()
            self._transport.close()

    def setblocking(self, flag: bool) -> None:
        pass


class _Client(Client):
    """paho has no public way to be given a socket."""

    buffers: _Buffers

    def _create_socket(self) -> Any:
        return self.buffers


class Link(asyncio.Protocol):
    """``on_messages`` is called with what each read brings, even if that is only the answer to a ping."""

    def __init__(
        self,
        broker: Broker,
        session: Session,
        version: str,
        on_messages: Callable[["Link", list[Message], bytes], None],
        on_delivery: Callable[[int, str | None], None],
    ) -> None:
        self.version, self._broker, self._session = version, broker, session
        self._on_messages, self._on_delivery, self._last_id = on_messages, on_delivery, 0
        self._loop, self._is_modern = asyncio.get_running_loop(), version == "5"
        self._answer: asyncio.Future[Any] = self._loop.create_future()
        self._splitter = Splitter(has_properties=self._is_modern)
        self._exactly_once: list[Message] = []
        self._transport: asyncio.Transport | None = None
        self._farewell, self._awaits_answer = "it closed the connection", False
        self.ended: asyncio.Future[str] = self._loop.create_future()
        """Why the connection ended."""
        self.was_resumed, self.can_retain = False, True
        self.send_window, self.largest_packet = _SEND_WINDOW, 1 << 28
        self._client = client = _Client(
            CallbackAPIVersion.VERSION2,
            session.client_id,
            clean_session=None if self._is_modern else not session.is_durable,
            protocol=VERSIONS[version],
            reconnect_on_failure=False,
        )
        if broker.username is not None:
            client.username_pw_set(broker.username, broker.password)  # type: ignore[arg-type]
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_subscribe = client.on_unsubscribe = lambda _, __, ___, codes, ____: self._answered(codes)
        # QoS 2 can come only from a subscription that another program left under our client id.
        client.on_message = lambda _, __, one: self._exactly_once.append(
            (one.topic, bytes(one.payload), one.retain)
        )

    async def connect(self) -> None:
        broker = self._broker
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._loop.create_connection(lambda: self, broker.host, broker.port, ssl=broker.tls)
        except OSError as error:
            hint = ". Does it speak TLS on that port?" * bool(
                broker.tls and isinstance(error, ConnectionResetError)
            )
            raise ServiceError(f"cannot reach the broker at {broker}: {_cause(error)}{hint}") from None
        code = await self._wait("the login")
        if code is None:
            hint = "a client certificate" if broker.tls else "TLS, with mqtts://"
            raise Unspoken(f"{broker} hung up at once. Is it an MQTT broker, and does it need {hint}?")
        if code == "Unsupported protocol version":
            raise Unspoken(f"the broker at {broker} does not speak MQTT {self.version}")
        if code.is_failure:
            hint = ". Check STREAMSAX_MQTT_USERNAME and STREAMSAX_MQTT_PASSWORD" * (code.value in (134, 135))
            raise ServiceError(f"the broker at {broker} refused the login: {code}{hint}")

    async def subscribe(self) -> Sequence[str]:
        """Returns the filters that the broker granted QoS 0 alone."""
        session = self._session
        if session.stale:
            self._client.unsubscribe(session.stale)
            if await self._wait("a change of topics") is not None:
                session.forget_stale()
        wanted: list[Any] = [
            (one, SubscribeOptions(1, noLocal=not is_shared(one), retainHandling=2) if self._is_modern else 1)
            for one in session.filters
        ]
        self._client.subscribe(wanted)
        codes = await self._wait("the subscription")
        if codes is None:
            raise ServiceError(f"the broker at {self._broker} hung up on the subscription: {self._farewell}")
        granted = list(zip(session.filters, codes, strict=False))
        for one, code in granted:
            if code.is_failure:
                raise ServiceError(
                    f"the broker at {self._broker} refused the subscription to {one!r}: {code}"
                )
        return [one for one, code in granted if code.value == 0]

    async def _wait(self, what: str) -> Any:
        """The broker's answer, or None if it hung up."""
        either = self._answer, self.ended
        if not (await asyncio.wait(either, timeout=ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
            raise ServiceError(f"the broker at {self._broker} did not answer {what} in {ANSWER_SECONDS} s")
        answer, self._answer = self._answer, self._loop.create_future()
        return answer.result() if answer.done() else None

    def _answered(self, answer: Any) -> None:
        if not self._answer.done():
            self._answer.set_result(answer)

    def _connected(self, _: Client, __: Any, flags: ConnectFlags, code: ReasonCode, offer: Any) -> None:
        self.was_resumed, self.can_retain = flags.session_present, bool(getattr(offer, "RetainAvailable", 1))
        self.send_window = min(self.send_window, getattr(offer, "ReceiveMaximum", _SEND_WINDOW))
        self.largest_packet = getattr(offer, "MaximumPacketSize", self.largest_packet)
        self._answered(code)

    def _disconnected(self, _: Client, __: Any, flags: Any, code: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server or code == "Keep alive timeout":
            self._farewell = str(code)
        if code.is_failure:
            self.abort()

    def _terms(self, packet: int, session_seconds: int) -> Properties:
        terms = Properties(packet)  # type: ignore[no-untyped-call]
        terms.SessionExpiryInterval = session_seconds
        if packet == PacketTypes.CONNECT:
            terms.ReceiveMaximum, terms.MaximumPacketSize = RECEIVE_WINDOW, MAX_PACKET_BYTES
        return terms

    def connection_made(self, transport: Any) -> None:
        self._transport, self._client.buffers = transport, _Buffers(transport)
        seconds = _SESSION_SECONDS if self._session.is_durable else _EPHEMERAL_SESSION_SECONDS
        modern: dict[str, Any] = {
            "clean_start": False,
            "properties": self._terms(PacketTypes.CONNECT, seconds),
        }
        self._client.connect(
            self._broker.host, self._broker.port, _KEEPALIVE_SECONDS, **(modern if self._is_modern else {})
        )

    def data_received(self, data: bytes) -> None:
        self._awaits_answer = False
        try:
            messages, acknowledgement, receipts, others = self._splitter.split(data)
        except ValueError as error:
            self._farewell = f"what it sent is not MQTT: {error}"
            return self.abort()
        for id, code in receipts:
            self._on_delivery(id, _refusal(code) if code >= _FIRST_REFUSAL else None)
        for packet in others:
            self._client.buffers.fill(packet)
            self._client.loop_read()
        messages, self._exactly_once = self._exactly_once + messages, []
        return self._on_messages(self, messages, acknowledgement)

    def connection_lost(self, error: Exception | None) -> None:
        self.ended.set_result(_cause(error) if error else self._farewell)

    def publish(self, topic: str, payload: bytes, retain: bool) -> int:
        """Returns the id that ``on_delivery`` will be given."""
        self._last_id = id = self._last_id % _MOST_IDS + 1
        self._client.buffers.send(
            publication(topic, payload, retain and self.can_retain, id, self._is_modern)
        )
        return id

    def rest(self, seconds: float) -> None:
        """Let what comes meanwhile gather in the socket, for one read."""
        if self._transport and not self._transport.is_closing():
            self._transport.pause_reading()
            self._loop.call_later(seconds, self._wake)

    def _wake(self) -> None:
        if self._transport and not self._transport.is_closing():
            self._transport.resume_reading()

    def acknowledge(self, acknowledgement: bytes) -> None:
        self._client.buffers.send(acknowledgement)

    def ping(self) -> None:
        """Draw an answer from the broker, behind whatever it has sent already."""
        if not self._awaits_answer:
            self._awaits_answer = True
            self._client.buffers.send(PING)

    def keep_alive(self) -> None:
        self._client.loop_misc()

    def disconnect(self) -> None:
        """Leave in good order. Only a durable session is worth the broker's keeping."""
        ends_session = self._is_modern and not self._session.is_durable
        self._client.disconnect(properties=self._terms(PacketTypes.DISCONNECT, 0) if ends_session else None)

    def abort(self) -> None:
        if self._transport:
            self._transport.abort()


def _refusal(code: int) -> str:
    try:
        return str(ReasonCode(PacketTypes.PUBACK, identifier=code))
    except (KeyError, ValueError):
        return f"reason code {code}"


def _cause(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}). Name its authority with --ca-file"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno)
    if isinstance(error, TimeoutError):
        return f"no answer in {ANSWER_SECONDS} s"
    return getattr(error, "strerror", None) or str(error) or "it closed the connection"
