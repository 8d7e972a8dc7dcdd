import base64
import ssl

import pytest
import trustme
from websockets.exceptions import InvalidStatus

from streamsax import StreamsaxError, client
from streamsax.service.access import Access
from tests.servers import Server, receive, until_seq
from tests.support import rows_of, run

TOKEN, READER = "s3cret/full+token", "s3cret-reader"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    tokens = {"STREAMSAX_TOKEN": TOKEN, "STREAMSAX_SUBSCRIBE_TOKEN": READER}
    options = "--ephemeral", "--allow-origin", "https://lab.example/", "--allow-host", "sax.example"
    server = Server(tmp_path_factory.mktemp("guarded"), *options, env=tokens).start()
    yield server
    server.kill()
    assert "s3cret" not in server.log


def status(server, path, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with server.connect(path, additional_headers=headers, **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "sax.example"])
def test_serving_beyond_loopback_needs_a_token(host):
    with pytest.raises(StreamsaxError, match="STREAMSAX_TOKEN"):
        Access.of(host, "", None, [], [])
    assert Access.of(host, TOKEN, None, [], []).token == TOKEN


def test_the_command_refuses_an_open_door():
    result = run("serve", "--ephemeral", "--port", 0, "--allow-origin", "*")
    assert (result.returncode, "STREAMSAX_TOKEN" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("token", "statuses"),
    [
        (None, [401] * 3),
        ("wrong", [401] * 3),
        (TOKEN[:-1], [401] * 3),
        (READER, [403, 101, 403]),
        (TOKEN, [101] * 3),
    ],
)
def test_tokens(guarded, token, statuses):
    assert [status(guarded, path, token) for path in ("/publish/x", "/subscribe/x", "/manage")] == statuses
    for path in ("/streams", "/metrics"):
        assert guarded.get(path, Authorization=f"Bearer {token}")[0] == (200 if 101 in statuses else 401)


def test_what_holds_no_data_needs_no_token(guarded):
    assert [guarded.get(path)[0] for path in ("/", "/health", "/motifs/x", f"/streams?token={READER}")] == [
        200,
        200,
        401,
        401,
    ]


def test_a_browser_sends_its_token_as_a_subprotocol(guarded):
    encoded = base64.urlsafe_b64encode(TOKEN.encode()).decode().rstrip("=")
    with guarded.connect("/publish/x", subprotocols=["streamsax", f"token.{encoded}"]) as producer:
        assert (producer.subprotocol, receive(producer)["type"]) == ("streamsax", "ready")
    assert status(guarded, "/publish/x", subprotocols=["streamsax", "token.a"]) == 401


def test_other_origins_and_rebound_names_are_refused(server, guarded):
    for origin in ("https://evil.example", "null", "http://127.0.0.1:1", "https://lab.example"):
        assert (
            status(server, "/subscribe/x", origin=origin) == server.get("/streams", Origin=origin)[0] == 403
        )
    assert status(server, "/subscribe/x", origin=server.http) == 101
    rebound = f"evil.example:{server.port}"
    assert (
        server.get("/streams", Host=rebound, Origin=f"http://{rebound}")[0]
        == server.get("/", Host=rebound)[0]
        == 403
    )
    assert (
        server.get("/streams", Host=f"localhost:{server.port}")[0]
        == guarded.get("/", Host="sax.example")[0]
        == 200
    )
    assert status(guarded, "/subscribe/x", READER, origin="https://lab.example") == 101
    code, _, headers = guarded.get("/streams", "OPTIONS", Origin="https://lab.example")
    assert (code, headers["Access-Control-Allow-Origin"]) == (200, "https://lab.example")


def test_the_client_gives_up_on_a_wrong_token(guarded):
    with pytest.raises(StreamsaxError, match="401"), client.subscribe(guarded.url, token="wrong"):
        pass


def test_tls(serve, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.configure_trust(trusting)
    server = serve("--ephemeral", "--tls-cert", tmp_path / "server.pem")
    with client.subscribe(server.url, tls=trusting) as subscription:
        with client.publish(server.url + "/publish/x", tls=trusting, channels=1) as producer:
            producer.send(range(80))
        assert len(rows_of(until_seq(subscription, 10))) == 10
    assert client.streams(server.url, tls=trusting)[0]["name"] == "x"
    with pytest.raises(StreamsaxError, match="not trusted"), client.subscribe(server.url):
        pass
    assert server.stop() == 0
