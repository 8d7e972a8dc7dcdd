"""The streams that share one key of Spark's state. Nothing here needs Spark.

Spark spends several times as long on each key as a stream's own work takes, so names are hashed into a
fixed number of keys. The state of a stream that got no rows is passed on unopened.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamsax.core import state
from streamsax.core.arrays import Bytes
from streamsax.spark.feeds import Feed, Rows
from streamsax.spark.plan import Plan

# A young stream's estimators are mostly zeros, and Spark copies state several times in each micro-batch.
_CODEC = pa.Codec("lz4_raw")


class _Saved(NamedTuple):
    stream: Bytes
    """`Stream.to_bytes`, compressed."""
    size: int
    order: state.State
    seen: float
    """The processing time of its last row."""


class Group:
    def __init__(self, plan: Plan, saved: bytes | None) -> None:
        self._plan = plan
        self._kind = "Spark query over " + ("readings" if plan.readings else "frames")
        self._members: dict[str | None, _Saved] = {}
        if saved is not None:
            with state.unpack(self._kind, saved) as parts:
                self._members = {name: _Saved(*member) for name, member in parts["streams"]}

    def save(self) -> bytes | None:
        """None if no stream is left."""
        return state.pack(self._kind, {"streams": list(self._members.items())}) if self._members else None

    def take(self, streams: Iterable[tuple[str | None, Rows]], now: float) -> list[bytes]:
        """A micro-batch, at processing time ``now``. It also ends the streams that have expired."""
        said = []
        for name, rows in streams:
            feed = self._open(name)
            feed.take(rows, now)
            if saved := feed.save():
                own, order = saved
                squeezed = np.frombuffer(_CODEC.compress(own).to_pybytes(), np.uint8)
                self._members[name] = _Saved(squeezed, len(own), order, now)
            said += feed.drain()
        if (expire := self._plan.expire) is not None:
            for name in [name for name, member in self._members.items() if member.seen + expire < now]:
                feed = self._open(name)
                feed.finish()
                said += feed.drain()
                del self._members[name]
        return said

    @property
    def deadline(self) -> float | None:
        """When the next stream expires."""
        if self._plan.expire is None or not self._members:
            return None
        return min(member.seen for member in self._members.values()) + self._plan.expire

    def _open(self, name: str | None) -> Feed:
        feed = Feed.of(self._plan, name)
        if member := self._members.get(name):
            feed.load(memoryview(_CODEC.decompress(member.stream, member.size)).cast("B"), member.order)
        return feed
