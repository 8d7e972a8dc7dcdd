"""XDF, the recordings of Lab Streaming Layer, through pyxdf: a table for each stream of numbers.

pyxdf puts all streams on one clock. It would hold every frame in memory, so they go to a scratch file.
"""

import logging
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyxdf

from streamsax.core.errors import InputError
from streamsax.sources.table import BATCH_BYTES, Batch, Notes, Table, Want, column_names
from streamsax.sources.timing import dropouts, is_markers, marker_label, nearest_frames


class _Complaints(logging.Handler):
    def __init__(self, notes: Notes) -> None:
        super().__init__(logging.ERROR)
        self._notes = notes

    def emit(self, record: logging.LogRecord) -> None:
        self._notes.add("damaged chunks", "the file is truncated or damaged")


def tables(path: Path, notes: Notes) -> list[Table]:
    spills: dict[int, tuple[IO[bytes], Any]] = {}

    def spill(values: Any, stamps: Any, header: Any, number: int) -> tuple[Any, Any, Any]:
        if _holds_markers(header["info"]):
            return values, stamps, header
        if number not in spills:
            spills[number] = (tempfile.TemporaryFile(), values.dtype)  # noqa: SIM115
        spills[number][0].write(values.tobytes())
        return np.empty((len(values), 0)), stamps, header

    with ExitStack() as stack:
        logger, complaints = logging.getLogger("pyxdf"), _Complaints(notes)
        logger.addHandler(complaints)
        stack.callback(logger.removeHandler, complaints)
        try:
            streams, _ = pyxdf.load_xdf(path, on_chunk=spill, dejitter_timestamps=False)
        except Exception as error:  # pyxdf raises whatever a damaged file leads to.
            raise InputError(f"it is truncated, damaged or not XDF: {error}") from None
    if any("footer" not in stream for stream in streams):
        notes.add("the end", "the file is truncated: the recording was not closed")
    markers = [
        (float(time), label)
        for stream in streams
        if _holds_markers(stream["info"])
        for time, cells in zip(stream["time_stamps"], stream["time_series"], strict=False)
        if (label := marker_label(cells))
    ]
    found = []
    names = column_names(_field(stream["info"], "name") for stream in streams)
    for name, stream in zip(names, streams, strict=True):
        if stream["info"]["stream_id"] in spills and len(stream["time_stamps"]):
            found.append(_table(name, stream, *spills[stream["info"]["stream_id"]], sorted(markers)))
        else:
            notes.add(name, "events, sent as markers" if _holds_markers(stream["info"]) else "empty", None)
    if not found:
        raise InputError("it is truncated, or holds no stream of numbers")
    return found


def _field(node: Any, *path: str) -> Any:
    for name in path:
        node = node[name][0] if isinstance(node, dict) and node.get(name) else None
    return node


def _holds_markers(info: Any) -> bool:
    return is_markers(_field(info, "type") or "", _field(info, "channel_format"))


def _table(name: str, stream: Any, spill: IO[bytes], dtype: Any, markers: list[tuple[float, str]]) -> Table:
    info, times = stream["info"], stream["time_stamps"]
    width, rate = int(_field(info, "channel_count")), float(_field(info, "nominal_srate")) or None
    described = _field(info, "desc", "channels")
    labels = (
        [_field(channel, "label") for channel in described.get("channel", [])]
        if isinstance(described, dict)
        else []
    )
    channels = column_names(labels if len(labels) == width else [None] * width)
    frames = nearest_frames(times, np.array([time for time, _ in markers])).tolist()
    marks = [(frame, label, time) for frame, (time, label) in zip(frames, markers, strict=True)]
    breaks = [(frame, "dropout") for frame in dropouts(times, times[0], rate)]
    step = max(1, BATCH_BYTES // 8 // width)

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        for first in range(0, len(times), step):
            rows = min(step, len(times) - first)
            spill.seek(first * width * dtype.itemsize)
            values = np.frombuffer(spill.read(rows * width * dtype.itemsize), dtype).reshape(rows, width)
            yield Batch(
                rows,
                dict(zip(channels, np.ascontiguousarray(values.T, np.float64), strict=True)),
                (first + rows) / len(times),
                times[first : first + rows],
                [(at - first, label, time) for at, label, time in marks if first <= at < first + rows],
                [(at - first, reason) for at, reason in breaks if first <= at < first + rows],
            )

    table = Table(next(batches({})), batches, name, rate)
    weakref.finalize(batches, spill.close)
    return table
