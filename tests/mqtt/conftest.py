from contextlib import ExitStack

import pytest

from tests.mqtt.brokers import Bridge, Mosquitto, Peer


class Site:
    """Starts brokers, bridges and peers, and ends them all after the test."""

    def __init__(self, folder, endings):
        self.folder, self._endings, self.bridges = folder, endings, []

    def broker(self, *lines, **options):
        broker = Mosquitto(self.folder / "broker", *lines, **options).start()
        self._endings.callback(broker.kill)
        return broker

    def bridge(self, broker, *options, env=None):
        url = getattr(broker, "url", broker)
        bridge = Bridge(self.folder / f"bridge{len(self.bridges)}", url, *options, env=env)
        self.bridges.append(bridge)
        self._endings.callback(bridge.kill)
        return bridge.start()

    def peer(self, broker, *arguments, **options):
        peer = Peer(broker, *arguments, **options)
        self._endings.callback(peer.close)
        return peer

    def whole(self, *options):
        broker = self.broker()
        return broker, self.bridge(broker, *options), self.peer(broker)


@pytest.fixture
def site(tmp_path):
    with ExitStack() as endings:
        started = Site(tmp_path, endings)
        yield started
    for bridge in started.bridges:
        assert "Traceback" not in bridge.log
