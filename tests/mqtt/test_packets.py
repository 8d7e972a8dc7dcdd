import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5, MQTTv311
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamsax.mqtt.packets import Splitter, publication

PING = b"\xd0\x00"
SIZES = st.sampled_from([0, 1, 100, 127, 128, 16_384, 70_000])


class Recorder(bytearray):
    """paho's socket, so that the packets are of another's making."""

    def send(self, data):
        self.extend(data)
        return len(data)

    def close(self):
        pass


@given(
    st.booleans(),
    st.lists(
        st.tuples(st.sampled_from(["a", "温度/x", "t" * 300]), SIZES, st.integers(0, 1), SIZES), max_size=6
    ),
    st.lists(st.sampled_from([1, 1, 2, 3, 5, 130, 20_000]), max_size=40),
)
def test_packets_come_out_whole_from_any_pieces(is_modern, sent, pieces):
    client, ids = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if is_modern else MQTTv311), b""
    client._sock = data = Recorder()
    for topic, size, qos, extra in sent:
        properties = Properties(PacketTypes.PUBLISH)
        if extra:
            properties.ContentType = "c" * min(extra, 60_000)
        mid = client.publish(topic, b"p" * size, qos, properties=properties if is_modern else None).mid
        ids += (b"\x40\x02" + mid.to_bytes(2)) * qos
        data += PING
    splitter, rest, deliveries = Splitter(is_modern), bytes(data), []
    for size in [*pieces, len(rest)]:
        deliveries.append(splitter.split(rest[:size]))
        rest = rest[size:]
    messages = [message[:2] for delivery in deliveries for message in delivery.messages]
    assert messages == [(topic, b"p" * size) for topic, size, _, _ in sent]
    assert b"".join(delivery.acknowledgement for delivery in deliveries) == ids
    assert [other for delivery in deliveries for other in delivery.others] == [PING] * len(sent)


@pytest.mark.parametrize(
    "data", [b"\x30\xff\xff\xff\xff\x01", b"\x32\x03\x00\x09a", b"\x30\x04\x00\x01a\x05"]
)
def test_what_is_not_mqtt_is_refused(data):
    with pytest.raises(ValueError, match=r"too long|cut short"):
        Splitter(has_properties=True).split(data)


@given(st.booleans(), st.sampled_from(["a", "温度/x", "t" * 300]), SIZES, st.booleans())
def test_a_publication_is_what_paho_would_send(is_modern, topic, size, retain):
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5 if is_modern else MQTTv311)
    client._sock = data = Recorder()
    id = client.publish(topic, b"p" * size, 1, retain).mid
    assert publication(topic, b"p" * size, retain, id, is_modern) == data


def test_receipts_give_their_ids_and_reasons():
    data = b"\x40\x02\x01\x02" + b"\x40\x03\x00\x07\x87" + PING + b"\x40\x04\xff\xff\x10\x00"
    delivery = Splitter(has_properties=True).split(data)
    assert (delivery.receipts, delivery.others) == ([(258, 0), (7, 135), (65535, 16)], [PING])
