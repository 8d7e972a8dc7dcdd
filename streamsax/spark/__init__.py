"""The same symbols on Spark, from streaming and batch DataFrames.

A row goes through ``columns``, ``workers``, ``groups``, ``feeds`` and ``ordering`` to a `Stream`.
Events come back as the wire's messages, which ``query`` turns into columns.
"""

try:
    from streamsax.spark.query import symbolize
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'streamsax.spark needs {error.name}: in a clone, run pip install ".[spark]"', name=error.name
    ) from None

__all__ = ["symbolize"]
