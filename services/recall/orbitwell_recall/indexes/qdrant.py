"""The vector index on a Qdrant server: one collection for all spaces."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from qdrant_client import AsyncQdrantClient, models
from qdrant_client.http.exceptions import ApiException

from orbitwell_common.errors import Unavailable
from orbitwell_common.ids import new_id
from orbitwell_common.models.port import Vectors


class QdrantIndex:
    """The collection is made by the first vector, which gives its size. A tiny second one holds the identity."""

    def __init__(self, client: AsyncQdrantClient, name: str) -> None:
        self.identity = ""
        self._client = client
        self._name = name
        self._mark = f"{name}-identity"
        self._exists = False

    @classmethod
    async def open(cls, client: AsyncQdrantClient, name: str) -> "QdrantIndex":
        index = cls(client, name)
        with _reaching():
            await index._ensure_identity()
        return index

    async def _ensure_identity(self) -> None:
        if not await self._client.collection_exists(self._mark):
            await self._client.create_collection(self._mark, vectors_config={}, metadata={"identity": new_id()})
        self.identity = str(((await self._client.get_collection(self._mark)).config.metadata or {})["identity"])

    async def _is_there(self) -> bool:
        self._exists = self._exists or await self._client.collection_exists(self._name)
        return self._exists

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        with _reaching():
            if not await self._is_there():
                await self._client.create_collection(
                    self._name,
                    models.VectorParams(
                        size=vectors.shape[1], distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
                    ),
                    # Every search names a group, so each group gets a graph and the collection none.
                    hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
                )
                tenant = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
                await self._client.create_payload_index(self._name, "group", tenant)
            batch = models.Batch(ids=list(keys), vectors=vectors.tolist(), payloads=[{"group": group} for _ in keys])
            await self._client.upsert(self._name, batch, wait=True)

    async def regroup(self, keys: Sequence[int], group: str) -> None:
        with _reaching():
            if await self._is_there():
                await self._client.set_payload(
                    self._name, {"group": group}, models.Filter(must=[_among(keys)]), wait=True
                )

    async def delete(self, keys: Sequence[int]) -> None:
        with _reaching():
            if await self._is_there():
                await self._client.delete(self._name, models.Filter(must=[_among(keys)]), wait=True)

    async def search(
        self, group: str, vector: Vectors, limit: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        in_group = models.FieldCondition(key="group", match=models.MatchValue(value=group))
        wanted = models.Filter(must=[in_group] if among is None else [_among(among), in_group])
        with _reaching():
            if not await self._is_there():
                return {}
            found = await self._client.query_points(
                self._name, vector.tolist(), query_filter=wanted, limit=limit, with_payload=False
            )
        return {int(point.id): point.score for point in found.points}

    async def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        with _reaching():
            if not await self._is_there():
                return {}
            found = await self._client.retrieve(self._name, list(keys), with_payload=False, with_vectors=True)
        return {int(point.id): np.array(point.vector, np.float32) for point in found}

    async def flush(self) -> None:
        """The server has logged every write before it answered."""

    async def clear(self) -> None:
        with _reaching():
            for name in (self._mark, self._name):
                await self._client.delete_collection(name)
            self._exists = False
            await self._ensure_identity()

    async def aclose(self) -> None:
        await self._client.close()


def _among(keys: Collection[int]) -> models.HasIdCondition:
    return models.HasIdCondition(has_id=list(keys))


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        raise Unavailable(
            f"Qdrant failed ({type(error).__name__}). Check the server and ORBITWELL_QDRANT_URL."
        ) from error
