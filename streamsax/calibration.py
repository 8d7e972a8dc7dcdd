"""Cuts fitted on a baseline recording, so that a symbol means the same in every later one."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsax.core.alphabet import normal_cuts
from streamsax.core.checks import Seconds
from streamsax.core.errors import InputError, SettingError, StateError
from streamsax.core.events import Event, Symbols
from streamsax.core.settings import DECLARED, Settings, as_text, check_each, check_setting, same

if TYPE_CHECKING:
    from streamsax.stream import Stream

FORMAT, VERSION = "streamsax calibration", 1
MAX_FILE_BYTES = 64 << 20
RATE_TOLERANCE = 0.01

# The settings that shape a segment's mean: under others, the cuts would judge a different quantity.
_CONDITIONING = [name for name, declared in DECLARED.items() if declared.metadata["group"] == "conditioning"]
HELD = ("rate", "segment", "alphabet", "hold", *_CONDITIONING)


@dataclass(frozen=True)
class Calibration:
    """Each channel's cuts, and the settings under which they hold. Make one with `calibrate` or `load`."""

    settings: Settings
    segments: int
    """How many segments the baseline had."""

    @property
    def cuts(self) -> dict[str, tuple[float, ...]]:
        return dict(zip(self.settings.channels, self.settings.cuts, strict=True))  # type: ignore[arg-type]

    def settings_for(self, channels: Sequence[str], given: Mapping[str, Any] | None = None) -> Settings:
        """The settings of a stream with these channels. A mismatch raises `SettingError`, with its cause."""
        return Settings.of(self.keywords_for(channels, given))

    def keywords_for(self, channels: Sequence[str], given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The same as keywords, for `Stream` or a producer. The channels may be fewer, and in any order."""
        given, names, cuts = check_each(given or {}), check_setting("channels", channels), self.cuts
        electrodes = {_electrode(name): row for name, row in cuts.items()}
        if unknown := [name for name in names if _electrode(name) not in electrodes]:
            raise SettingError(
                f"the calibration has no channel {_listed(unknown)}: it has {_listed(list(cuts))}"
            )
        rows = tuple(cuts.get(name, electrodes[_electrode(name)]) for name in names)
        if given.get("cuts", rows) != rows or given.get("freeze_after") is not None:
            raise SettingError("the calibration gives the cuts, so cuts and freeze_after cannot be set too")
        held = {name: getattr(self.settings, name) for name in HELD}
        if held["rate"] is None or (self.settings.timed and given.get("rate") and not self._is_filtered()):
            del held["rate"]
        for name, value in held.items():
            if name in given and not _agree(name, given[name], value):
                raise SettingError(
                    f"{name} is {_shown(given[name])} here, but {_shown(value)} in the calibration"
                )
        return {**given, **held, "channels": names, "cuts": rows}

    def _is_filtered(self) -> bool:
        return any(getattr(self.settings, name) for name in ("highpass", "lowpass", "notch", "band"))

    def stream(self, channels: Sequence[str] | None = None, **settings: Any) -> "Stream":
        """A stream that uses these cuts."""
        from streamsax.stream import Stream

        return Stream.of(
            self.settings_for(self.settings.channels if channels is None else channels, settings)
        )

    def to_json(self) -> str:
        """The text of the file: a setting a line, then a channel a line."""
        held = {name: getattr(self.settings, name) for name in HELD}
        parts: dict[str, dict[str, Any]] = {
            "settings": {
                name: str(value) if isinstance(value, Seconds) else value for name, value in held.items()
            },
            "cuts": self.cuts,
        }
        lines = [f'  "format": "{FORMAT}"', f'  "version": {VERSION}', f'  "segments": {self.segments}']
        for title, part in parts.items():
            entries = ",\n".join(
                f"    {json.dumps(name)}: {json.dumps(value)}" for name, value in part.items()
            )
            lines.append(f'  "{title}": {{\n{entries}\n  }}')
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Calibration":
        with open(path, "rb") as file:
            text = file.read(MAX_FILE_BYTES)
        try:
            saved = json.loads(text)
            if not isinstance(saved, dict) or saved.get("format") != FORMAT:
                raise ValueError("make one with streamsax calibrate")
            if saved["version"] != VERSION:
                raise ValueError(
                    f"it has version {saved['version']}, and this release reads version {VERSION}"
                )
            if unknown := [name for name in saved["settings"] if name not in HELD]:
                raise ValueError(f"it cannot hold the setting {_listed(unknown)}")
            channels, rows = list(saved["cuts"]), list(saved["cuts"].values())
            settings = Settings.of({**saved["settings"], "channels": channels, "cuts": rows})
            if len(settings.cuts) != len(channels):
                raise ValueError("each channel needs a list of cuts")
            return cls(settings, int(saved["segments"]))
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise StateError(f"{os.fspath(path)} is no usable calibration: {cause}") from None


def calibrate(baseline: Any, **settings: Any) -> Calibration:
    """Fit cuts on all of a baseline: a file's path, what `read` returns, or an array of frames.

    >>> calibrate(range(100), channels=["Cz"], segment=1, alphabet=2, cuts="gaussian").cuts
    {'Cz': (49.5,)}
    """
    from streamsax.sources.pieces import play
    from streamsax.sources.single import single_stream
    from streamsax.stream import Stream

    given = check_each(settings)
    if extra := [name for name in given if name not in (*HELD, "channels", "cuts", "lateness")]:
        raise SettingError(f"{extra[0]} plays no part in a calibration, which describes the whole baseline")
    if not isinstance(given.get("cuts", ""), str):
        raise SettingError("a calibration fits the cuts: cuts must be quantile or gaussian")
    source, pieces = single_stream(baseline)
    stream = Stream(**source.keywords(given), memory=None)
    segments = 0

    def count(_: object, events: list[Event]) -> None:
        nonlocal segments  # seq would count the gaps too.
        segments += sum(len(event.symbols) for event in events if isinstance(event, Symbols))

    play(pieces, lambda _: stream, count)
    return _fitted(stream, segments)


def _fitted(stream: "Stream", segments: int) -> Calibration:
    settings, symbolizer = stream.settings, stream.symbolizer
    if segments < settings.alphabet:
        raise InputError(
            f"the baseline is too short: {segments} segments cannot place {settings.alphabet} symbols"
        )
    if settings.cuts == "gaussian":
        cuts = symbolizer.mean[:, None] + symbolizer.std[:, None] * normal_cuts(settings.alphabet)
    else:
        cuts = symbolizer.quantile(np.arange(1, settings.alphabet) / settings.alphabet)
    if silent := [name for name, row in zip(settings.channels, cuts, strict=True) if np.isnan(row).any()]:
        raise InputError(
            f"the baseline has no readings of {_listed(silent)}: choose the others with --columns"
        )
    held = {name: getattr(settings, name) for name in HELD}
    return Calibration(Settings.of({**held, "channels": settings.channels, "cuts": cuts}), segments)


def _electrode(name: str) -> str:
    """One headset's AF3 is ``EEG.AF3`` in its CSV files, and often ``EEG AF3`` in EDF."""
    return re.sub(r"^EEG[. ](?=[A-Z])", "", name)


def _agree(name: str, given: Any, held: Any) -> bool:
    if name == "rate":  # It may have been measured from times.
        return given is None or math.isclose(given, held, rel_tol=RATE_TOLERANCE)
    return same(given, held)


def _shown(value: Any) -> str:
    return "not set" if value is None else f"{value:g}" if type(value) is float else as_text(value)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:16])) + f" and {len(names) - 16} more" * (len(names) > 16)
