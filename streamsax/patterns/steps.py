"""The optional steps that follow the symbolizer in a stream. Each is loaded when it is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from streamsax.core.arrays import Bytes, Floats
from streamsax.core.errors import SettingError
from streamsax.core.events import Event
from streamsax.core.settings import Settings

# Samples that take each step about 20 ms at worst.
_WORD_SAMPLES = 4096
_ANOMALY_SAMPLES = 32768


@dataclass(slots=True)
class Run:
    """The next stretch of a stream, as its steps see it."""

    samples: Floats
    """Conditioned frames or, where segments are timed, segment means: evenly spaced either way."""
    symbols: Bytes
    """Of the segments that these samples finish."""
    means: Floats
    locate: Callable[[int], tuple[int, int, float | None]]
    """The ``seq``, ``start`` and ``time`` of a sample, by its row. A negative row counts back, as far as
    the last gap. It is valid during this call only."""


class Step(Protocol):
    def push(self, run: Run) -> list[Event]: ...

    def interrupt(self) -> list[Event]:
        """A gap: what comes next does not follow on from what came before."""

    def flush(self) -> list[Event]:
        """The source has ended: report whatever waits for later frames."""

    def save(self) -> Any: ...

    def load(self, saved: Any) -> None: ...


def steps_for(settings: Settings) -> list[Step]:
    steps: list[Step] = []
    if settings.emits_words or settings.motifs:
        from streamsax.patterns.spelling import Spelling

        steps.append(Spelling(settings))
    if settings.anomalies:
        from streamsax.patterns.anomalies import Anomalies

        steps.append(Anomalies(settings))
    if settings.drift:
        from streamsax.patterns.drift import Drifts

        steps.append(Drifts(settings))
    return steps


def top_words(steps: Sequence[Step], k: int) -> dict[str, list[dict[str, Any]]]:
    for step in steps:
        if frequent := getattr(step, "frequent", None):
            return dict(frequent.top(k))
    raise SettingError("this stream does not count its words: turn on the setting motifs")


def warm_up() -> None:
    """Compile and import all that steps need, so that a stream's first frames do not wait for it."""
    steps_for(Settings.of({"motifs": True, "anomalies": True, "drift": True}))


def frames_per_push(settings: Settings) -> int | None:
    """How many frames to push at a time so that steps hold up a shared thread only briefly, if it matters."""
    limits = [_ANOMALY_SAMPLES] * settings.anomalies
    limits += [_WORD_SAMPLES * settings.step] * (settings.emits_words or settings.motifs)
    limits += [_WORD_SAMPLES * settings.window_samples] * settings.drift
    return max(1, min(limits) // len(settings.channels)) if limits else None
