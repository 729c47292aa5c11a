"""What an embedder must do, and how vectors are kept in events."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Gives unit vectors, and raises Unavailable when it cannot."""

    async def embed_passages(self, texts: Sequence[str]) -> Vectors: ...

    async def embed_query(self, text: str) -> Vectors: ...

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """What `embed_query` gives for each."""
        ...


def unit(vectors: Vectors) -> Vectors:
    lengths = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


def pack(vectors: Vectors) -> bytes:
    return vectors.astype("<f2").tobytes()


def unpack(packed: bytes, count: int = 1) -> Vectors:
    return np.frombuffer(packed, "<f2").astype(np.float32).reshape(count, -1)
