"""Logins, TLS, and what the command says when it cannot start."""

import itertools
import os
import signal
import subprocess

import pytest
import trustme
from paho.mqtt.client import topic_matches_sub

from streamsax.core.errors import SettingError
from streamsax.mqtt.topics import check_filters
from tests.mqtt.brokers import eventually, free_port
from tests.mqtt.relay import Relay
from tests.support import program, run

CONNECT, SUBSCRIBE = 0x10, 0x82


def failure(url, *options, **env):
    result = run("mqtt", url, "--topic", "plant/#", "--ephemeral", *options, env={**os.environ, **env})
    assert (result.returncode, result.stdout) == (1, "")
    assert "Traceback" not in result.stderr
    assert "secret" not in result.stderr
    return result.stderr


def test_a_login_comes_from_the_environment_or_a_file(site, tmp_path):
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "ann", "secret 1"], check=True
    )
    broker = site.broker(f"password_file {tmp_path}/users", anonymous=False)
    wrong = {"STREAMSAX_MQTT_USERNAME": "ann", "STREAMSAX_MQTT_PASSWORD": "secret 2"}
    assert "refused the login: Not authorized" in failure(broker.url, **wrong)
    (tmp_path / "password").write_text("secret 1\n")
    bridges = [
        site.bridge(broker, env={**wrong, "STREAMSAX_MQTT_PASSWORD": "secret 1"}),
        site.bridge(broker, "--username", "ann", "--password-file", tmp_path / "password"),
    ]
    site.peer(broker, prepare=lambda client: client.username_pw_set("ann", "secret 1")).send("plant/a", 1)
    for bridge in bridges:
        bridge.has_taken(1)
        assert "new series 'plant/a'" in bridge.log


def test_tls_checks_the_broker_and_shows_a_client_certificate(site, tmp_path):
    authority, port = trustme.CA(), free_port()
    ca, server, client = (tmp_path / f"{name}.pem" for name in ("ca", "server", "client"))
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
    authority.issue_cert("bridge.example").private_key_and_cert_chain_pem.write_to_path(client)
    secure = f"cafile {ca}", f"certfile {server}", f"keyfile {server}", "require_certificate true"
    broker, url = site.broker(f"listener {port} 127.0.0.1", *secure), f"mqtts://127.0.0.1:{port}"
    assert "certificate is not trusted" in failure(url)
    assert "certificate is not trusted" in failure(f"mqtts://localhost:{port}", "--ca-file", ca)
    assert "client certificate" in failure(url, "--ca-file", ca)
    assert "need TLS" in failure(f"mqtt://127.0.0.1:{port}")
    assert "Does it speak TLS" in failure(f"mqtts://127.0.0.1:{broker.port}")
    site.bridge(url, "--ca-file", ca, "--client-cert", client, "--segment", "1")
    peer = site.peer(broker)
    peer.send("plant/a", 1)
    assert peer.rows("plant/a", 1) == {0: 4}


def test_an_unreachable_broker_is_an_error():
    url = f"mqtt://127.0.0.1:{free_port()}"
    assert f"cannot reach the broker at {url}: Connection refused" in failure(url)


def test_a_refused_subscription_is_an_error(site):
    def refuse(request):
        return request[0] == SUBSCRIBE and b"\x90\x04" + request[2:4] + b"\x00\x87"

    with Relay(site.broker(), refuse) as relay:
        assert "refused the subscription to 'plant/#': Not authorized" in failure(relay.url)


def test_it_falls_back_for_a_broker_that_lacks_mqtt_5(site):
    def refuse(request):
        return request[0] == CONNECT and b"MQTT\x05" in request and b"\x20\x02\x00\x01"

    broker = site.broker()
    with Relay(broker, refuse) as relay:
        site.bridge(relay, "--segment", "1")
        peer = site.peer(broker)
        peer.send("plant/a", 1)
        assert peer.rows("plant/a", 1) == {0: 4}


def test_symbols_that_the_broker_refuses_are_held_back_and_not_lost(site, tmp_path):
    rules = tmp_path / "acl"
    rules.write_text("topic readwrite plant/#\ntopic read streamsax/#\n")
    broker = site.broker(f"acl_file {rules}")
    bridge, peer = site.bridge(broker, "--segment", "1"), site.peer(broker)
    peer.send("plant/a", 1, 2)
    eventually(lambda: "refused symbols on 'streamsax/plant/a'" in bridge.log)
    bridge.stop()
    rules.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    bridge.start()
    assert peer.rows("plant/a", 2) == {0: 4, 1: 7}


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("mqtt://ann:secret@{}", [], "cannot hold credentials"),
        ("mqtt://{}", ["--password", "secret"], "cannot hold a password"),
        ("mqtt://{}/plant?password=secret", [], "give topics with --topic"),
        ("http://{}", [], "must be mqtt://HOST"),
        ("mqtt://127.0.0.1:port", [], "must be mqtt://HOST"),
        ("mqtt://{}", ["--ca-file", "ca.pem"], "must start with mqtts://"),
        ("mqtts://{}", ["--ca-file", "absent.pem"], "absent.pem: No such file"),
        ("mqtt://{}", ["--password-file", "absent"], "the password in absent: No such file"),
        ("mqtt://{}", ["--topic", "a/#/b"], "is no topic filter"),
        ("mqtt://{}", ["--topic", "streamsax/a"], "own output"),
        ("mqtt://{}", ["--topic", "+/temp"], "overlap"),
        ("mqtt://{}", ["--prefix", "a/+"], "--prefix must be"),
        ("mqtt://{}", ["--hold", "5m"], "needs a duration"),
        ("mqtt://{}", ["--max-series", "0"], "max-series must be"),
    ],
)
def test_mistakes_are_named_before_anything_starts(url, options, cause):
    assert cause in failure(url.format(f"127.0.0.1:{free_port()}"), *options)


def test_the_filters_that_are_kept_match_each_wanted_topic_once():
    def paths(*levels):
        return ["/".join(path) for depth in (1, 2, 3) for path in itertools.product(levels, repeat=depth)]

    filters = [one for one in paths("a", "+", "#") if "#/" not in one] + ["$SYS/#", "b/a"]
    topics = [*paths("a", "b", "c"), "$SYS/a", "a/a/a/a"]
    matches = {one: {topic for topic in topics if topic_matches_sub(one, topic)} for one in filters}
    for one, other in itertools.product(filters, repeat=2):
        try:
            kept = [topic for each in check_filters([one, other], "out") for topic in matches[each]]
        except SettingError:
            assert matches[one] & matches[other]
        else:
            assert sorted(kept) == sorted(matches[one] | matches[other])
