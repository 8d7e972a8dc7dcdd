"""Where in frames and in time a segment lies, given where an earlier one does."""

from streamsax.core.settings import Settings

Place = tuple[int, int, float | None]
"""A segment's ``seq``, ``start`` and ``time``."""


def locate(settings: Settings, known: Place, seq: int) -> tuple[int, float | None]:
    """The first frame and the time of segment ``seq``. With no rate, the time stays that of the known one."""
    known_seq, start, time = known
    segments = seq - known_seq
    if settings.timed:
        return start + segments, None if time is None else time + segments * settings.segment
    frames = segments * int(settings.segment)
    return start + frames, time + frames / settings.rate if time is not None and settings.rate else time
