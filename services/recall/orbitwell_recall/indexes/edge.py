"""The embedded vector index: one Qdrant Edge shard for a partition's spaces, and a sketch of each large group.

Edge's own graph is not used: building it holds the interpreter's lock, for 14 s at 30,000 vectors.
"""

import asyncio
import shutil
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import qdrant_edge as edge
from cachetools import LRUCache

from orbitwell_common.domain.ids import new_id
from orbitwell_common.models.port import Vectors
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.runtime.stored import SETTLING_SECONDS
from orbitwell_common.runtime.worker import Worker, spawn
from orbitwell_recall.indexes.checksums import DamageGuard, is_intact, seal
from orbitwell_recall.indexes.sketch import Sketch

T = TypeVar("T")

SKETCHED_FROM = 8000
"""In a smaller group the shard's own scan takes half a millisecond."""

# The shard writes through sparse mapped files, where a full disk is not an error but the end of the process.
_ROOM = 4 * MIB
_SKETCHES, _COUNTED = 16, 4096
_PAGE = 256
# Work on up to this many points is over sooner than a thread could be woken for it.
_FEW_READ, _FEW_SKETCHED, _FEW_WRITTEN = 1000, 65_536, 16


class EdgeIndex:
    def __init__(self, folder: Path) -> None:
        self.identity = ""
        self._folder = folder
        self._files = folder / "shard"
        self._worker = Worker("vectors")
        self._shard: edge.EdgeShard | None = None
        self._unflushed = False
        self._damage_guard = DamageGuard(self._files)
        self._sizes: LRUCache[str, int] = LRUCache(_COUNTED)
        """At most so many are in each group that has been searched."""
        self._sketches: OrderedDict[str, Sketch] = OrderedDict()
        """The last searched is last. An `LRUCache` would take every walk through them for a use."""
        self._drawing: dict[str, Sketch] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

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
        # By default each shard would keep nine threads, and read 40 MiB of empty files into memory when it is opened.
        halves, cold = edge.VectorStorageDatatype.Float16, edge.Memory.Cold
        vectors = edge.EdgeVectorParams(size, edge.Distance.Dot, datatype=halves, memory=cold)
        config = edge.EdgeConfig(vectors=vectors, wal_enabled=False, max_search_threads=1)
        shard = edge.EdgeShard.create(str(self._files), config)
        shard.update(edge.UpdateOperation.create_field_index("group", edge.PayloadSchemaType.Keyword))
        shard.flush()
        seal(self._files, closed=False)
        return shard

    async def _run(self, work: Callable[[], T], *, brief: bool = False) -> T:
        """The shard and the sketches are touched only here, and so by one thread at a time."""
        with self._damage_guard:
            return work() if brief and self._worker.idle else await self._worker.run(work)

    def _update(self, operation: edge.UpdateOperation, size: int = 0) -> None:
        if self._shard is not None:
            require_room(self._folder, _ROOM + size)
            self._unflushed = True
            self._shard.update(operation)

    def _upsert(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        if self._shard is None:
            require_room(self._folder, _ROOM)
            self._shard = self._create(vectors.shape[1])
        points = [edge.Point(key, row, {"group": group}) for key, row in zip(keys, vectors.tolist(), strict=True)]
        self._update(edge.UpdateOperation.upsert_points(points), vectors.nbytes)
        self._moved(keys, group, vectors)

    def _moved(self, keys: Sequence[int], group: str, vectors: Vectors) -> None:
        for name, sketch in [*self._sketches.items(), *self._drawing.items()]:
            sketch.remove(keys)
            if name == group:
                sketch.add(keys, vectors)
        if group in self._sizes:
            self._sizes[group] += len(keys)

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        await self._run(lambda: self._upsert(group, keys, vectors), brief=len(keys) <= _FEW_WRITTEN)

    async def regroup(self, keys: Sequence[int], group: str) -> None:
        def move() -> None:
            if held := self._fetch(keys):
                self._update(edge.UpdateOperation.set_payload(list(held), {"group": group}))
                self._moved(list(held), group, np.stack(list(held.values())))

        await self._run(move, brief=len(keys) <= _FEW_WRITTEN)

    async def delete(self, keys: Sequence[int]) -> None:
        def blank_and_delete(some: Sequence[int]) -> None:
            # A deleted vector is only marked, and a vector gives away much of its text. So overwrite it first.
            if held := self._fetch(some):
                self._upsert("", list(held), np.zeros_like(list(held.values())))
                self._update(edge.UpdateOperation.delete_points(list(held)))

        for start in range(0, len(keys), _PAGE):
            await self._run(partial(blank_and_delete, keys[start : start + _PAGE]), brief=len(keys) <= _FEW_WRITTEN)

    async def search(
        self, group: str, vector: Vectors, limit: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        def query() -> dict[int, float]:
            if self._shard is None:
                return {}
            keys = among
            if sketch := self._sketches.get(group):
                self._sketches.move_to_end(group)
                if sketch.scores:
                    return sketch.search(vector, limit, among)
                keys = sketch.propose(vector, limit, among)
            if keys is None and group not in self._sizes:
                self._sizes[group] = self._shard.count(edge.CountRequest(filter=edge.Filter(must=[_in(group)])))
            wanted = edge.Filter(must=[_in(group)] if keys is None else [edge.HasIdCondition(set(keys)), _in(group)])
            request = edge.QueryRequest(
                limit, query=edge.Query.Nearest(vector.tolist()), filter=wanted, with_payload=False
            )
            return {int(point.id): point.score for point in self._shard.query(request)}

        few = _FEW_SKETCHED if group in self._sketches else SKETCHED_FROM
        found = await self._run(
            query, brief=self._sizes.get(group, few) < few if among is None else len(among) <= _FEW_READ
        )
        if among is None and self._worker.idle and self._wants_a_sketch(group):
            self._tasks[group] = spawn(self._draw(group))
        return found

    def _wants_a_sketch(self, group: str) -> bool:
        sketch = self._sketches.get(group)
        worn_out = sketch is None or 2 * sketch.holes > sketch.size
        return worn_out and group not in self._tasks and self._sizes.get(group, 0) >= SKETCHED_FROM

    async def _draw(self, group: str) -> None:
        """A page at a time, between searches. What is put meanwhile goes to both."""
        await asyncio.sleep(SETTLING_SECONDS)
        sketch, offset = await asyncio.to_thread(Sketch), None

        def page() -> bool:
            nonlocal offset
            if self._shard is None:
                return False
            self._drawing[group] = sketch
            wanted = edge.Filter(must=[_in(group)])
            request = edge.ScrollRequest(
                offset=offset, limit=_PAGE, filter=wanted, with_payload=False, with_vector=True
            )
            points, offset = self._shard.scroll(request)
            if points:
                sketch.add(
                    [int(point.id) for point in points], np.array([point.vector for point in points], np.float32)
                )
            if offset is None:
                self._sketches[group], self._sizes[group] = self._drawing.pop(group), sketch.size - sketch.holes
                if len(self._sketches) > _SKETCHES:
                    self._sketches.popitem(last=False)
            return offset is not None

        try:
            while await self._run(page):
                pass
        finally:
            self._drawing.pop(group, None)
            del self._tasks[group]

    async def sketched(self) -> None:
        """Return once no sketch is being drawn. Searches need not wait for that."""
        await asyncio.gather(*self._tasks.values())

    def _fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        held = {key: vector for sketch in self._sketches.values() for key, vector in sketch.fetch(keys).items()}
        rest = [key for key in keys if key not in held]
        points = self._shard.retrieve(list(rest), False, True) if self._shard and rest else []
        return held | {int(point.id): np.array(point.vector, np.float32) for point in points}

    async def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        return await self._run(lambda: self._fetch(keys), brief=len(keys) <= 4 * _FEW_WRITTEN)

    async def audit(self) -> None:
        self._damage_guard.audit()

    async def flush(self) -> None:
        await self._run(self._flush)

    def _flush(self) -> None:
        if self._shard is not None and self._unflushed:
            require_room(self._folder, _ROOM // 2)
            self._shard.flush()
            seal(self._files, closed=False)
            self._unflushed = False

    async def clear(self) -> None:
        await self._worker.run(self._reset)

    async def aclose(self) -> None:
        for task in self._tasks.values():
            task.cancel()

        def close_and_seal() -> None:
            self._close()
            self._damage_guard.closed()

        await self._worker.close(close_and_seal)

    def _close(self) -> None:
        if self._shard is not None:
            self._shard.close()
        self._shard = None
        self._sketches.clear()
        self._sizes.clear()


def _in(group: str) -> edge.FieldCondition:
    return edge.FieldCondition("group", match=edge.MatchValue(group))
