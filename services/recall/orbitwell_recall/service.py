"""Which requests recall answers."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

import numpy as np
import structlog

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.clock import read_time
from orbitwell_common.errors import Unavailable
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.ids import new_id
from orbitwell_common.log.reading import recall_id
from orbitwell_common.messages import finding, reads
from orbitwell_common.models.port import Embedder
from orbitwell_common.records import Turn
from orbitwell_common.runtime.calibration import calibration_of
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.store import opened
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall import browsing, excerpts, questions, wordmap
from orbitwell_recall.asking import Models
from orbitwell_recall.company import company
from orbitwell_recall.indexes.choice import open_indexes
from orbitwell_recall.rehearsal import rehearse
from orbitwell_recall.rerankers import open_reranker
from orbitwell_recall.scale import Scale
from orbitwell_recall.search import Search, no_meaning
from orbitwell_recall.store import NAME, Catalogue

logger = structlog.get_logger()


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Catalogue]:
    async with open_indexes(host) as indexes, opened(Catalogue(host, *indexes)) as catalogue:
        yield catalogue


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as catalogue, open_reranker(host.settings) as reranker:
        recall = Recall(host, catalogue, Models(embedder, reranker, host.settings.query_embedding_seconds))
        async with recall.node.running(recall.handlers()):
            yield


class Recall:
    def __init__(self, host: Host, catalogue: Catalogue, models: Models) -> None:
        self.node = Node(NAME, host, catalogue)
        self._host = host
        self._catalogue = catalogue
        self._models = models

    def handlers(self) -> Handlers:
        return {
            reads.Recall: self.recall,
            reads.GetMemory: self.get_memory,
            reads.ListMemories: self.list_memories,
            reads.GetTurn: self.get_turn,
            reads.SearchTurns: self.search_turns,
            reads.GetState: self.state,
            reads.OwnTerms: self.own_terms,
            reads.Live: self.live,
            reads.GetWordMap: self.word_map,
            finding.Find: self.find,
            finding.Browse: self.browse,
            finding.Accompany: self.accompany,
            finding.Rehearse: self.rehearse,
        }

    async def _search(self, space: str, *, for_the_gate: bool = False) -> Search:
        """The gate's weights mean nothing for the cosines of an embedder that has not been calibrated."""
        settings, shelf = self._host.settings, await self.node.view(space)
        calibration = await calibration_of(self._catalogue, settings.generation)
        scale = Scale(calibration.quantiles, calibration.reference) if calibration else Scale()
        blind = for_the_gate and calibration is None and not settings.default_embedder
        embed = no_meaning if blind else partial(self._models.embed, space)
        return Search(
            shelf, self._catalogue.vectors, embed, scale, self._models.rerank if self._models.reranker else None
        )

    async def recall(self, space: str, request: reads.Recall) -> reads.Recalled:
        search = await self._search(space)
        now = read_time(request.now, search.shelf.settings.zone, "now") if request.now else self._host.clock()
        question = questions.of_recall(search.shelf, request, now)
        found = await search.run(question)
        hits = tuple(questions.hit(search.shelf, ranked, explain=request.explain) for ranked in found.ranked)
        id, logged = await self._log(space, question.query, [hit.id for hit in hits], passive=request.passive)
        return reads.Recalled(id, hits, (*found.degraded, *([] if logged else ["log"])))

    async def find(self, space: str, request: finding.Find) -> finding.Findings:
        search = await self._search(space, for_the_gate=True)
        found = await search.run(await questions.of_find(search.shelf, request))
        candidates = excerpts.candidates(search.shelf, found.ranked)
        return await self._findings(space, request.query, candidates, by_meaning=found.vector is not None)

    async def browse(self, space: str, request: finding.Browse) -> finding.Findings:
        candidates = await excerpts.browse(await self.node.view(space), request)
        return await self._findings(space, request.query, candidates, by_meaning=False)

    async def _findings(
        self, space: str, query: str, candidates: tuple[finding.Candidate, ...], *, by_meaning: bool
    ) -> finding.Findings:
        id, _ = await self._log(space, reduce_query(query), [each.excerpt.id for each in candidates], passive=True)
        return finding.Findings(recall_id=id, candidates=candidates, by_meaning=by_meaning)

    async def _log(self, space: str, query: str, hits: Sequence[str], *, passive: bool) -> tuple[str, bool]:
        """The recall's id, and whether it is in the log."""
        event = RecallPerformed(new_id(), query if hits else "", tuple(hits), passive)
        try:
            seq = await (self._host.observe(NAME, space, event) if passive else self.node.record(space, event))
        except Unavailable as error:
            logger.warning("recall answered but not logged", cause=str(error))
            return event.id, False
        return recall_id(event, seq), True

    async def accompany(self, space: str, request: finding.Accompany) -> finding.Company:
        return await company(await self._search(space, for_the_gate=True), request)

    async def rehearse(self, _space: str, request: finding.Rehearse) -> finding.Rehearsed:
        return await rehearse(request, self._models.embedder, self._models.rerank if self._models.reranker else None)

    async def live(self, space: str, request: reads.Live) -> tuple[str, ...]:
        return tuple(filter((await self.node.view(space)).live, request.ids))

    async def word_map(self, space: str, request: reads.GetWordMap) -> reads.WordMap:
        return reads.WordMap(tuple(await wordmap.neighbours(await self.node.view(space), request.q, request.limit)))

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
