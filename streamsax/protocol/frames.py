"""What a producer says, decoded and checked. A message is refused whole or not at all."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from streamsax.core import checks
from streamsax.core.arrays import FLOAT, as_numbers
from streamsax.core.clock import Times, as_times
from streamsax.core.errors import InputError
from streamsax.core.settings import check_setting, checked
from streamsax.protocol.requests import DTYPES, offset_check

MAX_MESSAGE = 4 << 20
WIRE_DTYPES = {name: np.dtype(name).newbyteorder("<") if name != "float64" else FLOAT for name in DTYPES}

Names = tuple[str, ...]


@dataclass(slots=True)
class Frames:
    values: NDArray[Any]
    times: Times = None
    names: Names | None = None
    """Where the message names its channels, and the stream has none yet."""


@dataclass(slots=True)
class Command:
    """A call of one of `Stream`'s methods. A command with an ``id`` that is already held is a repeat."""

    verb: str
    arguments: list[Any]
    id: int | None = None


@dataclass(frozen=True, slots=True)
class Format:
    """How binary messages are laid out: any float64 times, and then the frames."""

    dtype: str
    times: str = "none"
    channels: Names | None = None


def loads(text: bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        problem = str(error)
    try:
        # Python's json writes missing samples as NaN and Infinity, which strict JSON lacks.
        return json.loads(text.decode())
    except (ValueError, RecursionError):
        raise InputError(f"the message is not JSON: {problem}") from None


def decode_text(text: bytes, channels: Names | None) -> Frames | Command | Format:
    message = loads(text)
    if not isinstance(message, dict):
        return _frames(message, channels)
    if isinstance(message.get("type"), str):
        return _typed(message)
    if isinstance(message.get("frames"), list | dict):
        if unknown := message.keys() - {"frames", "time", "times"}:
            raise InputError(f"beside frames there may be time or times, but not {min(unknown)[:40]!r}")
        frames, times = _frames(message["frames"], channels), message.get("times", message.get("time"))
    else:
        times = None if channels and "time" in channels else message.pop("time", None)
        frames = _frames(message, channels)
    if times is not None:
        frames.times = as_times(times, len(frames.values))
    return frames


def _frames(value: Any, channels: Names | None) -> Frames:
    names = None
    if isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
        value, names = in_order(value if isinstance(value, list) else [value], channels)
    values = as_numbers(value)
    if values.ndim > 2:
        raise InputError("frames are a list of lists of numbers, and no deeper")
    if values.ndim < 2:
        values = values.reshape(1, -1) if values.size else np.empty((0, len(channels or "?")))
    if channels and values.shape[1] != len(channels):
        raise InputError(f"a frame has {values.shape[1]} values, but there are {len(channels)} channels")
    return Frames(values if values.dtype is FLOAT else values.astype(FLOAT), None, names)


def in_order(rows: list[Any], channels: Names | None) -> tuple[list[list[Any]], Names]:
    """Frames given by name. A channel that one leaves out is missing."""
    names: Names = channels or check_setting("channels", list(rows[0]))
    if len(rows) * len(names) > MAX_MESSAGE // 2:
        raise InputError(f"a message may hold {MAX_MESSAGE // 2:,} samples")
    known = set(names)
    for row in rows:
        if not isinstance(row, dict) or not row:
            raise InputError("a frame given by name must name at least one channel")
        if not row.keys() <= known:
            raise InputError(f"the stream has no channel {min(row.keys() - known)[:40]!r}")
    return [[row.get(name) for name in names] for row in rows], names


def _typed(message: dict[str, Any]) -> Command | Format:
    def field(name: str, check: checks.Check, default: Any = None) -> Any:
        return checked(name, check, message.get(name, default))

    kind, number = message["type"], field("id", checks.optional(offset_check))
    if kind == "format":
        times = field("times", checks.one_of("none", "first", "each"), "none")
        return Format(
            field("dtype", checks.one_of(*DTYPES)), times, field("channels", checks.optional(checks.channels))
        )
    if kind == "lost":
        return Command("lose", [field("frames", offset_check)])
    if kind == "break":
        return Command("interrupt", [field("reason", checks.label, "break")], number)
    if kind == "marker":
        time = field("time", checks.optional(checks.time))
        return Command("mark", [field("label", checks.label), time, field("back", offset_check, 0)], number)
    if kind == "flush":
        return Command("flush", [], number)
    raise InputError(f"a producer's type is format, lost, break, marker or flush, not {kind[:40]!r}")


def decode_binary(data: bytes, layout: Format | None, width: int | None) -> Frames:
    if layout is None:
        raise InputError("binary frames need dtype=float64, float32 or int16 in the URL")
    if width is None:
        raise InputError("binary frames need channels in the URL, as they cannot tell how many there are")
    dtype = WIRE_DTYPES[layout.dtype]
    size = width * dtype.itemsize
    lead, stamp = 8 * (layout.times == "first"), 8 * (layout.times == "each")
    count, spare = divmod(len(data) - lead, size + stamp)
    stated = count if stamp else lead // 8
    if spare or count < 0:
        raise InputError(f"{len(data)} bytes are not whole frames of {width} {layout.dtype} values")
    values = np.ndarray((count, width), dtype, data, 8 * stated)
    if not stated:
        return Frames(values)
    times = np.frombuffer(data, FLOAT, stated)
    return Frames(values, as_times(times if layout.times == "each" else float(times[0]), count))


def encode_binary(values: NDArray[Any], times: Times) -> bytes:
    return values.tobytes() if times is None else np.asarray(times, FLOAT).tobytes() + values.tobytes()


def layout_of(times: Times) -> str:
    return "none" if times is None else "each" if isinstance(times, np.ndarray) else "first"
