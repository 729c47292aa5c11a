"""The embedded log: one SQLite file for each stream. One process owns it, so heads are kept in memory."""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import count, islice
from pathlib import Path

from orbitwell_common.connections.sqlite import SqliteFile
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.log.port import Fenced, Record, Retention, Stream, Subject
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.runtime.worker import Signal, spawn

_SCHEMA = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, part INTEGER NOT NULL, writer TEXT NOT NULL, stored REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX events_by_subject ON events (part, writer);
CREATE TABLE identity AS SELECT lower(hex(randomblob(8))) AS id
"""
_READ_BATCH = 256
_TRIM_EVERY = 1024
_TAIL, _TAIL_BODY = 256, 64 * 1024


class SqliteLog:
    def __init__(self, folder: Path, retention: Retention, reserve: int) -> None:
        self.identity = ""
        self._folder = folder
        self._retention = retention
        self._reserve = reserve
        self._files: dict[Stream, SqliteFile] = {
            "facts": SqliteFile(folder / "facts.sqlite"),
            "observations": SqliteFile(folder / "observations.sqlite"),
        }
        self._heads: dict[Stream, dict[tuple[int | None, str | None], int]] = {"facts": {}, "observations": {}}
        self._tail: deque[Record] = deque(maxlen=_TAIL)
        """The latest facts with no gap, so that six followers need not each ask the file for every one."""
        self._appended = {stream: Signal() for stream in self._files}

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, retention: Retention, reserve: int = 0) -> AsyncIterator["SqliteLog"]:
        """`reserve` is the free space, in bytes, that appending leaves for projections and for erasing."""
        log = cls(folder, retention, reserve)
        async with AsyncExitStack() as stack:
            for stream, file in log._files.items():
                await file.open(_SCHEMA, durable=stream == "facts")
                stack.push_async_callback(file.close)
                await file.run(partial(log._load_heads, stream))
            await log._files["observations"].run(log._trim)
            log.identity = await log._files["facts"].run(lambda db: db.execute("SELECT id FROM identity").fetchone()[0])
            yield log

    async def append(self, subject: Subject, bodies: Sequence[bytes], after: int | None = None) -> int:
        stream, partition, writer = subject

        def insert(db: sqlite3.Connection) -> int:
            if after is not None and after != self._heads[stream].get((partition, writer), 0):
                raise Fenced
            require_room(self._folder, self._reserve + sum(map(len, bodies)) + MIB // 4)
            db.executemany(
                "INSERT INTO events (part, writer, stored, body) VALUES (?, ?, ?, ?)",
                [(partition, writer, time.time(), body) for body in bodies],
            )
            last: int = db.execute("SELECT last_insert_rowid()").fetchone()[0]
            db.commit()
            self._heads[stream].update(dict.fromkeys(_scopes(partition, writer), last))
            if stream == "observations" and last % _TRIM_EVERY < len(bodies):
                self._trim(db)
            return last

        try:
            last = await self._files[stream].run(insert)
            if stream == "facts":
                self._extend_tail(last - len(bodies) + 1, bodies)
            return last
        except asyncio.CancelledError:
            spawn(self._announce_late(stream))
            raise
        finally:
            self._appended[stream].fire()

    async def _announce_late(self, stream: Stream) -> None:
        """An append that nobody waits for any more may still be stored."""
        with suppress(RuntimeError, Unavailable):  # the log has been closed, and has no readers
            await self._files[stream].run(lambda _: None)
        self._appended[stream].fire()

    def _extend_tail(self, first: int, bodies: Sequence[bytes]) -> None:
        if self._tail and self._tail[-1].seq != first - 1:
            self._tail.clear()
        if all(len(body) <= _TAIL_BODY for body in bodies):
            self._tail.extend(map(Record, count(first), bodies))

    def _tail_after(self, stream: Stream, seq: int) -> list[Record]:
        start = seq + 1 - self._tail[0].seq if self._tail and stream == "facts" else -1
        return list(islice(self._tail, start, None)) if start >= 0 else []

    async def head(self, stream: Stream, partition: int | None = None, writer: str | None = None) -> int:
        return self._heads[stream].get((partition, writer), 0)

    async def get(self, stream: Stream, seq: int) -> bytes | None:
        if recent := self._tail_after(stream, seq - 1):
            return recent[0].body
        row = await self._files[stream].run(
            lambda db: db.execute("SELECT body FROM events WHERE seq = ?", (seq,)).fetchone()
        )
        return row[0] if row else None

    async def read(
        self, stream: Stream, after: int = 0, *, partition: int | None = None, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        def select(db: sqlite3.Connection) -> list[Record]:
            rows = db.execute(
                "SELECT seq, body FROM events WHERE seq > ? AND coalesce(part = ?, 1) ORDER BY seq LIMIT ?",
                (after, partition, _READ_BATCH),
            )
            return [Record(*row) for row in rows]

        while True:
            more = self._appended[stream].next()
            batch = self._tail_after(stream, after) if partition is None else []
            if not batch and await self.head(stream, partition) > after:
                batch = await self._files[stream].run(select)
            if batch:
                after = batch[-1].seq
                yield batch
            elif follow:
                await more.wait()
            else:
                return

    async def destroy(self, stream: Stream, seqs: Sequence[int]) -> None:
        def delete(db: sqlite3.Connection) -> None:
            db.executemany("DELETE FROM events WHERE seq = ?", [(seq,) for seq in seqs])
            self._load_heads(stream, db)

        try:
            await self._files[stream].run(delete)
        finally:
            self._tail.clear()
        await self._files[stream].scrub()

    def _load_heads(self, stream: Stream, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT part, writer, max(seq) FROM events GROUP BY part, writer ORDER BY 3")
        self._heads[stream] = {scope: seq for partition, writer, seq in rows for scope in _scopes(partition, writer)}

    def _trim(self, db: sqlite3.Connection) -> None:
        db.execute(
            """DELETE FROM events WHERE seq <= (
                SELECT max(seq)
                FROM (SELECT seq, stored, sum(length(body)) OVER (ORDER BY seq DESC) AS kept FROM events)
                WHERE stored < ? OR kept > ?)""",
            (time.time() - self._retention.seconds, self._retention.size),
        )
        self._load_heads("observations", db)


def _scopes(partition: int, writer: str) -> list[tuple[int | None, str | None]]:
    return [(None, None), (partition, None), (partition, writer)]
