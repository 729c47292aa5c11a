"""SQL over one space's stored tables, with the rows that are not saved yet laid over those that are."""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import duckdb
import numpy as np
from numpy.typing import NDArray

from orbitwell_common.runtime.columns import as_json
from orbitwell_common.runtime.database import Reader

T = TypeVar("T")

_PLACE = re.compile(r"\$(p\d+)")
_PAGE = 2048


class Parameters(dict[str, object]):
    """Gives the SQL that stands for a value, so that no value is ever part of the SQL."""

    def __call__(self, value: object) -> str:
        self[name := f"p{len(self)}"] = value
        return f"${name}"

    def listed(self, values: Iterable[object], type_: str) -> str:
        """As JSON, since DuckDB converts a Python list a hundred times more slowly."""
        return f"""from_json({self(as_json(list(values)))}, '["{type_}"]')"""

    def texts(self, values: Iterable[str]) -> str:
        """A subquery, for after `IN`."""
        return f"(SELECT unnest({self.listed(values, 'VARCHAR')}))"

    def numbers(self, values: Iterable[int]) -> str:
        return f"(SELECT unnest({self.listed(values, 'BIGINT')}))"


Definition = Callable[[Parameters], str]
"""Gives the SQL of a table as it stood when the query was made."""


class Query:
    """It sees every change made before it was. It may also see later ones, so check what it names against the state.

    Its methods that are not `async` block, and may be called from any thread.
    """

    def __init__(self, reader: Reader, sql: str, parameters: Parameters, tables: Mapping[str, Definition]) -> None:
        self._reader = reader
        self._sql = sql.strip()
        self._parameters = Parameters(parameters)
        self._tables = tables

    async def fetch(self) -> list[Any]:
        return await asyncio.to_thread(self.rows)

    async def fetch_arrays(self) -> list[NDArray[Any]]:
        return await asyncio.to_thread(self.arrays)

    def rows(self) -> list[Any]:
        return self._run(lambda result: result.fetchall())

    def arrays(self) -> list[NDArray[Any]]:
        """One for each column, none of which may hold a null."""
        return self._run(lambda result: [np.asarray(column) for column in result.fetchnumpy().values()])

    def stream(self, take: Callable[[Iterator[Any]], T]) -> T:
        """For more rows than should be in memory at once. `take` may be called again after a failure."""

        def paged(result: duckdb.DuckDBPyConnection) -> Iterator[Any]:
            while page := result.fetchmany(_PAGE):
                yield from page

        return self._run(lambda result: take(paged(result)))

    def _run(self, take: Callable[[duckdb.DuckDBPyConnection], T]) -> T:
        parameters = Parameters(self._parameters)
        tables = ", ".join(f'"{name}" AS NOT MATERIALIZED ({sql(parameters)})' for name, sql in self._tables.items())
        rest = f", {self._sql.removeprefix('WITH')}" if self._sql.startswith("WITH") else self._sql
        sql = f"WITH {tables} {rest}"
        used = {name: parameters[name] for name in _PLACE.findall(sql)}
        return self._reader.read(lambda db: take(db.execute(sql, used)))
