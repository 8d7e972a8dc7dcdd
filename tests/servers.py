"""A real ``streamsax serve``, in a process of its own, on a free loopback port."""

import json
import os
import re
import signal
import subprocess
import urllib.error
import urllib.request

from websockets.sync.client import connect

from tests.support import COMMAND


class Server:
    def __init__(self, folder, *options, env=None, prefix=()):
        folder.mkdir(exist_ok=True)
        self.state, self._log = folder / "state", folder / "log"
        place = [] if {"--ephemeral", "--state"} & set(options) else ["--state", self.state]
        self.command = [*prefix, *COMMAND, "serve", *map(str, [*place, *options])]
        self.env = {**os.environ, **(env or {})}
        self.port = 0

    def start(self):
        """Also after `kill` or `stop`, on the same port and state."""
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "--port", str(self.port)],
                stdout=subprocess.PIPE,
                stderr=log,
                env=self.env,
                text=True,
            )
        listening = re.search(r"wss?://[^ ]+:(\d+)", self.process.stdout.readline())
        assert listening, self.log
        self.url, self.port, self.http = listening[0], int(listening[1]), "http" + listening[0][2:]
        return self

    @property
    def log(self):
        return self._log.read_text()

    def kill(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        self.process.wait(30)
        self.process.stdout.close()
        return self.process.returncode

    def stop(self):
        return self.kill(signal.SIGTERM)

    def connect(self, path, **options):
        return connect(self.url + path, **{"proxy": None, "max_size": None, **options})

    def get(self, path, method="GET", **headers):
        """The status, the body and the headers."""
        request = urllib.request.Request(self.http + path, headers=headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read().decode(), response.headers


def receive(socket, kind=None):
    """The next message, or the next of one type."""
    while True:
        message = json.loads(socket.recv(timeout=30))
        if kind in (None, message["type"]):
            return message


def until_seq(source, seq):
    """Messages from a socket or a subscription, until they reach segment ``seq``."""
    messages = []
    while True:
        message = source.get(60) if hasattr(source, "get") else receive(source)
        messages.append(message)
        if message["type"] == "symbols" and message["seq"] + len(message["symbols"]) >= seq:
            return messages
