"""The embedded key-value store."""

import json
import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from orbitwell_common.connections.sqlite import SqliteFile
from orbitwell_common.kv.port import Entry

_SCHEMA = "CREATE TABLE entries (revision INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE NOT NULL, value BLOB)"
_PUT = "REPLACE INTO entries (key, value) VALUES (?, ?)"


class SqliteKeyValue:
    def __init__(self, file: SqliteFile) -> None:
        self._file = file

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path) -> AsyncIterator["SqliteKeyValue"]:
        file = SqliteFile(folder / "keys.sqlite")
        await file.open(_SCHEMA, durable=True)
        try:
            yield cls(file)
        finally:
            await file.close()

    async def get(self, key: str) -> Entry | None:
        return await self._file.run(lambda db: _select(db, key))

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        query = "SELECT key, value FROM entries WHERE key IN (SELECT value FROM json_each(?))"
        return await self._file.run(lambda db: dict(db.execute(query, (json.dumps(keys),))))

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        await self._file.run(lambda db: db.executemany(_PUT, values.items()))

    async def put(self, key: str, value: bytes) -> None:
        await self._file.run(lambda db: db.execute(_PUT, (key, value)))

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        def compare_and_put(db: sqlite3.Connection) -> bool:
            entry = _select(db, key)
            if (entry.revision if entry else None) != revision:
                return False
            db.execute(_PUT, (key, value))
            return True

        return await self._file.run(compare_and_put)

    async def delete(self, key: str) -> None:
        await self.delete_many([key])

    async def delete_many(self, keys: Sequence[str]) -> None:
        await self._file.run(lambda db: db.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in keys]))

    async def destroy(self, keys: Sequence[str]) -> None:
        await self.delete_many(keys)
        # Even with no keys: an earlier call may have deleted them and stopped before this.
        await self._file.scrub()

    async def keys(self, prefix: str) -> list[str]:
        query = "SELECT key FROM entries WHERE key GLOB ? ORDER BY key"
        return await self._file.run(lambda db: [key for (key,) in db.execute(query, (f"{prefix}.*",))])


def _select(db: sqlite3.Connection, key: str) -> Entry | None:
    row = db.execute("SELECT value, revision FROM entries WHERE key = ?", (key,)).fetchone()
    return Entry(*row) if row else None
