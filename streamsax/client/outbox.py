"""What a producer has been given and the server has not yet acknowledged. No sockets, and thread-safe.

Frames wait until their segment's last one comes, and then go as one message: that costs the server a
fraction as much, and delays no symbol.
"""

import threading
import time
from collections import deque
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamsax.core import checks
from streamsax.core.arrays import FLOAT, as_frames, as_numbers
from streamsax.core.clock import Times, as_times, time_of
from streamsax.core.errors import InputError
from streamsax.protocol.frames import WIRE_DTYPES, Format, Names, encode_binary, in_order, layout_of
from streamsax.protocol.messages import dumps

MESSAGE_BYTES = 256 << 10
# What Python spends on holding a message, beside its bytes.
_OVERHEAD = 200
_NAME_OF = {dtype: name for name, dtype in WIRE_DTYPES.items()}


@dataclass(slots=True)
class Item:
    """One message. It is safe once the server holds ``end`` frames and command ``id``."""

    offset: int
    end: int
    id: int
    data: bytes
    format: Format | None = None


def _named_rows(frames: Any) -> list[dict[str, Any]]:
    """Copies of frames that are given by name. Numbers as keys become text, as JSON would make them."""
    rows = frames if isinstance(frames, list | tuple) else [frames]
    if not rows or not isinstance(rows[0], Mapping):
        return []
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("frames must be given all by name, or all in order")
    return [{str(name): value for name, value in row.items()} for row in rows]


def _as_values(frames: Any, channels: Names | None) -> tuple[NDArray[Any], Names]:
    """A copy, since callers reuse their buffers. It keeps a narrow dtype, and never narrows one."""
    if channels is None:
        channels = checks.channels(max(1, np.atleast_1d(as_numbers(frames)).shape[-1]))
    values = as_frames(frames, len(channels), channels)
    return values.astype(values.dtype if values.dtype in _NAME_OF else FLOAT, "C"), channels


class Outbox:
    def __init__(self, ready: dict[str, Any], offset: int | None) -> None:
        self._lock = threading.Lock()
        self.items: deque[Item] = deque()
        self.size = 0
        self.offset: int = ready["offset"] if offset is None else offset
        """The number of the next frame."""
        self.channels: tuple[str, ...] | None = tuple(ready["channels"]) if "channels" in ready else None
        self._id: int = ready["id"] if offset is None else 0
        self._rate = ready["rate"]
        self._is_timed = isinstance(ready["segment"], str)
        self._segment: int = 1 if self._is_timed else ready["segment"]
        self._boundary = self.offset
        self._batch: list[tuple[NDArray[Any], Times]] = []
        self._batch_kind: object = None
        self._batch_offset = self._lingering = -1

    def add_frames(self, frames: Any, times: ArrayLike | None) -> bool:
        """Returns whether there is a new message to send. If this raises, nothing has changed."""
        channels = self.channels
        if type(frames) is not np.ndarray and (rows := _named_rows(frames)):
            if "time" not in (channels or ()) and any("time" in row for row in rows):
                if times is not None:
                    raise InputError("give a frame's time in the frame or as times, not both")
                times = np.hstack([as_times(row.pop("time", np.nan), 1) for row in rows])
            frames, channels = in_order(rows, channels)
        values, channels = _as_values(frames, channels)
        count = len(values)
        stated = None if times is None else copy(as_times(times, count))
        if self._is_timed and not self._rate:
            # Stamped here, so that a reading that has to be sent again keeps its time.
            stated = time.time() if stated is None else stated
            if (count > 1 and isinstance(stated, float)) or np.isnan(stated).any():
                raise InputError(f"timed segments need a time for each of the {count} frames, or a rate")
        if count == 1 and isinstance(stated, float):
            stated = np.array((stated,))
        if not count:
            return False
        kind = values.dtype, type(stated)
        with self._lock:
            before, self.channels = len(self.items), channels
            if kind != self._batch_kind:
                self._seal()
            if not self._batch:
                self._batch_kind, self._batch_offset = kind, self.offset
            self._batch.append((values, stated))
            ends_segment = (self.offset - self._boundary) % self._segment + count >= self._segment
            self.offset += count
            is_large = (self.offset - self._batch_offset) * len(channels) * 8 >= MESSAGE_BYTES
            if ends_segment or is_large or isinstance(stated, float):
                self._seal()
            return len(self.items) > before

    def _need_channels(self) -> None:
        if self.channels is None:
            raise InputError("the stream has no channels yet: give channels, or send a frame first")

    def add_loss(self, frames: int) -> None:
        self._need_channels()
        with self._lock:
            self._seal()
            self._append(
                Item(self.offset, self.offset + frames, 0, dumps({"type": "lost", "frames": frames}))
            )
            self.offset += frames

    def add_command(self, kind: str, **fields: Any) -> None:
        self._need_channels()
        with self._lock:
            self._seal()
            self._id += 1
            self._append(
                Item(self.offset, self.offset, self._id, dumps({"type": kind, "id": self._id, **fields}))
            )
            if kind == "break":
                self._boundary = self.offset

    def seal(self, only_if_lingering: bool = False) -> None:
        """Send a part of a segment after all: now, or if it was already waiting at the last such call."""
        with self._lock:
            if not only_if_lingering or self._lingering == self._batch_offset:
                self._seal()
            self._lingering = self._batch_offset

    def _seal(self) -> None:
        if not self._batch:
            return
        batch, self._batch = self._batch, []
        values, times = batch[0]
        if len(batch) > 1:
            values = np.concatenate([part for part, _ in batch])
            times = None if times is None else np.concatenate([np.asarray(part) for _, part in batch])
        step = max(1, MESSAGE_BYTES // values[0].nbytes)
        for first in range(0, len(values), step):
            part, offset = values[first : first + step], self._batch_offset + first
            own = (
                times[first : first + step]
                if isinstance(times, np.ndarray)
                else time_of(first, times, self._rate)
            )
            layout = Format(_NAME_OF[part.dtype], layout_of(own), self.channels)
            self._append(Item(offset, offset + len(part), 0, encode_binary(part, own), layout))

    def _append(self, item: Item) -> None:
        self.items.append(item)
        self.size += len(item.data) + _OVERHEAD

    @property
    def first_offset(self) -> int:
        """Of the oldest frame that is not yet safe."""
        with self._lock:
            return self.items[0].offset if self.items else self._batch_offset if self._batch else self.offset

    def acknowledge(self, ack: dict[str, Any], sent: int) -> int:
        """Let go of those of the first ``sent`` items that the server holds. Returns how many that was.

        The rest go even if they are held, as the server numbers a connection's frames by counting them.
        """
        with self._lock:
            before = len(self.items)
            while (
                before - len(self.items) < sent
                and self.items[0].end <= ack["offset"]
                and self.items[0].id <= ack["id"]
            ):
                self.size -= len(self.items.popleft().data) + _OVERHEAD
            if ack["offset"] >= self._boundary:
                self._boundary = ack["offset"] - ack["filled"]
            return before - len(self.items)
