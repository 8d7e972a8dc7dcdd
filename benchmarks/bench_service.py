"""A durable `streamsax serve` under a paced load on loopback, by the server's CPU time. A headset is 14
channels at 128 Hz, with a subscriber of its own. The obvious build is default websockets, one JSON frame a
message and river estimators, and stores nothing. Latency runs from when a segment's last frame was due to be
sent until its symbols are read. The 1,000 headsets ask for acks, and run long enough to be saved."""

import json
import time

import numpy as np

from benchmarks.harness import Row
from benchmarks.load import drive, server
from streamsax import client

FRAMES = (4200 + 30 * np.random.default_rng(0).normal(size=(8 * 997, 14))).round(2)
AS_JSON = [json.dumps(frame) for frame in FRAMES.tolist()]
AS_SEGMENTS = [segment.tobytes() for segment in FRAMES.astype(np.float32).reshape(-1, 8, 14)]
BINARY = "channels=14&rate=128&dtype=float32&ack=1&producer=p&offset=0"
UNIT = "frames a CPU-second"


def fleet(count, query, payloads, interval, seconds, a_symbol=1, obvious=False):
    publish = [f"/publish/{index}?{query}" for index in range(count)]
    subscribe = [(f"/subscribe/{index}", index) for index in range(count)]
    with server(obvious) as (port, process):
        return drive(port, process, publish, subscribe, payloads, interval, seconds, a_symbol)


def quality(outcome):
    yield Row("The same: delivered", "%", 100 * outcome.delivered)
    yield Row("The same: median latency", "ms", np.median(outcome.latencies))
    yield Row("The same: 99th percentile", "ms", np.quantile(outcome.latencies, 0.99))
    yield Row("The same: share of a core", "%", 100 * outcome.cpu_seconds / outcome.seconds)
    yield Row("The same: server's memory", "MB", outcome.memory / 1e6)


def headsets():
    theirs, ours = (fleet(50, "rate=128", AS_JSON, 1 / 128, 12, 8, obvious) for obvious in (True, False))
    obvious = theirs.sent / theirs.cpu_seconds
    yield Row(
        "50 headsets, a JSON frame a message", UNIT, ours.sent / ours.cpu_seconds, "obvious build", obvious
    )
    ours = fleet(1000, BINARY, AS_SEGMENTS, 1 / 16, 60)
    yield Row(
        "1,000 headsets, a binary segment a message",
        UNIT,
        8 * ours.sent / ours.cpu_seconds,
        "obvious build",
        obvious,
    )
    yield from quality(ours)


def fan_out():
    outcomes = []
    for obvious in (False, True):
        with server(obvious) as (port, process):
            subscribe = [("/subscribe/one", 0)] * 1000
            outcomes.append(drive(port, process, ["/publish/one"], subscribe, AS_JSON, 1 / 128, 8, 8))
    ours, theirs = (len(outcome.latencies) / outcome.cpu_seconds for outcome in outcomes)
    yield Row("One headset to 1,000 subscribers", "messages a CPU-second", ours, "obvious build", theirs)
    yield from quality(outcomes[0])


def slow_streams():
    publish = [f"/publish/{index}?channels=1&segment=1" for index in range(10_000)]
    subscribe = [(f"/subscribe/{index}", index) for index in range(0, 10_000, 10)]
    with server() as (port, process):
        outcome = drive(port, process, publish, subscribe, [str(value) for value in FRAMES[:, 0]], 2, 20)
    yield Row(
        "10,000 sensors, a reading each 2 s, a tenth followed", UNIT, outcome.sent / outcome.cpu_seconds
    )
    yield from quality(outcome)


def stock_client():
    with server() as (port, _):
        for case, chunks in (("a frame a call", list(FRAMES) * 20), ("8,000 frames a call", [FRAMES] * 200)):
            count, url = np.vstack(chunks).shape[0], f"ws://127.0.0.1:{port}/%s/{len(chunks)}"
            began = time.perf_counter()
            with client.publish(url % "publish") as producer:
                for chunk in chunks:
                    producer.send(chunk)
            yield Row(
                f"Stock client, {case}, until acknowledged",
                "frames a second",
                count / (time.perf_counter() - began),
            )
            began = time.perf_counter()
            for message in client.subscribe(url % "subscribe", start=0):
                if message["seq"] + len(message.get("symbols", ())) == count // 8:
                    break
            yield Row(
                "The same, read back from history", "frames a second", count / (time.perf_counter() - began)
            )


def run():
    for part in (headsets, fan_out, slow_streams, stock_client):
        yield from part()
