"""What one server takes on. Past these it refuses, with the reason."""

from streamsax.core.errors import SettingError
from streamsax.core.settings import Settings
from streamsax.patterns.steps import frames_per_push

MAX_STREAMS = 100_000
MAX_CONNECTIONS = 16_000
MAX_FOLLOWED = 1_000_000
"""Pairs of a subscriber and a stream."""
MAX_REQUEST = 1 << 20
"""Bytes in an HTTP request, whose URL may hold a calibration's cuts."""
MAX_CUTS = 1 << 16
MAX_SEGMENT_SAMPLES = 1 << 24
MAX_LOADED_CHANNELS = 100_000
"""About 750 MB of estimators. Past it, the streams that have been idle longest leave memory."""
REMEMBERED_PRODUCERS = 64

WRITE_BUFFER = 256 << 10
"""Unsent bytes at which a subscriber stops being live, and will catch up from history."""
STALL_SECONDS = 300
HANDSHAKE_SECONDS = 10
CLOSE_SECONDS = 2
PING_SECONDS = 30
IDLE_SECONDS = 300

HISTORY_BYTES = 512 << 20
EPHEMERAL_HISTORY_BYTES = 16 << 20


def check_size(settings: Settings) -> None:
    channels = len(settings.channels)
    if channels * settings.alphabet > MAX_CUTS:
        raise SettingError(f"in the service, channels times alphabet must be at most {MAX_CUTS:,}")
    if not settings.timed and channels * settings.segment > MAX_SEGMENT_SAMPLES:
        raise SettingError(f"in the service, channels times segment must be at most {MAX_SEGMENT_SAMPLES:,}")


def frames_at_once(settings: Settings) -> int:
    """How many frames are little enough work, and output, for others not to wait on them."""
    channels = len(settings.channels)
    rows = max(1, min(256, (1 << 19) // (channels * settings.alphabet)))
    most = frames_per_push(settings) or 1 << 15
    if settings.timed:
        return max(1, int(min(rows, most) / max(1, (settings.hold or 0) / settings.segment)))
    return max(1, min(rows * int(settings.segment), (1 << 15) // channels, most))
