"""Recall's projection: each space's state, and each partition's indexes, which are kept in step with them."""

import asyncio
from contextlib import AsyncExitStack

from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import MemoryEdited, MemoryRemembered, TurnRecorded
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.partition import Partition
from orbitwell_common.runtime.store import Store
from orbitwell_common.text import secrets
from orbitwell_recall.indexes.choice import Indexes
from orbitwell_recall.indexes.ports import TOKENISER, TextIndex, VectorIndex
from orbitwell_recall.indexes.shared import SharedIndex
from orbitwell_recall.projection import columns
from orbitwell_recall.projection.entries import moment_terms
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.masking import masked
from orbitwell_recall.projection.state import ROWS, RecallState

NAME = "recall"

_MANY_MOMENTS = 8


class RecallStore(Store[RecallState]):
    def __init__(self, host: Host, indexes: Indexes) -> None:
        super().__init__(
            host, NAME, ROWS, None, f"{TOKENISER} {secrets.VERSION} {columns.VERSION}", needs_instance=True
        )
        self._indexes = indexes

    async def new_partition(self, number: int, stack: AsyncExitStack) -> "RecallPartition":
        return RecallPartition(
            self, number, *await stack.enter_async_context(self._indexes(number, self.folder(number)))
        )

    def vectors(self, space: str) -> VectorIndex:
        partition = self.partition(space)
        assert isinstance(partition, RecallPartition)
        return partition.vectors


class RecallPartition(Partition[RecallState]):
    def __init__(self, store: RecallStore, number: int, vectors: VectorIndex, texts: TextIndex) -> None:
        self.vectors = vectors
        self._shared = [index for index in (vectors, texts) if isinstance(index, SharedIndex)]
        self._index_changes = index_changes = IndexChanges(vectors)
        generation = store.host.settings.generation
        super().__init__(
            number,
            store.database(number, f" {vectors.identity} {texts.identity}"),
            lambda space, tables: RecallState(space, tables, generation, texts, index_changes),
        )
        self._log = store.host.log

    async def open(self, head: int) -> None:
        await super().open(head)
        for index in self._shared:
            await index.resume(self.position, self._log)

    async def audit(self, *, servers_too: bool = True) -> None:
        await super().audit()
        for index in {self.vectors, *self._shared}:
            if index not in self._shared or (servers_too and self.position):
                await index.audit()

    async def prepare(self, envelope: Envelope) -> None:
        state = await self.space(envelope.space)
        match envelope.event:
            case MemoryRemembered(item, moments) | TurnRecorded(item, moments):
                pass
            case MemoryEdited(id) as edit if id in state.memories:
                item, moments = state.edited(edit)
            case _:
                return
        if len(moments) > _MANY_MOMENTS:
            await asyncio.to_thread(lambda: moment_terms(*masked(item, moments), state.settings.zone))

    def empty(self, state: RecallState) -> None:
        ids = [entry.id for entry in state.entries]
        state.erase(ids)
        state.learned.erase(ids)
        super().empty(state)

    async def publish(self, *, final: bool = True) -> None:
        await self._index_changes.send()
        for index in self._shared if final else ():
            await index.commit(self.position)
            if not index.whole_to:  # until it has a mark, a loss would not show
                await index.vouch(self.position)

    async def flush(self) -> None:
        await self.vectors.flush()
        for index in self._shared:
            await index.vouch(self.position)
