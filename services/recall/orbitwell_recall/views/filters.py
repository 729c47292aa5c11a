"""Choosing among a space's memories and turns in DuckDB. The columns are in `projection/columns.py`."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from numpy.typing import NDArray

from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.domain.kinds import KINDS, Kind
from orbitwell_common.domain.records import Layer
from orbitwell_common.runtime.queries import Parameters, Query
from orbitwell_common.text.tags import tag_keys
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projection.times import micros

NEWEST = "time DESC, seq DESC"


def kinds(test: Callable[[Kind], object]) -> str:
    """The condition that a memory is of such a kind."""
    return f"kind IN ({', '.join(repr(name) for name, kind in KINDS.items() if test(kind))})"


class Selection:
    """The memories or the turns, as `item` and joined with their entries, that meet every condition given so far."""

    def __init__(self, state: RecallState, layer: Layer) -> None:
        self.state = state
        self.value = Parameters()
        self.joins: list[str] = []
        self._table = layer.title()
        self._conditions = ["true"]

    def where(self, condition: str) -> None:
        self._conditions.append(f"({condition})")

    def equal(self, request: object, *names: str) -> None:
        """The request's fields that are given, and the columns of the same names."""
        for name in names:
            if (wanted := getattr(request, name)) is not None:
                self.where(f"item.{name} = {self.value(wanted)}")

    def within(self, since: str | None, until: str | None) -> None:
        zone = self.state.settings.zone
        if since is not None:
            self.where(f"time >= {micros(read_time(since, zone, 'since'))}")
        if until is not None:
            self.where(f"time <= {micros(read_end(until, zone, 'until'))}")

    def tagged(self, tags: Sequence[str]) -> None:
        if wanted := tag_keys(tags):
            self.where(f"list_has_all(tag_keys, {self.value.listed(wanted, 'VARCHAR')})")

    def in_scope(self, scope: Scope) -> None:
        """As `Scope.holds`."""
        if scope.labels:
            self.where(f"project IN {self.value.texts(scope.labels)} OR (project IS NULL AND {scope.personal})")
        else:
            self.where(f"project IS NULL AND {scope.personal}")

    def named(self, ids: Iterable[str]) -> str:
        """The condition that it is one of these."""
        listed = list(ids)
        return f"item.id IN {self.value.texts(listed)}" if listed else "false"

    def leave_out(self, ids: Iterable[str]) -> None:
        self.where(f"NOT {self.named(ids)}")

    def expired(self, now: datetime) -> str:
        return f"coalesce(expires <= {micros(now)}, false)"

    def in_force(self, now: datetime) -> None:
        """Of memories: neither forgotten, nor merged, nor expired."""
        self.where(f"NOT forgotten AND NOT {self.expired(now)}")
        self.leave_out(self.state.links.merged())

    def current(self, now: datetime) -> None:
        """As `fading.current`."""
        self.in_force(now)
        self.where("findable")
        self.leave_out(self.state.links.superseded())

    def sql(self, columns: str) -> str:
        tables = f'"{self._table}" item JOIN "Entry" entry USING (code) {" ".join(self.joins)}'
        return f"SELECT {columns} FROM {tables} WHERE {' AND '.join(self._conditions)}"

    def query(self, columns: str, rest: str = "") -> Query:
        return self.state.tables.query(f"{self.sql(columns)} {rest}", self.value)

    async def columns(self, columns: str, order: str | None = None) -> list[NDArray[Any]]:
        return await self.query(columns, f"ORDER BY {order}" if order else "").fetch_arrays()
