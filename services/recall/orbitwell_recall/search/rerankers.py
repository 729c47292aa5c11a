"""Cross-encoders, which read a query and a text together. Each gives the log-odds that the text answers."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from itertools import groupby
from typing import Protocol

import numpy as np
from msgspec import Struct

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.models.remote import Endpoint
from orbitwell_common.runtime.worker import Worker
from orbitwell_common.settings import Settings

Pairs = list[tuple[str, str]]


class Reranker(Protocol):
    async def score(self, pairs: Pairs) -> list[float]:
        """Raises Unavailable when it cannot."""


class LocalReranker:
    def __init__(self, name: str, settings: Settings) -> None:
        self._encoder = Encoder(prepared(name, settings.model_cache))
        self._worker = Worker("reranker")
        if "out" not in self._encoder.tables:
            raise CannotStart(f"{name} is not a cross-encoder with safetensors weights. Name one, or set reranker_url.")

    async def score(self, pairs: Pairs) -> list[float]:
        head = self._encoder.tables
        hidden = np.tanh(await self._worker.run(self._encoder.encode, pairs) @ head["dense"].T + head["dense_bias"])
        return list((hidden @ head["out"].T + head["out_bias"])[:, -1].tolist())


class _Result(Struct):
    index: int
    relevance_score: float


class _Results(Struct):
    results: list[_Result]


class RemoteReranker:
    """Behind a `/rerank` route. Some servers give a probability and some its log-odds."""

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        self._endpoint = endpoint
        self._model = model

    async def score(self, pairs: Pairs) -> list[float]:
        scores: list[float] = []
        for query, group in groupby(pairs, key=lambda pair: pair[0]):
            documents = [text for _, text in group]
            body = {"model": self._model, "query": query, "documents": documents}
            results = sorted((await self._endpoint.post("rerank", body, _Results)).results, key=lambda row: row.index)
            if [row.index for row in results] != list(range(len(documents))):
                raise self._endpoint.fault("did not send one score for each text")
            scores += [row.relevance_score for row in results]
        if all(0 <= score <= 1 for score in scores):
            scores = [math.log((score + 1e-4) / (1 - score + 1e-4)) for score in scores]
        return [min(max(score, -12.0), 12.0) for score in scores]


@asynccontextmanager
async def open_reranker(settings: Settings) -> AsyncIterator[Reranker | None]:
    if settings.reranker_url:
        async with aclosing(Endpoint("reranker", settings.reranker_url, settings.reranker_key)) as endpoint:
            yield RemoteReranker(endpoint, settings.reranker)
    else:
        yield await asyncio.to_thread(LocalReranker, settings.reranker, settings) if settings.reranker else None
