"""``streamsax publish``: a file, a pipe or a live LSL stream into the service."""

import argparse
import secrets
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import parse_qsl, quote

from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.reading import (
    StreamKeywords,
    add_calibration,
    add_source,
    open_source,
    reporting,
    settle,
    tell,
)
from streamsax.core import checks
from streamsax.core.errors import SettingError
from streamsax.core.settings import DECLARED, check_each, checked

if TYPE_CHECKING:
    from streamsax.client import Producer
    from streamsax.sources.pieces import Description, Piece

MAX_CONNECTIONS = 4000
# A file gives one stream's rows after another's, and each idle connection costs a little.
FILE_CONNECTIONS = 100


def configure(parser: argparse.ArgumentParser) -> None:
    add_source(
        parser,
        "SOURCE",
        live=True,
        then="such as ws://127.0.0.1:8765/publish/eeg; several streams go under it",
    )
    parser.add_argument(
        "--speed", metavar="X", help="replay at X times real time (default: as fast as possible)"
    )
    add_calibration(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsax.sources.pacing import on_arrival, paced
    from streamsax.sources.pieces import Silence, play

    settle(arguments)
    speed = checked("speed", checks.optional(checks.between(1e-3, 1e9)), arguments.speed)
    url, _, query = arguments.url.partition("?")
    in_url = {name.replace("-", "_"): value for name, value in parse_qsl(query)}
    given = check_each(
        {name: value for name, value in in_url.items() if name in DECLARED and name != "channels"}
    )
    given |= given_settings(arguments)
    arguments.rate = given.get("rate")
    keywords_for, recording = StreamKeywords(given, arguments.calibration), open_source(arguments)
    if speed and recording.live:
        raise SettingError("speed is for files: a live source sets its own pace")
    several = (recording.live and recording.keyed) or len(recording.streams) > 1

    def url_of(stream: "Description") -> str:
        # A field that a pipe brings late is a further stream, and has a name where the first had none.
        below = several or (recording.format == "jsonl" and not recording.keyed and stream.name)
        name = "/" + quote(stream.name.replace("*", "_")) if below and stream.name else ""
        return f"{url.rstrip('/')}{name}?{query}"

    pieces: Iterable[Piece] = recording
    if speed:
        pieces = paced(recording, speed, time.monotonic, time.sleep)
    elif recording.live and keywords_for.timed:
        # The service sees to silences itself.
        pieces = (
            piece for piece in on_arrival(recording, time.time) if piece and not isinstance(piece, Silence)
        )
    most = _allowed_connections(MAX_CONNECTIONS if speed or recording.live else FILE_CONNECTIONS)
    with reporting(recording), Connections(url_of, keywords_for, most) as connections:
        play(pieces, connections.sink)
    count = len(connections.frames)
    tell(f"published {sum(connections.frames.values()):,} frames" + f" in {count:,} streams" * (count > 1))


class Connections:
    """A producer for each stream. Past ``most`` of them, the oldest is closed and later resumed."""

    def __init__(
        self, url_of: Callable[["Description"], str], keywords_for: StreamKeywords, most: int
    ) -> None:
        self._url_of, self._keywords_for = url_of, keywords_for
        self._open: dict[Description, tuple[Any, Producer]] = {}
        self._identity, self._most = secrets.token_hex(8), most
        self._offsets: dict[Description, int] = {}
        self.frames: dict[Description, int] = {}

    def __enter__(self) -> Self:
        return self

    def sink(self, stream: "Description") -> Any:
        self.frames[stream] = 0
        return _Sink(self, stream)

    def producer(self, stream: "Description") -> "Producer":
        from streamsax import client

        if stream not in self._open:
            if len(self._open) >= self._most:
                oldest = next(iter(self._open))
                publisher, producer = self._open.pop(oldest)
                self._offsets[oldest] = producer.offset
                publisher.__exit__(None)
            resumed = {"producer": self._identity, "offset": self._offsets.get(stream, 0)}
            publisher = client.publish(self._url_of(stream), **{**resumed, **self._keywords_for(stream)})
            self._open[stream] = publisher, publisher.__enter__()
        return self._open[stream][1]

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Waits until everything is safe. After a failure, it waits only a moment in all."""
        give_up_at = time.monotonic() + 2
        for publisher, _producer in self._open.values():
            if kind is None or time.monotonic() < give_up_at:
                publisher.__exit__(kind)


class _Sink:
    """Has a producer's verbs, and finds the producer at each call."""

    def __init__(self, connections: Connections, stream: "Description") -> None:
        self._connections, self._stream = connections, stream

    def push(self, frames: Any, times: Any) -> None:
        self._connections.producer(self._stream).push(frames, times)
        self._connections.frames[self._stream] += len(frames)

    def __getattr__(self, verb: str) -> Any:
        return getattr(self._connections.producer(self._stream), verb)


def _allowed_connections(most: int) -> int:
    if sys.platform == "win32":
        return min(most, 400)
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = most + 64 if hard == resource.RLIM_INFINITY else min(most + 64, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
        soft = max(soft, wanted)
    return max(1, min(most, soft - 64))
