"""A live Lab Streaming Layer stream as a table, with the markers that other programs send beside it.

All stamps are put on this machine's clock, as seconds since 1970.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

import numpy as np
import pylsl
from pylsl import util

from streamsax.core.arrays import Floats
from streamsax.core.errors import InputError, ServiceError
from streamsax.sources.table import Batch, Notes, Table, Want, column_names
from streamsax.sources.timing import DROPOUT_SECONDS, dropouts, is_markers, marker_label, nearest_frames

SEARCH_SECONDS = 15.0
_ANSWER_SECONDS = 5.0
_POLL_SECONDS = 0.01
_REMEMBERED_FRAMES = 1 << 16
_MAX_WAITING_MARKERS = 10_000
_FAILURES = (util.LostError, util.TimeoutError)


def tables(name: str, markers: str | None, notes: Notes) -> list[Table]:
    """``name`` is a stream's name, or else its type. ``markers`` is a wildcard, or None for all."""
    listener = _Listener(name, markers or "*", notes)
    rest = listener.batches()
    first = next(batch for batch in rest if batch.rows)

    def batches(wants: Mapping[str, Want]) -> Iterator[Batch]:
        return chain([first], rest)

    return [Table(first, batches, listener.name, listener.rate)]


def epoch_offset() -> float:
    """What turns LSL's clock, which counts from when the machine started, into seconds since 1970."""
    return float(time.time() - pylsl.local_clock())


def _holds_markers(info: Any) -> bool:
    return is_markers(info.type(), "string" if info.channel_format() == pylsl.cf_string else "")


def _open(info: Any) -> Any:
    inlet = pylsl.StreamInlet(info, processing_flags=pylsl.proc_clocksync)
    inlet.open_stream(_ANSWER_SECONDS)
    inlet.time_correction(_ANSWER_SECONDS)
    return inlet


def _channels(info: Any) -> list[str]:
    labels, node = [], info.desc().child("channels").child("channel")
    while not node.empty():
        labels.append(node.child_value("label"))
        node = node.next_sibling("channel")
    return column_names(labels if len(labels) == info.channel_count() else [None] * info.channel_count())


class _Listener:
    def __init__(self, wanted: str, markers: str, notes: Notes) -> None:
        self._resolver = pylsl.ContinuousResolver(forget_after=2.0)
        self._offset, self._marker_names, self._notes = epoch_offset(), markers, notes
        self._marker_inlets: dict[str, Any] = {}
        self._waiting: list[tuple[float, str]] = []
        self._recent = np.empty(0)
        info = self._search(wanted)
        self.name, self.rate = info.name(), info.nominal_srate() or None
        self._host, self._uid = info.hostname(), info.uid()
        try:
            self._inlet = _open(info)
            self._channels = _channels(self._inlet.info(_ANSWER_SECONDS))
        except _FAILURES:
            raise ServiceError(
                f"LSL stream {self.name!r} does not answer: a firewall may be in the way"
            ) from None

    def _search(self, wanted: str) -> Any:
        began = time.monotonic()
        while True:
            time.sleep(0.2)
            seen = self._resolver.results()
            found = [info for info in seen if info.name() == wanted]
            if not found and time.monotonic() - began > 1:
                found = [info for info in seen if info.type().lower() == wanted.lower()]
            signals = [info for info in found if not _holds_markers(info)]
            if len({(info.name(), info.hostname()) for info in signals}) > 1:
                raise InputError(f"several LSL streams match: {_listed(signals)}")
            if signals:
                self._follow_markers(seen)
                return max(signals, key=lambda info: info.created_at())
            if found and time.monotonic() - began > 2:
                raise InputError("it is a stream of markers: name the signal, and its markers come with it")
            if time.monotonic() - began > SEARCH_SECONDS:
                raise InputError(
                    f"no LSL stream has that name or type. On this network: {_listed(seen) or 'none'}"
                )

    def batches(self) -> Iterator[Batch]:
        looked = heard = time.monotonic()
        replaced = False
        while True:
            values, stamps = self._pull(self._inlet)
            now = time.monotonic()
            if now - looked > 0.25:
                looked, seen = now, self._resolver.results()
                self._follow_markers(seen)
                if not stamps and now - heard > DROPOUT_SECONDS:
                    replaced |= self._follow_restart(seen)
            self._pull_markers()
            if stamps:
                yield self._batch(np.array(values, np.float64), self._times(stamps), replaced)
                heard, replaced = now, False
            else:
                yield Batch(0, {}, marks=self._marks(self._recent, len(self._recent)))
                time.sleep(_POLL_SECONDS)

    @staticmethod
    def _pull(inlet: Any) -> tuple[list[Any], list[float]]:
        try:
            values, stamps = inlet.pull_chunk()
        except (*_FAILURES, UnicodeDecodeError):
            return [], []
        return values, stamps

    def _times(self, stamps: list[float]) -> Floats:
        times = np.array(stamps)
        # Some drivers, such as muse-lsl, stamp with the time since 1970 already.
        return np.where(times > 1e9, times, times + self._offset)

    def _follow_restart(self, seen: list[Any]) -> bool:
        """liblsl finds a stream again only if it comes back with the same source id."""
        for info in seen:
            if (info.name(), info.hostname()) == (self.name, self._host) and info.uid() != self._uid:
                with suppress(*_FAILURES):
                    if _holds_markers(info) or self._inlet.info(0.0).uid() == info.uid():
                        continue
                with suppress(*_FAILURES):
                    inlet = _open(info)
                    shape = _channels(inlet.info(_ANSWER_SECONDS)), info.nominal_srate() or None
                    if shape != (self._channels, self.rate):
                        raise InputError("the stream came back with other channels or another rate")
                    self._inlet, self._uid = inlet, info.uid()
                    return True
        return False

    def _follow_markers(self, seen: list[Any]) -> None:
        live = {
            info.uid(): info
            for info in seen
            if _holds_markers(info) and fnmatchcase(info.name(), self._marker_names)
        }
        for uid in live.keys() - self._marker_inlets.keys():
            with suppress(*_FAILURES):
                # Not recovered by liblsl, or a restarted stream would be heard twice.
                inlet = pylsl.StreamInlet(live[uid], recover=False, processing_flags=pylsl.proc_clocksync)
                inlet.open_stream(1.0)
                self._marker_inlets[uid] = inlet

    def _pull_markers(self) -> None:
        for uid, inlet in list(self._marker_inlets.items()):
            try:
                values, stamps = inlet.pull_chunk()
            except util.LostError:
                del self._marker_inlets[uid]
            except (util.TimeoutError, UnicodeDecodeError):
                self._notes.add("unreadable markers", "their stream did not answer, or they are not UTF-8")
            else:
                self._waiting += zip(self._times(stamps).tolist(), map(marker_label, values), strict=True)
        if (excess := len(self._waiting) - _MAX_WAITING_MARKERS) > 0:
            self._notes.add("markers with no frame", "they came while the stream was silent", excess)
            del self._waiting[:excess]

    def _marks(self, known: Floats, earlier: int) -> list[tuple[int, str, float | None]]:
        """A marker waits for the frames around it. One that comes late goes back to its frame."""
        newest = known[-1] if len(known) else -np.inf
        due = sorted(marker for marker in self._waiting if marker[0] <= newest and marker[1])
        self._waiting = [marker for marker in self._waiting if marker[0] > newest]
        rows = (nearest_frames(known, np.array([at for at, _ in due])) - earlier).tolist() if due else []
        return [(row, label, at) for row, (at, label) in zip(rows, due, strict=True)]

    def _batch(self, values: Floats, times: Floats, replaced: bool) -> Batch:
        earlier = len(self._recent)
        silences = dropouts(times, self._recent[-1] if earlier else times[0], self.rate)
        known = np.concatenate([self._recent, times])
        self._recent = known[-_REMEMBERED_FRAMES:]
        return Batch(
            len(times),
            dict(zip(self._channels, values.T, strict=True)),
            times=times,
            marks=self._marks(known, earlier),
            breaks=[(row, "dropout") for row in sorted({*silences, *[0] * (replaced and earlier > 0)})],
        )


def _listed(infos: list[Any]) -> str:
    return ", ".join(f"{info.name()!r} ({info.type()}, on {info.hostname()})" for info in infos[:20])
