"""Plain HTTP. None of it changes state."""

import time
from collections.abc import Iterator
from functools import cache
from http import HTTPStatus
from importlib.resources import files
from typing import TYPE_CHECKING

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from websockets.datastructures import Headers
from websockets.http11 import Response

from streamsax.core import checks
from streamsax.core.settings import checked
from streamsax.protocol import messages
from streamsax.protocol.requests import MAX_NAME, check_name, name_matcher
from streamsax.service.access import Refusal

if TYPE_CHECKING:
    from streamsax.service.server import Service

PUBLIC = ("", "static", "health")
"""Routes that hold no data, and so need no token."""

TEXT, _JSON = "text/plain; charset=utf-8", "application/json"
_MEDIA = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def response(status: HTTPStatus, media: str, body: bytes) -> Response:
    headers = {
        "Connection": "close",
        "Content-Length": str(len(body)),
        "Content-Type": media,
        "Cache-Control": "no-store",
        "Content-Security-Policy": _POLICY,
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    if status is HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(status, status.phrase, Headers(headers), body)


@cache
def _static_files() -> dict[str, bytes]:
    return {
        file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir() if file.is_file()
    }


def answer(service: "Service", route: str, name: str, parameters: dict[str, str]) -> tuple[str, bytes]:
    """The media type and the body."""
    if route in ("", "static") and (name := name if route else "index.html") in _static_files():
        return _MEDIA[name.rpartition(".")[2]] + "; charset=utf-8", _static_files()[name]
    if route == "health" and not name:
        return _JSON, b'{"status":"ok"}'
    service.hub.commit()
    if route == "streams" and not name:
        return _JSON, _listing(service, parameters)
    if route == "metrics" and not name:
        registry = CollectorRegistry()
        registry.register(_Metrics(service))
        ProcessCollector(registry=registry)
        return CONTENT_TYPE_LATEST, generate_latest(registry)
    if route == "motifs" and name in service.hub.feeds:
        k = checked("k", checks.count(1, 100), parameters.get("k", 10))
        words = service.hub.stream_of(service.hub.feeds[name]).top_words(k)
        return _JSON, messages.dumps({"stream": name, "channels": words})
    known = "/, /streams, /motifs/NAME, /health, /metrics, /publish/NAME and /subscribe/NAME"
    raise Refusal(
        HTTPStatus.NOT_FOUND, "there is no such stream" if route == "motifs" else f"there are {known}"
    )


def _listing(service: "Service", parameters: dict[str, str]) -> bytes:
    """The first ``limit`` streams that fit the wildcard ``name`` and hold each word of ``search``."""
    wanted = name_matcher(check_name(parameters.get("name", "*"), "name", wildcards=True))
    limit = checked("limit", checks.optional(checks.count(0, 2**31)), parameters.get("limit"))
    names = sorted(filter(wanted, service.hub.feeds))
    for word in set(parameters.get("search", "")[:MAX_NAME].casefold().split()):
        names = [name for name in names if word in name.casefold()]
    # Encoded one by one: thousands of dicts at once would take ten times the memory.
    entries = bytearray()
    for name in names[:limit]:
        feed = service.hub.feeds[name]
        entry = {
            "name": name,
            "stream": name,
            "epoch": feed.epoch,
            **feed.description(),
            "seq": feed.seq,
            "frames": feed.frames,
            "active": feed.active,
            "producers": len(service.producers.by_stream.get(name, ())),
            **({"counts": feed.stream.counts} if feed.stream else {}),
        }
        entries += messages.dumps(entry) + b","
    return b'{"streams":[%b],"total":%d,"time":%r}' % (bytes(entries[:-1]), len(names), time.time())


class _Metrics(Collector):
    """Read when asked for, so that the hot path only adds to plain integers."""

    def __init__(self, service: "Service") -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, hub = self._service, self._service.hub
        stalled = sum(connection.stalled_since is not None for connection in service.connections)
        for name, summary, value in (
            ("streams", "Streams in the store", len(hub.feeds)),
            ("loaded_streams", "Streams in memory", len(hub.upkeep.loaded)),
            ("connections", "Open connections", len(service.connections)),
            ("producers", "Connected producers", sum(map(len, service.producers.by_stream.values()))),
            ("followed_streams", "Pairs of a subscriber and a stream", service.subscribers.followed),
            ("stalled_connections", "Connections that are not reading", stalled),
            ("history_bytes", "History in the store", hub.upkeep.history_bytes),
        ):
            yield GaugeMetricFamily(f"streamsax_{name}", summary, value)
        for name, total in sorted(hub.totals.items()):
            yield CounterMetricFamily(f"streamsax_{name}", name.replace("_", " ").capitalize(), total)
