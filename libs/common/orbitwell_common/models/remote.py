"""An embedder behind an OpenAI-compatible `/embeddings` route."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import httpx
import msgspec
import numpy as np

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models.names import bare_name
from orbitwell_common.models.port import Vectors, unit
from orbitwell_common.models.refusals import Fitting, Json, Refusals, Remedy, retry_after
from orbitwell_common.settings import Settings

T = TypeVar("T")

# Some providers accept no more than ten inputs at once.
_BATCH = 10
# Every search waits on these providers, so they are tried again after this, whatever they asked for.
_LONGEST_PAUSE = timedelta(minutes=1)


class Endpoint:
    """A model provider's JSON API. Its error bodies may echo the text or the key, so only statuses are reported."""

    def __init__(self, name: str, url: str, key: str | None) -> None:
        self._name = name
        self._http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(30, connect=3),
        )
        self._refusals = Refusals()
        self._not_before: datetime | None = None

    async def post(self, path: str, body: Json, reply: type[T], remedies: Sequence[Remedy]) -> T:
        if self._not_before and datetime.now(UTC) < self._not_before:
            raise Unavailable(f"The {self._name} at {self._http.base_url.host} has asked for a pause.")
        try:
            response = await Fitting(body, remedies, self._refusals.of(path)).post(self._http, path)
            if not response.is_success:
                until = retry_after(response, now := datetime.now(UTC))
                self._not_before = until and min(until, now + _LONGEST_PAUSE)
                raise self.fault(f"answered {response.status_code}")
            return msgspec.json.decode(response.content, type=reply)
        except httpx.HTTPError as error:
            raise self.fault(f"cannot be reached ({type(error).__name__})") from error
        except msgspec.DecodeError:
            raise self.fault("sent a reply of the wrong shape") from None

    def fault(self, what: str) -> Unavailable:
        return Unavailable(f"The {self._name} at {self._http.base_url.host} {what}. Check its URL, key and model.")

    async def aclose(self) -> None:
        await self._http.aclose()


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


def _state_format(body: Json) -> bool:
    stated, body["encoding_format"] = "encoding_format" in body, "float"
    return not stated


# Floats are the protocol's default. Voyage refuses to be told so, and a few providers insist on it.
_STATE_FORMAT = Remedy("encoding_format: float", "encoding_format", _state_format)


class RemoteEmbedder:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        self._settings = settings

    async def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return await self._embed([self._settings.passage_prefix + text for text in texts])

    async def embed_query(self, text: str) -> Vectors:
        return np.asarray((await self.embed_queries([text]))[0])

    async def embed_queries(self, texts: Sequence[str]) -> Vectors:
        return await self._embed([self._settings.query_prefix + text for text in texts])

    async def _embed(self, texts: list[str]) -> Vectors:
        rows: list[list[float]] = []
        for start in range(0, len(texts), _BATCH):
            body = {"model": bare_name(self._settings.embedder), "input": texts[start : start + _BATCH]}
            reply = await self._endpoint.post("embeddings", body, _Embeddings, [_STATE_FORMAT])
            rows += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        if len(rows) != len(texts) or len({len(row) for row in rows}) != 1:
            raise self._endpoint.fault("did not send one vector for each text")
        vectors = np.array(rows, np.float32)
        if not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise self._endpoint.fault("sent a vector that is empty or not finite")
        return unit(vectors)
