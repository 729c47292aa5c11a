"""One space's rows, held in memory, with a note of which have changed since they were last saved."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from msgspec import Struct

if TYPE_CHECKING:
    from _collections_abc import dict_values


class Row(Protocol):
    """A frozen struct. Its class name is its table's."""

    @property
    def id(self) -> str: ...


R = TypeVar("R", bound=Row)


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
    def __init__(self, rows: Mapping[type[Any], Iterable[Any]] | None = None) -> None:
        rows = rows or {}
        self.owed = OwedTable(rows.get(Owed, ()))
        self.by_type: dict[type[Any], Table[Any]] = {kind: Table(rows[kind]) for kind in rows.keys() - {Owed}}
        self.by_type[Owed] = self.owed

    def __getitem__(self, kind: type[R]) -> Table[R]:
        if kind not in self.by_type:
            self.by_type[kind] = Table()
        return self.by_type[kind]
