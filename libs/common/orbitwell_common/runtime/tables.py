"""One space's tables. A plain one is held in memory, with a note of which rows have changed since they were saved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic

from msgspec import Struct

from orbitwell_common.runtime.columns import R, Stored
from orbitwell_common.runtime.database import Engine, Reader
from orbitwell_common.runtime.queries import Parameters, Query
from orbitwell_common.runtime.stored import StoredTable

if TYPE_CHECKING:
    from _collections_abc import dict_values

_NO_FILE = Engine()


class Table(Generic[R]):
    def __init__(self, rows: Iterable[R] = ()) -> None:
        self._rows = {row.id: row for row in rows}
        self.changed: set[str] = set()
        self.get: Callable[[str], R | None] = self._rows.get

    def __contains__(self, id: str) -> bool:
        return id in self._rows

    def __getitem__(self, id: str) -> R:
        return self._rows[id]

    def __iter__(self) -> Iterator[R]:
        """In no order that may be relied on: it differs after a restart."""
        return iter(self._rows.values())

    def __len__(self) -> int:
        return len(self._rows)

    def put(self, row: R) -> None:
        self._rows[row.id] = row
        self.changed.add(row.id)

    def pop(self, id: str) -> R | None:
        if id in self._rows:
            self.changed.add(id)
        return self._rows.pop(id, None)

    def in_order(self) -> list[R]:
        return [self._rows[id] for id in sorted(self._rows)]

    def unsaved(self) -> dict[str, R | None]:
        return {id: self._rows.get(id) for id in self.changed}

    async def saved(self, rows: Mapping[str, R | None]) -> None:
        """DuckDB has these now."""
        self.changed.difference_update(id for id, row in rows.items() if self._rows.get(id) is row)


class Owed(Struct, frozen=True):
    """A cause that still lacks its output. A fold adds it on seeing the cause and removes it on seeing the output."""

    id: str
    job: str
    seq: int
    """Where the cause is in the log."""
    due: float = 0.0
    """It is left alone until then, in seconds since the epoch."""
    rank: float = 0.0
    """Lower ones are answered first, and equal ones in the order of the log."""


class OwedTable(Table[Owed]):
    """Also by job, so that one reactor's long backlog costs the others nothing."""

    def __init__(self, rows: Iterable[Owed] = ()) -> None:
        super().__init__(rows)
        self._by_job: defaultdict[str, dict[str, Owed]] = defaultdict(dict)
        for row in self:
            self._by_job[row.job][row.id] = row

    def put(self, row: Owed) -> None:
        self.pop(row.id)
        super().put(row)
        self._by_job[row.job][row.id] = row

    def pop(self, id: str) -> Owed | None:
        if row := super().pop(id):
            del self._by_job[row.job][id]
        return row

    def of(self, job: str) -> "dict_values[str, Owed]":
        """The latest to be put is last."""
        return self._by_job[job].values()

    def earliest(self) -> float | None:
        return 0.0 if any(row.due <= 0 for row in self) else min((row.due for row in self), default=None)


class Tables:
    def __init__(
        self, rows: Mapping[type[Any], Iterable[Any]] | None = None, space: str = "", reader: Reader = _NO_FILE
    ) -> None:
        rows = rows or {}
        self.owed = OwedTable(rows.get(Owed, ()))
        self._plain: dict[type[Any], Table[Any]] = {kind: Table(rows[kind]) for kind in rows.keys() - {Owed}}
        self._plain[Owed] = self.owed
        self._stored: dict[type[Any], StoredTable[Any]] = {}
        self._space = space
        self._reader = reader

    @property
    def by_type(self) -> dict[type[Any], Table[Any] | StoredTable[Any]]:
        return {**self._plain, **self._stored}

    def __getitem__(self, kind: type[R]) -> Table[R]:
        if kind not in self._plain:
            assert kind not in self._stored
            self._plain[kind] = Table()
        return self._plain[kind]

    def stored(self, kind: Stored[R]) -> StoredTable[R]:
        """A state asks for each when it is built, which is in a thread: the first time blocks."""
        if kind.row not in self._stored:
            self._stored[kind.row] = StoredTable(kind, self._space, self._reader)
        return self._stored[kind.row]

    def query(self, sql: str, parameters: Parameters | None = None) -> Query:
        """In it, the name of a stored kind's class in double quotes stands for this space's rows."""
        named = {row.__name__: table for row, table in self._stored.items() if f'"{row.__name__}"' in sql}
        tables = {name: table.definition() for name, table in named.items()}
        return Query(self._reader, sql, parameters or Parameters(), tables)

    @property
    def most_unsaved(self) -> int:
        """Of one stored table. Every query of it has to be sent them."""
        return max((len(table.changed) for table in self._stored.values()), default=0)

    def trim(self) -> None:
        for table in self._stored.values():
            table.trim()
