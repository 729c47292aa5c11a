"""An embedder behind an OpenAI-compatible `/embeddings` route."""

from collections.abc import Sequence
from typing import TypeVar

import httpx
import msgspec
import numpy as np

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models.names import bare_name
from orbitwell_common.models.port import Vectors, unit
from orbitwell_common.settings import Settings

T = TypeVar("T")

# Some providers accept no more than ten inputs at once.
_BATCH = 10


class Endpoint:
    """A model provider's JSON API. Its error bodies may echo the text or the key, so only statuses are reported."""

    def __init__(self, name: str, url: str, key: str | None) -> None:
        self._name = name
        self._http = httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(30, connect=3),
        )

    async def post(self, path: str, body: object, reply: type[T]) -> T:
        try:
            response = await self._http.post(path, json=body)
            if not response.is_success:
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
            body = {
                "model": bare_name(self._settings.embedder),
                "input": texts[start : start + _BATCH],
                "encoding_format": "float",
            }
            reply = await self._endpoint.post("embeddings", body, _Embeddings)
            rows += [item.embedding for item in sorted(reply.data, key=lambda item: item.index)]
        if len(rows) != len(texts) or len({len(row) for row in rows}) != 1:
            raise self._endpoint.fault("did not send one vector for each text")
        vectors = np.array(rows, np.float32)
        if not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise self._endpoint.fault("sent a vector that is empty or not finite")
        return unit(vectors)
