"""Projections that exist only in memory, for one request."""

import asyncio
from collections.abc import Sequence

from orbitwell_common.events import Envelope
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.state import RecallState


class TemporaryStore:
    """A space's state with indexes of its own."""

    def __init__(self, space: str, generation: str) -> None:
        self.index = ArrayIndex()
        self._index_changes = IndexChanges(self.index)
        self.state = RecallState(space, Tables(space=space), generation, PostingsIndex(), self._index_changes)

    async def play(self, events: Sequence[tuple[int, Envelope]]) -> None:
        def fold() -> None:
            for seq, envelope in events:
                self.state.apply(seq, envelope)

        await asyncio.to_thread(fold)
        await self._index_changes.send()
