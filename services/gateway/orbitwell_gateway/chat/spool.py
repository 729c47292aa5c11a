"""The file in which writes wait."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from orbitwell_common.connections.sqlite import SqliteFile

_SCHEMA = "CREATE TABLE writes (id INTEGER PRIMARY KEY, space TEXT, lane TEXT, conversation TEXT, body BLOB)"


class Place(NamedTuple):
    """Ids go up in the order in which writes were made."""

    id: int
    space: str
    lane: str
    conversation: str


class Spool:
    """Calls take effect in the order in which they are made."""

    def __init__(self, folder: Path) -> None:
        self._file = SqliteFile(folder / "waiting.sqlite")
        self._removed = 0
        self._scrubbed = -1  # the last run may have ended between removing and scrubbing

    async def open(self) -> list[Place]:
        self._file.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives its journal the mode of this file.
        self._file.path.touch(mode=0o600)
        await self._file.open(_SCHEMA, durable=True)
        query = "SELECT id, space, lane, conversation FROM writes ORDER BY id"
        return await self._file.run(lambda db: [Place(*row) for row in db.execute(query)])

    async def add(self, writes: Sequence[tuple[Place, bytes]]) -> None:
        rows = [(*place, body) for place, body in writes]
        await self._file.run(lambda db: db.executemany("REPLACE INTO writes VALUES (?, ?, ?, ?, ?)", rows))

    async def read(self, id: int) -> bytes:
        row = await self._file.run(lambda db: db.execute("SELECT body FROM writes WHERE id = ?", (id,)).fetchone())
        return bytes(row[0]) if row else b""

    async def remove(self, id: int) -> None:
        await self._file.run(lambda db: db.execute("DELETE FROM writes WHERE id = ?", (id,)))
        self._removed += 1

    async def scrub(self) -> None:
        """Leave no byte of what has been removed."""
        if (removed := self._removed) != self._scrubbed:
            await self._file.scrub()
            self._scrubbed = removed

    async def close(self) -> None:
        await self._file.close()
