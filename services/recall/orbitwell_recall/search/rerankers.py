"""Cross-encoders, which read a query and a text together. Each gives the log-odds that the text answers."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from itertools import groupby
from typing import Any, Protocol

import numpy as np
from msgspec import Struct

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.models.refusals import Json, Remedy
from orbitwell_common.models.remedies import rename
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
    """Voyage calls them `data`, and the others `results`."""

    results: list[_Result] = []
    data: list[_Result] = []


class _Rank(Struct):
    """Text Embeddings Inference (TEI) sends a list of these."""

    index: int
    score: float


def _for_tei(body: Json) -> bool:
    """It refuses a long text unless it may cut it."""
    body["truncate"] = True
    return rename("documents", "texts", body)


_FOR_TEI = Remedy("documents: sent as texts", r"\btexts\b", _for_tei)
_REPLY: Any = _Results | list[_Rank]


class RemoteReranker:
    """Behind a `/rerank` route. Some servers give a probability and some its log-odds."""

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        self._endpoint = endpoint
        self._model = model

    async def score(self, pairs: Pairs) -> list[float]:
        scores: list[float] = []
        for query, group in groupby(pairs, key=lambda pair: pair[0]):
            scores += await self._score(query, [text for _, text in group])
        if all(0 <= score <= 1 for score in scores):
            scores = [math.log((score + 1e-4) / (1 - score + 1e-4)) for score in scores]
        return [min(max(score, -12.0), 12.0) for score in scores]

    async def _score(self, query: str, documents: list[str]) -> list[float]:
        body: Json = {"query": query, "documents": documents} | ({"model": self._model} if self._model else {})
        reply: _Results | list[_Rank] = await self._endpoint.post("rerank", body, _REPLY, [_FOR_TEI])
        if isinstance(reply, list):
            rows = sorted((row.index, row.score) for row in reply)
        else:
            rows = sorted((row.index, row.relevance_score) for row in reply.results or reply.data)
        if [index for index, _ in rows] != list(range(len(documents))):
            raise self._endpoint.fault("did not send one score for each text")
        return [score for _, score in rows]


@asynccontextmanager
async def open_reranker(settings: Settings) -> AsyncIterator[Reranker | None]:
    if settings.reranker_url:
        async with aclosing(Endpoint("reranker", settings.reranker_url, settings.reranker_key)) as endpoint:
            yield RemoteReranker(endpoint, settings.reranker)
    else:
        yield await asyncio.to_thread(LocalReranker, settings.reranker, settings) if settings.reranker else None
