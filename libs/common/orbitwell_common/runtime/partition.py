"""One partition of a projection: its spaces folded in memory, and saved to DuckDB behind the fold.

The log is already durable, so a write need not wait for DuckDB. Rows and position are saved together, and after a
crash the fold resumes from there.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events import Envelope, decode
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.log.port import Record
from orbitwell_common.runtime import foreground
from orbitwell_common.runtime.database import Changes, Database, Moved
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.runtime.worker import Worker


class Fold(Protocol):
    """One space's state. `apply` reads no clock, calls no model and ignores ids whose content is gone."""

    tables: Tables

    def apply(self, seq: int, envelope: Envelope) -> None: ...


F = TypeVar("F", bound=Fold)

# With so many unsaved rows in a stored table, a save does not wait for its turn.
_MANY_UNSAVED = 4000


class Partition(Generic[F]):
    def __init__(self, number: int, database: Database, build: Callable[[str, Tables], F]) -> None:
        self.number = number
        self.position = 0
        """The last event folded."""
        self.owing: dict[str, float] = {}
        """The spaces that have causes without an output, each with a time before which none of them is due."""
        self.used: dict[str, float] = {}
        """When each open space was last needed."""
        self.scrub_due = False
        self._saved = 0
        self._torn = False
        self._closed = False
        self._database = database
        self._build = build
        self._spaces: dict[str, F] = {}
        self._worker = Worker("store")
        self._folding = asyncio.Lock()
        self._loading = asyncio.Lock()
        self._saving = asyncio.Lock()

    async def open(self, head: int) -> None:
        """`head` is the whole log's."""
        if self._database.begin():
            self.position, self.scrub_due = await self._worker.run(self._database.open, head)
            self._saved = self.position
            self.owing = dict.fromkeys(await self._worker.run(self._database.spaces_with, Owed), 0.0)

    async def audit(self, *, servers_too: bool = True) -> None:
        """Raise Damaged if it has to be thrown away."""
        self._database.audit()

    async def close(self) -> None:
        async with self._saving:
            self._closed = True
        await self._worker.close(self._database.retire)

    async def space(self, name: str) -> F:
        """Good until the next `await`: after that it may have been closed, and no longer follow the log."""
        while name not in self._spaces:
            async with self._loading:
                if self._closed:
                    raise Moved
                if name not in self._spaces:
                    self._spaces[name] = await self._worker.run(self._load, name)
        self.used[name] = time.monotonic()
        return self._spaces[name]

    async def spaces_with(self, kind: type[Any]) -> set[str]:
        """The spaces that have such a row. Those that are open may be ahead of what is saved."""
        saved = await self._worker.run(self._database.spaces_with, kind) if self._saved else set()
        having = {name for name, state in self._spaces.items() if state.tables.by_type.get(kind)}
        return saved - self._spaces.keys() | having

    def _load(self, name: str) -> F:
        return self._build(name, Tables(self._database.load(name), name, self._database))

    async def apply(self, records: Sequence[Record]) -> None:
        """Fold the records that are new. Repeating a call that failed is harmless."""
        async with self._folding:
            began = time.monotonic()
            if self._torn:
                self._database.audit()
            for seq, body in records:
                if time.monotonic() - began > foreground.SLICE_SECONDS:
                    await self.publish(final=False)
                    await foreground.give_way(self.number)
                    began = time.monotonic()
                if body and seq > self.position:
                    envelope = decode(body)
                    await self.prepare(envelope)
                    self._fold(await self.space(envelope.space), seq, envelope)
                self.position = max(self.position, seq)
            await self.publish()

    def _fold(self, state: F, seq: int, envelope: Envelope) -> None:
        self._torn = True
        try:
            if isinstance(envelope.event, SpaceErased):
                self.empty(state)
                state = self._spaces[envelope.space] = self._build(envelope.space, state.tables)
            state.apply(seq, envelope)
        except Unavailable:
            # A row could not be read halfway through the event, which therefore cannot be tried again.
            self._database.condemn()
            raise
        self._torn = False
        self.scrub_due |= isinstance(envelope.event, ContentErased | SpaceErased)
        if len(state.tables[Owed]):
            self.owing[envelope.space] = 0.0
        else:
            self.owing.pop(envelope.space, None)

    def empty(self, state: F) -> None:
        for table in state.tables.by_type.values():
            for row in list(table):
                table.pop(row.id)

    async def prepare(self, envelope: Envelope) -> None:
        """A place for slow work on an event, off the event loop."""

    async def publish(self, *, final: bool = True) -> None:
        """A place to pass what was folded on to indexes. Reads will not see it before a `final` call."""

    async def flush(self) -> None:
        """A place to make those indexes durable, before the position that covers them is saved."""

    @property
    def save_is_urgent(self) -> bool:
        return self.scrub_due or any(state.tables.most_unsaved >= _MANY_UNSAVED for state in self._spaces.values())

    async def save(self) -> None:
        """A fold that failed halfway through an event is never saved."""
        async with self._saving:
            if self._closed:
                raise Moved
            if self.position > self._saved:
                await self._save_changes()
            if self.scrub_due and self.position == self._saved:
                await self._scrub()
            for state in self._spaces.values():
                state.tables.trim()
            if self._database.may_hold_too_much:
                await self._worker.run(self._database.relieve)

    async def _save_changes(self) -> None:
        async with self._folding:
            if self._torn:
                return
            await self.publish()
            await self.flush()
            taken = [
                (name, kind, table, table.unsaved())
                for name, state in self._spaces.items()
                for kind, table in state.tables.by_type.items()
                if table.changed
            ]
            changes: dict[type[Any], Changes] = defaultdict(Changes)
            for name, kind, _, rows in taken:
                changes[kind].keys += [(name, id) for id in rows]
                changes[kind].rows += [(name, row) for row in rows.values() if row is not None]
            position, scrub_due, self.scrub_due = self.position, self.scrub_due, False
        try:
            await self._worker.run(self._database.save, changes, position, scrub_due)
            for *_, table, rows in taken:
                await table.saved(rows)
            self._saved = position
            if scrub_due:
                await self._worker.run(self._database.scrub)
            await self._worker.run(self._database.index, changes)
        except BaseException:
            self.scrub_due |= scrub_due
            raise

    async def _scrub(self) -> None:
        """Finish a scrub that a crash or a failure cut short."""
        self.scrub_due = False
        try:
            await self._worker.run(self._database.scrub)
        except BaseException:
            self.scrub_due = True
            raise

    def close_space(self, name: str) -> None:
        """Unless it has rows that are not saved yet."""
        state = self._spaces.get(name)
        if state and not self._saving.locked() and not any(table.changed for table in state.tables.by_type.values()):
            del self._spaces[name], self.used[name]
