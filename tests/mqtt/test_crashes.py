"""Brokers and bridges that are stopped, killed and cut off."""

import signal
import threading

import numpy as np
import pytest

from streamsax import Stream
from streamsax.mqtt import outbox
from tests.mqtt.brokers import eventually
from tests.mqtt.relay import Relay
from tests.support import rows_of, run

T0 = 1_800_000_000


def readings(count, seed=0, step=10):
    values = np.random.default_rng(seed).normal(size=count).cumsum()
    return [{"time": T0 + step * index, "v": value} for index, value in enumerate(values.tolist())]


def symbols_of(sent, segment):
    events = Stream(1, segment=segment).push([one["v"] for one in sent], [one["time"] for one in sent])
    return {seq: symbol for seq, [symbol] in rows_of(events).items()}


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_retained_messages_and_restarts_of_the_broker(site, version):
    broker = site.broker()
    device = site.peer(broker)
    old, *sent = readings(4)
    device.send("plant/a", old, retain=True)
    bridge = site.bridge(broker, "--mqtt-version", version)
    device.send("plant/a", sent[0], retain=True)
    for count, end in enumerate([broker.stop, broker.kill], 1):
        eventually(lambda count=count: bridge.frames() == {"plant/a/v": count})
        end()
        broker.start()
        eventually(lambda count=count: bridge.log.count("connected again") == count)
        site.peer(broker).send("plant/a", sent[count])
    eventually(lambda: bridge.frames() == {"plant/a/v": 3})
    assert bridge.count("mqtt_retained_messages") == (0 if version == "5" else 3)


def test_it_subscribes_again_to_a_broker_that_has_forgotten_everything(site):
    broker = site.broker(persistence=False)
    bridge = site.bridge(broker, "--segment", "1", "--ephemeral")
    site.peer(broker).send("plant/a", 1)
    eventually(lambda: bridge.count("mqtt_published") == 2)
    broker.kill()
    eventually(lambda: "will try again" in bridge.log)
    broker.start()
    eventually(lambda: "had forgotten the session" in bridge.log)
    peer = site.peer(broker)
    peer.send("plant/a", 2)
    assert peer.rows("plant/a", 1) == {1: 7}
    assert peer.messages("plant/a")[0]["type"] == "stream"


@pytest.mark.parametrize(("segment", "version"), [(4, "5"), ("60s", "5"), (4, "3.1.1")])
def test_kills_under_load_lose_nothing_and_repeat_nothing_that_has_a_time(site, segment, version):
    _, bridge, peer = site.whole("--segment", segment, "--mqtt-version", version)
    sent = {f"plant/{device}": readings(900, device) for device in range(4)}
    for first in 0, 300, 600:
        part = [
            (topic, payload)
            for index in range(first, first + 300)
            for topic, payload in [
                *((topic, own[index]) for topic, own in sent.items()),
                ("plant/bare", index),
            ]
        ]
        sending = threading.Thread(target=peer.send_all, args=[part])
        taken = bridge.count("mqtt_messages")
        sending.start()
        if first < 600:
            bridge.has_taken(taken + 200)
            bridge.kill()
            sending.join()
            bridge.start()
    sending.join()
    peer.send("plant/end", 0)
    eventually(lambda: "plant/end" in bridge.streams())
    streams = bridge.streams()
    for topic, own in sent.items():
        wanted, stream = symbols_of(own, segment), streams[f"{topic}/v"]
        assert peer.rows(f"{topic}/v", len(wanted)) == wanted
        assert (stream["frames"], stream["counts"]) == (900, {"late": 0, "repeated": 0, "resets": 0})
    assert streams["plant/bare"]["frames"] >= 900


@pytest.mark.parametrize("segment", [4, "60s"])
def test_a_backlog_that_was_committed_but_never_acknowledged_counts_once(site, segment):
    """Nothing that the bridge sends gets through: neither acknowledgements nor symbols."""
    broker = site.broker()
    peer, sent = site.peer(broker), readings(300, step=50)
    with Relay(broker) as relay:
        bridge = site.bridge(relay, "--segment", segment)
        relay.passes_requests = False
        peer.send("plant/a", *sent[:200])
        bridge.has_taken(200)
        bridge.kill()
        assert not peer.heard
        relay.passes_requests = True
        peer.send("plant/a", *sent[200:])
        bridge.start()
        wanted = symbols_of(sent, segment)
        assert peer.rows("plant/a/v", len(wanted)) == wanted
        bridge.has_taken(300)
        assert bridge.count("mqtt_repeated_readings") == 200
        assert bridge.streams()["plant/a/v"]["counts"] == {"late": 0, "repeated": 0, "resets": 0}
        assert not peer.messages("plant/a/v", "gap")


def test_a_message_is_not_acknowledged_before_it_is_safe(site):
    _, bridge, peer = site.whole("--segment", "1", "--means")
    bridge.process.send_signal(signal.SIGSTOP)
    peer.send("plant/a", *range(50))
    bridge.kill()
    bridge.start()
    assert list(peer.rows("plant/a", 50, "means").values()) == list(range(50))


def test_a_store_that_cannot_be_written_ends_the_bridge_with_nothing_lost(site):
    resource = pytest.importorskip("resource")
    _, bridge, peer = site.whole()
    resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    peer.send("plant/a", *range(30))
    assert bridge.process.wait(60) == 1
    assert "cannot write to the state folder" in bridge.log
    bridge.kill()
    bridge.start()
    eventually(lambda: bridge.frames() == {"plant/a": 30})


def test_more_symbols_than_the_queue_holds_catch_up_from_history_in_order(site):
    broker = site.broker()
    peer, count = site.peer(broker), outbox.QUEUE_MESSAGES + 2000
    sent = readings(count)
    with Relay(broker) as relay:
        bridge = site.bridge(relay, "--segment", "1")
        relay.holding.acquire()
        for first in range(0, count, 1000):
            peer.send("plant/a", sent[first : first + 1000])
            bridge.has_taken(first // 1000 + 1)
        peer.send("plant/b", 1)
        eventually(lambda: "plant/b" in bridge.streams())
        relay.holding.release()
        eventually(lambda: len(peer.heard) >= count + 3)
        assert [message["seq"] for message in peer.messages("plant/a/v", "symbols")] == list(range(count))
        assert peer.rows("plant/a/v", count) == symbols_of(sent, 1)


def test_a_later_run_repeats_no_symbol_follows_new_topics_and_guards_the_settings(site):
    broker, bridge, peer = site.whole("--segment", "1")
    peer.send("plant/a", 1, 2, 3)
    bridge.has_taken(3)
    assert bridge.stop() == 0
    peer.send("plant/a", 4)
    bridge.command[bridge.command.index("plant/#")] = "plant/a"
    bridge.start()
    peer.send("plant/b", 1)
    peer.send("plant/a", 5)
    peer.rows("plant/a", 5)
    assert [message["seq"] for message in peer.messages("plant/a", "symbols")] == [0, 1, 2, 3, 4]
    assert bridge.frames() == {"plant/a": 5}
    bridge.stop()

    refused = run("mqtt", broker.url, "--topic", "plant/a", "--state", bridge.state, "--segment", "60s")
    assert refused.returncode == 1
    assert "have segment=1, not 60s" in refused.stderr
    bridge.start("--segment", "60s", "--afresh")
    peer.send("plant/a", 6)
    assert eventually(bridge.streams)["plant/a"]["segment"] == "60s"
