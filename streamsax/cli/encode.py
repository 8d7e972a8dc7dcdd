"""``streamsax encode``: a file or a pipe to symbols, with no service."""

import argparse
import gc
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamsax.cli.interrupts import interruptible
from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.picture import SymbolsPicture, add_plot
from streamsax.cli.reading import (
    StreamKeywords,
    add_calibration,
    add_source,
    naming,
    open_source,
    reporting,
    tell,
)
from streamsax.core.alphabet import MAX_LETTERS
from streamsax.core.settings import DECLARED

if TYPE_CHECKING:
    from streamsax.core.events import Event
    from streamsax.sources.pieces import Description, Piece
    from streamsax.stream import Stream

# Letters come a line a channel, so a live source's are gathered for this long.
_LETTERS_SECONDS = 0.5
_PATTERN_SAMPLES = 8192


def configure(parser: argparse.ArgumentParser) -> None:
    add_source(parser, live=True)
    parser.add_argument(
        "--format",
        choices=["letters", "csv", "jsonl"],
        help="a line a channel (the default), a row a segment, or the wire's messages",
    )
    parser.add_argument("--means", action="store_true", help="add the segment means to jsonl")
    add_plot(parser)
    add_calibration(parser)
    add_settings(parser)


@interruptible()
def run(arguments: argparse.Namespace) -> None:
    # Loading kernels makes many objects and no garbage: searching them would add a quarter to a short run.
    gc.disable()
    try:
        Encoder(arguments).run()
    finally:
        gc.enable()


class Encoder:
    def __init__(self, arguments: argparse.Namespace) -> None:
        from streamsax.cli.output import FORMATS

        given = given_settings(arguments)
        self._picture = None if arguments.plot is None else SymbolsPicture(arguments.plot)
        self._keywords_for = StreamKeywords(given, arguments.calibration)
        self._recording = open_source(arguments)
        self._has_patterns = bool(_patterns_in(given))
        self._format = _format(arguments, given)
        several = self._recording.keyed or len(self._recording.streams) > 1
        self._output = FORMATS[self._format](sys.stdout.buffer, several, arguments.means)
        stem = "stdin" if arguments.source == "-" else Path(arguments.source).stem
        self._default_name = stem.encode(errors="replace").decode()
        self._streams: dict[str, Stream] = {}
        self._piece: Piece | None = None

    def run(self) -> None:
        from streamsax.sources.pieces import play

        with reporting(self._recording):
            try:
                play(self._pieces(), self._connect, self._emit)
            except (KeyboardInterrupt, BrokenPipeError):
                if self._picture and not self._recording.live:
                    tell("stopped early, so the plot shows only what was read")
                self._finish()
                raise
        self._finish()
        _tell_of(self._streams)

    def _finish(self) -> None:
        try:
            self._output.flush()
        finally:
            if self._picture:
                self._picture.save()

    def _pieces(self) -> Iterator["Piece"]:
        from streamsax.sources.pacing import on_arrival
        from streamsax.sources.pieces import shortened

        recording, due = self._recording, 0.0
        source = recording.listen()
        source = on_arrival(source, time.time) if recording.live and self._keywords_for.timed else source
        # Words are objects: a whole batch of them would take much memory, and the collector's time.
        for piece in shortened(source, _PATTERN_SAMPLES) if self._has_patterns else source:
            self._piece = piece
            if piece is not None:
                yield piece
            elif self._format != "letters" or (recording.waiting and time.monotonic() > due):
                self._output.flush()
                due = time.monotonic() + _LETTERS_SECONDS
        self._piece = None

    def _connect(self, source: "Description") -> "Stream":
        from streamsax.stream import Stream

        name = source.name or self._default_name
        with naming(source):
            self._streams[name] = Stream(**self._keywords_for(source))
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        self._output.open(name, self._streams[name])
        if self._picture:
            self._picture.open(name, self._streams[name].settings)
        return self._streams[name]

    def _emit(self, source: "Description", events: list["Event"]) -> None:
        name = source.name or self._default_name
        if self._picture:
            self._picture.take(name, self._piece, events)
        self._output.write(name, events, getattr(self._piece, "times", None))


def _patterns_in(given: dict[str, Any]) -> list[str]:
    return [name for name in given if DECLARED[name].metadata["group"] == "patterns"]


def _format(arguments: argparse.Namespace, given: dict[str, Any]) -> str:
    extras = _patterns_in(given) + ["means"] * arguments.means
    if extras and arguments.format not in (None, "jsonl"):
        tell(f"what --{extras[0].replace('_', '-')} gives shows only with --format jsonl")
    beyond_letters = given.get("alphabet", 0) > MAX_LETTERS
    return str(arguments.format or ("jsonl" if extras else "csv" if beyond_letters else "letters"))


def _tell_of(streams: dict[str, "Stream"]) -> None:
    late = sum(stream.counts["late"] for stream in streams.values())
    if late:
        tell(f"late readings ({late:,}): their segments had closed. Sort the log by time, or pass --lateness")
    if resets := sum(stream.counts["resets"] for stream in streams.values()):
        tell(f"clock resets ({resets:,}): no segment spans one. If the times are no clock, pass --time none")
    if short := [name for name, stream in streams.items() if not stream.seq]:
        stream = streams[short[0]]
        others = f", nor in {len(short) - 1:,} other streams" if len(short) > 1 else ""
        frames = f"the {stream.frames} frames of {short[0]}"
        tell(f"no whole segment of {stream.settings.segment} in {frames}{others}")
