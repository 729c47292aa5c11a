"""Which requests recall answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np
import structlog

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.clock import read_time
from orbitwell_common.errors import Unavailable
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.ids import new_id
from orbitwell_common.messages import reads
from orbitwell_common.models.port import Embedder, Vectors
from orbitwell_common.patches import shared_fields
from orbitwell_common.records import Memory, Turn
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.store import opened
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.terms import fold
from orbitwell_recall import browsing
from orbitwell_recall.indexes.choice import open_indexes
from orbitwell_recall.search import search
from orbitwell_recall.store import NAME, Catalogue

logger = structlog.get_logger()


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Catalogue]:
    async with open_indexes(host) as indexes, opened(Catalogue(host, *indexes)) as catalogue:
        yield catalogue


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as catalogue:
        recall = Recall(host, catalogue, embedder)
        async with recall.node.running(recall.handlers()):
            yield


class Recall:
    def __init__(self, host: Host, catalogue: Catalogue, embedder: Embedder) -> None:
        self.node = Node(NAME, host, catalogue)
        self._host = host
        self._catalogue = catalogue
        self._embedder = embedder

    def handlers(self) -> Handlers:
        return {
            reads.Recall: self.recall,
            reads.GetMemory: self.get_memory,
            reads.ListMemories: self.list_memories,
            reads.GetTurn: self.get_turn,
            reads.SearchTurns: self.search_turns,
            reads.GetState: self.state,
            reads.OwnTerms: self.own_terms,
        }

    async def recall(self, space: str, request: reads.Recall) -> reads.Recalled:
        query = reduce_query(request.query)
        vector = await self._embed(query)
        shelf = await self.node.view(space)
        now = read_time(request.now, shelf.settings.zone, "now") if request.now else self._host.clock()
        among = None
        if tests := browsing.recall_tests(shelf, request):
            among = [key for key, entry in shelf.owners.items() if all(test(shelf.item(entry.id)) for test in tests)]
        hits = []
        for ranked in await search(shelf, self._catalogue.vectors, query, vector, among):
            item = shelf.item(ranked.entry.id)
            if (isinstance(item, Memory) and item.expired(now)) or browsing.tags_of(item) & set(
                map(fold, request.exclude_tags)
            ):
                continue
            hits.append(
                reads.Hit(
                    **shared_fields(item, reads.Hit),
                    layer="memory" if isinstance(item, Memory) else "turn",
                    score=sum(ranked.parts.values()),
                    moment=ranked.entry.moments[ranked.moment],
                    superseded_by=shelf.successor(item.id),
                    explanation=ranked.parts if request.explain else None,
                )
            )
            if len(hits) == request.k:
                break
        event = RecallPerformed(new_id(), query if hits else "", tuple(hit.id for hit in hits), request.passive)
        degraded = ["meaning"] if vector is None else []
        try:
            await (self._host.observe(NAME, space, event) if request.passive else self.node.record(space, event))
        except Unavailable as error:
            logger.warning("recall answered but not logged", cause=str(error))
            degraded.append("log")
        return reads.Recalled(event.id, tuple(hits), tuple(degraded))

    async def _embed(self, query: str) -> Vectors | None:
        try:
            async with asyncio.timeout(self._host.settings.query_embedding_seconds):
                return await self._embedder.embed_query(query)
        except (Unavailable, TimeoutError) as error:
            logger.warning("recalling by words alone", cause=str(error) or "The embedder took too long.")
            return None

    async def get_memory(self, space: str, request: reads.GetMemory) -> reads.MemoryView:
        return browsing.get_memory(await self.node.view(space), request.id)

    async def list_memories(self, space: str, request: reads.ListMemories) -> reads.MemoryPage:
        return browsing.list_memories(await self.node.view(space), request, self._host.clock())

    async def get_turn(self, space: str, request: reads.GetTurn) -> Turn:
        return browsing.get_turn(await self.node.view(space), request.id)

    async def search_turns(self, space: str, request: reads.SearchTurns) -> reads.TurnPage:
        return browsing.search_turns(await self.node.view(space), request)

    async def state(self, space: str, _request: reads.GetState) -> reads.State:
        shelf = await self.node.view(space)
        counts = sum(shelf.live(memory.id) for memory in shelf.memories), len(shelf.turns)
        return reads.State(*counts, await asyncio.to_thread(browsing.digest, browsing.lasting_state(shelf)))

    async def own_terms(self, space: str, request: reads.OwnTerms) -> tuple[int, ...]:
        shelf = await self.node.view(space)
        own = b"".join(entry.terms) if (entry := shelf.entries.get(request.id)) else b""
        others = b"".join(packed for entry in shelf.entries if entry.id != request.id for packed in entry.terms)
        terms = await asyncio.to_thread(np.setdiff1d, np.frombuffer(own, "<i8"), np.frombuffer(others, "<i8"))
        return tuple(terms.tolist())
