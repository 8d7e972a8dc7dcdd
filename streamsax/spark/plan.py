"""What the driver tells the executors."""

from dataclasses import dataclass, field
from typing import Any

from streamsax.core.errors import SettingError
from streamsax.core.settings import DECLARED, Settings, as_text, check_each, same

BUFFER = 16_384
MAX_BUFFERED_SAMPLES = 1 << 24
"""128 MB of one stream's state, whatever ``buffer`` says."""


@dataclass(frozen=True)
class Plan:
    given: dict[str, Any]
    """Checked settings, which may lack the channels."""
    readings: bool = False
    """Whether rows are readings, ordered by time, and not frames, ordered by offset."""
    buffer: int = BUFFER
    wait_for_start: bool = True
    expire: float | None = None
    events: bool = False
    means: bool = False
    _by_width: dict[int, Settings] = field(default_factory=dict, repr=False)

    @property
    def width(self) -> int | None:
        """How many channels every stream has, if the settings say."""
        if "channels" in self.given:
            return len(self.given["channels"])
        cuts = self.given.get("cuts")
        return len(cuts) if isinstance(cuts, tuple) and len(cuts) > 1 else None

    def settings_for(self, width: int) -> Settings:
        if width not in self._by_width:
            self._by_width[width] = Settings.of({"channels": width, **self.given})
        return self._by_width[width]

    def check_unchanged(self, saved: Settings) -> None:
        """A stream cannot go on under other settings, and must not seem to."""
        wanted = self.settings_for(len(saved.channels))
        for name in () if wanted.changed() == saved.changed() else DECLARED:
            before, now = getattr(saved, name), getattr(wanted, name)
            if not same(before, now):
                raise SettingError(
                    f"{name} is {as_text(now):.200} here, but {as_text(before):.200} in the checkpoint: "
                    "set it back, or use a new checkpoint"
                )


def plan_for(settings: dict[str, Any], **options: Any) -> Plan:
    """Raises now, on the driver, for settings that no stream could have."""
    plan = Plan(check_each(settings), **options)
    plan.settings_for(plan.width or 1)
    return plan
