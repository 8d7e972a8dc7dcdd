"""`symbolize`: the query around the workers."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, Observation
from pyspark.sql.functions import expr

from streamsax.core import checks
from streamsax.core.errors import InputError, SettingError
from streamsax.core.settings import checked
from streamsax.spark import columns, workers
from streamsax.spark.plan import BUFFER, MAX_BUFFERED_SAMPLES, Plan, plan_for

KEYS = 1024
"""Streams are hashed into so many keys of state. Checkpoints depend on this number."""

_SYMBOLS = {"stream": "string", "seq": "long", "start": "long", "symbols": "array<array<int>>"}
_REPORTS = {"type": "string", "message": "string"}
_REPORTS |= dict.fromkeys(["count", "lost", "late", "repeated", "waiting"], "long")
_EVENTS = {"time": "double", "warming": "int", "flat": "array<string>", "next": "long", "reason": "string"}
_EVENTS |= {"channel": "string", "word": "string", "last": "long", "end": "long", "score": "double"}
_EVENTS |= {"change": "string", "before": "double", "after": "double", "code": "string"}

_METRICS = [
    "coalesce(sum(count), 0) AS bad_rows",
    *(f"coalesce(sum({name}), 0) AS {name}_frames" for name in ("lost", "late", "repeated", "waiting")),
    "coalesce(max(concat(coalesce(stream, '(null)'), ': ', message)), '') AS example",
]


def symbolize(
    df: DataFrame,
    *,
    events: bool = False,
    means: bool = False,
    buffer: int = BUFFER,
    wait_for_start: bool = True,
    expire: str | float | timedelta | None = None,
    observe: str | Observation | None = None,
    **settings: Any,
) -> DataFrame:
    """Symbols for each stream of a streaming or a batch DataFrame, under any settings of a `Stream`.

    Rows in are ``(stream, offset, frames)`` or, with a duration as ``segment``, ``(stream, time, value)``.
    They may come in any order, and twice. Rows out are ``(stream, seq, start, symbols)``.

    ``events`` gives every message of the wire as a row, with its ``type`` and ``time``: gaps, words,
    anomalies, drift and bad rows too. ``means`` adds the segment means. ``observe`` names the metrics that
    count what was dropped, or is an ``Observation`` to receive those of a batch.

    In a streaming query, up to ``buffer`` frames of a stream wait for a hole in its offsets to be filled.
    That holds for a hole before its first row too, unless ``wait_for_start`` is false. A stream that gets
    no row for as long as ``expire`` is ended and forgotten.
    """
    if not isinstance(df, DataFrame):
        raise InputError(f"df must be a Spark DataFrame, not {type(df).__module__}.{type(df).__name__}")
    plan = plan_for(
        settings,
        readings=columns.holds_readings(df),
        events=checked("events", checks.switch, events),
        means=checked("means", checks.switch, means),
        buffer=checked("buffer", checks.count(0, MAX_BUFFERED_SAMPLES), buffer),
        wait_for_start=checked("wait_for_start", checks.switch, wait_for_start),
        expire=checked("expire", checks.optional(checks.duration), expire),
    )
    if df.isStreaming and isinstance(observe, Observation):
        raise SettingError("observe must be a name in a streaming query: an Observation serves a batch")
    _warn_of_unseen(plan)
    rows = columns.prepared(df, plan)
    if df.isStreaming:
        return parsed(stateful(rows, partial(workers.update, plan), plan), plan, observe or "streamsax")
    return parsed(_sorted_through(rows, plan), plan, observe)


def stateful(rows: DataFrame, function: Callable[..., Any], plan: Plan) -> DataFrame:
    timeout = "NoTimeout" if plan.expire is None else "ProcessingTimeTimeout"
    grouped = rows.withColumn("key", expr(f"pmod(xxhash64(stream), {KEYS})")).groupBy("key")
    return grouped.applyInPandasWithState(function, workers.OUTPUT, workers.STATE, "append", timeout)


def _sorted_through(rows: DataFrame, plan: Plan) -> DataFrame:
    """Spark's sort spills to disk, so a stream may be larger than memory. After it no hole can fill."""
    order: list[Any] = ["stream", expr("time" if plan.readings else "values[0]"), "values"]
    function = partial(workers.run_through, replace(plan, buffer=0))
    return rows.repartition("stream").sortWithinPartitions(*order).mapInArrow(function, workers.OUTPUT)


def parsed(wire: DataFrame, plan: Plan, observe: str | Observation | None) -> DataFrame:
    shown = _SYMBOLS | ({"means": "array<array<double>>"} if plan.means else {})
    fields = shown | {"type": "string"} | (_EVENTS if plan.events else {}) | _REPORTS
    schema = ", ".join(f"`{name}` {kind}" for name, kind in fields.items())
    # Without `inline`, the optimizer would parse each message again for each filter.
    table = wire.selectExpr(f"inline(array(from_json(CAST(wire AS string), '{schema}')))")
    if observe is not None:
        table = table.observe(observe, *map(expr, _METRICS))
    return table if plan.events else table.where("type = 'symbols'").select(*shown)


def _warn_of_unseen(plan: Plan) -> None:
    settings = plan.settings_for(plan.width or 1)
    if not plan.events and (settings.emits_words or settings.anomalies or settings.drift):
        warnings.warn("words, anomalies and drift are rows only with events=True", stacklevel=3)
    if settings.motifs:
        warnings.warn("motifs gives no rows on Spark: set words=True, and count them", stacklevel=3)
