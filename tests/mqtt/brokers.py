"""A real Mosquitto and a real ``streamsax mqtt``, each in a process of its own, on free loopback ports."""

import getpass
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time

from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5

from tests.servers import Server
from tests.support import COMMAND, program


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=90):
    give_up_at = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up_at, "it never happened"
        time.sleep(0.02)
    return result


class Mosquitto:
    def __init__(self, folder, *lines, anonymous=True, persistence=True):
        folder.mkdir(exist_ok=True)
        self.port, self._config, self._log = free_port(), folder / "mosquitto.conf", folder / "log"
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._usual = [
            f"user {getpass.getuser()}",
            f"persistence {str(persistence).lower()}",
            f"persistence_location {folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1",
            f"allow_anonymous {str(anonymous).lower()}",
        ]
        self.configure(*lines)

    def configure(self, *lines):
        self._config.write_text("\n".join([*self._usual, *map(str, lines), ""]))

    def start(self):
        """Also after `kill` or `stop`, on the same port."""
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [program("mosquitto"), "-c", self._config], stderr=log, stdout=log
            )
        eventually(lambda: " running" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    @property
    def log(self):
        return self._log.read_text()

    def kill(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.process.wait(30)

    def stop(self):
        self.kill(signal.SIGTERM)


class Bridge(Server):
    """It listens too, so that its counts and streams can be read."""

    def __init__(self, folder, url, *options, env=None):
        super().__init__(folder, env=env)
        place = [] if "--ephemeral" in options else ["--state", self.state]
        topic = [] if "--topic" in options else ["--topic", "plant/#"]
        self.command = [*COMMAND, "mqtt", *map(str, [url, *place, *topic, *options])]

    def start(self, *more):
        with self._log.open("a") as log:
            command = [*self.command, *more, "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=self.env, text=True
            )
        listening = re.search(r"ws://[^ ]+:(\d+)", "".join(self.process.stdout.readline() for _ in range(3)))
        assert listening, self.log
        self.url, self.port, self.http = listening[0], int(listening[1]), "http" + listening[0][2:]
        return self

    def count(self, name):
        return int(float(re.search(rf"^streamsax_{name}_total (\S+)", self.get("/metrics")[1], re.M)[1]))

    def has_taken(self, messages):
        eventually(lambda: self.count("mqtt_messages") >= messages)

    def streams(self):
        return {stream["name"]: stream for stream in json.loads(self.get("/streams")[1])["streams"]}

    def frames(self):
        return {name: stream["frames"] for name, stream in self.streams().items()}


class Peer:
    """A device that publishes, and a reader of the bridge's output. Its session outlives a connection."""

    def __init__(self, broker, follow="streamsax/#", prepare=lambda client: None):
        self.heard = []
        self._ready = threading.Event()
        self.client = client = Client(
            CallbackAPIVersion.VERSION2, f"peer{os.urandom(6).hex()}", protocol=MQTTv5
        )
        client.reconnect_delay_set(0.1, 0.2)
        client.on_connect = lambda *_: client.subscribe(follow, 1)
        client.on_subscribe = lambda *_: self._ready.set()
        client.on_message = lambda _, __, message: self.heard.append(message)
        prepare(client)
        client.connect("127.0.0.1", broker.port)
        client.loop_start()
        assert self._ready.wait(30)

    def send(self, topic, *payloads, qos=1, retain=False):
        self.send_all([(topic, payload) for payload in payloads], qos, retain)

    def send_all(self, messages, qos=1, retain=False):
        for topic, payload in messages:
            text = json.dumps(payload) if isinstance(payload, dict | list) else payload
            sent = self.client.publish(topic, text, qos, retain)
        sent.wait_for_publish(60)

    def messages(self, name, kind=None):
        decoded = [json.loads(message.payload) for message in list(self.heard) if message.payload]
        return [one for one in decoded if one["stream"] == name and kind in (None, one["type"])]

    def rows(self, name, count, field="symbols"):
        """{seq: value}, once there are so many. A seq may come twice, but only with the same value."""

        def gathered():
            rows = {}
            for message in self.messages(name, "symbols"):
                for seq, [value] in enumerate(message[field], message["seq"]):
                    assert rows.setdefault(seq, value) == value
            return len(rows) >= count and rows

        return eventually(gathered)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
