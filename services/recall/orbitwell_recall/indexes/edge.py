"""The embedded vector index: one Qdrant Edge shard for all spaces."""

import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import qdrant_edge as edge

from orbitwell_common.disk import MIB, require_room
from orbitwell_common.ids import new_id
from orbitwell_common.models.port import Vectors
from orbitwell_common.worker import Worker
from orbitwell_recall.indexes.seal import Watch, is_intact, seal

T = TypeVar("T")

# The shard writes through sparse mapped files, where a full disk is not an error but the end of the process.
_ROOM = 4 * MIB


class EdgeIndex:
    def __init__(self, folder: Path) -> None:
        self.identity = ""
        self._folder = folder
        self._files = folder / "shard"
        self._worker = Worker("vectors")
        self._shard: edge.EdgeShard | None = None
        self._unflushed = False
        self._watch = Watch(self._files)

    @classmethod
    async def open(cls, folder: Path) -> "EdgeIndex":
        index = cls(folder)
        await index._worker.run(index._open)
        return index

    def _open(self) -> None:
        try:
            self.identity = (self._folder / "identity").read_text()
            if not is_intact(self._files):
                return self._reset()
            if self._files.exists():
                self._shard = edge.EdgeShard.load(str(self._files))
                seal(self._files, closed=False)
        except BaseException:  # missing or damaged, and Edge may even panic; a new identity has it refilled
            self._reset()

    def _reset(self) -> None:
        self._close()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        self.identity = new_id()
        (self._folder / "identity").write_text(self.identity)

    def _create(self, size: int) -> edge.EdgeShard:
        """Events hold float16, so storing more would gain nothing. The log stands in for a write-ahead log."""
        self._files.mkdir()
        vectors = edge.EdgeVectorParams(size, edge.Distance.Dot, datatype=edge.VectorStorageDatatype.Float16)
        shard = edge.EdgeShard.create(str(self._files), edge.EdgeConfig(vectors=vectors, wal_enabled=False))
        shard.update(edge.UpdateOperation.create_field_index("group", edge.PayloadSchemaType.Keyword))
        shard.flush()
        seal(self._files, closed=False)
        return shard

    def _update(self, operation: edge.UpdateOperation) -> None:
        if self._shard is not None:
            require_room(self._folder, _ROOM)
            self._unflushed = True
            with self._watch:
                self._shard.update(operation)

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        def upsert() -> None:
            require_room(self._folder, _ROOM + vectors.nbytes)
            self._shard = self._shard or self._create(vectors.shape[1])
            points = [edge.Point(key, row, {"group": group}) for key, row in zip(keys, vectors.tolist(), strict=True)]
            self._update(edge.UpdateOperation.upsert_points(points))

        await self._worker.run(upsert)

    async def regroup(self, keys: Sequence[int], group: str) -> None:
        operation = edge.UpdateOperation.set_payload_by_filter(edge.Filter(must=[_among(keys)]), {"group": group})
        await self._worker.run(self._update, operation)

    async def delete(self, keys: Sequence[int]) -> None:
        # A deleted vector is only marked, and a vector gives away much of its text. So overwrite it first.
        if held := await self.fetch(keys):
            await self.put("", list(held), np.zeros_like(list(held.values())))
            await self._worker.run(self._update, edge.UpdateOperation.delete_points(list(held)))

    async def search(
        self, group: str, vector: Vectors, limit: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        in_group = edge.FieldCondition("group", match=edge.MatchValue(group))
        request = edge.QueryRequest(
            limit,
            query=edge.Query.Nearest(vector.tolist()),
            filter=edge.Filter(must=[in_group] if among is None else [_among(among), in_group]),
            with_payload=False,
        )
        return await self._read(lambda shard: {int(point.id): point.score for point in shard.query(request)})

    async def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        return await self._read(
            lambda shard: {
                int(point.id): np.array(point.vector, np.float32) for point in shard.retrieve(list(keys), False, True)
            }
        )

    async def _read(self, work: Callable[[edge.EdgeShard], dict[int, T]]) -> dict[int, T]:
        with self._watch:
            return await self._worker.run(lambda: {} if self._shard is None else work(self._shard))

    async def audit(self) -> None:
        self._watch.audit()

    async def flush(self) -> None:
        await self._worker.run(self._flush)

    def _flush(self) -> None:
        if self._shard is not None and self._unflushed:
            require_room(self._folder, _ROOM // 2)
            with self._watch:
                self._shard.flush()
            seal(self._files, closed=False)
            self._unflushed = False

    async def clear(self) -> None:
        await self._worker.run(self._reset)

    async def aclose(self) -> None:
        def close_and_seal() -> None:
            self._close()
            self._watch.closed()

        await self._worker.close(close_and_seal)

    def _close(self) -> None:
        if self._shard is not None:
            self._shard.close()
        self._shard = None


def _among(keys: Collection[int]) -> edge.HasIdCondition:
    return edge.HasIdCondition(set(keys))
