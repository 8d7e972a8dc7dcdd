"""Blocks of regular delimited rows, read by DuckDB.

A block is handed over as a scratch file. So memory stays bounded, any encoding serves, and an odd row
costs only its own block the slower reading.
"""

import os
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import numpy as np

from streamsax.sources.cells import NULLS
from streamsax.sources.dialect import COMMENTS, Dialect
from streamsax.sources.table import Batch, Want
from streamsax.sources.text import Block

SMALLEST_BLOCK = 1 << 16
# Enough to keep other cores busy while the caller loads its kernels.
_BLOCKS_AHEAD = 12


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


_NULLS = ", ".join(map(_text, sorted(NULLS)))
_TYPES = {Want.TEXT: "VARCHAR", Want.DATE: "TIMESTAMPTZ"}
_SELECTIONS = {
    Want.TEXT: f"CASE WHEN trim({{0}}) NOT IN ({_NULLS}) THEN trim({{0}}) END",
    Want.DATE: "epoch_us({0}) / 1e6::DOUBLE",
}


def read_ahead(
    blocks: Iterator[Block], dialect: Dialect, wants: Mapping[str, Want], ahead: bool
) -> Iterator[Batch | Block]:
    """Each block's rows, or the block itself if it is small or not regular."""
    with ExitStack() as stack:

        @cache
        def scratch(_thread: int) -> str:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="streamsax-"))
            return os.path.join(folder, "block.csv")

        def read(block: Block) -> Batch | Block:
            if len(block.data) >= SMALLEST_BLOCK and _is_plain(block.data, dialect):
                with suppress(OSError):  # There may be no room for a scratch file.
                    return _read(block, scratch(threading.get_ident()), dialect, wants) or block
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

    # The scratch files change, so nothing of them may be cached.
    options = {"threads": 1, "autoinstall_known_extensions": False, "enable_external_file_cache": False}
    database = duckdb.connect(config=dict(options))
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


def _is_plain(data: bytes, dialect: Dialect) -> bool:
    """Whether there is no comment, row of totals, last line cut short, open quote, or quote after a space."""
    marks = [mark.encode() for mark in COMMENTS]
    commented = any(mark[:1] in data and (data.startswith(mark) or b"\n" + mark in data) for mark in marks)
    # DuckDB takes an open quote, and every row after it, for one empty cell.
    odd_quote = b'"' in data and (data.count(b'"') % 2 or (dialect.separator + ' "').encode() in data)
    separator, last = dialect.separator.encode(), data[data.rfind(b"\n") + 1 :]
    cut_short = last and last.count(separator) < len(dialect.names) - 1
    ends_in_totals = any(
        dialect.is_totals(line.decode(errors="replace")) for line in data[-4096:].splitlines()
    )
    return not (commented or odd_quote or cut_short or ends_in_totals)


def _read(block: Block, path: str, dialect: Dialect, wants: Mapping[str, Want]) -> Batch | None:
    # Written over and not emptied first, so that its pages are used again.
    with open(path, "r+b" if os.path.exists(path) else "wb") as file:
        file.write(block.data)
        file.truncate()
    # Looking for the words that mean null slows every cell, so they wait for a second try.
    found = _fetch(path, block, dialect, wants, "''") or _fetch(path, block, dialect, wants, _NULLS)
    if found is None:
        return None
    columns = dict(zip(wants, found, strict=True))
    numeric = [column for column in found if column.dtype != object] or found
    if dialect.separator == " " and any(map(np.ma.is_masked, found)):
        return None
    if all(map(np.ma.is_masked, numeric)) and np.logical_and.reduce([each.mask for each in numeric]).any():
        return None  # Only the line's own text can tell an empty row from a missing frame.
    for name, column in columns.items():
        if np.ma.isMaskedArray(column):
            columns[name] = column.data
            columns[name][column.mask] = None if column.dtype == object else np.nan
    return Batch(len(found[0]), columns, block.progress)


def _fetch(
    path: str, block: Block, dialect: Dialect, wants: Mapping[str, Want], nulls: str
) -> list[Any] | None:
    import duckdb

    place = {name: f"c{at}" for at, name in enumerate(dialect.names)}
    types = {place[name]: _TYPES.get(wants.get(name, Want.TEXT), "DOUBLE") for name in dialect.names}
    selected = [
        _SELECTIONS.get(want, "{0}").format(place[name]) + f" AS {place[name]}"
        for name, want in wants.items()
    ]
    # With parameters, or through execute, fetching takes half as long again.
    query = f"""
        SELECT {", ".join(selected)} FROM read_csv({_text(path)}, columns = {types},
            auto_detect = false, header = false, parallel = false,
            delim = {_text(dialect.separator)}, decimal_separator = {_text(dialect.numerals.decimal)},
            quote = {_text(dialect.quote)}, escape = {_text(dialect.quote)},
            nullstr = [{nulls}], null_padding = {dialect.separator != " "},
            buffer_size = {len(block.data) + 4096}, max_line_size = {len(block.data)})"""
    with _database().cursor() as cursor, suppress(duckdb.Error):
        return list(cursor.execute("SET enable_progress_bar = false").sql(query).fetchnumpy().values())
    return None
