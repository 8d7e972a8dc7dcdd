"""``streamsax publish``: a file, a pipe or a live LSL stream into the service."""

import argparse
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING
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
    from streamsax.sources.pieces import Description, Piece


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
    from streamsax.cli.connections import FILE_CONNECTIONS, LIVE_CONNECTIONS, Connections, as_they_arrive
    from streamsax.sources.pacing import paced, schedule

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

    pieces: Iterable[Piece | None] = recording
    if speed:
        pieces = paced(schedule(recording, speed), time.monotonic, time.sleep)
    elif recording.live:
        pieces = as_they_arrive(recording.listen(), keywords_for.timed)
    most = LIVE_CONNECTIONS if speed or recording.live else FILE_CONNECTIONS
    connections = Connections(url_of, keywords_for, most)
    with reporting(recording):
        connections.send(pieces)
    count = len(connections.frames)
    tell(f"published {sum(connections.frames.values()):,} frames" + f" in {count:,} streams" * (count > 1))
