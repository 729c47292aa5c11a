"""A large group's vectors in memory at eight bits, which are scanned whole to propose the nearest.

A scan takes a fifth of the time of the shard's own, and unlike a graph it needs no building and misses nothing by
chance. The shard scores what it proposes. It has no file, so an erased vector leaves no trace in it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from orbitwell_common.models.port import Vectors
from orbitwell_common.models.session import open_session

_BLOCK = 4096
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


def _among(held: np.ndarray, keys: Sequence[int]) -> np.ndarray:
    """`np.isin` would sort all that is held."""
    if len(keys) == 1:
        return np.asarray(held == keys[0])
    maybe = np.zeros(1 << 16, bool)
    maybe[np.array(keys, np.int64) & 0xFFFF] = True
    found = maybe[held & 0xFFFF]
    found[found] = np.isin(held[found], keys)
    return np.asarray(found)


class Sketch:
    def __init__(self) -> None:
        self.size = 0
        self.holes = 0
        self._blocks: list[np.ndarray] = []
        """A column for each vector, since that way round the product is five times as quick."""
        self._keys = np.empty(0, np.int64)
        self._scales = np.empty(0, np.float32)
        self._offsets = np.empty(0, np.int32)
        self._product = _product()

    def add(self, keys: Sequence[int], vectors: Vectors) -> None:
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        columns = np.round(vectors / scales[:, None]).astype(np.int8).T
        start, end = self.size, self.size + len(keys)
        while len(self._keys) < end:
            self._blocks.append(np.zeros((len(columns), _BLOCK), np.int8))
            self._keys = np.pad(self._keys, (0, _BLOCK), constant_values=_FREE)
            self._scales, self._offsets = np.pad(self._scales, (0, _BLOCK)), np.pad(self._offsets, (0, _BLOCK))
        self._keys[start:end], self._scales[start:end] = keys, scales
        self._offsets[start:end] = _ZERO * columns.sum(axis=0, dtype=np.int32)
        while self.size < end:
            block, place = divmod(self.size, _BLOCK)
            part = columns[:, self.size - start :][:, : _BLOCK - place]
            self._blocks[block][:, place : place + part.shape[1]] = part
            self.size += part.shape[1]

    def remove(self, keys: Sequence[int]) -> None:
        for row in np.flatnonzero(_among(self._keys, keys)).tolist():
            self._keys[row] = _FREE
            self._blocks[row // _BLOCK][:, row % _BLOCK] = 0
            self.holes += 1

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        """In no order."""
        if not self._blocks:
            return []
        query = (np.round(vector * (_ZERO - 1) / max(np.abs(vector).max(), 1e-12)) + _ZERO).astype(np.uint8)[None]
        sums = np.concatenate(
            [self._product.run(None, {"query": query, "columns": each})[0][0] for each in self._blocks]
        )
        sums -= self._offsets
        scores = np.multiply(sums, self._scales, dtype=np.float32)[: self.size]
        if self.holes:
            scores[self._keys[: self.size] == _FREE] = -np.inf
        rows = np.argpartition(scores, -min(count, self.size))[-count:]
        return [key for key in self._keys[rows].tolist() if key != _FREE]
