"""``streamsax inspect``: how a file is read, and why."""

import argparse
import json
import sys
from itertools import groupby
from typing import Any

from streamsax.cli.reading import add_source, open_source, progress_bar
from streamsax.cli.terminal import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_source(parser, live=True)
    parser.add_argument("--rate", metavar="HZ", help="frames a second")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    from streamsax.sources.recording import Summary

    recording = open_source(arguments)
    with progress_bar(recording):
        endless = recording.format == "lsl"
        summaries = list(map(Summary, recording.streams)) if endless else recording.summarise()
    streams = [
        {
            "name": summary.stream.name,
            "channels": list(summary.stream.channels),
            "rate": int(rate) if (rate := summary.stream.rate) and rate.is_integer() else rate,
            **{
                name: getattr(summary, name)
                for name in ("frames", "lost", "breaks", "markers", "first_time", "last_time")
            },
        }
        for summary in summaries
    ]
    ignored = [
        {name: value for name, value in vars(note).items() if value is not None} for note in recording.ignored
    ]
    if arguments.json:
        print(json.dumps({"format": recording.format, "streams": streams, "ignored": ignored}, indent=2))
        return
    lines = [f"{recording.path}: {recording.format}, {_counted(len(streams), 'stream')}"]
    for stream in streams:
        lines += ["", *_describe(stream)]
    lines += ["", "Not channels:"] if ignored else []
    notes = sorted(recording.ignored, key=lambda note: (note.count is not None, note.reason))
    for reason, alike in groupby(notes, lambda note: note.reason):
        names = [note.name if note.count is None else f"{note.name} ({note.count:,})" for note in alike]
        lines.append(f"  {', '.join(names)}: {reason}")
    sys.stdout.buffer.write("".join(printable(line) + "\n" for line in lines).encode())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe(stream: dict[str, Any]) -> list[str]:
    timed, rate = stream["first_time"] is not None, stream["rate"]
    if rate is None:
        pace = "at irregular times" if timed else "at a rate that the file does not state (see --rate)"
    else:
        pace = f"at {rate:g} Hz" if rate >= 1 else f"every {1 / rate:g} s"
    facts = [f"{_counted(stream['frames'], 'frame')} {pace}"]
    facts += [f"over {stream['last_time'] - stream['first_time']:,.1f} s"] if timed else []
    counts = {"lost frame": stream["lost"], "break": stream["breaks"], "marker": stream["markers"]}
    facts += [_counted(count, noun) for noun, count in counts.items() if count]
    title = f"{stream['name']}: " if stream["name"] else ""
    return [
        title + ", ".join(facts),
        f"  {_counted(len(stream['channels']), 'channel')}: {', '.join(stream['channels'])}",
    ]
