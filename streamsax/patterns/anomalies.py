"""A stream's step that reports the frames whose `Surprise` reaches the threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streamsax.core.events import Event
from streamsax.core.settings import Settings
from streamsax.patterns.steps import Run
from streamsax.patterns.surprise import Surprise


@dataclass(slots=True)
class Anomaly(Event):
    """What led up to frame ``start`` of a channel is unlike its past."""

    type = "anomaly"
    start: int
    time: float | None
    channel: str
    score: float


class Anomalies:
    def __init__(self, settings: Settings) -> None:
        self._names = settings.channels
        self._surprise = Surprise(len(self._names), settings.threshold)

    def push(self, run: Run) -> list[Event]:
        scores = self._surprise.push(run.samples)
        rows, channels = np.nonzero(scores >= self._surprise.threshold)
        return [
            Anomaly(*run.locate(row), self._names[channel], float(scores[row, channel]))
            for row, channel in zip(rows.tolist(), channels.tolist(), strict=True)
        ]

    def interrupt(self) -> list[Event]:
        """The past is kept, and a missing frame stops any word from spanning the gap."""
        self._surprise.push(np.full(len(self._names), np.nan))
        return []

    def flush(self) -> list[Event]:
        return []

    def save(self) -> Any:
        return self._surprise.save()

    def load(self, saved: Any) -> None:
        self._surprise.load(saved)
