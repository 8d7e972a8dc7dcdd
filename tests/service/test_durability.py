import random
import shutil
import stat
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed

from streamsax import Stream, client
from tests.servers import Server, receive, until_seq
from tests.service.test_wire import FRAMES, acked, expected, fill, send
from tests.support import lacking, program, rows_of, run


def test_twenty_kills_under_load_lose_repeat_and_change_nothing(serve):
    server = serve()
    stop = threading.Event()
    settings = {
        "plain": {"channels": 14},
        "filtered": {"channels": 3, "rate": 128, "highpass": 1, "memory": 100, "window": 64, "step": 32},
        "late/comer": {"channels": 1, "segment": 1},
    }

    def produce(name):
        generator, stream, events = np.random.default_rng(len(name)), Stream(**settings[name]), []
        with client.publish(f"{server.url}/publish/{name}", timeout=60, **settings[name]) as producer:
            while not stop.wait(0.003):
                frames = generator.normal(size=(generator.integers(1, 30), settings[name]["channels"]))
                producer.send(frames)
                events += stream.push(frames)
                if generator.random() < 0.05:
                    producer.mark(str(stream.frames))
                    events += stream.mark(str(stream.frames))
            producer.mark("end")
        return events + stream.mark("end")

    def consume(subscription):
        messages, ended = [], 0
        while ended < len(settings):
            messages.append(subscription.get(120))
            ended += messages[-1].get("label") == "end"
        return messages

    moments = random.Random(20)
    with client.subscribe(server.url) as subscription, ThreadPoolExecutor(4) as pool:
        try:
            consuming = pool.submit(consume, subscription)
            producing = {name: pool.submit(produce, name) for name in ("plain", "filtered")}
            for kill in range(20):
                wait_for_producers(server, 2)
                time.sleep(moments.uniform(0, 0.3))
                server.kill()
                if kill == 10:
                    producing["late/comer"] = pool.submit(produce, "late/comer")
                server.start()
        finally:
            stop.set()
        messages = consuming.result()
    for name, produced in producing.items():
        own, events = [message for message in messages if message["stream"] == name], produced.result()
        assert rows_of(own) == rows_of(events)
        assert len(rows_of(own)) > 500
        for kind in ("marker", "word", "gap"):
            assert [message["start"] for message in own if message["type"] == kind] == [
                event.start for event in events if event.type == kind
            ]
        assert [message["type"] for message in own].count("stream") == 1


def wait_for_producers(server, count):
    while sum(stream["producers"] for stream in client.streams(server.url)) < count:
        time.sleep(0.02)


@pytest.mark.parametrize("end", [Server.kill, Server.stop])
def test_a_producer_without_offsets_goes_on_after_a_gap(serve, end):
    server = serve()
    fill(server, "x", FRAMES[:2003])
    assert end(server) in (0, -9)
    fill(server.start(), "x", FRAMES[2003:])
    stream = Stream(3)
    events = stream.push(FRAMES[:2003]) + stream.interrupt() + stream.push(FRAMES[2003:])
    with server.connect("/subscribe/x?from=0") as subscriber:
        messages = until_seq(subscriber, stream.seq)
    assert rows_of(messages) == rows_of(events)
    assert [gap["reason"] for gap in messages if gap["type"] == "gap"] == ["reconnect"]


def test_the_folder_is_private_and_has_one_server(serve):
    server = serve()
    fill(server, "x")
    assert not any(
        stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [server.state, *server.state.iterdir()]
    )
    second = run("serve", "--port", 0, "--state", server.state)
    assert (second.returncode, "in use by another server" in second.stderr) == (1, True)
    fill(server, "x")


def test_history_is_bounded_and_what_has_gone_is_a_gap(serve):
    server = serve("--history", "200KB")
    fill(server, "slow", FRAMES[:80])
    frames = np.tile(FRAMES, (10, 1))
    fill(server, "busy?segment=1", frames)
    server.stop()
    with server.start().connect("/subscribe/busy?from=0") as subscriber:
        _, gap, *rest = until_seq(subscriber, len(frames))
    assert (gap["seq"], gap["reason"]) == (0, "expired")
    assert 2000 < len(frames) - gap["next"] < 200 * 1024 / 27
    assert rows_of(rest) == {
        seq: row for seq, row in expected(frames, segment=1).items() if seq >= gap["next"]
    }
    with server.connect("/subscribe/slow?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 10)) == expected(FRAMES[:80])


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """State folders as a crash leaves one, and as a clean stop does."""
    folder = tmp_path_factory.mktemp("stores")
    server = Server(folder).start()
    with server.connect("/publish/x?producer=p&offset=0&ack=1") as producer:
        for stop in range(200, 4001, 200):
            send(producer, FRAMES[stop - 200 : stop])
            acked(producer, stop)
    server.kill()
    shutil.copytree(server.state, folder / "crashed")
    server.start().stop()
    return {"crashed": folder / "crashed", "stopped": server.state}


def reopen(folder):
    """The stream's symbols and state, in this process, since there are many damaged copies to try."""
    from streamsax.service.cursor import Cursor
    from streamsax.service.hub import Hub
    from streamsax.service.store import Store

    store = Store(folder)
    try:
        hub, cursor, events = Hub(store, 1 << 20), Cursor(0, None), []
        feed = hub.feeds["x"]
        while not cursor.is_at_end(feed):
            events += [event for event, _ in cursor.read(hub, feed)]
        return feed.epoch, rows_of(events), hub.stream_of(feed).symbolizer.to_bytes()
    finally:
        store.close()


@pytest.mark.parametrize(("how", "file"), [("crashed", "streams.db-wal"), ("stopped", "streams.db")])
def test_damage_is_refused_or_harmless(stores, tmp_path, how, file):
    from streamsax.service.store import StoreError

    whole = reopen(shutil.copytree(stores[how], tmp_path / "whole"))
    assert whole[1] == expected(FRAMES)
    data, chance = (stores[how] / file).read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(data) if byte]
    damaged = [None, b"", data[:100], data[: len(data) // 2], data[:-5000]]
    for at in [*chance.sample(used, 60), *range(0, 130, 3), *range(16384, 16400), *range(32768, 32784)]:
        damaged.append(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
    refused = 0
    for index, content in enumerate(damaged):
        folder = shutil.copytree(stores[how], tmp_path / str(index))
        (folder / file).unlink() if content is None else (folder / file).write_bytes(content)
        try:
            assert reopen(folder) == whole
        except StoreError:
            refused += 1
        shutil.rmtree(folder)
    assert refused > 50


def test_a_damaged_store_gets_a_clear_error_each_time(stores, tmp_path):
    folder = shutil.copytree(stores["stopped"], tmp_path / "state")
    (folder / "streams.db").write_bytes(b"")
    for _ in range(2):
        result = run("serve", "--port", 0, "--state", folder)
        assert (result.returncode, "is damaged" in result.stderr, "Traceback" in result.stderr) == (
            1,
            True,
            False,
        )


def test_a_database_from_a_backup_keeps_its_estimators_in_a_new_epoch(stores, tmp_path):
    before = reopen(shutil.copytree(stores["stopped"], tmp_path / "whole"))
    (tmp_path / "restored").mkdir()
    shutil.copy(stores["stopped"] / "streams.db", tmp_path / "restored")
    after = reopen(tmp_path / "restored")
    assert after[0] != before[0]
    assert after[1:] == before[1:]
    assert reopen(tmp_path / "restored") == after


def test_a_full_disk_stops_the_server_with_no_false_ack(serve, tmp_path):
    private = [program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"]).returncode:
        lacking("leave to mount a small disk")
    (disk := tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size=2m small {disk}; "$@"; code=$?; cp -a {disk} {disk}.kept; exit $code'
    server = serve("--state", disk, prefix=[*private, "sh", "-c", script, "sh"])
    safe, errors = 0, []
    with server.connect("/publish/x?producer=p&offset=0&ack=1") as producer, pytest.raises(ConnectionClosed):
        for _ in range(1000):
            send(producer, FRAMES[:200])
            while (message := receive(producer))["type"] != "ack":
                errors.append(message.get("code"))
            safe = message["offset"]
    assert server.process.wait(30) == 1
    assert ("store" in errors, "disk is full" in server.log, safe > 0) == (True, True, True)
    with serve("--state", f"{disk}.kept").connect("/publish/x?producer=p") as producer:
        assert receive(producer)["offset"] == safe


@pytest.mark.parametrize(("other", "mode"), [("notes.txt", 0o755), ("lock", 0o700)])
def test_only_a_folder_of_its_own_is_closed_to_others(tmp_path, other, mode):
    from streamsax.service.store import Store

    for file in (other, "streams.db"):
        (tmp_path / file).touch()
        (tmp_path / file).chmod(0o644)
    tmp_path.chmod(0o755)
    Store(tmp_path).close()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, tmp_path / "streams.db")] == [
        mode,
        0o600,
    ]
