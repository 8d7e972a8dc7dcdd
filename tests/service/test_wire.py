"""The protocol, spoken by bare websockets."""

import json
import time

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from streamsax import Stream, client
from tests.servers import receive, until_seq
from tests.support import rows_of

FRAMES = (np.random.default_rng(0).normal(size=(4000, 3)) * 100).round()


def expected(frames, **settings):
    return rows_of(Stream(np.shape(frames)[1], **settings).push(frames))


def send(socket, *messages):
    for message in messages:
        socket.send(json.dumps(message, default=np.ndarray.tolist))


def acked(socket, offset):
    while receive(socket, "ack")["offset"] < offset:
        pass


def fill(server, path, frames=FRAMES):
    with server.connect(f"/publish/{path}{'&' if '?' in path else '?'}ack=1") as producer:
        send(producer, frames)
        acked(producer, len(frames))


def refusal(server, path):
    with pytest.raises(InvalidStatus) as raised:
        server.connect(path)
    return raised.value.response.status_code, raised.value.response.body.decode()


def test_every_form_of_frame(server, name):
    with (
        server.connect(f"/subscribe/{name}?means=1") as subscriber,
        server.connect(f"/publish/{name}?segment=2") as producer,
    ):
        ready = receive(producer)
        assert (ready["type"], ready["stream"], ready["offset"]) == ("ready", name, 0)
        send(
            producer,
            {"frames": {"AF3": 1, "F7": 2}, "time": 1798761600.0},
            {"F7": 4},
            [5, None],
            [[7, None], [1, 1]],
        )
        producer.send("[NaN, Infinity]")
        description, first, second, third = until_seq(subscriber, 3)
    assert (
        description.items()
        >= {"type": "stream", "epoch": ready["epoch"], "channels": ["AF3", "F7"], "rate": None}.items()
    )
    assert (
        first.items()
        >= {"seq": 0, "start": 0, "time": 1798761600.0, "symbols": [[4, 4]], "means": [[1, 3]]}.items()
    )
    assert second.items() >= {"seq": 1, "start": 2, "symbols": [[7, None]], "means": [[6, None]]}.items()
    assert second["time"] == pytest.approx(time.time(), abs=100)
    assert third["means"] == [[1, 1]]


def test_a_bare_number_and_a_fragmented_message(server, name):
    with (
        server.connect(f"/subscribe/{name}") as subscriber,
        server.connect(f"/publish/{name}?segment=1") as producer,
    ):
        producer.send("21.5")
        producer.send(["[[2", "2],", "[0]]"])
        assert rows_of(until_seq(subscriber, 3)) == {0: [4], 1: [7], 2: [0]}


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
def test_binary_frames(server, name, dtype):
    with server.connect(f"/publish/{name}?channels=3&dtype={dtype}&segment=1") as producer:
        for chunk in np.split(FRAMES, [1, 9, 3000]):
            producer.send(chunk.astype(dtype).tobytes())
    with server.connect(f"/subscribe/{name}?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 4000)) == expected(FRAMES, segment=1)


BAD = [
    "not json",
    "",
    "[1, 2]",
    "[[1, 2, 3], [1, 2]]",
    '["a", "b", "c"]',
    "[[[1, 2, 3]]]",
    "[" * 100_000,
    '{"x": 1}',
    "{}",
    '{"frames": [[1, 2, 3]], "time": "noon"}',
    '{"frames": [[1, 2, 3]], "time": 1.8e12}',
    '{"frames": [[1, 2, 3]], "tiem": 5}',
    '{"type": "lost", "frames": -1}',
    '{"type": "marker"}',
    '{"type": "format", "dtype": "int16", "channels": 5}',
    '{"type": "\\ud800"}',
    b"12345",
]


def test_a_bad_message_gets_an_error_and_changes_nothing(server, name):
    with server.connect(f"/publish/{name}?channels=3&dtype=int16&ack=1&producer=p&offset=0") as producer:
        for bad, chunk in zip(BAD, np.array_split(FRAMES, len(BAD)), strict=True):
            producer.send(bad)
            error = receive(producer, "error")
            assert error["code"] and error["message"]
            send(producer, chunk)
        acked(producer, 4000)
    with server.connect(f"/subscribe/{name}?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 500)) == expected(FRAMES)


def test_a_refused_first_message_does_not_settle_the_channels(server, name):
    with server.connect(f"/publish/{name}?segment=60s&ack=1") as producer:
        producer.send("[[1, 2], [3, 4]]")
        assert "time" in receive(producer, "error")["message"]
        producer.send('{"frames": [1, 2, 3], "time": 5}')
        acked(producer, 1)


def test_binary_without_a_dtype_is_refused(server, name):
    with server.connect(f"/publish/{name}?channels=1") as producer:
        producer.send(bytes(8))
        assert "dtype" in receive(producer, "error")["message"]


def test_a_message_that_is_too_large_closes_with_the_reason(server, name):
    with (
        server.connect(f"/publish/{name}?channels=1&dtype=int16") as producer,
        pytest.raises(ConnectionClosed, match="1009"),
    ):
        producer.send(bytes(5 << 20))
        receive(producer, "error")


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("/publish/x?alphabet=1", "alphabet"),
        ("/publish/x?channels=99999", "channels"),
        ("/publish/x?channels=4000&alphabet=200", "alphabet"),
        ("/publish/x?segmnet=8", "did you mean segment"),
        ("/publish/x?highpass=1", "rate"),
        ("/publish/x?dtype=int8", "dtype"),
        ("/publish/x?offset=3", "producer"),
        ("/publish/x?rate=1&rate=2", "twice"),
        ("/publish/a*b", "wildcard"),
        ("/publish/a%0Ab", "printable"),
        ("/publish/", "name"),
        ("/publish/" + "x" * 300, "256"),
        ("/subscribe/x?from=soon", "from"),
        ("/subscribe/x?match=(", "match"),
    ],
)
def test_bad_settings_are_refused_at_the_handshake(server, path, named):
    status, reason = refusal(server, path)
    assert status == 400
    assert named in reason


def test_other_settings_are_refused_until_a_reset(server, name):
    fill(server, f"{name}?channels=a,b,c&alphabet=4")
    fill(server, f"{name}?channels=3")
    status, reason = refusal(server, f"/publish/{name}?alphabet=5")
    assert status == 409
    assert f"streamsax streams reset {name}" in reason
    with server.connect(f"/subscribe/{name}") as live:
        old = receive(live)["epoch"]
        client.reset(name, server.url)
        fill(server, f"{name}?alphabet=5", FRAMES[:80, :2])
        messages = until_seq(live, 10)
    assert [message["type"] for message in messages][:2] == ["stream", "gap"]
    assert messages[-2].items() >= {"type": "stream", "alphabet": 5, "channels": ["0", "1"]}.items()
    assert rows_of(messages) == expected(FRAMES[:80, :2], alphabet=5)
    with server.connect(f"/subscribe/{name}?from=700&epoch={old}") as resumed:
        description, gap, symbols = until_seq(resumed, 10)
    assert (description["epoch"] != old, gap["type"], gap["next"], symbols["seq"]) == (True, "gap", 0, 0)


def test_deleting_tells_everyone(server, name):
    with (
        server.connect(f"/publish/{name}?channels=1") as producer,
        server.connect(f"/subscribe/{name}") as subscriber,
    ):
        receive(subscriber, "stream")
        assert server.get(f"/manage/{name}")[0] == 426
        client.delete(name, server.url)
        assert receive(producer, "error")["code"] == "deleted"
        assert receive(subscriber)["type"] == "deleted"
    assert name not in [stream["name"] for stream in client.streams(server.url)]


def test_wildcards_cross_slashes_and_wait_for_streams(server, name):
    fill(server, f"{name}/old/t")
    with server.connect(f"/subscribe/{name}/*/t") as subscriber:
        assert receive(subscriber).items() >= {"stream": f"{name}/old/t", "seq": 500}.items()
        fill(server, f"{name}/new/u")
        fill(server, f"{name}/new/deep[1]/t", FRAMES[:8])
        assert {message["stream"] for message in until_seq(subscriber, 1)} == {f"{name}/new/deep[1]/t"}


@pytest.mark.parametrize(("start", "first"), [(0, 0), (123, 123), (-10, 490), (-9999, 0), (600, 600)])
def test_from(server, name, start, first):
    with server.connect(f"/publish/{name}?rate=128&producer=p&offset=0&ack=1") as producer:
        send(producer, {"frames": FRAMES, "time": 0})
        acked(producer, 4000)
        with server.connect(f"/subscribe/{name}?from={start}") as subscriber:
            send(producer, {"frames": FRAMES, "time": 4000 / 128})
            messages = until_seq(subscriber, 1000)
    whole = expected(np.concatenate([FRAMES, FRAMES]))
    assert rows_of(messages) == {seq: whole[seq] for seq in range(first, 1000)}
    assert all(message["start"] == 8 * message["seq"] == 128 * message["time"] for message in messages[1:])


@pytest.mark.parametrize("start", ["", "&from=0", "&from=333", "&from=3000"])
def test_cuts_explain_every_symbol(server, name, start):
    frames = np.random.default_rng(1).normal(size=(9000, 3))
    with server.connect(f"/publish/{name}?segment=1&producer=p&offset=0&ack=1") as producer:
        for stop in (2500, 5000, 6000):
            send(producer, frames[max(0, stop - 2500 if stop < 6000 else 5000) : stop])
            acked(producer, stop)
        with server.connect(f"/subscribe/{name}?means=1&cuts=1{start}") as subscriber:
            send(producer, frames[6000:])
            messages = until_seq(subscriber, 9000)
    moves = {message["seq"]: np.array(message["cuts"]) for message in messages if message["type"] == "cuts"}
    for message in (message for message in messages if message["type"] == "symbols"):
        for seq, (symbols, means) in enumerate(
            zip(message["symbols"], message["means"], strict=True), message["seq"]
        ):
            if seq:
                cuts = moves[max(move for move in moves if move <= seq)]
                assert (cuts < np.array(means)[:, None]).sum(axis=1).tolist() == symbols


def test_repeats_are_dropped_and_a_jump_is_a_loss(server, name):
    for offset, stop, held in [(0, 100, 0), (60, 203, 100), (300, 400, 203), (0, 50, 400)]:
        with server.connect(f"/publish/{name}?producer=p&offset={offset}&ack=1") as producer:
            assert receive(producer)["offset"] == held
            send(producer, FRAMES[offset:stop])
            acked(producer, stop)
    stream = Stream(3)
    events = stream.push(FRAMES[:203]) + stream.lose(97) + stream.push(FRAMES[300:400])
    with server.connect(f"/subscribe/{name}?from=0") as subscriber:
        messages = until_seq(subscriber, 50)
    assert rows_of(messages) == rows_of(events)
    assert [(gap["seq"], gap["next"], gap["reason"]) for gap in messages if gap["type"] == "gap"] == [
        (26, 37, "lost")
    ]


def test_two_producers_never_interleave_unnoticed(server, name):
    with (
        server.connect(f"/subscribe/{name}") as subscriber,
        server.connect(f"/publish/{name}?producer=a&offset=0&ack=1") as first,
        server.connect(f"/publish/{name}?producer=b&offset=0&ack=1") as second,
    ):
        send(first, FRAMES[:12])
        acked(first, 12)
        send(second, FRAMES[12:20])
        assert receive(first, "error")["code"] == "replaced"
        messages = until_seq(subscriber, 3)
    assert [(message["type"], message["seq"]) for message in messages[1:]] == [
        ("symbols", 0),
        ("symbols", 1),
        ("gap", 2),
        ("symbols", 2),
    ]
    assert messages[-1]["start"] == 12


def test_a_device_is_not_locked_out_by_its_own_dead_connection(server, name):
    with server.connect(f"/publish/{name}?producer=p&offset=0&ack=1") as dead:
        send(dead, FRAMES[:12])
        acked(dead, 12)
        with server.connect(f"/publish/{name}?producer=p&offset=12") as alive:
            assert receive(alive)["offset"] == 12
            send(alive, FRAMES[12:80])
    with server.connect(f"/subscribe/{name}?from=0") as subscriber:
        messages = until_seq(subscriber, 10)
    assert rows_of(messages) == expected(FRAMES[:80])
    assert "gap" not in [message["type"] for message in messages]


def test_silence_closes_timed_segments(server, name):
    with (
        server.connect(f"/subscribe/{name}?means=1") as subscriber,
        server.connect(f"/publish/{name}?segment=60s") as producer,
    ):
        send(producer, {"frames": [[0], [100]], "times": [0, 59]}, [[1], [2]])
        assert "time for each" in receive(producer, "error")["message"]
        assert receive(subscriber, "symbols")["means"] == [[pytest.approx(100 / 60)]]


def test_patterns(server, name):
    ramp = [[value] for value in [0, 0, 0, 0, 9, 5, 0, 0, 9]]
    with server.connect(f"/subscribe/{name}?channel=O1&match=a{{3,}}.*?c") as subscriber:
        with server.connect(
            f"/publish/{name}?channels=O1&segment=1&cuts=3,6&window=4&length=2&motifs=1"
        ) as producer:
            send(producer, *ramp)
        assert receive(subscriber)["type"] == "stream"
        assert (
            receive(subscriber).items() >= {"type": "match", "start": 0, "end": 5, "letters": "aaaac"}.items()
        )
    assert refusal(server, f"/subscribe/{name}?channel=O2&match=a")[0] == 400
    assert json.loads(server.get(f"/motifs/{name}?k=2")[1])["channels"]["O1"]


def test_http(server, name):
    fill(server, f"{name}?rate=128")
    assert server.get("/health")[:2] == (200, '{"status":"ok"}')
    [listed] = json.loads(server.get(f"/streams?name={name}")[1])["streams"]
    assert listed.items() >= {"name": name, "rate": 128, "seq": 500, "frames": 4000}.items()
    assert "streamsax_frames_total" in server.get("/metrics")[1]
    assert "default-src 'none'" in server.get("/")[2]["Content-Security-Policy"]
    assert [server.get(path)[0] for path in ("/nothing", "/static/../server.py", "/motifs/none")] == [404] * 3
    assert server.get("/streams", "DELETE")[0] == 405


def test_the_servers_settings_are_defaults(serve):
    server = serve("--ephemeral", "--alphabet", 4, "--segment", 2)
    fill(server, "x?segment=5")
    with server.connect("/subscribe/x?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 800)) == expected(FRAMES, alphabet=4, segment=5)
