"""One space's rows, held in memory, with a note of which have changed since they were last saved."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar

from msgspec import Struct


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


class Tables:
    def __init__(self, rows: Mapping[type[Any], Iterable[Any]] | None = None) -> None:
        self.by_type = {kind: Table(loaded) for kind, loaded in (rows or {}).items()}

    def __getitem__(self, kind: type[R]) -> Table[R]:
        if kind not in self.by_type:
            self.by_type[kind] = Table()
        return self.by_type[kind]


class Owed(Struct, frozen=True):
    """A cause that still lacks its output. A fold adds it on seeing the cause and removes it on seeing the output."""

    id: str
    job: str
    seq: int
    """Where the cause is in the log."""
    due: float = 0.0
    """It is left alone until then, in seconds since the epoch."""
