"""A slip in an option or a URL gets a line that says what to do."""

import socket
import threading

import pytest

from streamsax import StreamsaxError, client
from tests.support import run


def test_serve_says_what_to_change(server, tmp_path):
    (tmp_path / "cert.pem").write_text("not a certificate")
    for words, advice in [
        (["--port", server.port], "give another --port"),
        (["--port", 0, "--host", "127.0.0.1:9000"], "the port goes in --port"),
        (["--port", 0, "--tls-cert", tmp_path / "cert.pem"], "--tls-key"),
    ]:
        result = run("serve", "--ephemeral", *words)
        assert result.returncode == 1 and advice in result.stderr


def test_the_wrong_scheme_is_named(server):
    with pytest.raises(StreamsaxError, match="without it ws://"):
        client.streams(server.url.replace("ws:", "wss:"))


def test_another_kind_of_server_is_named():
    def greet():
        with listener.accept()[0] as peer:
            peer.recv(4096)
            peer.sendall(b"hello\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        with pytest.raises(StreamsaxError, match="not a streamsax server"):
            client.streams(f"127.0.0.1:{listener.getsockname()[1]}")


def test_the_wait_for_a_first_connection_is_explained_once(caplog):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(StreamsaxError, match="Is streamsax serve running"):
            next(iter(client.subscribe(f"ws://127.0.0.1:{unheard.getsockname()[1]}", timeout=2)))
    assert caplog.text.count("trying for 2 s") == 1
