"""inspect, encode and publish, as users run them."""

import csv
import io
import json
import os
import pty
import queue
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest

import streamsax
from streamsax import client
from streamsax.cli import connections, main, output
from streamsax.sources import pieces, text
from tests.sources.support import by_stream, signal, table
from tests.sources.test_recordings import TRUTH
from tests.support import COMMAND, run, shared


@pytest.fixture
def command(capfd):
    """Runs in this process, which spares each test the start of numba."""

    def call(*words, status=0):
        assert main(list(map(str, words))) == status
        return capfd.readouterr()

    return call


@pytest.fixture
def eeg(tmp_path):
    rows = [[k / 128, *row, k // 100] for k, row in enumerate(signal(400, 2))]
    (tmp_path / "eeg.csv").write_text(table(["time", "Fz", "=1+1", "label"], rows))
    return tmp_path / "eeg.csv"


@contextmanager
def piped(*words):
    """A running command: write to it, and take its lines as they come."""
    process = subprocess.Popen(
        [*COMMAND, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )
    lines = queue.Queue()
    reader = threading.Thread(target=lambda: [lines.put(line) for line in process.stdout])
    reader.start()
    try:
        yield process.stdin.write, lambda: lines.get(timeout=120)
        process.stdin.close()
        assert process.wait(60) == 0
    finally:
        process.kill()
        reader.join()
        process.stdout.close()


def test_inspect(command, eeg):
    found = json.loads(command("inspect", eeg, "--json").out)
    [stream] = found["streams"]
    assert [stream[name] for name in ("name", "channels", "rate", "frames")] == ["", ["Fz", "=1+1"], 128, 400]
    assert [note["name"] for note in found["ignored"]] == ["time", "label"]
    assert "400 frames at 128 Hz" in command("inspect", eeg).out


def test_the_three_formats_hold_the_librarys_symbols(command, eeg):
    expected = streamsax.Symbolizer(2, segment=4, alphabet=5).push(signal(400, 2))
    options = ["encode", eeg, "--segment", 4, "--alphabet", 5]
    assert command(*options).out.split() == [
        "Fz",
        streamsax.letters(expected[:, 0]),
        "=1+1",
        streamsax.letters(expected[:, 1]),
    ]
    found = by_stream(command(*options, "--format", "jsonl").out.splitlines())["eeg"]
    assert list(found["rows"].values()) == expected.tolist()
    assert found["events"][1] == ["marker", 25, 100, None, "label=1"]
    header, *rows = csv.reader(io.StringIO(command(*options, "--format", "csv").out))
    assert header == ["seq", "time", "Fz", "'=1+1", "markers"]
    assert [list(map(float, row[:4])) for row in rows] == [
        [k, k / 32, *row] for k, row in enumerate(expected)
    ]
    assert rows[25][4] == "label=1"


def test_no_text_becomes_a_formula_or_steers_a_terminal(command, tmp_path):
    rows = [[k, key, k * k, "@SUM(A1)" * (k == 0)] for k in range(9) for key in ("=cmd|x", "\x1b]0;t\x07")]
    (tmp_path / "log.csv").write_text(table(["time", "sensor", "-v", "event"], rows))
    printed = command("encode", tmp_path / "log.csv", "--format", "csv").out
    assert not [
        cell for row in csv.reader(io.StringIO(printed)) for cell in row if cell.startswith(tuple("=+-@"))
    ]
    assert "'@SUM(A1)" in printed
    assert (
        "\x1b"
        not in printed
        + command("encode", tmp_path / "log.csv").out
        + command("inspect", tmp_path / "log.csv").out
    )


def test_columns_may_be_given_in_any_way(command, eeg):
    ways = [[eeg, "--columns", "Fz,label"], [eeg, "--columns", "Fz", "label"], ["--columns", "fz", "3", eeg]]
    assert len({command("encode", *words).out for words in ways}) == 1


def test_letters_show_losses_and_survive_the_scratch_file(command, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(
        table(["counter", "a", "b"], [[k, 1, 1] for k in [*range(30), *range(33, 40)]])
    )
    monkeypatch.setattr(output, "_HELD_LETTERS", 5)
    assert (
        command("encode", tmp_path / "a.csv", "--segment", 1).out.split()[1::2]
        == ["e" * 30 + "___" + "e" * 7] * 2
    )


def test_what_is_left_out_is_said(command, tmp_path):
    (tmp_path / "a.csv").write_text("a,note\n1,x\n2,y\n\n3,z\n")
    told = command("encode", tmp_path / "a.csv").err
    assert "columns left out: note" in told
    assert "empty rows (1)" in told
    assert "no whole segment of 8 in the 3 frames" in told
    assert "highpass needs rate" in command("encode", tmp_path / "a.csv", "--highpass", 1, status=1).err


def test_timed_means_of_a_real_log_equal_a_slow_version(command):
    path = shared("data/recordings/traffic-speed.csv")
    printed = command("encode", path, "--segment", "1h", "--means", "--format", "jsonl").out.splitlines()
    with path.open() as file:
        readings = [
            (int(np.datetime64(time, "s").astype(int)), float(value))
            for time, value in list(csv.reader(file))[1:]
        ]
    held = {}
    for (time, value), (following, _) in zip(readings, [*readings[1:], (10**10, 0)], strict=True):
        for minute in range(time, min(following, time + 3600), 60):
            held.setdefault(minute // 3600 * 3600, []).append(value)
    means = {
        message["time"] + 3600 * row: mean
        for message in map(json.loads, printed)
        for row, [mean] in enumerate(message.get("means", ()))
        if mean is not None
    }
    assert means == pytest.approx(
        {hour: np.mean(values) for hour, values in held.items() if hour <= readings[-1][0]}
    )


@pytest.mark.parametrize("file", ["openbci-gui.txt", "rtl433.jsonl", "emotivpro-epoc.csv"])
def test_a_pipe_gives_what_the_file_gives(command, file):
    path = shared(f"data/recordings/{file}")
    assert run("encode", "-", input=path.read_text()).stdout == command("encode", path).out


@pytest.mark.parametrize(
    ("start", "line", "name"),
    [
        ("", "{}\n", "stdin"),
        ("a;b\n", "{},5;2\n", "stdin"),
        ("", '{{"device": "d", "t": {}.5}}\n', "d"),
        ("plant/LWT Online\n", "plant/t {}\n", "plant/t"),
    ],
)
def test_a_pipe_is_handled_line_by_line(start, line, name):
    with piped("encode", "-", "--segment", "1", "--format", "jsonl") as (write, take):
        write(start + line.format(3))
        assert json.loads(take())["stream"] == name
        assert json.loads(take())["seq"] == 0
        write("1,2,3,4;5;6;7\n" * bool(start) + line.format(9))
        assert json.loads(take())["symbols"][0][0] == 7


def test_a_silent_pipes_timed_segments_close_by_themselves():
    with piped("encode", "-", "--segment", "200ms") as (write, take):
        write("plant/t 21.5\n")
        assert take().startswith("plant/t  e")


def test_a_terminal_gets_a_progress_bar(eeg):
    ours, theirs = pty.openpty()
    slowed = "import tqdm.std, itertools; tqdm.std.time = itertools.count(0, 2).__next__\n"
    slowed += "from streamsax.cli import main; main()"
    subprocess.run(
        [COMMAND[0], "-c", slowed, "inspect", eeg],
        stderr=theirs,
        stdout=subprocess.DEVNULL,
        check=True,
        env={**os.environ, "TQDM_NCOLS": "60", "TQDM_NROWS": "20"},
    )
    os.close(theirs)
    assert b"100%" in os.read(ours, 4096)
    os.close(ours)


def published(server, name, expected):
    """What a subscriber from the start receives, once it has as much as expected."""
    size = sum(len(stream["rows"]) + len(stream["events"]) for stream in expected.values())
    messages = []
    with client.subscribe(f"{server.url}/subscribe/{name}*", start=0) as subscription:
        while size > 0:
            messages.append(subscription.get(60))
            size -= len(messages[-1].get("symbols", [0] * (messages[-1]["type"] != "stream")))
    found = by_stream(messages)
    return (
        {key.removeprefix(name + "/"): value for key, value in found.items()}
        if len(found) > 1
        else dict(zip(expected, found.values(), strict=True))
    )


@pytest.mark.parametrize(
    ("file", "options"),
    [
        *[(file, []) for file in [*TRUTH, "rtl433.jsonl"]],
        ("openbci-gui.txt", ["--highpass", 1, "--notch", 60]),
        ("rtl433.jsonl", ["--segment", "5min"]),
        ("home-assistant.csv", ["--segment", "1d", "--difference"]),
    ],
)
def test_encode_equals_publish_and_subscribe(command, server, name, file, options):
    path = shared(f"data/recordings/{file}")
    expected = by_stream(command("encode", path, "--format", "jsonl", *options).out.splitlines())
    command("publish", path, f"{server.url}/publish/{name}", *options)
    assert published(server, name, expected) == expected


def test_more_streams_than_connections(command, server, name, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "LIVE_CONNECTIONS", 2)
    (tmp_path / "log.csv").write_text(
        table(["time", "sensor", "v"], [[k // 3, f"s {k % 3}?", k * k % 17] for k in range(30)])
    )
    expected = by_stream(
        command("encode", tmp_path / "log.csv", "--format", "jsonl", "--segment", 3).out.splitlines()
    )
    command("publish", tmp_path / "log.csv", f"{server.url}/publish/{name}?segment=3", "--speed", 50)
    assert published(server, name, expected) == expected


def test_a_long_log_of_many_streams_is_resumed_and_flushed(command, server, name, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "FILE_CONNECTIONS", 3)
    monkeypatch.setattr(pieces, "_GATHERED_SAMPLES", 1500)
    monkeypatch.setattr(text, "BATCH_BYTES", 1000)
    rows = [[k // 40, f"s{k % 40}", k * k % 17] for k in range(400)]
    (tmp_path / "log.csv").write_text(table(["time", "sensor", "v"], rows))
    options = tmp_path / "log.csv", "--segment", "4s", "--rate", 1
    expected = by_stream(command("encode", *options, "--format", "jsonl").out.splitlines())
    assert "400 frames in 40 streams" in command("publish", *options, f"{server.url}/publish/{name}").err
    assert published(server, name, expected) == expected


def test_the_demo_shows_a_pipe_as_it_arrives():
    with piped("demo", "-", "--port", "0", "--no-browser", "--segment", "2") as (write, read):
        write("1\n2\n")
        assert [json.loads(read())["type"] for _ in range(2)] == ["stream", "symbols"]


def test_a_setting_that_one_stream_cannot_take_names_it(command, server, name, tmp_path):
    rows = [[k / rate, sensor, k % 7] for sensor, rate in (("fast", 100), ("slow", 1)) for k in range(50)]
    (tmp_path / "log.csv").write_text(table(["time", "sensor", "v"], rows))
    for words in (["encode"], ["publish", f"{server.url}/publish/{name}"]):
        told = command(words[0], tmp_path / "log.csv", *words[1:], "--highpass", 1, status=1).err
        assert "stream 'slow'" in told and "half the rate" in told


def test_publish_takes_its_token_from_the_environment(command, serve, eeg, monkeypatch):
    token = "a-long-enough-test-token"
    url = serve(env={"STREAMSAX_TOKEN": token}).url + "/publish/eeg"
    assert "401" in command("publish", eeg, url, status=1).err
    monkeypatch.setenv("STREAMSAX_TOKEN", token)
    assert "published 400 frames" in command("publish", eeg, url).err


def test_patient_fields_reach_no_subscriber(command, server, name, tmp_path):
    import edfio

    patient = edfio.Patient(code="X17", name="Someone")
    edfio.Edf([edfio.EdfSignal(signal(200, 1)[:, 0], 100, label="Cz")], patient=patient).write(
        tmp_path / "Someone.edf"
    )
    command("publish", tmp_path / "Someone.edf", f"{server.url}/publish/{name}")
    with client.subscribe(f"{server.url}/subscribe/{name}", start=0) as subscription:
        seen = json.dumps([subscription.get(60), subscription.get(60)]) + server.get("/streams")[1]
    assert "Cz" in seen
    assert "Someone" not in seen and "X17" not in seen


def test_a_field_that_a_pipe_brings_late_is_not_printed_as_another():
    with piped("encode", "-", "--segment", "1", "--format", "csv") as (send, receive):
        send('{"a": 1}\n')
        assert receive() + receive() == "seq,time,a,markers\n0,,4,\n"
        send('{"b": 1}\n')
        assert receive() + receive() == "stream,seq,time,channel,symbol,markers\nb,0,,b,4,\n"
