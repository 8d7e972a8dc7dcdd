"""The JavaScript client by itself: the examples in the docs, and its resuming."""

import json
import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect

from streamsax import letters
from tests.page.looking import AS_GIVEN, producer_for, random_symbols, send
from tests.support import ROOT, program, rows_of
from tests.test_docs import block

PRINT_ALL = """
import { subscribe } from "./streamsax.mjs";
const print = (message) => console.log(JSON.stringify(message));
const options = { ...JSON.parse(process.argv[3]), onStatus: (type) => print({ type }) };
try {
  for await (const message of subscribe(process.argv[2], options)) print(message);
} catch ({ name, status, message }) {
  print({ type: name, status, message });
}
"""
READ_SLOWLY = """
import { subscribe } from "./streamsax.mjs";
let [sockets, seq, hungUp] = [0, 0];
globalThis.WebSocket = class extends WebSocket {
  constructor(...given) { super(...given); sockets++; }
  close() { super.close(); hungUp?.(); }
};
for await (const message of subscribe(process.argv[2], { start: 0, means: true })) {
  if (message.type === "stream") await new Promise((resolve) => (hungUp = resolve));
  if (message.type !== "symbols") continue;
  if (message.seq !== seq) throw new Error(`${message.seq} after ${seq}`);
  if ((seq += message.symbols.length) === 12000) break;
}
console.log(sockets);
"""


def example(language, server):
    [code] = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/page.md").read_text("utf-8"), re.DOTALL)
    return code.replace(":8765", f":{server.port}")


@pytest.fixture
def node(tmp_path):
    """Runs a module beside the client, as the server gives it."""
    started = []

    def start(server, code, *arguments, **env):
        (tmp_path / "streamsax.mjs").write_text(server.get("/static/client.js")[1], "utf-8")
        (script := tmp_path / f"main{len(started)}.mjs").write_text(code)
        command = [program("node"), "--experimental-websocket", "--no-warnings", script, *arguments]
        started.append(
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **env})
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def follow(node, server, pattern, **options):
    process = node(server, PRINT_ALL, f"{server.url}/subscribe/{pattern}", json.dumps(options))
    return map(json.loads, process.stdout)


def until(messages, **wanted):
    taken = [next(messages)]
    while not wanted.items() <= taken[-1].items():
        taken.append(next(messages))
    return taken


@contextmanager
def site(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_the_examples_in_the_docs(page, node, serve, tmp_path):
    symbols = random_symbols(10)
    lines = [" ".join(map(str, row)) for row in symbols]
    with site(tmp_path) as origin:
        server = serve("--ephemeral", "--allow-origin", origin)
        send(server, "eeg", symbols, **AS_GIVEN)
        (tmp_path / "index.html").write_text(example("html", server))
        page.goto(origin)
        expect(page.locator("#newest")).to_have_text(lines[-1])
    process = node(server, example("js", server))
    assert process.communicate(timeout=60)[0].splitlines() == [f"{seq} {lines[seq]}" for seq in range(3)]
    assert process.returncode == 0


def test_it_resumes_with_nothing_lost_or_repeated(node, serve):
    server, symbols = serve(env={"STREAMSAX_TOKEN": "secret"}), random_symbols(60, 2)
    symbols[symbols == 7] = 6
    # One match ends before the break, one spans it, and one comes last.
    symbols[10:12, 0] = symbols[29:31, 1] = symbols[58:, 0] = 7
    settings = {"token": "secret", **AS_GIVEN}
    wild = follow(node, server, "*", token="secret")
    matches = follow(node, server, "old", token="secret", match="hh")
    for messages in (wild, matches):
        assert next(messages) == {"type": "connected"}
    with producer_for(server, "old", channels=2, **settings) as producer:
        producer.send(symbols[:30])
        producer.mark("before")
        seen, matched = until(wild, label="before"), until(matches, type="match")
        server.kill()
        seen += until(wild, type="disconnected")
        server.start()
        send(server, "new", symbols, **settings)
        producer.send(symbols[30:])
        seen += until(wild, stream="new", type="stream")
        producer.mark("after")
    seen += until(wild, label="after")
    with producer_for(server, "new", **settings) as producer:
        producer.mark("last")
    seen += until(wild, label="last")
    for stream, labels in (("old", ["before", "after"]), ("new", ["last"])):
        own = [message for message in seen if message.get("stream") == stream]
        assert rows_of(own) == dict(enumerate(symbols.tolist()))
        assert [message["label"] for message in own if message["type"] == "marker"] == labels
        assert [message["type"] for message in own].count("stream") == 1
    matched += until(matches, type="match", seq=58)
    assert [message["seq"] for message in matched if message["type"] == "match"] == [10, 29, 58]

    [refusal] = follow(node, server, "old", token="wrong")
    assert (refusal["type"], refusal["status"]) == ("StreamsaxError", 401)
    [refusal] = follow(node, server, "old", token="secret", match="h", channel="O1")
    assert refusal["status"] == 400 and "no channel 'O1'" in refusal["message"]


def test_it_gives_up_on_a_first_connection(node, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{deaf.getsockname()[1]}/subscribe/eeg"
        output, _ = node(server, PRINT_ALL, url, '{"timeout": 0.2}').communicate(timeout=60)
    assert "Is streamsax serve running?" in json.loads(output.splitlines()[-1])["message"]


def test_a_slow_reader_holds_little_and_loses_nothing(node, server, name):
    send(server, name, np.random.default_rng(0).normal(size=(12_000, 64)), segment=1)
    process = node(server, READ_SLOWLY, f"{server.url}/subscribe/{name}")
    assert int(process.communicate(timeout=120)[0]) > 1


def test_the_ten_line_subscriber_of_the_protocol_page(page, serve, tmp_path):
    symbols = random_symbols(10)
    with site(tmp_path) as origin:
        server = serve("--ephemeral", "--allow-origin", origin)
        send(server, "eeg", symbols, **AS_GIVEN)
        (tmp_path / "index.html").write_text(block("protocol.md", "html").replace("8765", str(server.port)))
        page.goto(origin)
        expect(page.locator("#out")).to_have_text(" ".join(map(letters, symbols)))
