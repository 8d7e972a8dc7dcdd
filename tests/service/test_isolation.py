import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from streamsax import Stream, client
from streamsax.core.settings import Settings
from streamsax.service import limits, upkeep
from streamsax.service.hub import Hub
from streamsax.service.store import Store
from tests.servers import receive, until_seq
from tests.service.test_wire import FRAMES, acked, expected, fill, send
from tests.support import rows_of


def deaf(server, path):
    """A websocket that never reads."""
    peer = socket.create_connection(("127.0.0.1", server.port))
    headers = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
    peer.sendall(f"GET {path} HTTP/1.1\r\n{headers}Sec-WebSocket-Key: {'A' * 22}==\r\n\r\n".encode())
    assert peer.recv(12) == b"HTTP/1.1 101"
    return peer


@pytest.mark.parametrize("options", [[], ["--history", "8MB", "--ephemeral"]])
def test_a_subscriber_that_never_reads_costs_little(serve, options):
    server, total = serve(*options), 768_000
    frames = np.random.default_rng(0).normal(size=(4000, 14)).astype(np.float32)
    process = psutil.Process(server.process.pid)
    before = peak = process.memory_info().rss
    with deaf(server, "/subscribe/x?means=1"), client.subscribe(server.url + "/subscribe/x") as reader:
        with client.publish(server.url + "/publish/x", segment=1) as producer:
            seq = 0
            for sent in range(4000, total + 1, 4000):
                producer.send(frames)
                while seq < sent:
                    if (message := reader.get(60))["type"] != "stream":
                        assert message["seq"] == seq
                        seq += len(message["symbols"])
                peak = max(peak, process.memory_info().rss)
        assert "streamsax_stalled_connections 1.0" in server.get("/metrics")[1]
        assert server.stop() == 0
    assert peak - before < 50e6


def test_a_stalled_subscriber_catches_up_from_the_store(server, name):
    frames = np.random.default_rng(0).normal(size=(60_000, 14))
    with server.connect(f"/subscribe/{name}?means=1", max_queue=1) as stalled:
        with client.publish(f"{server.url}/publish/{name}", segment=1) as producer:
            for chunk in np.split(frames, 60):
                producer.send(chunk)
                producer.mark("chunk")
        assert "streamsax_stalled_connections 0.0" not in server.get("/metrics")[1]
        messages = until_seq(stalled, len(frames))
    assert rows_of(messages) == expected(frames, segment=1)
    assert [message["start"] for message in messages if message["type"] == "marker"] == list(
        range(1000, 60_000, 1000)
    )


def test_a_flood_does_not_starve_others(serve):
    server, stop = serve(), threading.Event()
    tiny = b"\x81\x81\0\0\0\0" + b"1"

    def flood(peer):
        with suppress(OSError):
            for _ in range(2000):
                if not stop.is_set():
                    peer.sendall(tiny * 10_000)

    with deaf(server, "/publish/flood") as peer, ThreadPoolExecutor(1) as pool:
        pool.submit(flood, peer)
        with server.connect("/publish/polite?ack=1") as producer:
            for offset in range(1, 101):
                send(producer, [1])
                acked(producer, offset)
        flooded = {stream["name"]: stream["frames"] for stream in client.streams(server.url)}["flood"]
        stop.set()
        peer.shutdown(socket.SHUT_RDWR)
    # Counted in the flood's own frames, not in seconds: each round trip waited for a slice, not a buffer.
    assert 0 < flooded / 100 < 10_000


def test_sigterm_drains_whatever_peers_do(serve):
    server = serve()
    with (
        socket.create_connection(("127.0.0.1", server.port)),
        deaf(server, "/subscribe/*"),
        server.connect("/publish/x?producer=p&offset=0&ack=1") as producer,
    ):
        send(producer, FRAMES)
        acked(producer, 4000)
        assert server.stop() == 0
        with pytest.raises(ConnectionClosed, match="1001"):
            receive(producer, "never")
    with server.start().connect("/publish/x?producer=p") as producer:
        assert receive(producer)["offset"] == 4000


def test_a_bad_device_cannot_flood_the_log(serve):
    server = serve("--ephemeral")
    with server.connect("/publish/x", max_queue=None) as producer:
        for _ in range(500):
            producer.send(json.dumps({"type": "\x1b[31m\nforged"}))
        for _ in range(500):
            receive(producer, "error")
    fill(server, "x")
    assert len(server.log.splitlines()) == 10
    assert "\x1b" not in server.log


def test_idle_streams_leave_memory_and_come_back_whole(tmp_path, monkeypatch):
    store, now = Store(tmp_path), time.time()
    hub = Hub(store, 1 << 20)
    feeds = [hub.open(str(index), Settings.of({"channels": 3})) for index in range(30)]
    for feed in feeds:
        hub.push(feed, FRAMES[:1003], None, now)
    monkeypatch.setattr(limits, "MAX_LOADED_CHANNELS", 50)
    hub.tend(now)
    assert len(hub.upkeep.loaded) == 15
    hub.tend(now + limits.IDLE_SECONDS + 60)
    assert [feed.stream for feed in feeds] == [None] * 30
    hub.push(feeds[0], FRAMES[1003:], None, now)
    alone = Stream(3)
    alone.push(FRAMES, arrived=now)
    assert feeds[0].stream.symbolizer.to_bytes() == alone.symbolizer.to_bytes()
    store.close()


def test_the_store_levels_off(tmp_path, monkeypatch):
    monkeypatch.setattr(upkeep, "JOURNAL_BYTES", 1 << 20)
    store = Store(tmp_path)
    hub = Hub(store, 1 << 20)
    busy, quiet = (hub.open(name, Settings.of({"channels": 3})) for name in ("busy", "quiet"))
    hub.push(quiet, FRAMES[:1], None, 0.0)
    for _ in range(600):
        hub.push(busy, FRAMES, None, 0.0)
        hub.commit()
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 12e6 < 600 * FRAMES.nbytes / 4
    store.close()
