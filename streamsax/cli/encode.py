"""``streamsax encode``: a file or a pipe to symbols, with no service."""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.reading import StreamKeywords, add_calibration, add_source, open_source, reporting, tell
from streamsax.core.alphabet import MAX_LETTERS
from streamsax.core.settings import DECLARED

if TYPE_CHECKING:
    from streamsax.sources.pieces import Description, Piece

# Letters come a line a channel, so a live source's are gathered for this long.
_LETTERS_SECONDS = 0.5


def configure(parser: argparse.ArgumentParser) -> None:
    add_source(parser, live=True)
    parser.add_argument(
        "--format",
        choices=["letters", "csv", "jsonl"],
        help="a line a channel (the default), a row a segment, or the wire's messages with markers and patterns",
    )
    parser.add_argument("--means", action="store_true", help="add the segment means to jsonl")
    add_calibration(parser)
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    from streamsax.cli import output
    from streamsax.sources.pacing import on_arrival
    from streamsax.sources.pieces import Frames, play

    given = given_settings(arguments)
    keywords_for, recording = StreamKeywords(given, arguments.calibration), open_source(arguments)
    form = _format(arguments, given)
    several = recording.keyed or len(recording.streams) > 1
    printer = {"letters": output.Letters, "csv": output.Table, "jsonl": output.JsonLines}[form](
        sys.stdout.buffer, several
    )
    if isinstance(printer, output.JsonLines):
        printer.means = arguments.means
    unnamed = (
        "stdin" if arguments.source == "-" else Path(arguments.source).stem.encode(errors="replace").decode()
    )
    streams: dict[str, Any] = {}
    times = None

    def connect(source: "Description") -> Any:
        from streamsax.stream import Stream

        stream = streams[source.name or unnamed] = Stream(**keywords_for(source))
        printer.open(source.name or unnamed, stream)
        return stream

    def pieces() -> Iterator["Piece"]:
        nonlocal times
        source, flushed = recording.listen(), 0.0
        timed_live = recording.live and keywords_for.timed
        for piece in on_arrival(source, time.time) if timed_live else source:
            times = piece.times if isinstance(piece, Frames) else None
            if piece is not None:
                yield piece
            elif recording.live and (
                form != "letters" or (recording.waiting and time.monotonic() - flushed > _LETTERS_SECONDS)
            ):
                printer.flush()
                flushed = time.monotonic()

    with reporting(recording):
        try:
            play(
                pieces(), connect, lambda source, events: printer.write(source.name or unnamed, events, times)
            )
        except KeyboardInterrupt:
            printer.flush()
            raise
        printer.flush()
    _tell_of(streams)


def _format(arguments: argparse.Namespace, given: dict[str, Any]) -> str:
    extras = [name for name in given if DECLARED[name].metadata["group"] == "patterns"] + [
        "means"
    ] * arguments.means
    if extras and arguments.format not in (None, "jsonl"):
        tell(f"what --{extras[0].replace('_', '-')} gives shows only with --format jsonl")
    beyond_letters = given.get("alphabet", 0) > MAX_LETTERS
    return str(arguments.format or ("jsonl" if extras else "csv" if beyond_letters else "letters"))


def _tell_of(streams: dict[str, Any]) -> None:
    late = sum(stream.counts["late"] for stream in streams.values())
    if late:
        tell(f"late readings ({late:,}): their segments had closed. Sort the log by time, or pass --lateness")
    if short := [name for name, stream in streams.items() if not stream.seq]:
        stream = streams[short[0]]
        others = f", nor in {len(short) - 1:,} other streams" if len(short) > 1 else ""
        tell(
            f"no whole segment of {stream.settings.segment} in the {stream.frames} frames of {short[0]}{others}"
        )
