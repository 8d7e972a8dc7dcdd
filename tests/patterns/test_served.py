"""Patterns through the command line and a real service."""

import json

import numpy as np

from streamsax import Stream, client
from streamsax.protocol.messages import encode
from tests.support import run

SETTINGS = {"words": True, "motifs": True, "anomalies": True, "drift": True, "step": 50}
KINDS = ("word", "anomaly", "drift")


def signal():
    x = np.random.default_rng(0).normal(size=(3000, 1))
    x[2000:] += 9
    return x


def essentials(messages):
    """By kind, and without what depends on the way they came."""
    messages = [{k: v for k, v in m.items() if k not in ("time", "stream", "serial")} for m in messages]
    return [[message for message in messages if message["type"] == kind] for kind in KINDS]


def from_the_library():
    stream = Stream(["x"], **SETTINGS)
    found = essentials(json.loads(encode("", event)) for event in stream.push(signal()) + stream.flush())
    assert all(found)
    return stream, found


def test_encode_prints_the_librarys_events(tmp_path):
    np.savetxt(tmp_path / "x.csv", signal(), header="x", comments="")
    options = ["--words", "--anomalies", "--drift", "--step", 50, "--format", "jsonl"]
    printed = run("encode", tmp_path / "x.csv", *options).stdout.splitlines()
    assert essentials(map(json.loads, printed)) == from_the_library()[1]


def test_the_service_sends_the_librarys_events_and_top_words(server, name):
    stream, expected = from_the_library()
    with client.publish(f"{server.url}/publish/{name}", channels=["x"], **SETTINGS) as producer:
        for chunk in np.array_split(signal(), 17):
            producer.send(chunk)
        producer.flush()
        producer.mark("end")
    received = []
    for message in client.subscribe(f"{server.url}/subscribe/{name}", start=0):
        if message["type"] == "marker":
            break
        received.append(message)
    assert essentials(received) == expected

    [served] = json.loads(server.get(f"/motifs/{name}?k=1")[1])["channels"]["x"]
    [top] = stream.top_words(1)["x"]
    assert (served["word"], served["count"]) == (top["word"], top["count"])
