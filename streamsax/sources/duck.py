"""Blocks of regular delimited rows, read by DuckDB.

A block is handed over as a scratch file. So memory stays bounded, any encoding serves, and an odd row
costs only its own block the slower reading.
"""

import os
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from streamsax.sources.cells import NULLS
from streamsax.sources.dialect import COMMENTS, TOTALS, Dialect
from streamsax.sources.table import Batch, Want
from streamsax.sources.text import Block

SMALLEST_BLOCK = 1 << 16
# Enough to keep other cores busy while the caller loads its kernels.
_BLOCKS_AHEAD = 12
_TYPES = {Want.TEXT: "VARCHAR", Want.DATE: "TIMESTAMPTZ"}
_SELECTIONS = {Want.TEXT: "nullif(trim({0}), '')", Want.DATE: "epoch_us({0}) / 1e6::DOUBLE"}


def read_ahead(
    blocks: Iterator[Block], dialect: Dialect, wants: Mapping[str, Want], ahead: bool
) -> Iterator[Batch | Block]:
    """Each block's rows, or the block itself if it is small or not regular."""

    def read(block: Block) -> Batch | Block:
        try:
            return _read(block, dialect, wants) or block
        except OSError:  # There is no room for a scratch file.
            return block

    if not ahead:
        yield from map(read, blocks)
        return
    pending: deque[Future[Batch | Block]] = deque()
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        for block in blocks:
            pending.append(pool.submit(read, block))
            if len(pending) > _BLOCKS_AHEAD:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


def _is_plain(data: bytes, dialect: Dialect) -> bool:
    """Whether there is no comment, row of totals, last line cut short, or quote after a space."""
    marks = [mark.encode() for mark in COMMENTS]
    commented = any(mark[:1] in data and (data.startswith(mark) or b"\n" + mark in data) for mark in marks)
    spaced_quote = b'"' in data and (dialect.separator + ' "').encode() in data
    separator, last = dialect.separator.encode(), data[data.rfind(b"\n") + 1 :]
    cut_short = last and last.count(separator) < len(dialect.names) - 1
    ends_in_totals = any(TOTALS.match(line.decode(errors="replace")) for line in data[-4096:].splitlines())
    return not (commented or spaced_quote or cut_short or ends_in_totals)


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _read(block: Block, dialect: Dialect, wants: Mapping[str, Want]) -> Batch | None:
    if len(block.data) < SMALLEST_BLOCK or not _is_plain(block.data, dialect):
        return None
    import duckdb

    types = {
        f"c{at}": _TYPES.get(wants.get(name, Want.TEXT), "DOUBLE") for at, name in enumerate(dialect.names)
    }
    place = {name: f"c{at}" for at, name in enumerate(dialect.names)}
    selected = ", ".join(
        f"{_SELECTIONS.get(want, '{0}').format(place[name])} AS {place[name]}" for name, want in wants.items()
    )
    with tempfile.TemporaryDirectory(prefix="streamsax-") as folder, _database().cursor() as cursor:
        with open(path := os.path.join(folder, "block.csv"), "wb") as file:
            file.write(block.data)
        # With parameters, or through execute, fetching takes half as long again.
        query = f"""
            SELECT {selected} FROM read_csv({_text(path)}, columns = {types},
                auto_detect = false, header = false, parallel = false,
                delim = {_text(dialect.separator)}, decimal_separator = {_text(dialect.numerals.decimal)},
                quote = {_text(dialect.quote)}, escape = {_text(dialect.quote)},
                nullstr = [{", ".join(map(_text, sorted(NULLS)))}], null_padding = {dialect.separator != " "},
                buffer_size = {len(block.data) + 4096}, max_line_size = {len(block.data)})"""
        try:
            found = cursor.execute("SET enable_progress_bar = false").sql(query).fetchnumpy()
        except duckdb.Error:
            return None
    columns = {name: found[place[name]] for name in wants}
    rows = len(next(iter(columns.values())))
    numeric = [column for column in columns.values() if column.dtype != object] or list(columns.values())
    if dialect.separator == " " and any(map(np.ma.is_masked, columns.values())):
        return None
    if (
        all(map(np.ma.is_masked, numeric))
        and np.logical_and.reduce([column.mask for column in numeric]).any()
    ):
        return None  # Only the line's own text can tell an empty row from a missing frame.
    for name, column in columns.items():
        if np.ma.isMaskedArray(column):
            columns[name] = column.data
            columns[name][column.mask] = None if column.dtype == object else np.nan
    return Batch(rows, columns, block.progress)
