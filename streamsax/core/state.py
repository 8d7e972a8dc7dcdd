"""State as versioned, checksummed bytes.

The layout is ``SSAX``, the format version (uint16), the header's length (uint32), a JSON header, the
arrays' little-endian bytes, and a CRC-32 of all that. Nothing in it is ever executed.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsax.core.errors import StateError

FORMAT_VERSION = 1

State = dict[str, Any]
"""JSON values and numeric arrays, nested at will."""

_PREFIX = struct.Struct("<4sHI")
_MAGIC = b"SSAX"
_DTYPES = ("<f8", "<f4", "<i8", "<i4", "<u8", "|u1", "|b1")


def pack(kind: str, state: State) -> bytes:
    arrays: list[NDArray[Any]] = []

    def set_aside(array: NDArray[Any] | np.generic) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        arrays.append(array.ravel())
        return {"$array": [_DTYPES.index(array.dtype.str), array.shape]}

    header = json.dumps([kind, state], default=set_aside, separators=(",", ":")).encode()
    parts: list[Any] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(header)), header, *arrays]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join([*parts, checksum.to_bytes(4, "little")])


@contextmanager
def unpack(kind: str, data: bytes) -> Iterator[State]:
    """The state in some bytes. Any failure to rebuild from it, inside the block, is a StateError."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise StateError(f"state must be bytes, not {type(data).__name__}")
    body = memoryview(data)[:-4]
    if len(body) < _PREFIX.size or body[:4] != _MAGIC:
        raise StateError("these bytes are not streamsax state")
    if zlib.crc32(body) != int.from_bytes(data[-4:], "little"):
        raise StateError("the state is damaged or cut short: its checksum does not match")
    _, version, header_size = _PREFIX.unpack_from(body)
    if version != FORMAT_VERSION:
        raise StateError(f"the state has format version {version}, and this release reads {FORMAT_VERSION}")
    position = _PREFIX.size + header_size

    def take_array(node: State) -> Any:
        nonlocal position
        if "$array" not in node:
            return node
        dtype, shape = node["$array"]
        array = np.frombuffer(body, _DTYPES[dtype], math.prod(map(int, shape)), position)
        position += array.nbytes
        return array.reshape(shape).copy()

    try:
        found, state = json.loads(bytes(body[_PREFIX.size : position]), object_hook=take_array)
        if found != kind:
            raise StateError(f"this is the state of a {found}, not of a {kind}")
        yield state
    except StateError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise StateError(f"the state is not valid: {error}") from None


def restore(target: NDArray[Any], saved: NDArray[Any]) -> None:
    """Fill an array from its saved copy, which must be of the size that the settings call for."""
    require(saved.shape == target.shape and saved.dtype == target.dtype, "an array has the wrong shape")
    target[...] = saved


def require(condition: Any, problem: str) -> None:
    """Kernels trust their indices, so whatever becomes one is checked as state is loaded."""
    if not (condition.all() if isinstance(condition, np.ndarray) else condition):
        raise StateError(f"the state is not valid: {problem}")
