"""The two functions that Spark runs on its executors. Each gives one column of the wire's messages."""

import gc
import math
from collections.abc import Iterable, Iterator
from functools import cache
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
STATE = "streams binary"

_OUTPUT_COLUMNS = pd.Index(["wire"])
_OUTPUT_BYTES = 1 << 20


@cache
def _groups() -> Any:
    """Loads numba, which the driver has no use for."""
    from streamsax.spark import groups

    # Spark collects garbage after each task, and would walk all of numba's objects every time.
    gc.freeze()
    return groups


def update(plan: Plan, _key: Any, tables: Iterable[Any], state: GroupState) -> Iterator[Any]:
    """One key's part of a micro-batch."""
    group = _groups().Group(plan, state.get[0] if state.exists else None)
    now = state.getCurrentProcessingTimeMs() / 1000
    said = group.take(() if state.hasTimedOut else _split(plan, list(tables)), now)
    if saved := group.save():
        state.update((saved,))
    else:
        state.remove()
    if group.deadline is not None:
        state.setTimeoutDuration(max(1, math.ceil((group.deadline - now) * 1000)))
    if said:
        yield pd.DataFrame(np.array(said, object)[:, None], columns=_OUTPUT_COLUMNS, dtype=object, copy=False)


def _split(plan: Plan, tables: list[Any]) -> Iterator[tuple[str | None, "Rows"]]:
    table = pd.concat(tables) if len(tables) > 1 else tables[0]
    codes, streams = pd.factorize(table["stream"].values, use_na_sentinel=False)
    order, first = np.argsort(codes), 0
    columns = {name: table[name].values[order] for name in ["values", "time"][: 1 + plan.readings]}
    for stream, stop in zip(streams, np.bincount(codes).cumsum().tolist(), strict=True):
        yield stream if isinstance(stream, str) else None, {n: c[first:stop] for n, c in columns.items()}
        first = stop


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
    for name, named in groupby(_by_stream(batches), key=lambda pair: pair[0]):
        feed, parts = _groups().Feed.of(plan, name), (rows for _, rows in named)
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
