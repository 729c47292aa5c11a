"""A large group's vectors in memory: at eight bits, scanned whole to propose the nearest, and as stored, to score them.

The second copy is twice as large as the first and saves under a millisecond, so a very large group does without it.
A search takes a fraction of the time of the shard's own, and unlike a graph it needs no building and misses nothing by
chance. It has no file, so an erased vector leaves no trace in it.
"""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

import numpy as np

from orbitwell_common.models.port import Vectors
from orbitwell_common.models.session import open_session
from orbitwell_recall.indexes.keys import Keys

# Over 4 MiB of the default model's vectors, from which NumPy asks for huge pages.
_BLOCK = 11_072
# Among no more keys than this, scoring them all is quicker than a scan.
_FEW = 2000
_SCORED_UP_TO = 65_536
_FREE = -1
# The query is kept to seven bits around this zero: with eight, sums overflow on x86 processors that lack VNNI.
_ZERO = 64

GRAPH = (
    b'\x08\x08:[\n%\n\x05query\n\x07columns\x12\x04sums"\rMatMulInteger'
    b"\x12\x04scanZ\r\n\x05query\x12\x04\n\x02\x08\x02Z\x0f\n\x07columns\x12\x04\n\x02\x08\x03"
    b"b\x0c\n\x04sums\x12\x04\n\x02\x08\x06B\x04\n\x00\x10\x11"
)
"""`sums = MatMulInteger(query, columns)`, which a test builds anew. Importing `onnx` would stop recall for a second."""


@cache
def _product() -> Any:
    """NumPy has no quick product of small integers."""
    return open_session(GRAPH, threads=1)


class Sketch:
    def __init__(self) -> None:
        self.size = 0
        self._rows: dict[int, int] = {}
        self._blocks: list[np.ndarray] = []
        """A column for each vector, since that way round the product is five times as quick."""
        self._stored: np.ndarray | None = np.empty((0, 0), np.float16)
        self._keys = np.empty(0, np.int64)
        self._scales = np.empty(0, np.float32)
        self._offsets = np.empty(0, np.int32)
        self._product = _product()

    @property
    def holes(self) -> int:
        return self.size - len(self._rows)

    @property
    def scores(self) -> bool:
        """Otherwise it can only `propose`."""
        return self._stored is not None

    def add(self, keys: Sequence[int], vectors: Vectors) -> None:
        """A key's last vector replaces any before it."""
        last = {key: place for place, key in enumerate(keys)}
        keys, vectors = list(last), vectors[list(last.values())]
        self.remove(keys)
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        columns = np.round(vectors / scales[:, None]).astype(np.int8).T
        start, end = self.size, self.size + len(keys)
        self._make_room(end, len(columns))
        self._rows.update(zip(keys, range(start, end), strict=True))
        self._keys[start:end], self._scales[start:end] = keys, scales
        if self._stored is not None:
            self._stored[start:end] = vectors
        self._offsets[start:end] = _ZERO * columns.sum(axis=0, dtype=np.int32)
        while self.size < end:
            block, place = divmod(self.size, _BLOCK)
            part = columns[:, self.size - start :][:, : _BLOCK - place]
            self._blocks[block][:, place : place + part.shape[1]] = part
            self.size += part.shape[1]

    def _make_room(self, count: int, width: int) -> None:
        while len(self._keys) < count:
            self._blocks.append(np.zeros((width, _BLOCK), np.int8))
            self._keys = np.pad(self._keys, (0, _BLOCK), constant_values=_FREE)
            self._scales, self._offsets = np.pad(self._scales, (0, _BLOCK)), np.pad(self._offsets, (0, _BLOCK))
        if count > _SCORED_UP_TO:
            self._stored = None
        if self._stored is not None and len(self._stored) < count:
            # The spare half costs no memory until it is written.
            held, self._stored = self._stored, np.zeros((2 * count, width), np.float16)
            self._stored[: self.size] = held[: self.size].reshape(-1, width)

    def remove(self, keys: Sequence[int]) -> None:
        for key in keys:
            if (row := self._rows.pop(key, None)) is not None:
                self._keys[row] = _FREE
                if self._stored is not None:
                    self._stored[row] = 0
                self._blocks[row // _BLOCK][:, row % _BLOCK] = 0

    def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        if self._stored is None:
            return {}
        return {key: self._stored[self._rows[key]].astype(np.float32) for key in keys if key in self._rows}

    def search(self, vector: Vectors, limit: int, among: Collection[int] | None) -> dict[int, float]:
        """As `VectorIndex.search`."""
        assert self._stored is not None
        if not len(rows := self._proposed(vector, limit, among)):
            return {}
        # The shard rounds a query as it does a vector, and a score must not depend on which of the two gave it.
        scores = np.vecdot(widened(self._stored[rows]), vector.astype(np.float16).astype(np.float32))
        keys = self._keys[rows]
        best = np.lexsort((keys, -scores))[:limit]
        return dict(zip(keys[best].tolist(), scores[best].tolist(), strict=True))

    def propose(self, vector: Vectors, limit: int, among: Collection[int] | None) -> list[int]:
        """Keys among which the nearest are."""
        return list(self._keys[self._proposed(vector, limit, among)].tolist())

    def _proposed(self, vector: Vectors, limit: int, among: Collection[int] | None) -> np.ndarray:
        if among is not None and len(among) <= _FEW:
            return np.array([row for row in map(self._rows.get, set(among)) if row is not None], np.intp)
        if not self._rows:
            return np.empty(0, np.intp)
        scores, proposed = self._scan(vector), limit + limit // 4 + 16
        if among is None:
            rows = _greatest(scores, proposed)
            return np.asarray(rows[self._keys[rows] != _FREE])
        # Unless they are a small share of the group, enough of them are among the best of all.
        wanted, rows = Keys(among), _greatest(scores, 16 * proposed)
        if len(rows := rows[wanted.holds(self._keys[rows])]) < proposed:
            rows = np.flatnonzero(wanted.holds(self._keys))
        return rows[_greatest(scores[rows], proposed)] if len(rows) else rows

    def _scan(self, vector: Vectors) -> np.ndarray:
        """For each row, roughly its score times a constant."""
        query = (np.round(vector * (_ZERO - 1) / max(np.abs(vector).max(), 1e-12)) + _ZERO).astype(np.uint8)[None]
        sums = np.concatenate(
            [self._product.run(None, {"query": query, "columns": each})[0][0] for each in self._blocks]
        )
        sums -= self._offsets
        scores: np.ndarray = np.multiply(sums, self._scales, dtype=np.float32)[: self.size]
        if self.holes:
            scores[self._keys[: self.size] == _FREE] = -np.inf
        return scores


def widened(halves: np.ndarray) -> Vectors:
    """Finite float16 as float32, exactly, and in a fifth of the time of NumPy's cast, which takes one at a time."""
    bits = halves.view(np.int16).astype(np.int32)
    bits <<= 13  # the fraction has 23 bits instead of 10
    bits &= ~0x7000_0000  # copies of the sign, where the exponent is wider
    values = bits.view(np.float32)
    values *= np.float32(2.0**112)  # the exponent's bias is 127 instead of 15
    return values


def _greatest(scores: np.ndarray, count: int) -> np.ndarray:
    """Their places, in no order."""
    return np.argpartition(scores, -min(count, len(scores)))[-count:]
