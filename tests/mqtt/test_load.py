"""What keeps a bridge light must not slow it down or change what it reads."""

import time

import psutil

from streamsax import client
from streamsax.mqtt.inbox import TICK_SECONDS


def test_a_broker_with_a_small_window_is_not_held_to_a_window_a_tick(site):
    broker, count = site.broker("max_inflight_messages 2"), 2000
    bridge, peer = site.bridge(broker, "--mqtt-version", "3.1.1"), site.peer(broker)
    began = time.monotonic()
    peer.send("plant/a", *range(count))
    bridge.has_taken(count)
    assert time.monotonic() - began < count / 2 * TICK_SECONDS / 3


def test_readings_that_gathered_during_a_rest_keep_their_weights(site):
    """Were a read's messages all timed at its end, its last would outweigh the rest."""
    _, _, peer = site.whole("--segment", "2s", "--means")
    for value in range(1000):
        peer.client.publish("plant/a", 100 if value % 2 else 0, 1)
        time.sleep(0.005)
    assert abs(peer.rows("plant/a", 2, "means")[1] - 50) < 8


def test_a_first_run_holds_no_more_memory_than_a_later_one(site, tmp_path):
    bridge = site.bridge(site.broker(), env={"NUMBA_CACHE_DIR": str(tmp_path / "kernels")})
    first = psutil.Process(bridge.process.pid).memory_info().rss
    bridge.stop()
    bridge.start()
    assert first < psutil.Process(bridge.process.pid).memory_info().rss + 20e6


def test_a_producer_with_other_settings_gets_the_kernels_that_it_needs(site):
    _, bridge, peer = site.whole("--segment", "60s")
    with client.publish(f"{bridge.url}/publish/eeg?segment=2&rate=8&highpass=1", channels=1) as producer:
        producer.send([[1.0], [2.0]])
    assert peer.rows("eeg", 1) == {0: 4}
