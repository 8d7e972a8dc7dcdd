"""examples/nginx.conf, with only its ports changed, in front of two real servers."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack
from urllib.parse import quote

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from streamsax import Stream, StreamsaxError, client
from tests.servers import Server, receive, until_seq
from tests.support import ROOT, program, rows_of

CONFIGURATION = (ROOT / "examples/nginx.conf").read_text()
TOKEN, HOST = "a secret", "sax.example.org"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
X = np.random.default_rng(0).normal(size=(160, 2))


class Proxy:
    def __init__(self, folder, servers):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.servers, self.url = servers, f"ws://127.0.0.1:{self.port}"
        text = CONFIGURATION
        for shown, port in {8765: self.port, 8801: servers[0].port, 8802: servers[1].port}.items():
            assert text.count(f":{shown}") == 1
            text = text.replace(f":{shown}", f":{port}")
        (folder / "nginx.conf").write_text(text)
        self.process = subprocess.Popen([program("nginx"), "-p", folder, "-c", folder / "nginx.conf"])
        while not (folder / "nginx.pid").exists():
            assert self.process.poll() is None
            time.sleep(0.02)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def connect(self, path, host=HOST, headers=BEARER, **options):
        """Under any host name, but always over loopback."""
        link = socket.create_connection(("127.0.0.1", self.port))
        return connect(f"ws://{host}:{self.port}{path}", sock=link, additional_headers=headers, **options)

    def status(self, path, **options):
        try:
            with self.connect(path, **options):
                return 101
        except InvalidStatus as refusal:
            return refusal.response.status_code

    def publish(self, name, frames=X, **settings):
        url = f"{self.url}/publish/{quote(name)}"
        with client.publish(url, channels=frames.shape[1], token=TOKEN, **settings) as producer:
            producer.send(frames)

    def homes(self, name):
        return [
            s for s in self.servers if name in [each["name"] for each in client.streams(s.url, token=TOKEN)]
        ]


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    program("nginx")
    with ExitStack() as started:
        servers = []
        for _ in range(2):
            folder = tmp_path_factory.mktemp("server")
            servers.append(Server(folder, "--allow-host", HOST, env={"STREAMSAX_TOKEN": TOKEN}).start())
            started.callback(servers[-1].kill)
        running = Proxy(tmp_path_factory.mktemp("nginx"), servers)
        started.callback(running.stop)
        yield running


def test_the_page_shows_this_configuration():
    assert CONFIGURATION in (ROOT / "docs/scaling.md").read_text()


def test_each_name_has_one_server_for_producers_and_subscribers(proxy):
    names = [f"fleet/{index}" for index in range(36)] + ["salle 1/été", "a//b", "50%", "what?"]
    for name in names:
        with proxy.connect(f"/subscribe/{quote(name, safe='')}?means=1") as subscriber:
            proxy.publish(name)
            assert rows_of(until_seq(subscriber, 20)) == rows_of(Stream(2).push(X))
    homes = [proxy.homes(name) for name in names]
    assert {len(found) for found in homes} == {1}
    assert {found[0] for found in homes} == set(proxy.servers)


def test_a_calibrations_long_url_passes(proxy, name):
    random = np.random.default_rng(1)
    cuts, frames = np.sort(random.normal(size=(256, 63))), random.normal(size=(16, 256))
    assert len(json.dumps(cuts.tolist())) > 300_000
    proxy.publish(name, frames, cuts=cuts)
    with proxy.connect(f"/subscribe/{name}?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 2)) == rows_of(Stream(256, cuts=cuts).push(frames))


def test_tokens_hosts_and_origins_are_still_checked(proxy, name):
    path = f"/subscribe/{name}"
    assert proxy.status(path) == 101
    assert proxy.status(path, headers={}) == 401
    assert proxy.status(path, headers={"Authorization": "Bearer wrong"}) == 401
    assert proxy.status(path, headers={}, subprotocols=["streamsax", "token.YSBzZWNyZXQ"]) == 101
    assert proxy.status(path, host="other.example.org") == 403
    assert proxy.status(path, origin=f"http://{HOST}:{proxy.port}") == 101
    assert proxy.status(path, origin="http://other.example.org") == 403
    assert proxy.status(f"/publish/{name}?alphabet=1") == 400


def test_wildcards_are_refused_here_and_whole_over_both_servers(proxy, name):
    assert {proxy.status(path) for path in ("/subscribe/*", "/subscribe/a%2Ab", "/manage", "/streams")} == {
        421
    }
    with pytest.raises(StreamsaxError, match="each server's own address"):
        next(iter(client.subscribe(f"{proxy.url}/subscribe/*", token=TOKEN)))
    names = [f"{name}/{index}" for index in range(8)]
    for each in names:
        proxy.publish(each)
    seen = []
    for server in proxy.servers:
        with server.connect(f"/subscribe/{name}/*?from=0", additional_headers=BEARER) as subscriber:
            seen += [
                receive(subscriber, "symbols")["stream"] for each in names if server in proxy.homes(each)
            ]
    assert sorted(seen) == names


def test_a_stream_waits_for_its_own_server(proxy, name):
    with client.publish(f"{proxy.url}/publish/{name}", channels=2, token=TOKEN) as producer:
        producer.send(X[:84])
        with proxy.connect(f"/subscribe/{name}?from=0") as subscriber:
            until_seq(subscriber, 10)
        [home] = proxy.homes(name)
        home.kill()
        statuses = {proxy.status(f"/publish/{name}") for _ in range(3)}
        producer.send(X[84:])
        home.start()
    assert statuses == {502} and proxy.homes(name) == [home]
    with proxy.connect(f"/subscribe/{name}?from=0") as subscriber:
        assert rows_of(until_seq(subscriber, 20)) == rows_of(Stream(2).push(X))
