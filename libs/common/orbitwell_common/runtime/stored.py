"""A table whose rows stay in DuckDB. In memory it has their codes and labels, its unsaved rows, and a cache."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.columns import Label, R, Stored, label_code, row_code
from orbitwell_common.runtime.database import Reader
from orbitwell_common.runtime.queries import Definition, Parameters
from orbitwell_common.runtime.worker import spawn

Codes = NDArray[np.int64]

CACHED = 50_000
"""Rows, of one table of one space. That is all of an ordinary user's."""
SETTLING_SECONDS = 0.5
"""What only speeds up later requests waits this long, so that the request which opened the space is answered first."""

# In seconds: what a look-up in DuckDB costs, and what each row costs when all are read at once.
_LOOK_UP, _ROW = 0.002, 0.000005
# Look-ups that take less than this share of the time never add up to a reason for reading all.
_TOLERATED = 0.3
_KEPT_SECONDS = 60
# DuckDB uses its index for up to 2048 rows.
_AT_ONCE = 2000
_FIRST_PAGE = 32


def _none() -> Codes:
    return np.empty(0, np.int64)


def held_in(ordered: Codes, values: Codes) -> NDArray[np.bool_]:
    """`np.isin`, for an array that is sorted already."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return np.asarray(ordered.take(ordered.searchsorted(values), mode="clip") == values)


@dataclass(frozen=True)
class _Saved:
    """What DuckDB has: the codes in order, and the labels in order with the code of each one's row."""

    codes: Codes = field(default_factory=_none)
    labels: Codes = field(default_factory=_none)
    labelled: Codes = field(default_factory=_none)

    def having(self, labels: Iterable[Label]) -> Iterator[int]:
        wanted = np.array([label_code(label) for label in labels], np.int64)
        starts, ends = self.labels.searchsorted(wanted), self.labels.searchsorted(wanted, "right")
        for start, end in zip(starts[starts < ends].tolist(), ends[starts < ends].tolist(), strict=True):
            yield from self.labelled[start:end].tolist()

    def after(self, changed: Collection[int], labels: Mapping[int, Iterable[Label]]) -> "_Saved":
        """`labels` has those of the changed rows that still exist."""
        codes, kept, labelled = self.codes, self.labels, self.labelled
        gone = np.sort(np.fromiter(changed, np.int64))
        if len(gone := gone[held_in(codes, gone)]):
            stays = ~held_in(gone, labelled)
            codes, kept, labelled = np.delete(codes, codes.searchsorted(gone)), kept[stays], labelled[stays]
        new = np.sort(np.fromiter(labels, np.int64))
        pairs = sorted({(label_code(label), code) for code, own in labels.items() for label in own})
        more, of = np.array(pairs, np.int64).reshape(-1, 2).T
        places = kept.searchsorted(more)
        return _Saved(
            np.insert(codes, codes.searchsorted(new), new),
            np.insert(kept, places, more),
            np.insert(labelled, places, of),
        )


class _Cache(dict[str, Any]):
    """A hit costs no more than in any dictionary."""

    def __init__(self, read: Callable[[str], object]) -> None:
        self._read = read

    def __missing__(self, id: str) -> object:
        return self._read(id)


class StoredTable(Generic[R]):
    """It is used as a `Table` is. A row that is not cached is then read on the spot, which blocks for a millisecond or
    two, so whoever knows which rows they will need should `fetch` them first. Once such look-ups have cost as much as
    reading all rows would, all are read and kept for a minute.
    """

    def __init__(self, kind: Stored[R], space: str, reader: Reader) -> None:
        """Blocking."""
        self.kind = kind
        self.changed: dict[int, str] = {}
        """The ids that are not saved yet, by their codes. Those that have a row are always cached."""
        self._space = space
        self._reader = reader
        self._source = f'main."{kind.row.__name__}"'
        self._rows = _Cache(self._read)
        self._by_code: dict[int, R] = {}
        self._labelled: defaultdict[Label, set[int]] = defaultdict(set)
        self._encoded: dict[int, tuple[R, bytes]] = {}
        self._outdated: list[list[int]] = []
        """For each fetch under way, the codes that have been saved since it began."""
        self._saved = self._load() if reader.made else _Saved()
        self._count = len(self._saved.codes)
        self._spent, self._looked_up, self._kept_until = 0.0, 0.0, 0.0
        self._warming: asyncio.Task[None] | None = None
        self.get: Callable[[str], R | None] = self._rows.__getitem__

    def _load(self) -> _Saved:
        def columns(listed: str) -> list[Codes]:
            sql = f"SELECT {listed} FROM {self._source} WHERE space = ?"
            return list(self._reader.read(lambda db: db.execute(sql, [self._space]).fetchnumpy()).values())

        if not len(codes := columns("code")[0]):
            return _Saved()
        labels, labelled = columns("unnest(labels), code")
        order = labels.argsort()
        return _Saved(np.sort(codes), labels[order], labelled[order])

    def __contains__(self, id: str) -> bool:
        return id in self._rows or (len(self._rows) < self._count and bool(self._lacking([self.code(id)])))

    def __getitem__(self, id: str) -> R:
        row: R | None = self._rows[id]
        if row is None:
            raise KeyError(id)
        return row

    def __iter__(self) -> Iterator[R]:
        """It reads them all, so prefer a query. In no order that may be relied on."""
        if len(self._rows) < self._count:
            self._keep(self._select(None), whole=True)
        return iter(list(self._rows.values()))

    def __len__(self) -> int:
        return self._count

    def in_order(self) -> list[R]:
        return sorted(self, key=lambda row: row.id)

    def code(self, id: str) -> int:
        return row_code(self._space, id)

    def put(self, row: R) -> None:
        code = self.code(row.id)
        self._count += code not in self._by_code and not self._lacking([code])
        self._unlabel(code)
        self._rows[row.id] = self._by_code[code] = row
        self.changed[code] = row.id
        for label in self.kind.labels(row):
            self._labelled[label].add(code)

    def pop(self, id: str) -> R | None:
        if (row := self.get(id)) is not None:
            self._unlabel(code := self.code(id))
            del self._rows[id], self._by_code[code]
            self.changed[code] = id
            self._count -= 1
        return row

    def _unlabel(self, code: int) -> None:
        row = self._by_code.get(code) if code in self.changed else None
        for label in set(self.kind.labels(row)) if row else ():
            self._labelled[label].discard(code)
            if not self._labelled[label]:
                del self._labelled[label]

    def at(self, codes: Collection[int]) -> list[R]:
        """In their order, without those that do not exist."""
        self._look_up(self._lacking(codes))
        return list(filter(None, map(self._by_code.get, codes)))

    def each(self, codes: Sequence[int] | Codes) -> Iterator[R]:
        """The same in ever larger pages, for a caller that may stop early."""
        start, size = 0, _FIRST_PAGE
        while start < len(codes):
            page = np.asarray(codes[start : start + size]).tolist()
            self.at(page)
            for code in page:
                # The caller may have let the fold go on.
                yield from self.at([code])
            start, size = start + size, min(4 * size, _AT_ONCE)

    def codes_having(self, *labels: Label) -> set[int]:
        """Of the rows that have any of them."""
        saved = self._saved.having(labels) if labels and len(self._saved.labels) else ()
        found = {code for code in saved if code not in self.changed}
        return found.union(*filter(None, map(self._labelled.get, labels)))

    def having(self, *labels: Label) -> list[R]:
        """The rows that have any of them, by id."""
        codes = self.codes_having(*labels)
        return sorted(self.at(codes), key=lambda row: row.id) if codes else []

    async def fetch(self, codes: Collection[int]) -> list[R]:
        """As `at`, but what is not cached is read in a thread."""
        await self.prefetch(codes)
        return self.at(codes)

    async def prefetch(self, codes: Collection[int]) -> None:
        """A table that fits in the cache goes on to fill it."""
        if lacking := self._lacking(codes):
            await self._fetch(lacking)
            if self._count <= CACHED and self._warming is None:
                self._warming = spawn(self._warm())

    async def fetch_all(self) -> None:
        if len(self._rows) < self._count:
            await self._fetch(None)

    async def _warm(self) -> None:
        await asyncio.sleep(SETTLING_SECONDS)
        with suppress(Unavailable):  # the next request finds that out for itself
            await self.fetch_all()
        self._warming = None

    async def _fetch(self, codes: list[int] | None) -> None:
        self._outdated.append(outdated := list[int]())
        try:
            rows = await asyncio.to_thread(self._select, codes)
        finally:
            self._outdated = [each for each in self._outdated if each is not outdated]
        since = set(outdated)
        self._keep([pair for pair in rows if pair[0] not in since], whole=codes is None)

    def _lacking(self, codes: Iterable[int]) -> list[int]:
        """Those that only DuckDB has."""
        if len(self._rows) == self._count:
            return []
        unknown = [code for code in codes if code not in self._by_code and code not in self.changed]
        saved = self._saved.codes
        if len(unknown) <= 1:
            return [code for code in unknown if (at := saved.searchsorted(code)) < len(saved) and saved[at] == code]
        wanted = np.array(unknown, np.int64)
        return list(wanted[held_in(saved, wanted)].tolist())

    def _read(self, id: str) -> R | None:
        if len(self._rows) < self._count:
            self._look_up(self._lacking([self.code(id)]))
        return dict.get(self._rows, id)

    def _look_up(self, codes: list[int]) -> None:
        if codes:
            self._spent = max(self._spent - _TOLERATED * (time.monotonic() - self._looked_up), 0.0) + _LOOK_UP
            whole = self._spent >= _ROW * (self._count - len(self._rows))
            self._keep(self._select(None if whole else codes), whole=whole)
            self._looked_up = time.monotonic()

    def _select(self, codes: list[int] | None) -> list[tuple[int, R]]:
        def select(condition: str) -> list[tuple[int, R]]:
            sql = f"SELECT code, body FROM {self._source} WHERE space = ? AND {condition}"
            found = self._reader.read(lambda db: db.execute(sql, [self._space]).fetchall())
            return [(code, self.kind.decode(body)) for code, body in found]

        if codes is None:
            return select("true")
        parts = (codes[start : start + _AT_ONCE] for start in range(0, len(codes), _AT_ONCE))
        return [pair for part in parts for pair in select(f"code IN ({','.join(map(str, part))})")]

    def _keep(self, rows: list[tuple[int, R]], *, whole: bool) -> None:
        lacking = set(self._lacking([code for code, _ in rows]))
        for code, row in rows:
            if code in lacking:
                self._rows[row.id] = self._by_code[code] = row
        if whole:
            self._spent, self._kept_until = 0.0, time.monotonic() + _KEPT_SECONDS

    def trim(self) -> None:
        """Those that were cached first go first."""
        if (spare := len(self._rows) - CACHED) > 0 and time.monotonic() >= self._kept_until:
            for code in list(islice((code for code in self._by_code if code not in self.changed), spare)):
                del self._rows[self._by_code.pop(code).id]

    def unsaved(self) -> dict[str, R | None]:
        return {id: self._by_code.get(code) for code, id in self.changed.items()}

    async def saved(self, rows: Mapping[str, R | None]) -> None:
        """DuckDB has these now."""
        written = {code: rows[id] for code, id in self.changed.items() if id in rows}

        def after() -> _Saved:
            return self._saved.after(written, {code: self.kind.labels(row) for code, row in written.items() if row})

        self._saved = await asyncio.to_thread(after)
        for outdated in self._outdated:
            outdated.extend(written)
        for code, row in written.items():
            if self._by_code.get(code) is row:
                self._unlabel(code)
                del self.changed[code]
        self._encoded = {}

    def definition(self) -> Definition:
        unsaved, any_saved = {code: self._by_code.get(code) for code in self.changed}, len(self._saved.codes) > 0

        def sql(parameters: Parameters) -> str:
            encoded = b",".join(self._encode(code, row) for code, row in unsaved.items() if row).decode()
            parts = [self.kind.unpacking(parameters(f"[{encoded}]"))] if encoded or not any_saved else []
            if any_saved:
                unchanged = f"code NOT IN {parameters.numbers(unsaved)}" if unsaved else "true"
                parts.append(f"FROM {self._source} WHERE space = {parameters(self._space)} AND {unchanged}")
            return " UNION ALL ".join(parts)

        return sql

    def _encode(self, code: int, row: R) -> bytes:
        if (known := self._encoded.get(code)) is None or known[0] is not row:
            known = self._encoded[code] = row, self.kind.encode(self._space, row)
        return known[1]
