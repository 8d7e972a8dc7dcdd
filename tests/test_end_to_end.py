import json
import os
import pty
import signal
import subprocess
import sys
import time
import zipfile
from itertools import islice

import numpy as np
import pytest

import streamsax
from streamsax import Symbolizer, client
from streamsax.sources.synthetic import synthetic_eeg
from tests.servers import until_seq
from tests.support import COMMAND, ROOT, eye_state, rows_of, run, shared


def produce(*words):
    return subprocess.run([sys.executable, ROOT / "demo_producer.py", *words], capture_output=True, text=True)


def test_a_real_recording_flows_from_producer_to_subscriber(server, name):
    with client.subscribe(f"{server.url}/subscribe/{name}") as subscription:
        result = produce(
            shared("data/eeg-eye-state.arff"), "--speed", "0", "--url", f"{server.url}/publish/{name}"
        )
        assert result.returncode == 0, result.stderr
        messages = until_seq(subscription, 1872)
    assert (messages[0]["channels"][-1], messages[0]["rate"]) == ("AF4", 128)
    rows = np.array(list(rows_of(messages).values()))
    assert rows.shape == (1872, 14)
    np.testing.assert_array_equal(rows, Symbolizer(14).push(eye_state()))


def test_synthetic_eeg_is_lifelike():
    frames = np.concatenate(list(islice(synthetic_eeg(), 200)))
    level = np.median(frames, axis=0)
    glitches = abs(frames - level) > 1e4
    assert abs(level.mean() - 4200) < 100 and 0 < glitches.sum() < 20
    power = abs(np.fft.rfft(np.where(glitches, 0, frames - level), axis=0)) ** 2
    alpha = power[9 * 200 : 11 * 200].sum(axis=0)
    assert alpha[6] > 5 * alpha[0]
    assert np.quantile(frames[:, 0] - level[0], 0.99) > 80


def test_watch_prints_the_wires_messages_when_piped(server, name):
    assert produce("--seconds", "2", "--speed", "20", "--url", f"{server.url}/publish/{name}").returncode == 0
    command = [*COMMAND, "watch", f"{server.url}/subscribe/{name}", "--from", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        messages = []
        while len(rows_of(messages)) < 32:
            messages.append(json.loads(watch.stdout.readline()))
        watch.terminate()
        assert watch.stderr.read() == b""
    frames = np.concatenate(list(islice(synthetic_eeg(), 2)))
    assert list(rows_of(messages).values()) == Symbolizer(14).push(frames).tolist()


def test_watch_draws_strips_in_a_terminal_and_keeps_text_as_text(server, name):
    with client.publish(f"{server.url}/publish/{name}", channels=["Fp1"], segment=1, cuts=[1, 2]) as producer:
        producer.mark("\x1b]0;title\x07")
        producer.send([0, 1, np.nan, 2])
    ours, theirs = pty.openpty()
    command = [*COMMAND, "watch", f"{server.url}/subscribe/{name}?from=0"]
    with subprocess.Popen(
        command, stdout=theirs, env={**os.environ, "NO_COLOR": "", "COLUMNS": "120"}
    ) as watch:
        screen = b""
        while b"mc\x1b[0m" not in screen:
            screen += os.read(ours, 4096)
        watch.terminate()
    os.close(ours)
    os.close(theirs)
    assert b"Fp1 \x1b[48;5;" in screen and rb"\x1b]0;title" in screen and b"\x07" not in screen


def test_the_streams_command(server, name):
    with client.publish(f"{server.url}/publish/{name}", channels=2, rate=128) as producer:
        producer.send(np.zeros((80, 2)))
    [line] = [line for line in run("streams", server.url).stdout.splitlines() if name in line]
    assert line.split()[:6] == [name, "2", "128", "8", "8", "10"]
    assert run("streams", "reset", name, "--port", server.port).returncode == 0
    listed = json.loads(run("streams", "--json", "--url", server.url).stdout)["streams"]
    assert [stream["seq"] for stream in listed if stream["name"] == name] == [0]
    results = [
        run("streams", "delete", name, env={**os.environ, "STREAMSAX_URL": server.url}) for _ in range(2)
    ]
    assert [result.returncode for result in results] == [0, 1]
    assert results[1].stderr == f"streamsax: there is no stream {name!r}\n"


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["serve", "--ephemeral", "--port", "0", "--alphabet", "1"], "alphabet"),
        (["serve", "--ephemeral", "--port", "http"], "port"),
        (["serve", "--ephemeral", "--port", "0", "--history", "lots"], "history"),
        (["serve", "--ephemeral", "--port", "0", "--tls-cert", "absent.pem"], "absent.pem"),
        (["serve", "--port", "0", "--state", "/dev/null/state"], "state folder"),
        (["watch", "ftp://127.0.0.1"], "URL"),
        (["streams", "purge"], "reset NAME"),
        (["demo", "absent.csv", "--no-browser", "--port", "0"], "absent.csv"),
        (["demo", "--notch", "99", "--no-browser", "--port", "0"], "notch"),
    ],
)
def test_mistakes_get_a_message(words, named):
    result = run(*words)
    assert (result.returncode, named in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_a_port_in_use(server):
    assert "cannot listen" in run("serve", "--ephemeral", "--port", server.port).stderr


def test_the_demo_replays_a_file():
    result = run("demo", shared("data/eeg-eye-state.arff"), "--speed", 100, "--no-browser", "--port", 0)
    rows = rows_of(map(json.loads, result.stdout.splitlines()))
    assert list(rows.values()) == Symbolizer(14).push(eye_state()).tolist()


def test_the_wheel_runs_the_demo_outside_the_checkout_and_leaves_nothing(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path / "dist", ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next((tmp_path / "dist").iterdir())).extractall(tmp_path / "site")
    assert (tmp_path / "site/streamsax/service/static/index.html").exists()
    (empty := tmp_path / "empty").mkdir()
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "XDG_STATE_HOME": str(empty)}
    result = run("demo", "--seconds", 2, "--no-browser", "--port", 0, cwd=empty, env=environment)
    assert result.returncode == 0, result.stderr
    assert len(rows_of(map(json.loads, result.stdout.splitlines()))) in (31, 32)
    assert not list(empty.iterdir())


def test_the_exports():
    assert all(getattr(streamsax, name) is not None for name in streamsax.__all__)
    assert set(streamsax._HOMES) < set(streamsax.__all__)


@pytest.mark.parametrize("words", [["encode", "-"], ["serve", "--ephemeral", "--port", "0"]])
def test_ctrl_c_ends_the_first_compile_at_once(words, tmp_path):
    with subprocess.Popen(
        [*COMMAND, *words],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"a,b\n" + b"1.5,2.5\n0.5,7\n" * 50)
        process.stdin.flush()
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.02)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(5) == 130
        assert b"Traceback" not in process.stderr.read()
