"""An embedder in this process."""

from collections.abc import Sequence

import numpy as np

from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, unit
from orbitwell_common.models.prepare import prepared
from orbitwell_common.settings import Settings
from orbitwell_common.worker import Worker


class LocalEmbedder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._encoder = Encoder(prepared(settings.embedder, settings.model_cache))
        # Two threads, so that a query never queues behind an import.
        self._passages = Worker("embed-passages")
        self._queries = Worker("embed-queries")

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        marked = [self._settings.passage_prefix + text for text in texts]
        return unit(await self._passages.run(self._encoder.encode, marked))

    async def embed_query(self, text: str) -> Vectors:
        return unit((await self._queries.run(self._encoder.encode, [self._settings.query_prefix + text]))[0])

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """One by one, since in int8 a vector depends a little on the rest of its batch."""
        return np.stack([await self.embed_query(text) for text in texts])
