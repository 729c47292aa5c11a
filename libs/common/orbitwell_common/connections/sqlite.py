"""One SQLite file, used from its own thread, with failures named in the product's words."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.log.port import FORMAT, check_format
from orbitwell_common.runtime.disk import disk_full
from orbitwell_common.runtime.worker import Worker

T = TypeVar("T")


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._worker = Worker(path.stem)
        self._db: sqlite3.Connection

    async def open(self, schema: str, *, durable: bool) -> None:
        try:
            await self._worker.run(self._open, schema, durable)
        except sqlite3.Error as error:
            raise CannotStart(str(self._explain(error))) from error

    def _open(self, schema: str, durable: bool) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(self.path)
        found = self._db.execute("PRAGMA user_version").fetchone()[0]
        if found > FORMAT:
            self._db.close()
        check_format(found, self.path.parent)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self._db.execute(f"PRAGMA fullfsync = {int(durable)}")
        self._db.execute("PRAGMA secure_delete = ON")
        if not found:
            self._db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {FORMAT}; COMMIT")

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` as one transaction."""

        def transaction() -> T:
            with self._db:
                result = work(self._db)
            # Dropped on another thread, a cursor would reset its statement while this one is using it again.
            if isinstance(result, sqlite3.Cursor):
                result.close()
            return result

        try:
            return await self._worker.run(transaction)
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    async def scrub(self) -> None:
        """Rewrite the file: moved rows leave copies in page gaps and in the write-ahead log."""
        await self.run(lambda db: db.executescript("VACUUM"))
        await self.checkpoint()

    async def checkpoint(self) -> None:
        """Empty the write-ahead log, which holds earlier versions of pages."""
        if await self.run(lambda db: db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]):
            raise Unavailable(f"Another program is reading {self.path}, which keeps erased bytes in place. Close it.")

    async def close(self) -> None:
        await self._worker.close(self._db.close)

    def _explain(self, error: sqlite3.Error) -> Unavailable:
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE"):
            return disk_full(self.path.parent)
        return Unavailable(f"{self.path} cannot be used ({error}). Check the disk, its free space and the file.")
