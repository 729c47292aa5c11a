"""The vectors and situations of a space's facts, as matrices that grow."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.domain.facts import Fact
from orbitwell_common.models.port import Vectors
from orbitwell_recall.facts.rows import SHARE, name_code, shares_of
from orbitwell_recall.heads.model import fitted
from orbitwell_recall.indexes.sketch import widened

_FIRST_ROWS = 32


def _grown(table: Vectors, rows: int, width: int) -> Vectors:
    if rows <= len(table) and width <= table.shape[1]:
        return table
    larger = np.zeros((max(_FIRST_ROWS, rows * 3 // 2), max(width, table.shape[1])), np.float32)
    larger[: len(table), : table.shape[1]] = table
    return larger


class FactTable:
    """A fact that has no vector has zeros for one. The order of the rows means nothing."""

    def __init__(self, labels: Sequence[str] = ()) -> None:
        self._labels = labels or fitted().labels["situation"]
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._situations: Vectors = np.zeros((0, 0), np.float32)

    @classmethod
    def of_work(cls) -> "FactTable":
        """With areas and choices in place of situations."""
        return cls([*fitted().coding.labels["area"], *fitted().coding.labels["choice"]])

    def _row(self, shares: Mapping[str, float]) -> Vectors:
        return np.array([shares.get(name, 0.0) for name in self._labels], np.float32)

    def fill(self, ids: list[str], vectors: Sequence[bytes], shares: Sequence[bytes]) -> None:
        """An empty table, from the columns of `Held`."""
        self.ids, self.rows = ids, dict(zip(ids, range(len(ids)), strict=True))
        blank = bytes(max(map(len, vectors)))
        halves = np.frombuffer(b"".join([each or blank for each in vectors]), "<f2")
        self._vectors = widened(halves).reshape(len(ids), len(blank) // 2)
        self._situations = np.zeros((len(ids), len(self._labels)), np.float32)
        pairs = np.frombuffer(b"".join(shares), SHARE)
        rows = np.repeat(np.arange(len(ids)), np.fromiter(map(len, shares), np.intp) // SHARE.itemsize)
        names = np.ascontiguousarray(pairs["name"])
        for column, name in enumerate(self._labels):
            named = np.flatnonzero(names == name_code(name))
            self._situations[rows[named], column] = pairs["share"][named]

    def put(self, fact: Fact, vector: Vectors | None) -> None:
        if fact.id not in self.rows:
            self.rows[fact.id] = len(self.ids)
            self.ids.append(fact.id)
        row, situations = self.rows[fact.id], self._row(shares_of(fact))
        self._situations = _grown(self._situations, len(self.ids), len(situations))
        self._vectors = _grown(self._vectors, len(self.ids), 0 if vector is None else len(vector))
        self._situations[row], self._vectors[row] = situations, 0 if vector is None else vector

    def drop(self, id: str) -> None:
        """The last row takes its place."""
        row, last = self.rows.pop(id), self.ids.pop()
        for table in (self._vectors, self._situations):
            table[row] = table[len(self.ids)]
            table[len(self.ids)] = 0
        if last != id:
            self.ids[row], self.rows[last] = last, row

    def vector(self, id: str) -> Vectors | None:
        vector = self._vectors[self.rows[id]]
        return vector.copy() if vector.any() else None

    def cosines(self, vectors: Vectors) -> Vectors:
        """Of each fact with one vector, or with each of several."""
        if not self._vectors.shape[1]:
            return np.zeros((*vectors.shape[:-1], len(self.ids)), np.float32)
        return vectors @ self._vectors[: len(self.ids)].T

    def overlaps(self, situations: Mapping[str, float]) -> Vectors:
        return self._situations[: len(self.ids)] @ self._row(situations) if self.ids else np.zeros(0, np.float32)


def best(scores: NDArray[np.floating], ids: Sequence[str], most: int) -> dict[str, float]:
    """The highest, best first, without those of zero or less."""
    rows = np.argpartition(-scores, most)[:most].tolist() if len(scores) > most else range(len(scores))
    found = sorted((-float(scores[row]), ids[row]) for row in rows if scores[row] > 0)
    return {id: -score for score, id in found}
