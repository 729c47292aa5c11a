"""Recall's projection: the shelves, and the indexes that are kept in step with them."""

import asyncio

from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import MemoryEdited, MemoryRemembered, TurnRecorded
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.store import Store
from orbitwell_recall.entries import packed_terms
from orbitwell_recall.indexes.ports import TextIndex, VectorIndex
from orbitwell_recall.outbox import Outbox
from orbitwell_recall.shelf import ROWS, Shelf

NAME = "recall"

# Raise this when the tokeniser or its word lists change, so that stored terms are made again.
_TOKENISER = 1
_MANY_MOMENTS = 8


class Catalogue(Store[Shelf]):
    def __init__(self, host: Host, vectors: VectorIndex, texts: TextIndex) -> None:
        self.vectors = vectors
        self._outbox = outbox = Outbox(vectors)
        super().__init__(
            host,
            NAME,
            ROWS,
            lambda space, tables: Shelf(space, tables, host.settings.generation, texts, outbox),
            origin=f"{_TOKENISER} {vectors.identity} {texts.identity}",
        )

    async def prepare(self, envelope: Envelope) -> None:
        match envelope.event:
            case MemoryRemembered(item, moments) | TurnRecorded(item, moments):
                text = item.text
            case MemoryEdited(_, changes, tuple() as moments) if isinstance(changes.text, str):
                text = changes.text
            case _:
                return
        if len(moments) > _MANY_MOMENTS:
            await asyncio.to_thread(lambda: [packed_terms(text[start:end]) for start, end in moments])

    async def publish(self) -> None:
        await self._outbox.send()

    async def flush(self) -> None:
        await self.vectors.flush()
