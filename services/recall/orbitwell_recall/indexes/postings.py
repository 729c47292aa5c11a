"""The embedded text index: posting lists in memory, built from the catalogue when a space is opened.

It has no file, so a write needs no commit and an erased text leaves no trace in it.
"""

from array import array
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from orbitwell_recall.indexes.ports import Terms


class Postings:
    def __init__(self, moments: Mapping[int, Terms]) -> None:
        self._rows: dict[int, int] = {}
        self._keys = array("q")
        self._live = array("b")
        self._lists: defaultdict[int, array[int]] = defaultdict(lambda: array("i"))
        self._add(moments)

    def _add(self, moments: Mapping[int, Terms]) -> None:
        for key, terms in moments.items():
            row = self._rows[key] = len(self._keys)
            self._keys.append(key)
            self._live.append(1)
            for term in set(terms.tolist()):
                self._lists[term].append(row)

    async def put(self, moments: Mapping[int, Terms]) -> None:
        await self.delete(list(moments))
        self._add(moments)

    async def delete(self, keys: Sequence[int]) -> None:
        for key in keys:
            if (row := self._rows.pop(key, None)) is not None:
                self._live[row] = 0

    def _holders(self, term: int) -> NDArray[np.intc]:
        rows = np.array(self._lists.get(term, ()), np.intc)
        return rows if len(self._rows) == len(self._keys) else rows[np.frombuffer(self._live, np.bool_)[rows]]

    async def frequencies(self, terms: Sequence[int]) -> list[int]:
        whole = len(self._rows) == len(self._keys)
        return [len(self._lists.get(term, ()) if whole else self._holders(term)) for term in terms]

    async def search(self, weights: Mapping[int, float], limit: int, among: Collection[int] | None = None) -> list[int]:
        scores = np.zeros(len(self._keys), np.float32)
        for term, weight in weights.items():
            np.add.at(scores, self._holders(term), np.float32(weight))
        if among is None:
            rows = np.flatnonzero(scores > 0)
        else:
            rows = np.array([self._rows[key] for key in among if key in self._rows], np.intp)
            rows = rows[scores[rows] > 0]
        if len(rows) > limit:
            rows = rows[scores[rows] >= np.partition(scores[rows], -limit)[-limit]]
        # Ties go by key, which unlike the row is the same after a restart.
        keys = np.frombuffer(self._keys, np.int64)[rows]
        return list(keys[np.lexsort((keys, -scores[rows]))[:limit]].tolist())


class PostingsIndex:
    identity = "postings"

    def space(self, name: str, moments: Mapping[int, Terms]) -> Postings:
        return Postings(moments)

    async def clear(self) -> None:
        """Each space's lists go with its catalogue."""

    async def aclose(self) -> None:
        """There is nothing to release."""
