"""What ``streamsax discords`` and ``streamsax motifs`` share: each searches every channel of a recording."""

import argparse
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.cli.picture import MAX_PANELS, ImageFile, add_plot
from streamsax.cli.reading import add_source, open_source, reporting, tell
from streamsax.cli.terminal import printable
from streamsax.core import checks
from streamsax.core.arrays import Floats
from streamsax.core.clock import find_resets
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import checked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from streamsax.sources.recording import Recording

DEFAULT_WINDOW = 100


@dataclass
class Series:
    """One channel. A missing sample stands at each loss or clock reset, so that no window spans it."""

    stream: str
    channel: str
    rate: float | None
    samples: Floats
    frames: Floats
    """The number of each sample's frame in the file."""
    times: Floats

    @property
    def name(self) -> str:
        return printable(f"{self.stream} {self.channel}".strip())


def configure(parser: argparse.ArgumentParser, what: str) -> None:
    add_source(parser)
    parser.add_argument(
        "--window",
        default=DEFAULT_WINDOW,
        help=f"frames in a window, or a duration (default {DEFAULT_WINDOW})",
    )
    parser.add_argument("-k", "--k", default=3, help=f"how many {what} to find in each channel (default 3)")
    parser.add_argument("--rate", metavar="HZ", help="frames a second")
    parser.add_argument("--missing", metavar="X", help="values that stand for no reading, such as -200")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_plot(parser)


def run(arguments: argparse.Namespace, what: str) -> None:
    """``what`` names both the search in `streamsax` and its picture in `streamsax.plot`."""
    import streamsax

    window = checked("window", checks.count_or_duration(10**9), arguments.window)
    k = checked("k", checks.count(1, 10**9), arguments.k)
    missing = checked("missing", checks.optional(checks.numbers), arguments.missing) or ()
    image = None if arguments.plot is None else ImageFile(arguments.plot)
    recording = open_source(arguments)
    with reporting(recording):
        channels = list(_channels(recording, missing))
    if image and len(channels) > MAX_PANELS:
        raise InputError(
            f"a plot holds {MAX_PANELS} channels, not {len(channels)}: choose some with --columns"
        )
    windows = [_in_frames(window, series) for series in channels]
    if all(2 * size > len(series.samples) for size, series in zip(windows, channels, strict=True)):
        longest = max(len(series.samples) for series in channels)
        raise SettingError(f"window must be at most half of the {longest} frames, not {window}")
    rows, results = [], []
    for size, series in zip(windows, channels, strict=True):
        found = getattr(streamsax, what)(series.samples, size, k) if 2 * size <= len(series.samples) else []
        if not found:
            tell(f"{series.name} has no {what} with a window of {size} frames")
        rows += [_row(series, rank, size, one._asdict()) for rank, one in enumerate(found, 1)]
        results.append((series, found, size))
    _print(rows, arguments.json)
    if image:
        image.save(_figure(what, results))


def _channels(recording: "Recording", missing: tuple[float, ...]) -> Iterator[Series]:
    from streamsax.sources.pieces import Break, Frames, Loss

    tables: dict[Any, list[Floats]] = {}
    counts: dict[Any, int] = {}
    for piece in recording:
        stream, done = piece.stream, counts.get(piece.stream, 0)
        if isinstance(piece, Frames):
            counts[stream] = done + len(piece.values)
            times = np.full(len(piece.values), np.nan) if piece.times is None else piece.times
            values = np.where(np.isin(piece.values, missing), np.nan, piece.values)
            tables.setdefault(stream, []).append(np.c_[np.arange(done, counts[stream]), times, values])
        elif isinstance(piece, Loss | Break) and done:
            tables[stream].append(np.full((1, 2 + len(stream.channels)), np.nan))
    for stream, parts in tables.items():
        table = np.concatenate(parts)
        resets, _ = find_resets(table[:, 1], -math.inf)
        frames, times, *columns = np.insert(table, resets, np.nan, axis=0).T
        for channel, samples in zip(stream.channels, columns, strict=True):
            yield Series(stream.name, channel, stream.rate, samples, frames, times)


def _in_frames(window: int | checks.Seconds, series: Series) -> int:
    if not isinstance(window, checks.Seconds):
        return window
    if not series.rate:
        raise SettingError("window as a duration needs --rate, the frames a second")
    return round(window * series.rate)


def _row(series: Series, rank: int, window: int, found: dict[str, Any]) -> dict[str, Any]:
    row = {"stream": series.stream, "channel": series.channel, "rank": rank, "window": window}
    for place, its_time in (("start", "time"), ("other", "other_time")):
        if place in found:
            row[place], time = int(series.frames[found[place]]), float(series.times[found[place]])
            row[its_time] = None if math.isnan(time) else time
    return {**row, "distance": found["distance"]}


def _print(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json or not rows:
        print("".join(json.dumps(row) + "\n" for row in rows), end="")
        return

    def cell(name: str, value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.6f}" if name == "distance" else f"{value:.3f}"
        return printable("" if value is None else str(value))

    columns = [[name, *(cell(name, row[name]) for row in rows)] for name in rows[0] if name != "window"]
    padded = [np.strings.rjust(cells, max(map(len, cells))) for cells in columns if any(cells[1:])]
    print("\n".join("  ".join(line) for line in zip(*padded, strict=True)))


def _figure(what: str, results: list[tuple[Series, Any, int]]) -> "Figure":
    from streamsax import plot
    from streamsax.plot import canvas

    figure = canvas.new_figure(1 + 2.4 * len(results))
    axes = figure.subplots(len(results), squeeze=False)[:, 0]
    for ax, (series, found, window) in zip(axes, results, strict=True):
        getattr(plot, what)(series.samples, found, window, ax)
        ax.set_title(f"{canvas.plain(series.name)}: {what}, window {window}", loc="left")
    return figure
