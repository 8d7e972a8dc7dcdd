"""The options of every command that reads a file, and what such a command tells of it."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from streamsax.cli.terminal import printable
from streamsax.core.checks import Seconds
from streamsax.core.errors import SettingError

if TYPE_CHECKING:
    from streamsax.sources.pieces import Description
    from streamsax.sources.recording import Recording


def add_source(
    parser: argparse.ArgumentParser,
    metavar: str = "FILE",
    *,
    optional: bool = False,
    live: bool = False,
    help: str = "",
    then: str = "",
) -> None:
    """Add the positional ``source``, any positional that follows it, and the options that choose columns.

    A command that takes no settings adds ``--rate`` itself, if it needs one.
    """
    summary = (
        help
        or "delimited text, JSON Lines, ARFF, EDF, BDF, XDF or .npy, - for a pipe" + ", or lsl:NAME" * live
    )
    positionals = [
        parser.add_argument("source", metavar=metavar, help=summary, nargs="?" if optional else None)
    ]
    if then:
        positionals.append(parser.add_argument("url", metavar="URL", help=then))
    for positional in positionals:
        positional.required = False  # --columns may have swallowed it: see `settle`.
    parser.set_defaults(positionals=() if optional else positionals, usage_error=parser.error)
    group = parser.add_argument_group("reading (streamsax inspect shows the choices made)")
    group.add_argument(
        "--columns",
        nargs="+",
        action="extend",
        metavar="C",
        help="the channels: names, positions, 3-16, or EEG.*",
    )
    group.add_argument("--time", metavar="C", help="the column of times, DATE,TIME if apart, or none")
    group.add_argument(
        "--key", metavar="C", help="the columns that name each row's stream, with commas, or none"
    )
    group.add_argument("--stream", metavar="NAME", help="only the streams of this name or wildcard")
    group.add_argument(
        "--dates", choices=["dmy", "mdy"], help="how to read 01/02/2024, if the file does not show it"
    )
    group.add_argument(
        "--decimal", choices=["point", "comma"], help="how to read 1,234, if the file does not show it"
    )
    if live:
        group.add_argument(
            "--markers", metavar="NAME", help="the LSL marker streams to follow, or none (default all)"
        )


def add_calibration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--calibration", metavar="FILE", help="use the cuts and settings saved by streamsax calibrate"
    )


class StreamKeywords:
    """The settings of each stream of a source: what it states, what the user gave, and any calibration."""

    def __init__(self, given: dict[str, Any], calibration: str | None) -> None:
        from streamsax.calibration import Calibration

        self._given = given
        self._calibration = Calibration.load(calibration) if calibration else None
        self.timed = (
            self._calibration.settings.timed
            if self._calibration
            else isinstance(given.get("segment"), Seconds)
        )

    def __call__(self, stream: "Description") -> dict[str, Any]:
        keywords = stream.keywords(self._given)
        return self._calibration.keywords_for(stream.channels, keywords) if self._calibration else keywords


@contextmanager
def naming(stream: "Description") -> Iterator[None]:
    """Settings may suit only some of a source's streams, as a filter does those of one rate."""
    try:
        yield
    except SettingError as error:
        raise SettingError(f"stream {stream.name!r}: {error}" if stream.name else str(error)) from None


def settle(arguments: argparse.Namespace) -> None:
    """Take back the positionals that followed ``--columns``, and insist on those that are needed."""
    needed = arguments.positionals
    values = [value for action in needed if (value := getattr(arguments, action.dest)) is not None]
    if (lacking := len(needed) - len(values)) == 0:
        return
    if len(arguments.columns or ()) <= lacking:
        arguments.usage_error(
            "the following arguments are required: "
            + ", ".join(action.metavar for action in needed[len(values) :])
        )
    values += arguments.columns[-lacking:]
    del arguments.columns[-lacking:]
    for action, value in zip(needed, sorted(values, key=lambda value: "://" in value), strict=True):
        setattr(arguments, action.dest, value)


def open_source(arguments: argparse.Namespace) -> "Recording":
    from streamsax.sources.recording import read

    settle(arguments)
    choices: dict[str, Any] = {
        name: getattr(arguments, name, None)
        for name in ("columns", "time", "rate", "key", "stream", "dates", "decimal", "markers")
    }
    return read(arguments.source, **choices)


def tell(text: str) -> None:
    print(f"streamsax: {printable(text)}", file=sys.stderr, flush=True)


@contextmanager
def reporting(recording: "Recording") -> Iterator[None]:
    """Say what is left out: the columns at once, a pipe's faults as they come, and all counts at the end."""
    from streamsax.sources.roles import IN_USE, Role

    roles = recording.roles
    columns = [note.name for note in recording.ignored if roles.get(note.name) not in (None, *IN_USE)]
    if columns and Role.UNCHOSEN not in roles.values():
        more = f" and {len(columns) - 6} more" if len(columns) > 6 else ""
        tell(f"columns left out: {', '.join(columns[:6])}{more} (streamsax inspect says why)")
    told: set[object] = set()

    def tell_once(note: object) -> None:
        told.add(note)
        tell(str(note))

    if recording.live:
        recording.notes.listener = tell_once
    try:
        with progress_bar(recording):
            yield
    finally:
        for note in recording.ignored:
            if note.name not in roles and note not in told:
                tell(str(note))


@contextmanager
def progress_bar(recording: "Recording") -> Iterator[None]:
    """On a terminal, for a file that takes over a second."""
    if recording.live or not sys.stderr.isatty():
        yield
        return
    from tqdm import tqdm

    with tqdm(
        total=1.0, delay=1, leave=False, bar_format="{percentage:3.0f}% |{bar}| {remaining} left"
    ) as bar:
        recording.on_progress = lambda share: bar.update(share - bar.n)
        yield
