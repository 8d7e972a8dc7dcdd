"""The MQTT bridge and the river transformer.

The bridge is a durable `streamsax mqtt` beside a real Mosquitto. Its CPU time runs from the first message
until the broker has confirmed the last symbol, with the series already made. Beside it is a bare paho
`loop_forever` that subscribes alike, over MQTT 3.1.1 where paho is fastest, and only counts. A steady case is
sent at 2,000 messages a second, and the others as fast as they go. Memory is the bridge's peak resident size,
of which about 90 MB are the shared pages of libraries, mostly LLVM's. Series are first saved after two
minutes, so one case runs for longer.

Bytes are those of whole MQTT packets, topics included, in each direction.

The river cases call `transform_one` and then `learn_one` on each dict. Beside them is the same job written
with `river.stats`: a `Mean` for the open segment, and a `Quantile` for each cut or a `Var`.
"""

import csv
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from bisect import bisect
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import NormalDist

import numpy as np
import psutil
from river import stats

from benchmarks.harness import SHARED, Row, best_seconds
from streamsax.river import SAX
from tests.mqtt.brokers import Bridge, Mosquitto, Peer, eventually

T0 = 1_800_000_000
COUNTER = """
import sys
from paho.mqtt.client import CallbackAPIVersion, Client
count, wanted = 0, int(sys.argv[2])
def on_message(client, userdata, message):
    global count
    count += 1
    if count == wanted:
        print(flush=True)
client = Client(CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("plant/#", 1)
client.on_subscribe = lambda *_: print(flush=True)
client.on_message = on_message
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
"""


def packet(topic, payload, qos=1, number=0):
    """A PUBLISH of MQTT 3.1.1, made by hand so that sending takes little of the machine."""
    topic = topic.encode()
    body = len(topic).to_bytes(2) + topic + (number % 65535 + 1).to_bytes(2) * qos + payload
    size = bytes([len(body)] if len(body) < 128 else [len(body) & 127 | 128, len(body) >> 7])
    return bytes([0x30 | qos << 1]) + size + body


def send(broker, messages, qos=1, rate=None):
    packets = [packet(topic, payload, qos, number) for number, (topic, payload) in enumerate(messages)]
    with socket.create_connection(("127.0.0.1", broker.port)) as device:
        device.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        device.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        draining = threading.Thread(target=lambda: all(iter(lambda: device.recv(1 << 16), b"")))
        draining.start()
        began, step = time.monotonic(), 1 if rate else 1000
        for first in range(0, len(packets), step):
            if rate:
                time.sleep(max(0, began + first / rate - time.monotonic()))
            device.sendall(b"".join(packets[first : first + step]))
        device.sendall(b"\xe0\x00")
        draining.join()


@contextmanager
def site(*options):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as endings:
        broker = Mosquitto(Path(folder) / "broker", persistence=False).start()
        endings.callback(broker.kill)
        bridge = Bridge(Path(folder) / "bridge", broker.url, *options).start() if options else None
        if bridge:
            endings.callback(bridge.kill)
        yield broker, bridge


def settle(bridge, messages):
    """Wait until so many are taken, and no more symbols leave."""
    before = None
    while True:
        taken, published = bridge.count("mqtt_messages"), bridge.count("mqtt_published")
        if taken >= messages and (taken, published) == before:
            return
        before = taken, published
        time.sleep(0.4)


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        return psutil.Process(process.pid).memory_info().rss / 1e6
    return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def bare_rate(messages, qos, rate):
    with site() as (broker, _):
        command = [sys.executable, "-c", COUNTER, str(broker.port), str(len(messages))]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as counter:
            try:
                counter.stdout.readline()
                began = cpu_seconds(counter)
                send(broker, messages, qos, rate)
                counter.stdout.readline()
                return len(messages) / (cpu_seconds(counter) - began)
            finally:
                counter.kill()


def bridge_case(case, payload_of, topics, rounds, segment, qos=1, rate=None):
    values = np.random.default_rng(0).normal(20, 3, (rounds, topics)).round(2).tolist()
    messages = [
        (topic_of(topic), payload_of(turn, value))
        for turn, row in enumerate(values)
        for topic, value in enumerate(row)
    ]
    first, rest = messages[: len(messages) // 5], messages[len(messages) // 5 :]
    with site("--segment", segment) as (broker, bridge):
        send(broker, first, qos)
        settle(bridge, len(first))
        began = cpu_seconds(bridge.process)
        send(broker, rest, qos, rate)
        settle(bridge, len(messages))
        ours = len(rest) / (cpu_seconds(bridge.process) - began)
        peak, series = peak_megabytes(bridge.process), len(bridge.streams())
    yield Row(case, "messages a CPU-second", ours, "bare paho", bare_rate(rest, qos, rate))
    if series >= 10_000:
        yield Row(f"... holding {series:,} series", "MB", peak)


def holding_case(topics=10_000, step=10, rounds=18):
    random = np.random.default_rng(0)
    with site("--segment", "60s") as (broker, bridge):
        for turn in range(rounds):
            values = random.normal(20, 3, topics).round(2).tolist()
            send(
                broker,
                [(topic_of(at), stamped(step)(turn, one)) for at, one in enumerate(values)],
                rate=topics / step,
            )
        settle(bridge, topics * rounds)
        case = f"Bridge, {topics:,} series, a reading each {step} s for {rounds * step} s"
        return Row(case, "MB", peak_megabytes(bridge.process))


def topic_of(number):
    return f"plant/line{number % 10}/sensor{number}"


def bare(turn, value):
    return b"%r" % value


def stamped(step, *more):
    return lambda turn, value: json.dumps(
        {"time": T0 + turn * step, "temperature": value, **dict.fromkeys(more, value + 1)}
    ).encode()


def bytes_case(case, messages, segment):
    """Set-up is left out: each series also sends one stream message."""
    with site("--segment", segment) as (broker, bridge):
        peer = Peer(broker)
        send(broker, messages)
        settle(bridge, len(messages))
        eventually(lambda: len(peer.heard) >= bridge.count("mqtt_published"))
        peer.close()
    symbols = [one for one in peer.heard if json.loads(one.payload)["type"] != "stream"]
    ours, raw = (
        sum(len(packet(one.topic, one.payload)) for one in symbols),
        sum(len(packet(*one)) for one in messages),
    )
    return Row(
        f"{case}, `--segment {segment}`", "kB", ours / 1e3, "the readings", raw / 1e3, lower_is_better=True
    )


def bytes_cases():
    values = np.random.default_rng(0).normal(20, 3, 6000).round(2).tolist()
    yield bytes_case("Bare numbers", [("plant/boiler/temperature", bare(0, one)) for one in values], "60")
    yield bytes_case(
        "JSON each second", [("plant/boiler", stamped(1)(*one)) for one in enumerate(values)], "60s"
    )
    export = SHARED / "data/recordings/influx-export.csv"
    if export.exists():
        lines = [line for line in export.read_text().splitlines() if line.strip(",") and line[0] != "#"]
        readings = {}
        for row in csv.DictReader(lines):
            if row["_time"] != "_time":
                readings.setdefault((row["_time"], row["sensor_id"]), {})[row["_field"]] = float(
                    row["_value"]
                )
        messages = [
            (f"plant/{sensor}", json.dumps({"time": when, **fields}).encode())
            for (when, sensor), fields in sorted(readings.items())
        ]
        for segment in "60s", "10m":
            yield bytes_case("InfluxDB's air sensors, 3 fields each 10 s", messages, segment)


class RiverSAX:
    def __init__(self, cuts, segment=8, alphabet=8):
        self.gaussian, self.segment = cuts == "gaussian", segment
        self.shares = [step / alphabet for step in range(1, alphabet)]
        self.levels = [NormalDist().inv_cdf(share) for share in self.shares]
        self.open, self.estimators, self.cuts, self.latest = {}, {}, {}, {}

    def learn_one(self, x):
        for key, value in x.items():
            if key not in self.open:
                self.open[key], self.cuts[key] = stats.Mean(), []
                self.estimators[key] = (
                    stats.Var(0) if self.gaussian else list(map(stats.Quantile, self.shares))
                )
            mean, estimator = self.open[key], self.estimators[key]
            mean.update(value)
            if self.gaussian:
                estimator.update(value)
            if mean.n == self.segment:
                level, self.open[key] = mean.get(), stats.Mean()
                self.latest[key] = bisect(self.cuts[key], level)
                if self.gaussian:
                    middle, std = estimator.mean.get(), estimator.get() ** 0.5
                    self.cuts[key] = [middle + std * one for one in self.levels]
                else:
                    for quantile in estimator:
                        quantile.update(level)
                    self.cuts[key] = sorted([quantile.get() for quantile in estimator])

    def transform_one(self, x):
        symbols = {}
        for key, value in x.items():
            mean = self.open.get(key)
            if mean is not None and mean.n == self.segment - 1:
                symbols[key] = bisect(self.cuts[key], (mean.get() * mean.n + value) / self.segment)
            elif key in self.latest:
                symbols[key] = self.latest[key]
        return symbols


def river_cases():
    for keys, cuts in (1, "quantile"), (4, "quantile"), (14, "quantile"), (14, "gaussian"), (200, "quantile"):
        samples = np.random.default_rng(0).normal(size=(160_000 // (keys + 4), keys)).cumsum(axis=0)
        frames = [{f"key{index}": value for index, value in enumerate(row)} for row in samples.tolist()]

        def rate(make, frames=frames, cuts=cuts):
            def job():
                model = make(cuts=cuts)
                for x in frames:
                    model.transform_one(x)
                    model.learn_one(x)

            return len(frames) / best_seconds(job)

        yield Row(
            f"river, dicts of {keys}, {cuts} cuts", "dicts a second", rate(SAX), "river.stats", rate(RiverSAX)
        )


def bridge_cases():
    yield from bridge_case("Bridge, numbers on 10,000 topics, 60 s segments", bare, 10_000, 10, "60s")
    yield from bridge_case("Bridge, JSON on 10,000 topics, 6 a symbol", stamped(10), 10_000, 15, "60s")
    yield from bridge_case("Bridge, numbers at QoS 0", bare, 1000, 100, "60s", qos=0)
    yield from bridge_case("Bridge, numbers on 1,000 topics, 8 a symbol", bare, 1000, 60, "8")
    yield from bridge_case("Bridge, JSON with times, 60 a symbol", stamped(1), 200, 300, "60s")
    yield from bridge_case("Bridge, JSON of 3 fields, 60 a symbol", stamped(1, "a", "b"), 200, 300, "60s")
    yield from bridge_case("Bridge, steady JSON, 6 a symbol", stamped(10), 200, 50, "60s", rate=2000)
    yield holding_case()


def run():
    yield from bridge_cases()
    yield from bytes_cases()
    yield from river_cases()
