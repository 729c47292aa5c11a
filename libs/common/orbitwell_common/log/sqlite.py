"""The embedded log: one SQLite file for each stream. One process owns it, so heads are kept in memory."""

import asyncio
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from itertools import takewhile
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
_ADDITIONS = """
CREATE INDEX IF NOT EXISTS events_by_partition ON events (part);
CREATE TABLE IF NOT EXISTS blanks (seq INTEGER PRIMARY KEY, size INTEGER NOT NULL)
"""
_BLANK_SHARE = 0.25
_READ_BATCH = 256
_TRIM_EVERY = 1024
_TAIL, _TAIL_BODY = 64, 16 * 1024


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
        self._tails: defaultdict[int, deque[tuple[int, Record]]] = defaultdict(lambda: deque(maxlen=_TAIL))
        """Each partition's latest facts with the place before each, so that six followers need not ask the file."""
        self._appended: defaultdict[tuple[Stream, int | None], Signal] = defaultdict(Signal)

    @classmethod
    @asynccontextmanager
    async def open(cls, folder: Path, retention: Retention, reserve: int = 0) -> AsyncIterator["SqliteLog"]:
        """`reserve` is the free space, in bytes, that appending leaves for projections and for erasing."""
        log = cls(folder, retention, reserve)
        async with AsyncExitStack() as stack:
            for stream, file in log._files.items():
                await file.open(_SCHEMA, durable=stream == "facts")
                stack.push_async_callback(file.close)
                await file.run(lambda db: db.executescript(_ADDITIONS))
                await file.run(partial(log._load_heads, stream))
            await log._files["observations"].run(log._trim)
            log.identity = await log._files["facts"].run(lambda db: db.execute("SELECT id FROM identity").fetchone()[0])
            yield log

    async def append(self, subject: Subject, bodies: Sequence[bytes], after: int | None = None) -> int:
        stream, partition, writer = subject

        def insert(db: sqlite3.Connection) -> tuple[int, int]:
            before = self._heads[stream].get((partition, None), 0)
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
            return before, last

        try:
            before, last = await self._files[stream].run(insert)
            if stream == "facts" and all(len(body) <= _TAIL_BODY for body in bodies):
                places = range(last - len(bodies) + 1, last + 1)
                self._extend_tail(partition, before, list(map(Record, places, bodies)))
            return last
        except asyncio.CancelledError:
            spawn(self._announce_late(stream, partition))
            raise
        finally:
            self._announce(stream, partition)

    def _announce(self, stream: Stream, partition: int) -> None:
        self._appended[stream, partition].fire()
        self._appended[stream, None].fire()

    async def _announce_late(self, stream: Stream, partition: int) -> None:
        """An append that nobody waits for any more may still be stored."""
        with suppress(RuntimeError, Unavailable):  # the log has been closed, and has no readers
            await self._files[stream].run(lambda _: None)
        self._announce(stream, partition)

    def _extend_tail(self, partition: int, before: int, records: list[Record]) -> None:
        tail = self._tails[partition]
        if tail and tail[-1][1].seq != before:
            tail.clear()
        tail.extend(zip([before, *(record.seq for record in records)], records, strict=False))

    def _tail_after(self, stream: Stream, partition: int | None, seq: int) -> list[Record]:
        tail = self._tails[partition] if stream == "facts" and partition is not None else None
        if not tail or not tail[0][0] <= seq < tail[-1][1].seq:
            return []
        return list(takewhile(lambda record: record.seq > seq, (record for _, record in reversed(tail))))[::-1]

    async def head(self, stream: Stream, partition: int | None = None, writer: str | None = None) -> int:
        return self._heads[stream].get((partition, writer), 0)

    async def get(self, stream: Stream, seq: int) -> bytes | None:
        # What a reactor asks for was mostly the last to be written.
        for tail in self._tails.values() if stream == "facts" else ():
            if tail and tail[-1][1].seq == seq:
                return tail[-1][1].body
        return next((record.body for record in await self.get_many(stream, [seq])), None)

    async def get_many(self, stream: Stream, seqs: Sequence[int]) -> list[Record]:
        where = f"seq IN ({', '.join('?' * len(seqs))}) ORDER BY seq"
        records = await self._files[stream].run(lambda db: _select(db, where, seqs))
        return [record for record in records if record.body]

    async def read(
        self, stream: Stream, after: int = 0, *, partition: int | None = None, follow: bool = False
    ) -> AsyncGenerator[list[Record], None]:
        def select(db: sqlite3.Connection) -> list[Record]:
            within = "" if partition is None else f"AND part = {partition:d}"
            return _select(db, f"seq > ? {within} ORDER BY seq LIMIT {_READ_BATCH}", (after,))

        while True:
            more = self._appended[stream, partition].next()
            batch = self._tail_after(stream, partition, after)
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
        """A fact is overwritten where it lies, at its own length.

        Deleting rows makes SQLite move their neighbours, which leaves copies that only rewriting the file removes. That
        is cheap for observations, which are bounded. Facts are deleted once they have left much of their file blank.
        """
        file = self._files[stream]

        def overwrite(db: sqlite3.Connection) -> bool:
            """Says whether to rewrite the file."""
            rows = [(seq,) for seq in seqs]
            db.executemany("INSERT OR IGNORE INTO blanks SELECT seq, length(body) FROM events WHERE seq = ?", rows)
            db.executemany("UPDATE events SET body = zeroblob(length(body)) WHERE seq = ?", rows)
            # A blank without its event is left of a rewriting that was cut short.
            blank, cut_short = db.execute(
                "SELECT total(size), count(*) - count(events.seq) FROM blanks LEFT JOIN events USING (seq)"
            ).fetchone()
            return stream == "observations" or cut_short > 0 or blank > _BLANK_SHARE * file.path.stat().st_size

        def delete(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM events WHERE seq IN (SELECT seq FROM blanks)")
            self._load_heads(stream, db)

        try:
            if await file.run(overwrite):
                await file.run(delete)
                await file.scrub()
                await file.run(lambda db: db.execute("DELETE FROM blanks"))
        finally:
            self._tails.clear()
        await file.checkpoint()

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


def _select(db: sqlite3.Connection, where: str, values: Sequence[int]) -> list[Record]:
    query = f"SELECT seq, iif(size IS NULL, body, x'') FROM events LEFT JOIN blanks USING (seq) WHERE {where}"
    return [Record(*row) for row in db.execute(query, values)]


def _scopes(partition: int, writer: str) -> list[tuple[int | None, str | None]]:
    return [(None, None), (partition, None), (partition, writer)]
