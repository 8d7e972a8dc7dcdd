"""From payloads to symbols, through a real broker."""

import json
import signal
import time

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

from streamsax import Stream
from tests.mqtt.brokers import eventually
from tests.servers import receive, until_seq
from tests.support import rows_of, run, shared

T0 = 1_800_000_000


def at(seconds, value):
    return {"time": T0 + seconds, "v": value}


def test_timed_readings_follow_the_rules_of_timed_segments(site):
    _, bridge, peer = site.whole("--segment", "60s", "--means", "--missing", "-200", "--alphabet", "4")
    cases = {
        "weighted": [at(0, 0), at(59, 100), at(60, 0)],
        "reordered": [at(10, 1), at(11, 2), at(3, 30), at(12, 4), at(60, 0)],
        "late": [at(10, 1), at(70, 2), at(3, 900), at(120, 0)],
        "thrice": [at(0, 0), *[at(30, 10)] * 3, at(60, 0)],
        "missing": [at(0, 4), at(30, -200), at(60, 0)],
        "days": [at(0, 1), at(11 * 86400, 2), at(11 * 86400 + 60, 2)],
        "years": [at(0, 1), at(50 * 365 * 86400, 2), at(50 * 365 * 86400 + 60, 2)],
    }
    for name, readings in cases.items():
        peer.send(f"plant/{name}", *readings)

    def means(name, count):
        return peer.rows(f"plant/{name}/v", count, "means")

    assert means("weighted", 1) == {0: pytest.approx(100 / 60)}
    assert means("reordered", 1) == {0: pytest.approx((30 * 7 + 1 + 2 + 4 * 48) / 57)}
    assert means("late", 2) == {0: 1, 1: pytest.approx((10 + 2 * 50) / 60)}
    assert means("thrice", 1) == {0: 5}
    assert means("missing", 1) == {0: 4}
    for name, seq in ("days", 11 * 1440), ("years", 50 * 365 * 1440):
        assert means(name, 2) == {0: 1, seq: 2}
        [gap] = peer.messages(f"plant/{name}/v", "gap")
        assert (gap["seq"], gap["next"]) == (1, seq)
    eventually(lambda: bridge.count("mqtt_late_readings") == 1)
    assert bridge.count("mqtt_repeated_readings") == 2
    assert bridge.stop() == 0
    assert "7 series; 2 repeated readings; 1 late readings" in bridge.log


def test_a_meter_that_resets_gives_its_differences(site):
    _, _, peer = site.whole("--segment", "1", "--difference", "--means")
    peer.send("plant/meter", 1000, 1002, 1005, 1, 5)
    assert peer.rows("plant/meter", 5, "means") == {0: None, 1: 2, 2: 3, 3: None, 4: 4}


def test_series_appear_from_every_kind_of_payload_and_bad_ones_are_counted(site):
    _, bridge, peer = site.whole("--segment", "1", "--means")
    tasmota = {"Time": "2019-11-25T01:23:17", "AM2301": {"Temperature": 20.4}, "TempUnit": "C"}
    peer.send("plant/tasmota", tasmota)
    peer.send(
        "plant/zigbee", {"battery": "100.00"}, "Online", "[-0,002,0,932]", b"\xff\xfe", "", {"battery": 99}
    )
    peer.send("plant/senml", [{"bn": "dev:", "bt": T0, "n": "temp", "v": 3}, {"n": "temp", "t": 1, "v": 4}])
    peer.send("plant/influx", f"air,room=lab co2=410i,open=true {T0}000000000")
    peer.send("plant/deep", "[" * 5000, "x" * 2_000_000)
    peer.send("plant/bare", "21.5", qos=0)
    expected = {
        "plant/tasmota/AM2301.Temperature": [20.4],
        "plant/zigbee/battery": [100, 99],
        "plant/senml/dev:temp": [3, 4],
        "plant/influx/air.lab.co2": [410],
        "plant/bare": [21.5],
    }
    for name, values in expected.items():
        assert list(peer.rows(name, len(values), "means").values()) == values
        assert peer.messages(name)[0]["type"] == "stream"
    assert set(bridge.streams()) == set(expected)
    assert {message.topic for message in peer.heard} == {f"streamsax/{name}" for name in expected}
    assert peer.messages("plant/tasmota/AM2301.Temperature", "symbols")[0]["time"] == 1574644997
    assert (bridge.count("mqtt_bad_payloads"), bridge.count("mqtt_messages_without_readings")) == (4, 2)
    assert "bad payload on 'plant/zigbee'" in bridge.log


def test_fields_are_chosen_and_series_are_bounded(site):
    _, bridge, peer = site.whole("--fields", "temp*,door", "--max-series", "3")
    for device in "a", "b", "c", "a":
        peer.send(f"plant/{device}", {"temperature": 1, "door": True, "humidity": 2})
    bridge.has_taken(4)
    assert bridge.frames() == {"plant/a/temperature": 2, "plant/a/door": 2, "plant/b/temperature": 1}
    assert bridge.count("mqtt_refused_readings") == 3
    assert "--max-series" in bridge.log


def test_awkward_names_reach_the_broker_and_the_bridge_stays_connected(site):
    _, bridge, peer = site.whole("--segment", "1")
    fields = ["NO+NO2", "gate#1", "m/s", "a*b", "nul\0\x1b[0m", "/" * 230, "温度"]
    peer.send("plant/x", dict.fromkeys(fields, 1))
    peer.send_all([(f"plant/{'long' * 80}{end}", 1) for end in "ab"])
    bridge.has_taken(3)
    names = set(bridge.streams())
    assert len(names) == 9
    assert {"plant/x/NO+NO2", "plant/x/a%2Ab", "plant/x/m/s", "plant/x/温度"} < names
    for name in names:
        assert peer.rows(name, 1) == {0: 4}
    assert {"streamsax/plant/x/NO%2BNO2", "streamsax/plant/x/gate%231"} < {one.topic for one in peer.heard}
    assert bridge.count("mqtt_disconnections") == 0


@pytest.mark.parametrize("segment", ["4", "10m"])
def test_the_bridge_and_encode_give_the_same_series_and_symbols(site, segment):
    records = map(json.loads, shared("data/recordings/rtl433.jsonl").read_text().splitlines())
    sent = [(f"plant/{record['model']}/{record.get('id')}", json.dumps(record)) for record in records]
    log = "".join(f"{topic} {payload}\n" for topic, payload in sent)
    printed = run("encode", "-", "--segment", segment, "--format", "jsonl", input=log).stdout
    wanted = [json.loads(line) for line in printed.splitlines()]
    _, bridge, peer = site.whole("--segment", segment)
    peer.send_all(sent)
    bridge.has_taken(len(sent))
    streams = bridge.streams()
    assert set(streams) == {message["stream"] for message in wanted}
    compared = 0
    for name, stream in streams.items():
        rows = rows_of(message for message in wanted if message["stream"] == name)
        # The end of a log closes its last timed segment, which the bridge still has open.
        closed = {seq: symbol for seq, [symbol] in rows.items() if seq < stream["seq"]}
        assert len(closed) >= len(rows) - (segment == "10m")
        if closed:
            assert closed.items() <= peer.rows(name, len(closed)).items()
        compared += len(closed)
    assert compared > 20


def test_a_clock_that_is_truly_set_back_is_followed_and_a_resent_backlog_is_not(site):
    _, bridge, peer = site.whole("--segment", "2")
    first = [at(100 + second, second) for second in range(6)]
    coarse = [at(105, 9), at(105, 5)]
    peer.send("plant/a", *first, *first[1:], *coarse, *[at(second, 50 + second) for second in range(4)])
    bridge.has_taken(17)
    stream = bridge.streams()["plant/a/v"]
    assert (stream["frames"], stream["counts"]["resets"]) == (12, 1)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_subscribed_to_everything_it_reads_no_bridges_output(site, version):
    broker = site.broker()
    options = "--topic", "#", "--segment", "1", "--mqtt-version", version
    bridges = site.bridge(broker, *options), site.bridge(broker, *options, "--prefix", "other/sax")
    peer, other = site.peer(broker), site.peer(broker, "other/sax/#")
    for count in 1, 2:
        peer.send("a", count)
        assert peer.rows("a", count) == other.rows("a", count)
    assert [bridge.frames() for bridge in bridges] == [{"a": 2}] * 2


def test_silence_closes_a_segment_but_not_while_the_broker_is_out_of_reach(site):
    broker, bridge, peer = site.whole("--segment", "1s", "--means")
    peer.send("plant/quiet", 7)
    assert set(peer.rows("plant/quiet", 1, "means").values()) == {7}

    peer.send("plant/a", at(0, 1))
    bridge.has_taken(2)
    broker.process.send_signal(signal.SIGSTOP)
    stopped_at = bridge.streams()["plant/a/v"]["active"]
    peer.client.publish("plant/a", json.dumps(at(0.5, 3)), 1)
    eventually(lambda: time.time() > stopped_at + 4)
    assert bridge.streams()["plant/a/v"]["seq"] == 0
    broker.process.send_signal(signal.SIGCONT)
    assert peer.rows("plant/a/v", 1, "means")[0] == 2


def test_websockets_share_the_hub(site):
    _, bridge, peer = site.whole("--segment", "2")
    values = np.random.default_rng(1).normal(size=20).tolist()
    wanted = rows_of(Stream(1, segment=2).push(values))
    with bridge.connect("/subscribe/plant/a") as subscriber:
        peer.send("plant/a", *values)
        assert rows_of(until_seq(subscriber, 10)) == wanted
    with pytest.raises(InvalidStatus, match="409"):
        bridge.connect("/publish/plant/a")
    with bridge.connect("/publish/plant/own?channels=1") as producer:
        producer.send(json.dumps([[value] for value in values]))
        assert peer.rows("plant/own", 10) == {seq: symbol for seq, [symbol] in wanted.items()}
    peer.send("plant/own", 1)
    eventually(lambda: bridge.count("mqtt_refused_readings") == 1)
    assert bridge.frames() == {"plant/a": 20, "plant/own": 20}


def test_reset_and_delete(site):
    broker, bridge, peer = site.whole("--segment", "1", "--max-series", "1")

    def order(verb, name):
        with bridge.connect("/manage") as manager:
            manager.send(json.dumps({"type": verb, "stream": name}))
            assert receive(manager)["type"] == "done"

    peer.send("plant/a", at(0, 1), at(1, 2))
    peer.rows("plant/a/v", 2)
    order("reset", "plant/a/v")
    peer.send("plant/a", at(1, 2))
    eventually(lambda: len(peer.messages("plant/a/v")) == 5)
    before, _, _, after, fresh = peer.messages("plant/a/v")
    assert (after["type"], fresh["seq"]) == ("stream", 0)
    assert after["epoch"] != before["epoch"]
    late_comer = site.peer(broker)
    assert eventually(lambda: late_comer.messages("plant/a/v")) == [after]

    order("delete", "plant/a/v")
    peer.send("plant/b", 1)
    peer.rows("plant/b", 1)
    assert bridge.frames() == {"plant/b": 1}
    last_comer = site.peer(broker)
    eventually(lambda: last_comer.messages("plant/b"))
    assert not last_comer.messages("plant/a/v")
