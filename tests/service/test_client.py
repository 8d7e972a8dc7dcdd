import asyncio
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from streamsax import Stream, StreamsaxError, client
from streamsax.client.outbox import Outbox
from tests.servers import until_seq
from tests.service.test_wire import FRAMES, expected
from tests.support import rows_of, run

READY = {"offset": 0, "id": 0, "segment": 8, "rate": None}


def test_asyncio(server, name):
    async def main():
        async with client.publish(f"{server.url}/publish/{name}") as producer:
            for frame in FRAMES:
                await producer.send(frame)
        messages = []
        async for message in client.subscribe(f"{server.url}/subscribe/{name}", start=0):
            messages.append(message)
            if message["seq"] + len(message.get("symbols", [])) == 500:
                return messages
        return None

    messages = asyncio.run(main())
    assert rows_of(messages) == expected(FRAMES)


def test_frames_go_as_whole_segments():
    outbox = Outbox(READY, None)
    assert [outbox.add_frames(frame, None) for frame in FRAMES[:16]] == ([False] * 7 + [True]) * 2
    assert [outbox.add_frames(FRAMES[:count], None) for count in (5, 5, 5, 1)] == [False, True, False, True]
    assert [item.end for item in outbox.items] == [8, 16, 26, 32]


@pytest.mark.parametrize(
    ("given", "sent"), [("i2", "int16"), ("f4", "float32"), ("i4", "float64"), ("f8", "float64")]
)
def test_nothing_is_narrowed(given, sent):
    outbox = Outbox(READY, None)
    outbox.add_frames(FRAMES[:8].astype(given), None)
    assert (outbox.items[0].format.dtype, outbox.items[0].data) == (sent, FRAMES[:8].astype(sent).tobytes())


def test_every_verb_gives_the_librarys_events(server, name):
    def play(sink):
        buffer = np.zeros(3)
        for frame in FRAMES[:13]:
            buffer[:] = frame
            yield sink.push(buffer, 0.0)
        yield sink.mark("eyes closed", 3.0, back=2)
        yield sink.lose(30)
        yield sink.push(FRAMES[:50].astype(np.int16), 100 + np.arange(50) / 128)
        yield sink.interrupt("cable")
        yield sink.push(np.tile(FRAMES, (5, 1)).astype(np.float32), 200.0)
        yield sink.push(FRAMES[:80], 5.0)

    stream = Stream(3, rate=128)
    events = [event for some in play(stream) for event in some]
    with client.subscribe(f"{server.url}/subscribe/{name}") as subscription:
        with client.publish(f"{server.url}/publish/{name}", rate=128, buffer=1000) as producer:
            list(play(producer))
        messages = until_seq(subscription, stream.seq)
    assert rows_of(messages) == rows_of(events)
    others = [{"type": event.type, **event.fields()} for event in events if event.type != "symbols"]
    assert [
        {key: message[key] for key in other}
        for message, other in zip([m for m in messages[1:] if m["type"] != "symbols"], others, strict=True)
    ] == others


def test_named_and_timed_readings(server, name):
    with client.subscribe(f"{server.url}/subscribe/{name}", means=True) as subscription:
        with client.publish(f"{server.url}/publish/{name}", segment="60s") as producer:
            producer.send({"t": 0, "rh": 40}, 0)
            producer.send({"t": 60}, 30)
            with pytest.raises(ValueError, match="no channel 'x'"):
                producer.send({"x": 1})
            producer.flush()
        description, symbols = until_seq(subscription, 1)
    assert (description["channels"], description["segment"], symbols["means"]) == (
        ["t", "rh"],
        "60s",
        [[30, 40]],
    )


def test_a_program_run_again_goes_on_exactly(server, name):
    for stop in (1003, 4000):
        with client.publish(f"{server.url}/publish/{name}", producer="file", offset=0) as producer:
            producer.send(FRAMES[:stop])
    with client.publish(f"{server.url}/publish/{name}", producer="file") as producer:
        assert producer.offset == 4000
    with client.subscribe(f"{server.url}/subscribe/{name}", start=0) as subscription:
        assert rows_of(until_seq(subscription, 500)) == expected(FRAMES)


def test_a_large_calibration_fits_the_url(server, name):
    cuts = np.sort(np.random.default_rng(0).normal(size=(256, 31)))
    with client.publish(f"{server.url}/publish/{name}", channels=256, cuts=cuts, segment=1) as producer:
        producer.send(np.zeros(256))
    with client.subscribe(f"{server.url}/subscribe/{name}", start=0) as subscription:
        assert rows_of(until_seq(subscription, 1)) == {0: (cuts < 0).sum(axis=1).tolist()}


def test_errors_reach_the_caller(server, name):
    url = f"{server.url}/publish/{name}"
    with pytest.raises(StreamsaxError, match="another connection"), client.publish(url, channels=3) as first:
        with pytest.raises(ValueError, match=r"2 values.*3 channels"):
            first.send([1, 2])
        first.send(FRAMES[:8])
        first.drain()
        with pytest.raises(ValueError, match="streams reset"), client.publish(url, channels=2):
            pass
        with client.publish(url) as second:
            second.send(FRAMES[:8])
        first.send(FRAMES[:8])


def test_no_server():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{unused.getsockname()[1]}"
        with (
            pytest.raises(StreamsaxError, match="cannot reach"),
            client.publish(url + "/publish/x", timeout=0.2),
        ):
            pass


def test_a_full_buffer_makes_the_sender_wait_for_the_server(serve):
    server = serve()
    with client.publish(server.url + "/publish/x", buffer=10_000) as producer:
        server.kill()
        sender = threading.Thread(target=lambda: [producer.send(frame) for frame in FRAMES])
        sender.start()
        sender.join(1)
        assert sender.is_alive() and producer.offset < 400
        server.start()
        sender.join()
    with client.subscribe(server.url, start=0) as subscription:
        assert rows_of(until_seq(subscription, 500)) == expected(FRAMES)


def test_a_producer_goes_on_after_a_reset(server, name):
    with client.subscribe(f"{server.url}/subscribe/{name}") as subscription:
        with client.publish(f"{server.url}/publish/{name}") as producer:
            producer.send(FRAMES[:80])
            until_seq(subscription, 10)
            client.reset(name, server.url)
            producer.send(FRAMES[80:160])
        assert rows_of(until_seq(subscription, 10)) == expected(FRAMES[80:160])


@pytest.mark.parametrize("channel", [None, "1"])
def test_matches_survive_a_restart(serve, channel):
    from streamsax.patterns.matching import Matcher

    server, stream = serve(), Stream(3, segment=1)
    matcher = Matcher("a[^h]*h", stream.settings, channel)
    wanted = [(match.channel, match.seq, match.next) for match in matcher.push(stream.push(FRAMES)[0])]
    with client.subscribe(server.url, match="a[^h]*h", channel=channel) as subscription:
        with client.publish(server.url + "/publish/x", segment=1) as producer:
            producer.send(FRAMES[:2000])
            producer.drain()
            server.stop()
            server.start()
            producer.send(FRAMES[2000:])
        _, *got = [subscription.get(60) for _ in range(1 + len(wanted))]
    assert [(match["channel"], match["seq"], match["next"]) for match in got] == wanted


def test_the_client_and_the_help_load_nothing_heavy():
    code = """
import contextlib, io, sys, streamsax.client
from streamsax.cli import COMMANDS, main
for words in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        main([*words, "--help"])
print(sorted({"numba", "river", "scipy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def names_on(server):
    return [stream["name"] for stream in client.streams(server.url)]


def test_an_order_for_one_server_never_reaches_the_default_one(server, serve, name, monkeypatch):
    other = serve("--ephemeral")
    for url in (server.url, other.url):
        with client.publish(f"{url}/publish/{name}", channels=1):
            pass
    monkeypatch.setenv("STREAMSAX_URL", server.url)
    for words in (["--port", 0], ["--url", "elsewhere"], [server.url, "--url", other.url]):
        assert run("streams", "delete", name, *words).returncode == 1
    assert run("streams", "delete", name, "--url", f"127.0.0.1:{other.port}").returncode == 0
    assert name in names_on(server) and not names_on(other)


def test_names_that_differ_after_a_hash_are_two_streams(server, name, monkeypatch):
    monkeypatch.setenv("STREAMSAX_URL", f"127.0.0.1:{server.port}")
    for number in (1, 2):
        with client.publish(f"{name} #{number}", channels=1):
            pass
    assert {f"{name} #1", f"{name} #2"} <= set(names_on(server))


@pytest.mark.parametrize("url", ["127.0.0.1:1/subscribe/eeg", "ws:/127.0.0.1:1", "ws//127.0.0.1:1"])
def test_a_mistyped_url_is_not_taken_for_a_name(url):
    with pytest.raises(StreamsaxError, match="a URL such as"):
        client.subscribe(url)


@pytest.mark.parametrize("asks_first", [False, True])
def test_polling_gets_through_a_backlog(server, name, asks_first):
    with client.publish(f"{server.url}/publish/{name}", segment=1) as producer:
        producer.send(np.random.default_rng(0).normal(size=(20_000, 14)))
    rows, give_up_at = 0, time.monotonic() + 20
    with client.subscribe(f"{server.url}/subscribe/{name}", start=0, means=True) as subscription:
        while rows < 20_000 and time.monotonic() < give_up_at:
            time.sleep(0.3)
            with suppress(TimeoutError):
                while not asks_first or subscription.waiting:
                    rows += len(subscription.get(0).get("symbols", ()))
    assert rows == 20_000


def test_polling_hears_why_a_subscription_ended(server, name):
    with client.subscribe(f"{server.url}/subscribe/{name}", match="a", channel="absent") as subscription:
        with client.publish(f"{server.url}/publish/{name}", channels=1):
            pass
        with pytest.raises(StreamsaxError, match="absent"):
            for _ in range(500):
                with suppress(TimeoutError):
                    subscription.get(0)
                time.sleep(0.01)


def test_frames_by_name_mean_what_they_do_on_the_wire(server, name):
    first = {"time": 100, "a": 1, 7: 2}
    with client.publish(f"{server.url}/publish/{name}", segment=1) as producer:
        producer.send(first)
        producer.send([{7: 4, "a": 3, "time": 101}, {"a": 5, "time": 102}])
        for bad in ({8: 1}, [{"a": 1}, [1, 2]], {"time": 103}):
            with pytest.raises(StreamsaxError):
                producer.send(bad)
    with client.subscribe(f"{server.url}/subscribe/{name}", start=0, means=True) as subscription:
        stream, *symbols = until_seq(subscription, 3)
    assert (stream["channels"], symbols[0]["time"], "time" in first) == (["a", "7"], 100, True)
    assert [row for message in symbols for row in message["means"]] == [[1, 2], [3, 4], [5, None]]


def test_an_async_producer_sends_though_its_source_blocks(server, name):
    async def main(subscription):
        async with client.publish(f"{server.url}/publish/{name}", channels=1, segment=1) as producer:
            for value in range(4):
                await producer.send(value)
                time.sleep(0.03)
            return [subscription.get(5)["type"] for _ in range(2)]

    with client.subscribe(f"{server.url}/subscribe/{name}") as subscription:
        assert asyncio.run(main(subscription)) == ["stream", "symbols"]


def test_a_program_ends_with_its_generators_still_open(server, name):
    code = f"""
import gc
from streamsax import client
from streamsax.client.link import wait_for

def sink():
    with client.publish("{server.url}/publish/{name}", channels=1) as producer:
        while True:
            producer.send((yield))

async def collect():
    gc.collect()

readings = sink()
next(readings)
readings.send([1, 2, 3])
messages, cycle = iter(client.subscribe("{server.url}")), [iter(client.subscribe("{server.url}"))]
next(messages), next(cycle[0]), cycle.append(cycle)
del cycle
wait_for(collect())
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stderr) == (0, "")
    assert [stream["frames"] for stream in client.streams(server.url) if stream["name"] == name] == [3]
