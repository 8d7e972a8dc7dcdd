"""Every setting, declared once: keywords, command options and URL parameters all come from here."""

import difflib
import json
import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from streamsax.core import checks
from streamsax.core.alphabet import MAX_LETTERS
from streamsax.core.checks import Check, Seconds, optional
from streamsax.core.errors import SettingError

MAX_SEGMENT = 10**7
MAX_MEMORY = 10**9
MAX_WINDOW = 2**18
MAX_LENGTH = 64
DEFAULT_WINDOW = 32
DEFAULT_LENGTH = 4
MAX_PATTERN_CHANNELS = 256

_hertz = optional(checks.between(1e-9, 1e9))


def _setting(default: Any, check: Check, group: str, summary: str) -> Any:
    return field(default=default, metadata={"check": check, "group": group, "summary": summary})


@dataclass(frozen=True, slots=True, eq=False)
class Settings:
    """A stream's checked settings. Make one with `Settings.of`."""

    channels: tuple[str, ...] = _setting(("0",), checks.channels, "signal", "a count, or names")
    rate: float | None = _setting(None, _hertz, "signal", "frames a second")

    segment: int | Seconds = _setting(
        8, checks.count_or_duration(MAX_SEGMENT), "symbols", "frames a symbol, or a duration such as 60s"
    )
    alphabet: int = _setting(8, checks.count(2, 255), "symbols", "how many symbols, 2 to 255")
    cuts: str | tuple[tuple[float, ...], ...] = _setting(
        "quantile", checks.cuts, "symbols", "quantile, gaussian, or the cuts themselves"
    )
    memory: int | Seconds | None = _setting(
        4096,
        optional(checks.count_or_duration(MAX_MEMORY)),
        "symbols",
        "recent segments that the cuts describe, a duration, or none for all",
    )
    freeze_after: int | Seconds | None = _setting(
        None,
        optional(checks.count_or_duration(MAX_MEMORY)),
        "symbols",
        "stop moving the cuts after this many segments, or this long",
    )
    noise_floor: float = _setting(
        0.0, checks.between(0, 1e300), "symbols", "means this close to the middle cut get the middle symbol"
    )

    missing: tuple[float, ...] | None = _setting(
        None, optional(checks.numbers), "conditioning", "values that stand for no reading, such as -200"
    )
    difference: bool = _setting(False, checks.switch, "conditioning", "use a cumulative meter's increases")
    highpass: float | None = _setting(None, _hertz, "conditioning", "remove drift below this many Hz")
    lowpass: float | None = _setting(None, _hertz, "conditioning", "remove noise above this many Hz")
    notch: tuple[float, ...] | None = _setting(
        None, optional(checks.numbers), "conditioning", "remove mains hum at these Hz, such as 50 or 60,120"
    )
    clip: tuple[float, float] | None = _setting(
        None,
        optional(checks.limits),
        "conditioning",
        "limit filtered samples to plus or minus this, or LOW,HIGH",
    )
    band: tuple[float, float] | None = _setting(
        None, optional(checks.band), "conditioning", "use the envelope of a band, such as 8-12 or alpha"
    )

    hold: Seconds | None = _setting(
        None, optional(checks.duration), "timing", "how long a reading stands; one segment unless given"
    )
    lateness: Seconds = _setting(
        Seconds(0), checks.duration, "timing", "how long a segment waits for readings that come out of order"
    )

    window: int | Seconds | None = _setting(
        None,
        optional(checks.count_or_duration(MAX_WINDOW)),
        "patterns",
        f"frames, or a duration, in each window of words, motifs and drift (default {DEFAULT_WINDOW})",
    )
    length: int | None = _setting(
        None,
        optional(checks.count(1, MAX_LENGTH)),
        "patterns",
        f"symbols in a word (default {DEFAULT_LENGTH})",
    )
    step: int = _setting(1, checks.count(1, MAX_WINDOW), "patterns", "frames from one word to the next")
    reduce: str = _setting(
        "exact",
        checks.one_of("none", "exact", "mindist"),
        "patterns",
        "which repeats of a word to drop: none, exact or mindist",
    )
    words: bool = _setting(
        False, checks.switch, "patterns", "report words; so does a window or length, without motifs or drift"
    )
    motifs: bool = _setting(False, checks.switch, "patterns", "count the commonest recent words")
    drift: bool = _setting(False, checks.switch, "patterns", "report lasting changes of level or spread")
    anomalies: bool = _setting(False, checks.switch, "patterns", "report frames that are unlike the past")
    threshold: float = _setting(
        0.5, checks.between(0.01, 0.99), "patterns", "the score that makes an anomaly, between 0 and 1"
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Settings":
        """Check settings, given as values or as text, each by itself and then against each other."""
        values = check_each(given)
        if isinstance(values.get("cuts"), tuple):
            values.setdefault("alphabet", check_setting("alphabet", len(values["cuts"][0]) + 1))
        settings = cls(**values)
        settings._check_cuts()
        settings._check_filters()
        settings._check_timing()
        settings._check_patterns()
        return settings

    @property
    def timed(self) -> bool:
        """Whether segments are spans of time, and not counts of frames."""
        return isinstance(self.segment, Seconds)

    def in_segments(self, name: str) -> int | None:
        """A setting that may be a duration, such as ``memory``, as a count of segments."""
        value: int | Seconds | None = getattr(self, name)
        if not isinstance(value, Seconds):
            return None if value is None else int(value)
        span = self.segment if self.timed else self.segment / self._rate_for(f"{name} as a duration")
        return min(MAX_MEMORY, max(1, math.ceil(value / span - 1e-9)))

    @property
    def emits_words(self) -> bool:
        return self.words or (bool(self.window or self.length) and not (self.motifs or self.drift))

    @property
    def window_samples(self) -> int:
        """The window in frames or, where segments are timed, in segments."""
        if not isinstance(self.window, Seconds):
            return int(self.window or max(DEFAULT_WINDOW, self.length or 0))
        each = self.segment if self.timed else 1 / self._rate_for("window as a duration")
        return max(1, round(self.window / each))

    @property
    def word_length(self) -> int:
        return self.length or min(DEFAULT_LENGTH, self.window_samples)

    def changed(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as JSON values that `of` takes back."""
        return {
            name: str(value) if isinstance(value, Seconds) else value
            for name, declared in DECLARED.items()
            if (value := getattr(self, name)) is not declared.default and not same(value, declared.default)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self.changed() == other.changed()

    def __hash__(self) -> int:
        return hash((self.channels, self.segment, self.alphabet, self.cuts))

    def _rate_for(self, what: str) -> float:
        if self.rate is None:
            raise SettingError(f"{what} needs rate, the frames a second")
        return self.rate

    def _check_cuts(self) -> None:
        if isinstance(self.cuts, str):
            return
        rows, width = len(self.cuts), len(self.cuts[0])
        if width != self.alphabet - 1:
            raise SettingError(f"cuts has {width} values a row, but alphabet {self.alphabet} needs one fewer")
        if rows not in (1, len(self.channels)):
            raise SettingError(f"cuts has {rows} rows, but there are {len(self.channels)} channels")

    def _check_filters(self) -> None:
        for name in ("highpass", "lowpass", "notch", "band"):
            value = getattr(self, name)
            for hertz in () if value is None else value if isinstance(value, tuple) else (value,):
                rate = self._rate_for(name)
                if not rate * 1e-6 <= hertz < rate / 2:
                    raise SettingError(
                        f"{name} must be from {rate * 1e-6:g} Hz to below half the rate, {rate / 2:g} Hz, "
                        f"not {hertz:g}"
                    )
        if self.highpass and self.lowpass and self.highpass >= self.lowpass:
            raise SettingError(f"highpass ({self.highpass:g} Hz) must be below lowpass ({self.lowpass:g} Hz)")

    def _check_timing(self) -> None:
        self.in_segments("memory")
        self.in_segments("freeze_after")
        if not self.timed and (self.hold is not None or self.lateness):
            name = "lateness" if self.hold is None else "hold"
            raise SettingError(f"{name} needs a duration as segment, such as 60s")
        if self.hold is not None and not 0 < self.hold <= 10_000 * self.segment:
            raise SettingError(f"hold must be above 0 and at most 10,000 segments, not {self.hold}")

    def _check_patterns(self) -> None:
        count, spells = len(self.channels), self.emits_words or self.motifs
        if self.window_samples * (count if spells else 1) > MAX_WINDOW:
            raise SettingError(f"window times channels must be at most {MAX_WINDOW:,} samples")
        if self.word_length > self.window_samples:
            raise SettingError(f"length must be at most the window, {self.window_samples}, not {self.length}")
        if spells and self.alphabet > MAX_LETTERS:
            raise SettingError(f"a stream's words are letters, so alphabet must be at most {MAX_LETTERS}")
        if not spells and (self.length or self.step != 1 or self.reduce != "exact"):
            raise SettingError("length, step and reduce need words or motifs")
        if not self.anomalies and self.threshold != 0.5:
            raise SettingError("threshold needs anomalies")
        if (self.anomalies or self.drift or self.motifs) and count > MAX_PATTERN_CHANNELS:
            raise SettingError(
                f"anomalies, drift and motifs serve up to {MAX_PATTERN_CHANNELS} channels, not {count}"
            )


DECLARED = {declared.name: declared for declared in fields(Settings)}


def check_setting(name: str, value: Any) -> Any:
    """One setting in its canonical form."""
    if name not in DECLARED:
        near = difflib.get_close_matches(name[:40], DECLARED, 1)
        raise SettingError(f"unknown setting {name[:40]!r}" + (f": did you mean {near[0]}?" if near else ""))
    return checked(name, DECLARED[name].metadata["check"], value)


def check_each(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check settings one by one, for when the rest, such as the channels, are not known yet."""
    return {name: check_setting(name, value) for name, value in given.items()}


def checked(name: str, check: Check, value: Any) -> Any:
    """Apply a check to any named argument, with an error that names it."""
    try:
        return check(value)
    except ValueError as wanted:
        raise SettingError(f"{name} must be {wanted}, not {reprlib.repr(value)}") from None


def same(one: Any, other: Any) -> bool:
    """Whether two canonical values agree: 8 frames are not 8 seconds."""
    return bool(one == other) and isinstance(one, Seconds) == isinstance(other, Seconds)


def as_text(value: Any) -> str:
    """A canonical value as the text of an option or a URL parameter."""
    return json.dumps(value, separators=(",", ":")) if isinstance(value, tuple) else str(value)
