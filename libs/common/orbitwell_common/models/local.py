"""An embedder in this process."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np

from orbitwell_common.models.card import refusal
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors, unit
from orbitwell_common.models.prepare import prepared
from orbitwell_common.runtime import foreground
from orbitwell_common.runtime.worker import Worker
from orbitwell_common.settings import Settings

_BYTES_AT_ONCE = 2048


class LocalEmbedder:
    def __init__(self, settings: Settings) -> None:
        self._encoder = Encoder(prepared(settings.embedder, settings.model_cache, revision=settings.embedder_revision))
        card = self._encoder.card
        self._passage_prefix = settings.passage_prefix or card.passage_prompt
        self._query_prefix = settings.query_prefix or card.query_prompt
        if not card.pools_prompt and (self._passage_prefix or self._query_prefix):
            raise refusal(settings.embedder, "leaves its prompt out of the pooling (`include_prompt`)")
        # So that a query never queues behind a write, nor a write behind an import.
        self._backlog = Worker("embed-backlog")
        self._passages = Worker("embed-passages")
        self._queries = Worker("embed-queries")

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        """A few at a time, shortest first, so that someone else's write waits for those few only."""
        vectors: dict[str, Vectors] = {}
        order = sorted(dict.fromkeys(texts), key=len)
        ends = dict(zip(order, accumulate(len(text.encode()) for text in order), strict=True))
        for _, group in groupby(order, lambda text: ends[text] // _BYTES_AT_ONCE):
            some = list(group)
            if unhurried := foreground.unhurried.get() is not None:
                await foreground.pause()
            worker = self._backlog if unhurried else self._passages
            embedded = await worker.run(self._embed, [self._passage_prefix + text for text in some])
            vectors.update(zip(some, embedded, strict=True))
        return np.stack([vectors[text] for text in texts])

    async def embed_query(self, text: str) -> Vectors:
        return np.asarray((await self._queries.run(self._embed, [self._query_prefix + text]))[0])

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        """One by one, since in int8 a vector depends a little on the rest of its batch."""
        return np.stack([await self.embed_query(text) for text in texts])

    def _embed(self, texts: list[str]) -> Vectors:
        return unit(self._encoder.encode([text.lower() for text in texts] if self._encoder.card.lower_case else texts))
