"""The state folder: one SQLite database, and a file that says how far it had got.

``journal`` holds what producers sent, one row a commit. ``streams`` holds each stream as it was at some
commit, ``history`` its past events, and ``memos`` what a bridge remembers of its latest messages. Every row
carries a checksum, as SQLite keeps none.

SQLite quietly rolls back to before a damaged part of its log, and takes an emptied file for a new one.
So ``progress`` holds the number of the last commit, and a database that is behind it is refused.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from platformdirs import user_state_path

from streamsax.core.errors import ServiceError

FORMAT_VERSION = 1
_OWN_FILES = ("streams.db", "progress", "lock", "mqtt.")

_SCHEMA = f"""
BEGIN;
CREATE TABLE journal (number INTEGER PRIMARY KEY, checksum INTEGER, entries BLOB);
CREATE TABLE streams (id INTEGER PRIMARY KEY, checksum INTEGER, facts BLOB, state BLOB);
CREATE TABLE history (
    stream INTEGER, next INTEGER, serial INTEGER, first INTEGER, checksum INTEGER, records BLOB,
    PRIMARY KEY (stream, next, serial)
);
CREATE TABLE memos (total INTEGER PRIMARY KEY, checksum INTEGER, memo BLOB);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class StoreError(ServiceError):
    """The store cannot be trusted or written, so the server must not go on."""


class Chunk(NamedTuple):
    """Records of history. They start at segment ``first``, and end at ``next`` and ``serial``."""

    next: int
    serial: int
    first: int
    records: bytes


def default_folder(program: str) -> Path:
    return user_state_path("streamsax") / program


def _checksum(key: tuple[int, ...], *blobs: bytes) -> int:
    checksum = zlib.crc32(repr(key).encode())
    for blob in blobs:
        checksum = zlib.crc32(blob, checksum)
    return checksum


class Store:
    """With no folder, it lives in memory."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.commits = 0
        self.may_have_rolled_back = False
        """The database came without its ``progress``, as from a backup."""
        self.memo, self.memo_limit = bytearray(), 0
        """Bytes that go with the next commit. At least the latest ``memo_limit`` of all those are kept."""
        self._progress: int | None = None
        self._opened = ExitStack()
        try:
            with self.guard():
                self._open()
        except BaseException:
            self._opened.close()
            raise

    def _connect(self, path: Path | str) -> sqlite3.Connection:
        if isinstance(path, Path):
            path.touch(0o600)
            if path.stat().st_mode & 0o077:  # As a restored copy may be.
                path.chmod(0o600)
        connection = sqlite3.connect(path, isolation_level=None, timeout=0)
        self._opened.callback(connection.close)
        return connection

    def _open(self) -> None:
        reached = b""
        if self.folder:
            self._claim(self.folder)
            self._progress = os.open(self.folder / "progress", os.O_RDWR | os.O_CREAT, 0o600)
            self._opened.callback(os.close, self._progress)
            reached = os.read(self._progress, 64)
        self._db = db = self._connect(self.folder / "streams.db" if self.folder else ":memory:")
        db.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA secure_delete = FAST;"
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 256;"
            "PRAGMA journal_size_limit = 16777216;"
        )
        [(version,)], tables = db.execute("PRAGMA user_version"), db.execute("SELECT 1 FROM sqlite_master")
        if not tables.fetchall() and not version:
            if reached.strip(b"0"):
                raise self.damaged("the database is empty or gone")
            db.executescript(_SCHEMA)
        elif version != FORMAT_VERSION:
            raise StoreError(
                f"the store in {self.folder} has format version {version}, "
                f"and this release reads version {FORMAT_VERSION}"
            )
        self._verify()
        if reached and (not reached.isdigit() or int(reached) > self.commits):
            raise self.damaged("it lacks its latest commits")
        self.may_have_rolled_back = not reached

    def _claim(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        # A folder that holds other things, such as a home or a project, is not ours to close.
        is_ours = all(path.name.startswith(_OWN_FILES) for path in folder.iterdir())
        if is_ours and folder.stat().st_mode & 0o077 and not folder.stat().st_mode & 0o1000:
            folder.chmod(0o700)
        try:
            self._connect(folder / "lock").executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE;")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            raise StoreError(
                f"the state folder {folder} is in use by another server: stop it, or give this one --state"
            ) from None

    def _verify(self) -> None:
        [(verdict,)] = self._db.execute("PRAGMA integrity_check(1)")
        if verdict != "ok":
            raise self.damaged(" ".join(verdict.split()))
        for query in (
            "SELECT checksum, number, entries FROM journal",
            "SELECT checksum, id, facts, state FROM streams",
            "SELECT checksum, total, memo FROM memos",
            "SELECT checksum, stream, next, serial, first, records FROM history",
        ):
            for checksum, *fields in self._db.execute(query):
                self._check(checksum, *fields)
        [(first, last, rows)] = self._db.execute("SELECT min(number), max(number), count(*) FROM journal")
        if rows and last - first + 1 != rows:
            raise self.damaged("its journal has a hole")
        self.commits = last or 0

    def _check(self, checksum: int, *fields: Any) -> None:
        key = tuple(field for field in fields if not isinstance(field, bytes))
        if checksum != _checksum(key, *(field for field in fields if isinstance(field, bytes))):
            raise self.damaged("a checksum does not match")

    def damaged(self, how: str) -> StoreError:
        return StoreError(
            f"the store in {self.folder} is damaged: {how}. Move it aside, and then restore a backup "
            "into an empty folder or start afresh"
        )

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turn the failures of SQLite and of the disk into a StoreError that names the cause."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError, MemoryError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if isinstance(error, OSError) or any(
                part in name for part in ("FULL", "IOERR", "CANTOPEN", "READONLY")
            ):
                hint = " (is the disk full?)" if "IOERR" in name else ""
                raise StoreError(f"cannot write to the state folder {self.folder}: {error}{hint}") from None
            raise self.damaged(str(error)) from None

    @contextmanager
    def transaction(self, entries: bytes) -> Iterator[None]:
        """The next commit: these journal entries, and whatever the block writes. It is on disk at the end."""
        with self.guard():
            self._db.execute("BEGIN")
            self.commits += 1
            checksum = _checksum((self.commits,), entries)
            self._db.execute("INSERT INTO journal VALUES (?, ?, ?)", (self.commits, checksum, entries))
            if self.memo:
                self._add_memo()
            yield
            self._db.execute("COMMIT")
            if self._progress is not None:
                os.lseek(self._progress, 0, os.SEEK_SET)
                os.write(self._progress, b"%020d" % self.commits)
                if self.may_have_rolled_back:
                    os.fsync(self._progress)  # Once, so that it exists. Later it may lag, which is harmless.
                    self.may_have_rolled_back = False

    def _add_memo(self) -> None:
        memo, self.memo = bytes(self.memo), bytearray()
        [(total,)] = self._db.execute("SELECT coalesce(max(total), 0) + ? FROM memos", (len(memo),))
        self._db.execute("INSERT INTO memos VALUES (?, ?, ?)", (total, _checksum((total,), memo), memo))
        self._db.execute("DELETE FROM memos WHERE total < ?", (total - self.memo_limit,))

    def recent_memos(self) -> bytes:
        with self.guard():
            return b"".join(memo for (memo,) in self._db.execute("SELECT memo FROM memos ORDER BY total"))

    def journal(self) -> Iterator[tuple[int, bytes]]:
        return self._db.execute("SELECT number, entries FROM journal ORDER BY number")

    def trim_journal(self, before: int, most: int = 16) -> None:
        """Drop old commits, by default a few at a time, so that no one waits for it."""
        self._db.execute(
            "DELETE FROM journal WHERE number < min(?, (SELECT min(number) FROM journal) + ?)", (before, most)
        )

    def streams(self) -> list[tuple[int, bytes, int]]:
        """Each stream's id, facts and bytes of history."""
        return self._db.execute(
            "SELECT id, facts, (SELECT coalesce(sum(length(records)), 0) FROM history WHERE stream = id) "
            "FROM streams"
        ).fetchall()

    def state_of(self, stream: int) -> bytes:
        [(state,)] = self._db.execute("SELECT state FROM streams WHERE id = ?", (stream,))
        return bytes(state)

    def save(self, stream: int, facts: bytes, state: bytes) -> None:
        row = stream, _checksum((stream,), facts, state), facts, state
        self._db.execute("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", row)

    def delete(self, stream: int) -> None:
        self._db.execute("DELETE FROM streams WHERE id = ?", (stream,))
        self._db.execute("DELETE FROM history WHERE stream = ?", (stream,))

    def add_chunk(self, stream: int, chunk: Chunk) -> None:
        key = stream, chunk.next, chunk.serial, chunk.first
        row = *key, _checksum(key, chunk.records), chunk.records
        self._db.execute("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?)", row)

    def chunk_after(self, stream: int, seq: int, serial: int) -> Chunk | None:
        """The oldest chunk that ends beyond this position."""
        row = self._db.execute(
            "SELECT checksum, next, serial, first, records FROM history "
            "WHERE stream = ? AND (next, serial) > (?, ?) ORDER BY next, serial LIMIT 1",
            (stream, seq, serial),
        ).fetchone()
        if row is None:
            return None
        self._check(row[0], stream, *row[1:])
        return Chunk(*row[1:])

    def drop_oldest_chunk(self, stream: int) -> int:
        """Returns the bytes freed."""
        [(row, size)] = self._db.execute(
            "SELECT rowid, length(records) FROM history WHERE stream = ? ORDER BY next, serial LIMIT 1",
            (stream,),
        )
        self._db.execute("DELETE FROM history WHERE rowid = ?", (row,))
        return int(size)

    def close(self) -> None:
        self._opened.close()
