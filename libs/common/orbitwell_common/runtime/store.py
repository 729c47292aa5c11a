"""A projection: spaces folded in memory, and saved to DuckDB behind the fold.

The log is already durable, so a write need not wait for DuckDB. Rows and position are saved together, and after a
crash the fold resumes from there.
"""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Generic, Protocol, TypeVar

from orbitwell_common.events import Envelope, decode
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.log.port import Record
from orbitwell_common.runtime.database import Changes, Database
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.runtime.worker import Worker
from orbitwell_common.telemetry.effects import Effects


class Fold(Protocol):
    """One space's state. `apply` reads no clock, calls no model and ignores ids whose content is gone."""

    tables: Tables

    def apply(self, seq: int, envelope: Envelope) -> None: ...


F = TypeVar("F", bound=Fold)


class Store(Generic[F]):
    def __init__(
        self, host: Host, name: str, rows: Sequence[type[Any]], build: Callable[[str, Tables], F], origin: str = ""
    ) -> None:
        """`origin` names whatever else the rows depend on. When it changes, they are folded again from the start."""
        self.position = 0
        """The last event folded."""
        self.owing: dict[str, float] = {}
        """The spaces that have causes without an output, each with a time before which none of them is due."""
        self.clock = host.clock
        self.effects = Effects(name)
        self.scrub_due = False
        self._saved = 0
        self._log = host.log
        self._database = Database(host.folder(name) / f"{name}.duckdb", [*rows, Owed], f"{host.log.identity} {origin}")
        self._build = build
        self._open_spaces = host.settings.open_spaces
        self._spaces: OrderedDict[str, F] = OrderedDict()
        self._worker = Worker("store")
        self._folding = asyncio.Lock()
        self._loading = asyncio.Lock()
        self._saving = asyncio.Lock()

    async def open(self) -> None:
        head = self.effects.past = await self._log.head("facts")
        self.position, self.scrub_due = await self._worker.run(self._database.open, head)
        self._saved = self.position
        self.owing = dict.fromkeys(await self._worker.run(self._database.spaces_with, Owed), 0.0)

    async def audit(self) -> None:
        """Raise Damaged if it has to be thrown away."""
        self._database.audit()

    async def close(self) -> None:
        await self._worker.close(self._database.close)

    async def space(self, name: str) -> F:
        """Good until the next `await`: after that it may have been closed, and no longer follow the log."""
        while name not in self._spaces:
            async with self._loading:
                if name not in self._spaces:
                    self._spaces[name] = await self._worker.run(self._load, name)
        self._spaces.move_to_end(name)
        return self._spaces[name]

    async def spaces_with(self, kind: type[Any]) -> set[str]:
        """The spaces that have such a row. Those that are open may be ahead of what is saved."""
        saved = await self._worker.run(self._database.spaces_with, kind)
        return saved - self._spaces.keys() | {name for name, state in self._spaces.items() if len(state.tables[kind])}

    def _load(self, name: str) -> F:
        return self._build(name, Tables(self._database.load(name)))

    async def apply(self, records: Sequence[Record]) -> None:
        """Fold the records that are new. Repeating a call that failed is harmless."""
        async with self._folding:
            for seq, body in records:
                if not body:
                    self.position = max(self.position, seq)
                elif seq > self.position:
                    envelope = decode(body)
                    await self.prepare(envelope)
                    state = await self.space(envelope.space)
                    if isinstance(envelope.event, SpaceErased):
                        self.empty(state)
                        state = self._spaces[envelope.space] = self._build(envelope.space, state.tables)
                    state.apply(seq, envelope)
                    self.position = seq
                    self.scrub_due |= isinstance(envelope.event, ContentErased | SpaceErased)
                    if len(state.tables[Owed]):
                        self.owing[envelope.space] = 0.0
                    else:
                        self.owing.pop(envelope.space, None)
            await self.publish()

    def empty(self, state: F) -> None:
        for table in state.tables.by_type.values():
            for row in list(table):
                table.pop(row.id)

    def due(self) -> list[str]:
        """The spaces that may have work to be done now."""
        now = self.clock().timestamp()
        return [space for space, time in self.owing.items() if time <= now]

    async def rest(self, space: str) -> None:
        """Leave a space alone until its next cause is due or its next event comes, so that it need not stay open."""
        if dues := [cause.due for cause in (await self.space(space)).tables[Owed]]:
            self.owing[space] = min(dues)

    async def prepare(self, envelope: Envelope) -> None:
        """A place for slow work on an event, off the event loop."""

    async def publish(self) -> None:
        """A place to pass what was folded on to indexes."""

    async def flush(self) -> None:
        """A place to make those indexes durable, before the position that covers them is saved."""

    @property
    def crowded(self) -> bool:
        return len(self._spaces) > 2 * self._open_spaces

    @property
    def pressing(self) -> bool:
        """A save should not wait for its turn: there are spaces to close, or erased bytes to be rid of."""
        return self.scrub_due or len(self._spaces) > self._open_spaces

    async def save(self) -> None:
        async with self._saving:
            if self.position > self._saved:
                await self._save_changes()
            if self.scrub_due and self.position == self._saved:
                await self._scrub()
            self._close_idle_spaces()

    async def _save_changes(self) -> None:
        async with self._folding:
            await self.publish()
            await self.flush()
            changes: dict[type[Any], Changes] = defaultdict(Changes)
            tables = [
                (name, kind, table)
                for name, state in self._spaces.items()
                for kind, table in state.tables.by_type.items()
                if table.changed
            ]
            taken = [(table, table.changed) for _, _, table in tables]
            for name, kind, table in tables:
                changes[kind].keys += [(name, id) for id in table.changed]
                changes[kind].rows += [(name, table[id]) for id in table.changed if id in table]
                table.changed = set()
            position, scrub_due, self.scrub_due = self.position, self.scrub_due, False
        try:
            await self._worker.run(self._database.save, changes, position, scrub_due)
            self._saved = position
            if scrub_due:
                await self._worker.run(self._database.scrub)
        except BaseException:
            self.scrub_due |= scrub_due
            for table, ids in taken:
                table.changed |= ids
            raise

    async def _scrub(self) -> None:
        """Finish a scrub that a crash or a failure cut short."""
        self.scrub_due = False
        try:
            await self._worker.run(self._database.scrub)
        except BaseException:
            self.scrub_due = True
            raise

    def _close_idle_spaces(self) -> None:
        for name, state in list(self._spaces.items())[: -self._open_spaces]:
            if not any(table.changed for table in state.tables.by_type.values()):
                del self._spaces[name]


S = TypeVar("S", bound=Store[Any])


@asynccontextmanager
async def opened(store: S) -> AsyncIterator[S]:
    try:
        await store.open()
        yield store
    finally:
        await store.close()
