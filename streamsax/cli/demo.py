"""``streamsax demo``: the service, a producer and a subscriber in one process, which stores nothing."""

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, takewhile
from typing import TYPE_CHECKING
from urllib.parse import quote

from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.reading import StreamKeywords, add_source, open_source, tell
from streamsax.cli.serving import DEFAULT_PORT, explaining_the_wait
from streamsax.core import checks
from streamsax.core.errors import ServiceError
from streamsax.core.settings import Settings, checked

if TYPE_CHECKING:
    from streamsax.service.server import Service
    from streamsax.sources.pieces import Description, Piece
    from streamsax.sources.recording import Recording

    Timeline = Iterator[tuple[float, Piece | None]]

_USUAL_RATE = 128


def configure(parser: argparse.ArgumentParser) -> None:
    add_source(
        parser, optional=True, live=True, help="a recording to replay, - or lsl:NAME (default: synthetic EEG)"
    )
    parser.add_argument("--seconds", metavar="N", help="stop after this long")
    parser.add_argument("--speed", metavar="X", default=1, help="times real time (default 1)")
    parser.add_argument("--port", help=f"0 takes a free one (default {DEFAULT_PORT}, or else a free one)")
    parser.add_argument("--no-browser", action="store_true", help="do not open the live page")
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsax.service.loop import run_loop

    keywords = StreamKeywords(given_settings(arguments), None)
    timeline = _timeline(arguments, keywords)
    due, first = next((due, piece) for due, piece in timeline if piece)
    settings = Settings.of(keywords(first.stream))
    with explaining_the_wait():
        from streamsax.service.server import compile_kernels

        compile_kernels(settings)
    run_loop(_demo(arguments, chain([(due, first)], timeline), keywords))


def _timeline(arguments: argparse.Namespace, keywords: StreamKeywords) -> "Timeline":
    from streamsax.cli.connections import as_they_arrive
    from streamsax.sources.pacing import schedule
    from streamsax.sources.synthetic import synthetic_source

    seconds = checked("seconds", checks.between(0, 1e9), arguments.seconds or 1e9)
    speed = checked("speed", checks.between(1e-3, 1e6), arguments.speed)
    recording = open_source(arguments) if arguments.source else None
    if recording and recording.live:
        return _for(seconds, as_they_arrive(recording.listen(), keywords.timed))
    timeline = schedule(_with_a_pace(recording, arguments) if recording else synthetic_source(), speed)
    return chain([next(timeline)], takewhile(lambda item: item[0] <= seconds, timeline))


def _for(seconds: float, live: "Iterable[Piece | None]") -> "Timeline":
    """Each piece is due as it comes, until so long after the first has been taken."""
    end = None
    for piece in live:
        yield 0.0, piece
        end = end or (piece and time.monotonic() + seconds)
        if end and time.monotonic() > end:
            return


def _with_a_pace(recording: "Recording", arguments: argparse.Namespace) -> "Recording":
    from streamsax.sources.pieces import Frames

    first = next(piece for piece in recording if isinstance(piece, Frames))
    if first.times is not None or first.stream.rate:
        return recording
    tell(f"the file states no rate, so it plays at {_USUAL_RATE} Hz: see --rate")
    arguments.rate = _USUAL_RATE
    return open_source(arguments)


async def _demo(arguments: argparse.Namespace, timeline: "Timeline", keywords: StreamKeywords) -> None:
    import asyncio

    from streamsax.cli.watch import show
    from streamsax.client import subscribe
    from streamsax.service import limits
    from streamsax.service.hub import Hub
    from streamsax.service.server import Service
    from streamsax.service.store import Store

    with closing(Store(None)) as store:
        service = Service(Hub(store, limits.EPHEMERAL_HISTORY_BYTES))
        service.log.setLevel("ERROR")  # The terminal is for the symbols.
        server = f"127.0.0.1:{await _listen(service, arguments.port)}"
        tell(f"live page at http://{server}/ (Ctrl-C stops)")
        if not arguments.no_browser:
            _open_browser(f"http://{server}/")
        serving, stop = asyncio.create_task(service.run()), threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        try:
            async with subscribe(f"ws://{server}") as subscription:
                showing = asyncio.create_task(show(subscription))
                showing.add_done_callback(lambda _: stop.set())
                try:
                    await asyncio.to_thread(_produce, f"ws://{server}", timeline, keywords, stop)
                    # The last symbols are on their way, and then to be drawn.
                    await asyncio.wait([showing], timeout=0.2)
                finally:
                    showing.cancel()
                    with suppress(asyncio.CancelledError):
                        await showing
        finally:
            stop.set()
            service.stop()
            await serving


async def _listen(service: "Service", port: str | None) -> int:
    if port is None:
        with suppress(ServiceError):
            return await service.listen("127.0.0.1", DEFAULT_PORT)
    return await service.listen("127.0.0.1", checked("port", checks.count(0, 65535), port or 0))


def _open_browser(url: str) -> None:
    import webbrowser

    # With no screen, webbrowser would start a text browser in this very terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def _produce(server: str, timeline: "Timeline", keywords: StreamKeywords, stop: threading.Event) -> None:
    from streamsax.cli.connections import LIVE_CONNECTIONS, Connections
    from streamsax.sources.pacing import paced

    def url_of(stream: "Description") -> str:
        return f"{server}/publish/{quote(stream.name.replace('*', '_') or 'eeg')}"

    pieces = takewhile(lambda _: not stop.is_set(), paced(timeline, time.monotonic, stop.wait))
    # This process holds both ends of each.
    Connections(url_of, keywords, LIVE_CONNECTIONS // 10).send(pieces)
