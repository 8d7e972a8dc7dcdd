"""What the server says: JSON objects with a ``type``."""

from typing import Any

import orjson

from streamsax.core.events import Event, Symbols
from streamsax.core.settings import Settings


def dumps(message: Any) -> bytes:
    """JSON, in which arrays are lists and NaN is null."""
    return orjson.dumps(message, default=lambda array: array.tolist(), option=orjson.OPT_SERIALIZE_NUMPY)


def encode(stream: str, event: Event, means: bool = False, serial: int | None = None) -> bytes:
    """An event's message. ``serial`` numbers a stream's events other than symbols, for resuming."""
    if not isinstance(event, Symbols):
        numbered = {} if serial is None else {"serial": serial}
        return dumps({"type": event.type, "stream": stream, **event.fields(), **numbered})
    # No symbol but the missing one is written with the digits 255.
    rows = orjson.dumps(event.symbols, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"255", b"null")
    message = {
        "type": "symbols",
        "stream": stream,
        "seq": event.seq,
        "start": event.start,
        "time": event.time,
        "symbols": orjson.Fragment(rows),
    }
    if means:
        message["means"] = event.means
    if event.warming:
        message["warming"] = event.warming
    if event.flat:
        message["flat"] = event.flat
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)


def description(settings: Settings) -> dict[str, Any]:
    """What a subscriber needs to know of a stream, with any further settings that are not defaults."""
    changed = settings.changed()
    changed.pop("channels", None)
    if not isinstance(settings.cuts, str):
        changed["cuts"] = "given"
    return {
        "channels": settings.channels,
        "segment": str(settings.segment) if settings.timed else settings.segment,
        "alphabet": settings.alphabet,
        "rate": int(settings.rate) if settings.rate and settings.rate.is_integer() else settings.rate,
        "settings": changed,
    }


def describe(stream: str, epoch: str, settings: Settings, **more: Any) -> bytes:
    return dumps({"type": "stream", "stream": stream, "epoch": epoch, **description(settings), **more})


def error(code: str, message: str, **more: Any) -> bytes:
    return dumps(
        {"type": "error", "code": code, "message": message.encode(errors="replace").decode(), **more}
    )
