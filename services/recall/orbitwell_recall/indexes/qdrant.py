"""The vector index on a Qdrant server, 1.16 or newer: one collection for all spaces."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from qdrant_client import AsyncQdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from orbitwell_common.connections.tls import client_context
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models.port import Vectors
from orbitwell_common.runtime.follower import Busy
from orbitwell_common.settings import Settings
from orbitwell_recall.indexes.shared import SharedIndex, in_groups

_POINTS = 256
# In a cluster, a condition must be judged in one order by every copy.
_WRITING: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}


class _Change(NamedTuple):
    """With neither, the key is deleted. With a group alone, it keeps its vector."""

    group: str | None = None
    vector: Vectors | None = None


def connect(url: str, settings: Settings) -> AsyncQdrantClient:
    trust: dict[str, Any] = {"verify": client_context(settings.qdrant_ca)} if settings.qdrant_ca else {}
    # For a URL that names none. The client would otherwise take Qdrant's own even for HTTPS.
    port = 443 if url.lower().startswith("https:") else 6333
    return AsyncQdrantClient(
        url, port=port, api_key=settings.qdrant_key, timeout=10, check_compatibility=False, **trust
    )


class QdrantIndex(SharedIndex):
    """The collection is made by the first vector, which gives its size."""

    identity = "qdrant"

    def __init__(self, client: AsyncQdrantClient, name: str) -> None:
        super().__init__(f"The Qdrant collection {name}")
        self._client = client
        self._name = name
        self._size = 0
        self._indexed = False
        self._waiting: dict[int, _Change] = {}

    @classmethod
    async def open(cls, client: AsyncQdrantClient, name: str) -> "QdrantIndex":
        index = cls(client, name)
        await index._prepare()
        return index

    async def _prepare(self) -> None:
        self._size, self._indexed, self._waiting = 0, False, {}
        with _reaching():
            await self._is_there()

    async def _is_there(self) -> bool:
        if not self._size and await self._client.collection_exists(self._name):
            vectors = (await self._client.get_collection(self._name)).config.params.vectors
            assert isinstance(vectors, models.VectorParams)
            self._size = vectors.size
        return bool(self._size)

    async def _create(self, size: int) -> None:
        try:
            if not await self._is_there():
                await self._client.create_collection(
                    self._name,
                    models.VectorParams(size=size, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16),
                    # Every search names a group, so each group gets a graph and the collection none.
                    hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),
                )
        except UnexpectedResponse:
            if not await self._is_there():  # else another replica was first
                raise
        tenant = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
        place = models.IntegerIndexParams(type=models.IntegerIndexType.INTEGER, lookup=False, range=True)
        await self._client.create_payload_index(self._name, "group", tenant)
        await self._client.create_payload_index(self._name, "position", place)
        self._indexed = True

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        self._waiting.update((key, _Change(group, vector)) for key, vector in zip(keys, vectors, strict=True))

    async def regroup(self, keys: Sequence[int], group: str) -> None:
        for key in keys:
            if (change := self._waiting.get(key, _Change(group))).group is not None:
                self._waiting[key] = _Change(group, change.vector)

    async def delete(self, keys: Sequence[int]) -> None:
        self._waiting.update(dict.fromkeys(keys, _Change()))

    async def commit(self, position: int) -> None:
        whole: list[tuple[int, _Change]] = []
        moving: defaultdict[str, list[int]] = defaultdict(list)
        for key, change in self._waiting.items():
            if change.group is not None and change.vector is None:
                moving[change.group].append(key)
            else:
                whole.append((key, change))
        size = next((len(change.vector) for _, change in whole if change.vector is not None), 0)
        with _reaching():
            if size and not self._indexed:
                await self._create(size)
            if self._waiting and await self._is_there():
                for changes in in_groups(whole, _POINTS):
                    await self._upsert(changes, position)
                for group, keys in moving.items():
                    buried = models.IsEmptyCondition(is_empty=models.PayloadField(key="group"))
                    which = models.Filter(must=[_among(keys), _older(position)], must_not=[buried])
                    await self._client.set_payload(self._name, _payload(group, position), which, **_WRITING)
        self._waiting = {}

    async def _upsert(self, changes: Sequence[tuple[int, _Change]], position: int) -> None:
        batch = models.Batch(
            ids=[key for key, _ in changes],
            vectors=[[0.0] * self._size if each.vector is None else each.vector.tolist() for _, each in changes],
            payloads=[_payload(each.group, position) for _, each in changes],
        )
        await self._client.upsert(self._name, batch, update_filter=models.Filter(must=[_older(position)]), **_WRITING)

    async def _read_mark(self) -> int | None:
        was_there = bool(self._size)
        with _reaching():
            if not await self._client.collection_exists(self._name):
                return None if was_there else 0
            found = await self._client.retrieve(self._name, [self._mark_key], with_payload=True)
        return int((found[0].payload or {})["position"]) if found else 0

    async def _write_mark(self, position: int) -> bool:
        with _reaching():
            if there := await self._is_there():
                await self._upsert([(self._mark_key, _Change())], position)
        return there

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
        """With the writes that are waiting, since the fold reads what it has just put."""
        waiting = {key: self._waiting[key] for key in keys if key in self._waiting}
        with _reaching():
            there = await self._is_there()
            found = await self._client.retrieve(self._name, list(keys), ["group"], with_vectors=True) if there else []
        vectors = {int(point.id): np.array(point.vector, np.float32) for point in found if point.payload}
        vectors |= {key: change.vector for key, change in waiting.items() if change.vector is not None}
        return {key: vector for key, vector in vectors.items() if key not in waiting or waiting[key].group is not None}

    async def flush(self) -> None:
        """The server has logged every write before it answered."""

    async def drop(self) -> None:
        with _reaching():
            await self._client.delete_collection(self._name)

    async def aclose(self) -> None:
        await self._client.close()


def _payload(group: str | None, position: int) -> dict[str, object]:
    return {"position": position} if group is None else {"position": position, "group": group}


def _older(position: int) -> models.FieldCondition:
    return models.FieldCondition(key="position", range=models.Range(lte=position))


def _among(keys: Collection[int]) -> models.HasIdCondition:
    return models.HasIdCondition(has_id=list(keys))


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except ResourceExhaustedResponse as error:
        raise Busy("Qdrant is over its rate limit. Try again shortly.", error.retry_after_s) from error
    # The client lets the last two through for a reply that is not Qdrant's, such as a proxy's page.
    except (ApiException, QdrantException, ValueError, AssertionError) as error:
        if isinstance(error, UnexpectedResponse) and error.status_code in (401, 403):
            raise Unavailable("Qdrant refused the key. Check ORBITWELL_QDRANT_KEY.") from error
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise Unavailable("Qdrant has a certificate that is not trusted. Check ORBITWELL_QDRANT_CA.") from error
        raise Unavailable(
            f"Qdrant failed ({type(error).__name__}). Check the server and ORBITWELL_QDRANT_URL."
        ) from error
