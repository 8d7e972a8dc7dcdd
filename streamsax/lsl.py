"""Symbols out to Lab Streaming Layer, to be recorded beside the signal or to drive an experiment."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pylsl

from streamsax.core import checks
from streamsax.core.alphabet import MISSING
from streamsax.sources.lsl import epoch_offset

TYPE = "Symbols"
_RECENT_SECONDS = 3600


class Outlet:
    """One stream's symbols: a channel for each of its channels, and a sample for each segment."""

    def __init__(self, description: Mapping[str, Any], suffix: str = "-symbols") -> None:
        """``description`` is the wire's ``stream`` message."""
        self.shape = shape_of(description)
        channels, segment, rate, alphabet = self.shape
        self._period = (
            float(checks.duration(segment)) if isinstance(segment, str) else segment / rate if rate else 0.0
        )
        self.name = description["stream"] + suffix
        pace = 1 / self._period if self._period else pylsl.IRREGULAR_RATE
        info = pylsl.StreamInfo(self.name, TYPE, len(channels), pace, "int16", f"streamsax:{self.name}")
        info.set_channel_labels(channels)
        facts = info.desc().append_child("streamsax")
        for name, value in {"segment": segment, "alphabet": alphabet, "missing": MISSING}.items():
            facts.append_child_value(name, str(value))
        self._outlet, self._offset = pylsl.StreamOutlet(info), epoch_offset()

    def push(self, message: Mapping[str, Any]) -> None:
        """A ``symbols`` message. Each is stamped with its segment's start, or now if that is long past."""
        now = pylsl.local_clock()
        first = (message["time"] or 0) - self._offset
        first = first if abs(first - now) < _RECENT_SECONDS else now - self._period * len(message["symbols"])
        rows = np.nan_to_num(np.array(message["symbols"], np.float64), nan=MISSING).astype(np.int16)
        for at, row in enumerate(rows.tolist()):
            self._outlet.push_sample(row, first + at * self._period)


def shape_of(description: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(description[name] for name in ("channels", "segment", "rate", "alphabet"))


def relay(messages: Iterable[Mapping[str, Any]], suffix: str = "-symbols") -> None:
    """Offer each stream of a subscription as an LSL stream, for as long as the messages last."""
    outlets: dict[str, Outlet] = {}
    for message in messages:
        known = outlets.get(message.get("stream", ""))
        if message["type"] == "stream" and (known is None or known.shape != shape_of(message)):
            outlets[message["stream"]] = Outlet(message, suffix)
        elif message["type"] == "symbols" and known:
            known.push(message)
