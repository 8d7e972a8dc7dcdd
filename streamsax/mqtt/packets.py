"""The two packets that every reading and every symbol costs: its PUBLISH, and the PUBACK that answers it.

paho takes longer over these than all the rest of the bridge does, and under MQTT 5 it builds kilobytes of
tables for each. So the bytes from the broker are cut into packets here, and paho is given all the others.
"""

from typing import NamedTuple

RETAINED, RESENT = 0x01, 0x08
_KIND_AND_QOS_2, _PUBLISH, _QOS_1, _RECEIPT = 0xF4, 0x30, 0x02, 0x40
PING = b"\xc0\x00"
_PUBACK = b"\x40\x02"

Message = tuple[str, bytes, int]
"""A topic, a payload and flags."""


class Delivery(NamedTuple):
    messages: list[Message]
    acknowledgement: bytes
    """What tells the broker that all these messages are safe."""
    receipts: list[tuple[int, int]]
    """The id of each message of ours that the broker has answered, and its reason code."""
    others: list[bytes]


def publication(topic: str, payload: bytes, retain: bool, id: int, has_properties: bool) -> bytes:
    """A PUBLISH at QoS 1.

    >>> publication("a", b"12", retain=False, id=9, has_properties=False).hex(" ")
    '32 07 00 01 61 00 09 31 32'
    """
    name, head = topic.encode(), [_PUBLISH | _QOS_1 | RETAINED * retain]
    body = b"".join((len(name).to_bytes(2), name, id.to_bytes(2), bytes(has_properties), payload))
    length = len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


class Splitter:
    """Bytes in, in any pieces, and whole packets out. Bytes that are not MQTT raise ``ValueError``.

    >>> Splitter(has_properties=False).split(b"\\x32\\x07\\0\\1a\\0\\x0912" + b"\\xd0\\0" + b"\\x30")
    Delivery(messages=[('a', b'12', 50)], acknowledgement=b'@\\x02\\x00\\t', receipts=[],
             others=[b'\\xd0\\x00'])
    """

    def __init__(self, has_properties: bool) -> None:
        self._has_properties = has_properties
        self._partial, self._wanted = bytearray(), 0

    def split(self, data: bytes) -> Delivery:
        if self._partial:
            self._partial += data
            if len(self._partial) < self._wanted:
                return Delivery([], b"", [], [])
            data = bytes(self._partial)
        messages, ids, receipts, others = [], [b""], [], []
        at, size, end = 0, len(data), 0
        while at + 1 < size:
            flags, length, body = data[at], data[at + 1], at + 2
            if length > 127:
                length, body = _varint(data, at + 1, size)
            if (end := body + length) > size:
                break
            if flags & _KIND_AND_QOS_2 == _PUBLISH and length > 1:
                rest = body + 2 + (data[body] << 8 | data[body + 1])
                topic = data[body + 2 : rest].decode(errors="replace")
                if flags & _QOS_1:
                    ids.append(data[rest : rest + 2])
                    rest += 2
                if self._has_properties:
                    rest = sum(_varint(data, rest, end)) if rest >= end or data[rest] else rest + 1
                if rest > end:
                    raise ValueError("a message is cut short")
                messages.append((topic, data[rest:end], flags))
            elif flags == _RECEIPT and length > 1:
                receipts.append((data[body] << 8 | data[body + 1], data[body + 2] if length > 2 else 0))
            else:
                others.append(data[at:end])
            at = end
        self._partial, self._wanted = bytearray(data[at:]), end - at
        return Delivery(messages, _PUBACK.join(ids), receipts, others)


def _varint(data: bytes, at: int, stop: int) -> tuple[int, int]:
    """The number, and where it ends. One that is cut short ends beyond ``stop``."""
    number = 0
    for index, byte in enumerate(data[at : min(at + 4, stop)]):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, at + index + 1
    if at + 4 <= stop:
        raise ValueError("a length is too long")
    return 0, stop + 1
