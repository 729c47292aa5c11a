"""The embedded text index: posting lists in memory.

It has no file, so a write needs no commit and an erased text leaves no trace in it. The lists of what a space held
when it was opened are built after its first search, and until then the catalogue is asked for each term's.
"""

import asyncio
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.stored import SETTLING_SECONDS, Codes
from orbitwell_common.runtime.worker import spawn
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.indexes.ports import Catalogue, Terms

Rows = NDArray[np.intc]

# The lists are built in parts, one for so many moments, which bounds the memory that building takes.
_IN_A_PART = 50_000
_NO_ROWS: Rows = np.empty(0, np.intc)


class _Lists:
    """Those of some terms, end to end."""

    def __init__(self, earlier: Keys, terms: Terms, keys: Codes) -> None:
        rows = earlier.ordered.searchsorted(keys)
        known = earlier.ordered.take(rows, mode="clip") == keys
        terms, rows = terms[known], rows[known]
        terms = terms[order := terms.argsort()]
        starts = np.flatnonzero(np.diff(terms, prepend=-1))
        self._terms, self._starts, self._rows = (
            terms[starts],
            np.append(starts, len(terms)),
            rows[order].astype(np.intc),
        )

    def of(self, term: int) -> Rows:
        place = self._terms.searchsorted(term)
        if place == len(self._terms) or self._terms[place] != term:
            return _NO_ROWS
        rows: Rows = self._rows[self._starts[place] : self._starts[place + 1]]
        return rows


class _Earlier:
    """The lists of the moments that the catalogue had. A moment's row is its place among their keys."""

    def __init__(self, catalogue: Catalogue | None) -> None:
        self.keys = catalogue.keys if catalogue else Keys(())
        self._catalogue = catalogue if self.keys else None
        """Until the lists are built."""
        self._parts: list[_Lists] = []
        self._asked: dict[int, Rows] = {}
        self._building: asyncio.Task[None] | None = None

    async def prepare(self, terms: Iterable[int]) -> None:
        if (catalogue := self._catalogue) and (new := [term for term in terms if term not in self._asked]):
            lists = _Lists(self.keys, *await catalogue.holders(new))
            if self._catalogue:
                self._asked.update((term, lists.of(term)) for term in new)
                self._building = self._building or spawn(self._build(catalogue))

    async def _build(self, catalogue: Catalogue) -> None:
        await asyncio.sleep(SETTLING_SECONDS)
        count, parts = 1 + len(self.keys) // _IN_A_PART, []
        with suppress(Unavailable):  # the next search finds that out for itself
            for part in range(count):
                parts.append(await asyncio.to_thread(_Lists, self.keys, *await catalogue.part(part, count)))
            self._parts, self._catalogue, self._asked = parts, None, {}
        self._building = None

    def of(self, term: int) -> Rows:
        return self._parts[term % len(self._parts)].of(term) if self._parts else self._asked.get(term, _NO_ROWS)


class Postings:
    def __init__(self, catalogue: Catalogue | None) -> None:
        self._earlier = _Earlier(catalogue)
        self._rows: dict[int, int] = {}
        """Of the moments that have been put since."""
        self._keys = array("q", self._earlier.keys.ordered.tobytes())
        self._live = array("b", b"\1" * len(self._keys))
        self._whole = True
        self._lists: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))

    async def put(self, moments: Mapping[int, Terms]) -> None:
        await self.delete(list(moments))
        for key, terms in moments.items():
            row = self._rows[key] = len(self._keys)
            self._keys.append(key)
            self._live.append(1)
            for term in set(terms.tolist()):
                self._lists[term].append(row)

    async def delete(self, keys: Sequence[int]) -> None:
        earlier = self._earlier.keys
        rows = earlier.ordered.searchsorted(Keys(keys).only(earlier).ordered).tolist() if earlier else []
        for row in (*rows, *(self._rows.pop(key) for key in keys if key in self._rows)):
            self._live[row], self._whole = 0, False

    def _holders(self, term: int) -> Rows:
        rows = self._earlier.of(term)
        if later := self._lists.get(term):
            rows = np.concatenate([rows, np.frombuffer(later, np.intc)])
        return rows if self._whole else rows[np.frombuffer(self._live, np.bool_)[rows]]

    async def frequencies(self, terms: Sequence[int]) -> list[int]:
        await self._earlier.prepare(terms)
        return [len(self._holders(term)) for term in terms]

    async def search(self, weights: Mapping[int, float], limit: int, among: Collection[int] | None = None) -> list[int]:
        await self._earlier.prepare(weights)
        scores, keys = np.zeros(len(self._keys), np.float32), np.frombuffer(self._keys, np.int64)
        for term, weight in weights.items():
            np.add.at(scores, self._holders(term), np.float32(weight))
        rows = np.flatnonzero(scores > 0)
        if among is not None:
            rows = rows[Keys(among).holds(keys[rows])]
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        # Ties go by key, which unlike the row is the same after a restart.
        keys = keys[rows]
        return list(keys[np.lexsort((keys, -scores[rows]))[:limit]].tolist())


class PostingsIndex:
    identity = "postings"

    def space(self, name: str, catalogue: Catalogue | None = None) -> Postings:
        return Postings(catalogue)

    async def clear(self) -> None:
        """Each space's lists go with its catalogue."""

    async def aclose(self) -> None:
        """There is nothing to release."""
