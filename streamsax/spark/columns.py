"""A user's columns, as the few plain ones that workers read. No row can make these expressions fail.

Spark's cost is for each column of each stream, and an array of arrays would reach Python as one object a
frame. So a row of frames travels as one flat array: its offset, its count of frames, its time, its samples.
"""

from pyspark.sql import DataFrame
from pyspark.sql import types as sql

from streamsax.core.errors import InputError, SettingError
from streamsax.spark.plan import Plan

_WANTED = "(stream, offset, frames) or (stream, time, value)"
_NO_VALUES = "CAST(array() AS array<double>)"


def holds_readings(df: DataFrame) -> bool:
    names = set(_types(df))
    if names >= {"stream", "offset", "frames"}:
        return False
    if names >= {"stream", "time", "value"}:
        return True
    raise InputError(f"the columns must include {_WANTED}, but are ({', '.join(df.columns):.500})")


def prepared(df: DataFrame, plan: Plan) -> DataFrame:
    """``stream`` and ``values``, and for readings ``time``."""
    types = _types(df)
    if not isinstance(types["stream"], sql.AtomicType):
        raise _wrong("stream", "a string", types["stream"])
    df = df.withColumn("stream", df["stream"].cast("string"))
    return _readings(df, types, plan) if plan.readings else _frames(df, types, plan)


def _readings(df: DataFrame, types: dict[str, sql.DataType], plan: Plan) -> DataFrame:
    if not plan.settings_for(plan.width or 1).timed:
        raise SettingError('rows of (stream, time, value) need a duration as segment, such as "60s"')
    depth = _depth(types["value"])
    if depth not in (0, 1):
        raise _wrong("value", "a number, or an array of one for each channel", types["value"])
    if not depth and (plan.width or 1) > 1:
        raise SettingError(f"there are {plan.width} channels, so value must be an array")
    values = f"coalesce(CAST(value AS array<double>), {_NO_VALUES})" if depth else "CAST(value AS double)"
    return df.selectExpr("stream", f"{_seconds(types['time'])} AS time", f"{values} AS values")


def _frames(df: DataFrame, types: dict[str, sql.DataType], plan: Plan) -> DataFrame:
    if not isinstance(types["offset"], sql.IntegralType):
        raise _wrong("offset", "a whole number", types["offset"])
    settings = plan.settings_for(plan.width or 1)
    if settings.timed and not settings.rate and "time" not in types:
        raise SettingError("timed segments need a time column, or a rate")
    time = _seconds(types["time"]) if "time" in types else "NULL"
    kept = ["stream", "offset", f"{time} AS time"]
    depth = _depth(types["frames"])
    if depth == 1 and plan.width:
        # As in the library: a run of one channel's samples, or else one frame.
        count = "array_size(frames)" if plan.width == 1 else "sign(array_size(frames))"
        df = df.selectExpr(*kept, "CAST(frames AS array<double>) AS samples", f"{count} AS count")
    elif depth == 2:
        width = "array_max(transform(frames, frame -> array_size(frame)))"
        df = df.selectExpr(*kept, "CAST(frames AS array<array<double>>) AS frames", f"{width} AS width")
        # One null frame makes `flatten` null. It stands for a missing sample of every channel.
        filled = "transform(frames, frame -> coalesce(frame, array_repeat(CAST(NULL AS double), width)))"
        df = df.selectExpr("*", f"coalesce(flatten(frames), flatten({filled})) AS samples")
        is_even = "size(frames) = 0 OR size(samples) = CAST(size(frames) AS long) * width"
        df = df.selectExpr("*", f"if({is_even}, size(frames), NULL) AS count")
    else:
        raise _wrong("frames", "array<array<double>>, or array<double> if channels is set", types["frames"])
    head = "array(CAST(offset AS double), CAST(count AS double), CAST(time AS double))"
    return df.selectExpr("stream", f"concat({head}, coalesce(samples, {_NO_VALUES})) AS values")


def _seconds(kind: sql.DataType) -> str:
    """Times and dates without a zone are read as UTC, where no hour comes twice."""
    if isinstance(kind, sql.NumericType | sql.TimestampType):
        return "CAST(time AS double)"
    if isinstance(kind, sql.TimestampNTZType | sql.DateType):
        since = "CAST(time AS timestamp_ntz) - TIMESTAMP_NTZ '1970-01-01 00:00:00'"
        return f"CAST(CAST({since} AS decimal(20, 6)) AS double)"
    if isinstance(kind, sql.StringType):
        return "coalesce(try_cast(time AS double), CAST(try_cast(time AS timestamp) AS double))"
    raise _wrong("time", "a timestamp, or a number of seconds", kind)


def _depth(kind: sql.DataType) -> int | None:
    """How deep in arrays the numbers are, if that is what they hold."""
    if isinstance(kind, sql.ArrayType):
        inner = _depth(kind.elementType)
        return None if inner is None else inner + 1
    return 0 if isinstance(kind, sql.NumericType | sql.BooleanType) else None


def _types(df: DataFrame) -> dict[str, sql.DataType]:
    return {field.name.lower(): field.dataType for field in df.schema}


def _wrong(name: str, wanted: str, kind: sql.DataType) -> InputError:
    return InputError(f"the column {name} must be {wanted}, not {kind.simpleString():.200}")
