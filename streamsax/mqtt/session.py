"""The session that the broker keeps for a bridge, so that messages wait while the bridge is away.

It belongs with the state folder, whose ``mqtt.json`` holds the client's id and what it has subscribed to.
"""

import os
import secrets
from collections.abc import Sequence

import orjson

from streamsax.service.store import Store

FORMAT_VERSION = 1


class Session:
    def __init__(self, store: Store, filters: Sequence[str], client_id: str | None = None) -> None:
        self._store, self.filters = store, list(filters)
        self._path = store.folder and store.folder / "mqtt.json"
        self.is_durable = self._path is not None
        # Every broker must take an id of up to 23 letters and digits.
        known_id, known_filters = self._read() or (f"streamsax{secrets.token_hex(7)}", [])
        self.client_id: str = client_id or known_id
        self.stale = [old for old in known_filters if old not in self.filters]
        """Filters of an earlier run, which the broker may still hold."""
        self._write()

    def forget_stale(self) -> None:
        self.stale = []
        self._write()

    def _read(self) -> tuple[str, list[str]] | None:
        with self._store.guard():
            if self._path is None or not self._path.exists():
                return None
            text = self._path.read_bytes()
        try:
            saved = orjson.loads(text)
            if saved["version"] == FORMAT_VERSION:
                return str(saved["client_id"]), [str(old) for old in saved["filters"]]
        except (ValueError, KeyError, TypeError):
            pass
        raise self._store.damaged(f"{self._path.name} is not a session of format version {FORMAT_VERSION}")

    def _write(self) -> None:
        if self._path is None:
            return
        saved = {"version": FORMAT_VERSION, "client_id": self.client_id, "filters": self.filters + self.stale}
        draft = self._path.with_suffix(".new")
        with self._store.guard():
            with draft.open("wb") as file:
                file.write(orjson.dumps(saved))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
