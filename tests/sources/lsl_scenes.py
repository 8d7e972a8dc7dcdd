"""Real LSL outlets and inlets. Discovery multicasts, so test_lsl.py runs this in a network of its own."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pylsl

import streamsax
from streamsax import client
from tests.servers import Server
from tests.support import COMMAND

LABELS = ["Counter", "AF3", "F7"]


def headset(source_id, labels=LABELS):
    info = pylsl.StreamInfo("Headset", "EEG", len(labels), 128, "double64", source_id)
    info.set_channel_labels(labels)
    return pylsl.StreamOutlet(info)


def wait_until(condition):
    give_up_at = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.05)


def send(outlet, values, first, began):
    """Says 128 Hz, and runs at 127."""
    for frame, row in enumerate(values, first):
        outlet.push_sample([frame % 128, *row], began + frame / 127)


def take(subscription, messages, condition):
    while not condition(messages):
        messages.append(subscription.get(120))


def rows(messages):
    return [row for message in messages for row in message.get("symbols", ())]


def of_type(messages, kind):
    return [message for message in messages if message["type"] == kind]


def a_session(server, started):
    values = np.random.default_rng(0).normal(size=(8192 + 256, 2))
    eeg, cues = (
        headset("first"),
        pylsl.StreamOutlet(pylsl.StreamInfo("Cues", "Markers", 1, 0, "string", "cues")),
    )
    publisher = started("publish", "lsl:Headset", server.url + "/publish/eeg")
    started("outlet", server.url + "/subscribe/eeg?from=0")
    wait_until(lambda: eeg.have_consumers() and cues.have_consumers())
    began, messages = pylsl.local_clock() - 100, []
    with client.subscribe(server.url + "/subscribe/eeg", start=0) as subscription:
        cues.push_sample(["early"], began + 60)
        send(eeg, values[:8192], 0, began)
        take(subscription, messages, lambda got: len(rows(got)) == 1024)
        cues.push_sample(["late"], began + 30)
        take(subscription, messages, lambda got: len(of_type(got, "marker")) == 2)
        assert (messages[0]["channels"], messages[0]["rate"]) == (["AF3", "F7"], 128)
        assert {each["label"]: each["start"] for each in of_type(messages, "marker")} == {
            "early": 7620,
            "late": 3810,
        }
        assert (
            abs(of_type(messages, "symbols")[0]["time"] - (time.time() - pylsl.local_clock() + began)) < 0.5
        )

        [found] = pylsl.resolve_byprop("name", "eeg-symbols", timeout=120)
        inlet = pylsl.StreamInlet(found)
        inlet.open_stream(60)
        assert (inlet.info(60).get_channel_labels(), found.nominal_srate()) == (["AF3", "F7"], 16)

        del eeg
        eeg = headset("second")
        wait_until(eeg.have_consumers)
        send(eeg, values[8192:], 8192, began + 20)
        take(subscription, messages, lambda got: len(rows(got)) == 1056)
    assert [(gap["seq"], gap["reason"]) for gap in of_type(messages, "gap")] == [(1024, "dropout")]
    assert rows(messages) == streamsax.Symbolizer(2).push(values).tolist()
    relayed = []
    while relayed[-32:] != rows(messages)[-32:]:
        relayed.append(inlet.pull_sample(60)[0])
        assert relayed[-1] is not None

    del eeg
    eeg = headset("third", ["Counter", "O1"])
    assert publisher.wait(120) == 1
    assert "came back with other channels" in publisher.stderr.read()


def the_same_headset_returns(server, started):
    eeg, messages = headset("same"), []
    publisher = started("publish", "lsl:eeg", server.url + "/publish/eeg", "--markers", "none")
    with client.subscribe(server.url + "/subscribe/eeg", start=0) as subscription:
        wait_until(eeg.have_consumers)
        began = pylsl.local_clock() - 100
        send(eeg, np.ones((128, 2)), 0, began)
        take(subscription, messages, lambda got: len(rows(got)) == 16)
        del eeg
        time.sleep(2)
        eeg, sent = headset("same"), 128

        def heard_again():
            nonlocal sent
            send(eeg, np.ones((8, 2)), sent, began + 20)
            sent += 8
            messages.extend(subscription.get() for _ in range(subscription.waiting))
            return len(rows(messages)) > 60

        wait_until(heard_again)
    assert [gap["reason"] for gap in of_type(messages, "gap")][:1] == ["dropout"]
    publisher.send_signal(signal.SIGINT)
    assert publisher.wait(60) == 130
    assert "Traceback" not in publisher.stderr.read()


def a_demo(server, started):
    eeg = headset("one")
    words = ["demo", "lsl:EEG", "--port", "0", "--no-browser", "--seconds", "4"]
    with subprocess.Popen([*COMMAND, *words], stdout=subprocess.PIPE) as demo:
        wait_until(eeg.have_consumers)
        began, sent = pylsl.local_clock(), 0
        while demo.poll() is None:
            send(eeg, np.ones((8, 2)), sent, began)
            sent += 8
            time.sleep(8 / 127)
        assert demo.returncode == 0
        assert len(rows(map(json.loads, demo.stdout))) > 40


def a_wrong_name(server, started):
    from streamsax.sources import lsl

    lsl.SEARCH_SECONDS, eeg = 3, headset("one")
    try:
        streamsax.read("lsl:Hedset")
    except streamsax.StreamsaxError as error:
        assert "'Headset' (EEG" in str(error)
    else:
        raise AssertionError(eeg)


if __name__ == "__main__":
    assert [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]
    processes = []

    def start(*words):
        processes.append(subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True))
        return processes[-1]

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        service = Server(Path(folder)).start()
        try:
            globals()[sys.argv[1]](service, start)
        finally:
            for process in [*processes, service]:
                process.kill()
