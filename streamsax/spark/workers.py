"""The two functions that Spark runs on its executors. Each gives one column of the wire's messages."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.streaming.state import GroupState

from streamsax.spark.plan import Plan

if TYPE_CHECKING:
    from streamsax.spark.feeds import Rows

OUTPUT = "wire binary"
STATE = "stream binary, size long, order binary"
"""`Stream.to_bytes` under LZ4, its size before that, and what is known of the order of rows."""

# A young stream's estimators are mostly zeros, and Spark copies state several times in each micro-batch.
_CODEC = pa.Codec("lz4_raw")
_OUTPUT_COLUMNS = pd.Index(["wire"])
_OUTPUT_BYTES = 1 << 20


def update(
    plan: Plan, names: list[str], key: tuple[Any, ...], tables: Iterable[Any], state: GroupState
) -> Iterator[Any]:
    """One stream's part of a micro-batch. ``names`` are the columns other than ``stream``."""
    from streamsax.spark.feeds import Feed  # It loads numba, which the driver has no use for.

    feed = Feed.of(plan, key[0] if isinstance(key[0], str) else None)
    if state.exists:
        squeezed, size, order = state.get
        feed.load(memoryview(_CODEC.decompress(squeezed, size)).cast("B"), order)
    if state.hasTimedOut:
        feed.finish()
        state.remove()
    else:
        rows = _joined([{name: table[name].values for name in names} for table in tables])
        feed.take(rows, state.getCurrentProcessingTimeMs() / 1000)
        if saved := feed.save():
            state.update((_CODEC.compress(saved[0]).to_pybytes(), len(saved[0]), saved[1]))
            if plan.expire is not None:
                state.setTimeoutDuration(max(1, round(plan.expire * 1000)))
    if said := feed.drain():
        yield pd.DataFrame(np.array(said, object)[:, None], columns=_OUTPUT_COLUMNS, dtype=object, copy=False)


def run_through(plan: Plan, batches: Iterable[Any]) -> Iterator[Any]:
    """A whole partition, sorted by stream and then in order, a little at a time."""
    said: list[bytes] = []
    size = 0
    for message in _messages(plan, batches):
        said.append(message)
        size += len(message)
        if size > _OUTPUT_BYTES:
            yield pa.record_batch({"wire": said})
            said, size = [], 0
    if said:
        yield pa.record_batch({"wire": said})


def _messages(plan: Plan, batches: Iterable[Any]) -> Iterator[bytes]:
    from streamsax.spark.feeds import Feed

    for name, named in groupby(_by_stream(batches), key=lambda pair: pair[0]):
        feed, parts = Feed.of(plan, name), (rows for _, rows in named)
        # The first part may be the last few rows of a batch: too few to show the stream's channels.
        for rows in chain([_joined(list(islice(parts, 2)))], parts):
            feed.take(rows)
            yield from feed.drain()
        feed.finish()
        yield from feed.drain()


def _by_stream(batches: Iterable[Any]) -> Iterator[tuple[str | None, "Rows"]]:
    for batch in batches:
        names = [name for name in batch.schema.names if name != "stream"]
        columns = {name: batch[name].to_numpy(zero_copy_only=False) for name in names}
        runs, first = pc.run_end_encode(batch["stream"]), 0
        for stream, stop in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield stream, {name: column[first:stop] for name, column in columns.items()}
            first = stop


def _joined(parts: list["Rows"]) -> "Rows":
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
