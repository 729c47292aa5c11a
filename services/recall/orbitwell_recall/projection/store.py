"""Recall's projection: each space's state, and the indexes that are kept in step with them."""

import asyncio

from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import MemoryEdited, MemoryRemembered, TurnRecorded
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.store import Store
from orbitwell_common.text import secrets
from orbitwell_recall.indexes.ports import TOKENISER, TextIndex, VectorIndex
from orbitwell_recall.indexes.shared import SharedIndex
from orbitwell_recall.projection.entries import moment_terms
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.masking import masked
from orbitwell_recall.projection.state import ROWS, RecallState

NAME = "recall"

_MANY_MOMENTS = 8


class RecallStore(Store[RecallState]):
    def __init__(self, host: Host, vectors: VectorIndex, texts: TextIndex) -> None:
        self.vectors = vectors
        self._shared = [index for index in (vectors, texts) if isinstance(index, SharedIndex)]
        self._index_changes = index_changes = IndexChanges(vectors)
        super().__init__(
            host,
            NAME,
            ROWS,
            lambda space, tables: RecallState(space, tables, host.settings.generation, texts, index_changes),
            origin=f"{TOKENISER} {secrets.VERSION} {vectors.identity} {texts.identity}",
        )

    async def open(self) -> None:
        await super().open()
        for index in self._shared:
            await index.resume(self.position, self._log)

    async def audit(self) -> None:
        await super().audit()
        for index in {self.vectors, *self._shared}:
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

    async def publish(self) -> None:
        await self._index_changes.send()
        for index in self._shared:
            await index.commit(self.position)

    async def flush(self) -> None:
        await self.vectors.flush()
        for index in self._shared:
            await index.vouch(self.position)
