"""Asking the models on the read path. Each has a deadline, after which a search goes on without it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import structlog
from cachetools import FIFOCache

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable, code_of
from orbitwell_common.models.port import Embedder, Vectors
from orbitwell_common.telemetry import metrics
from orbitwell_recall.search.rerankers import Pairs, Reranker

T = TypeVar("T")

logger = structlog.get_logger()

# One prompt is often embedded again at once: for a dream, a retry or a regenerated reply.
_KEPT = 32


class Models:
    def __init__(self, embedder: Embedder, reranker: Reranker | None, seconds: float) -> None:
        self.embedder = embedder
        self.reranker = reranker
        self._seconds = seconds
        self._latest: FIFOCache[tuple[str, str], Vectors] = FIFOCache(_KEPT)

    async def embed(self, space: str, text: str) -> Vectors | None:
        """Spaces share no entry, or one could tell by the time what another has asked."""
        vector = self._latest.get((space, text))
        metrics.looked_up("query_vectors", hit=vector is not None)
        if vector is None and (vector := await self._try("embedder", self.embedder.embed_query(text))) is not None:
            self._latest[space, text] = vector
        return vector

    async def rerank(self, pairs: Pairs) -> list[float] | None:
        return await self._try("reranker", self.reranker.score(pairs)) if self.reranker else None

    async def _try(self, name: str, work: Awaitable[T]) -> T | None:
        try:
            async with asyncio.timeout(self._seconds):
                with telemetry.stage("recall", name):
                    return await work
        except (Unavailable, TimeoutError) as error:
            metrics.OMISSIONS.labels(name, code_of(error)).inc()
            logger.warning(f"recalling without the {name}", cause=str(error) or "It took too long.")
            return None
