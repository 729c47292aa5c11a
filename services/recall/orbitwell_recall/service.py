"""Which requests recall answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import structlog
from msgspec import structs

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.clock import read_end, read_time
from orbitwell_common.errors import NotFound, Unavailable
from orbitwell_common.events.memories import TextEmbedded
from orbitwell_common.events.recalls import Embedding, RecallPerformed
from orbitwell_common.ids import new_id
from orbitwell_common.log.reading import recall_id
from orbitwell_common.messages import briefs, finding, reads
from orbitwell_common.messages.field import Appraise, Appraised, Locate
from orbitwell_common.messages.views import Explore, GetView, View
from orbitwell_common.models.port import Embedder, Vectors, pack
from orbitwell_common.records import Turn
from orbitwell_common.runtime.calibration import calibration_of
from orbitwell_common.runtime.erased import Erased
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import opened
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall import (
    briefing,
    browsing,
    excerpts,
    exploring,
    flash,
    highlights,
    likeness,
    questions,
    stage,
    views,
    wordmap,
)
from orbitwell_recall.asking import Models
from orbitwell_recall.company import company
from orbitwell_recall.indexes.choice import open_indexes
from orbitwell_recall.learned import EMBED
from orbitwell_recall.rehearsal import rehearse
from orbitwell_recall.rerankers import open_reranker
from orbitwell_recall.scale import Scale
from orbitwell_recall.search import Found, Question, Search, no_meaning
from orbitwell_recall.shelf import Shelf
from orbitwell_recall.store import NAME, Catalogue

logger = structlog.get_logger()

# The field learns from this many of an active recall's hits.
_LEARNING_HITS = 5


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Catalogue]:
    async with open_indexes(host) as indexes, opened(Catalogue(host, *indexes)) as catalogue:
        yield catalogue


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as catalogue, open_reranker(host.settings) as reranker:
        recall = Recall(host, catalogue, Models(embedder, reranker, host.settings.query_embedding_seconds))
        async with recall.node.running(recall.handlers(), [recall.embedding]):
            yield


class Recall:
    def __init__(self, host: Host, catalogue: Catalogue, models: Models) -> None:
        self.node = Node(NAME, host, catalogue)
        self._host = host
        self._catalogue = catalogue
        self._models = models
        self.embedding = Reactor(EMBED, catalogue, self._embed_query)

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
            briefs.GetFlash: self.flash,
            briefs.Brief: self.brief,
            briefs.RecentDays: self.recent_days,
            briefs.Alike: self.alike,
            briefs.Compare: self.compare,
            Explore: self.explore,
            GetView: self.view,
            Appraise: self.appraise,
            Locate: self.locate,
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

    def _now(self, shelf: Shelf, stated: str | None) -> datetime:
        return read_time(stated, shelf.settings.zone, "now") if stated else self._host.clock()

    async def recall(self, space: str, request: reads.Recall) -> reads.Recalled:
        search = await self._search(space)
        now = self._now(search.shelf, request.now)
        if request.as_of is not None:
            then = read_end(request.as_of, search.shelf.settings.zone, "as_of")
            past = await stage.as_of(self._host, search.shelf, then)
            search, now = replace(search, shelf=past.shelf, index=past.index), now if request.now else then
        question = questions.of_recall(search.shelf, request, now)
        found = await search.run(question)
        hits = [questions.hit(search.shelf, ranked, explain=request.explain) for ranked in found.ranked]
        return await self._recalled(space, question.query, found, hits, passive=not request.needs_writer())

    async def explore(self, space: str, request: Explore) -> reads.Recalled:
        search = await self._search(space)
        now, query = self._now(search.shelf, request.now), reduce_query(request.query)
        if request.mode == "dormant":
            found, hits = Found([], None, []), exploring.dormant(search.shelf, request, now)
        else:
            start = reads.Recall(query=query, k=exploring.entry_count(request), tags=request.tags)
            found = await search.run(questions.of_recall(search.shelf, start, now))
            hits = await exploring.serendipity(search, request, found.ranked, now)
        return await self._recalled(space, query, found, hits, passive=not request.needs_writer())

    async def _recalled(
        self, space: str, query: str, found: Found, hits: list[reads.Hit], *, passive: bool
    ) -> reads.Recalled:
        forces = {ranked.item.id: round(ranked.force, 3) for ranked in found.ranked[:_LEARNING_HITS]}
        ids = tuple(dict.fromkeys([*forces, *(hit.id for hit in hits)]))
        event = RecallPerformed(new_id(), query if ids else "", ids, passive)
        if ids and not passive:
            event = structs.replace(event, forces=tuple(forces.values()), embedding=self._embedding(found.vector))
        id, logged = await self._log(space, event)
        return reads.Recalled(id, tuple(hits), (*found.degraded, *([] if logged else ["log"])))

    def _embedding(self, vector: Vectors | None) -> Embedding | None:
        return None if vector is None else Embedding(self._host.settings.generation, pack(vector))

    async def view(self, space: str, request: GetView) -> View:
        search = await self._search(space)
        return await views.view(search, request, self._now(search.shelf, request.now))

    async def appraise(self, space: str, request: Appraise) -> Appraised:
        search = await self._search(space)
        if unknown := [id for id in request.ids if not search.shelf.live(id)]:
            raise NotFound(f"This space has no memory or turn {unknown[0]!r}, or has forgotten it.")
        query = reduce_query(request.query)
        reading = search.readings(Question(query, self._host.clock(), 0))[0]
        return Appraised(query, self._embedding(await search.embed(reading.text)))

    async def locate(self, space: str, request: Locate) -> dict[str, bytes]:
        vectors = await (await self.node.view(space)).learned.locate(self._catalogue.vectors, request.ids)
        return {id: pack(vector) for id, vector in vectors.items()}

    async def _embed_query(self, space: str, owed: list[Owed]) -> None:
        """For a query that the field refers to, if the embedder was down or another one when it was asked."""
        (id,) = (cause.id for cause in owed)
        pole = (await self._catalogue.space(space)).learned.poles[id]
        if (embedding := (await self.appraise(space, Appraise(pole.query, ()))).embedding) is None:
            raise Unavailable("The embedder did not answer.")
        event = Caused(TextEmbedded(id, embedding.generation, 0, 1, embedding.vector), id, embedding.generation)
        await self.node.commit(space, lambda shelf: ([event] if id in shelf.tables[Owed] else [], None))

    async def find(self, space: str, request: finding.Find) -> finding.Findings:
        search = await self._search(space, for_the_gate=True)
        found = await search.run(await questions.of_find(search.shelf, request))
        candidates, by_meaning = excerpts.candidates(search.shelf, found.ranked, request.now), found.vector is not None
        if request.dry_run:
            return finding.Findings(recall_id="", candidates=candidates, by_meaning=by_meaning)
        return await self._findings(space, request.query, candidates, by_meaning=by_meaning)

    async def browse(self, space: str, request: finding.Browse) -> finding.Findings:
        candidates = await excerpts.browse(await self.node.view(space), request)
        return await self._findings(space, request.query, candidates, by_meaning=False)

    async def _findings(
        self, space: str, query: str, candidates: tuple[finding.Candidate, ...], *, by_meaning: bool
    ) -> finding.Findings:
        ids = tuple(each.excerpt.id for each in candidates)
        id, _ = await self._log(space, RecallPerformed(new_id(), reduce_query(query) if ids else "", ids, passive=True))
        return finding.Findings(recall_id=id, candidates=candidates, by_meaning=by_meaning)

    async def _log(self, space: str, event: RecallPerformed) -> tuple[str, bool]:
        """The recall's id, and whether it is in the log."""
        try:
            seq = await (self._host.observe(NAME, space, event) if event.passive else self.node.record(space, event))
        except Unavailable as error:
            logger.warning("recall answered but not logged", cause=str(error))
            return event.id, False
        return recall_id(event, seq), True

    async def accompany(self, space: str, request: finding.Accompany) -> finding.Company:
        return await company(await self._search(space, for_the_gate=True), request)

    async def rehearse(self, _space: str, request: finding.Rehearse) -> finding.Rehearsed:
        return await rehearse(request, self._models.embedder, self._models.rerank if self._models.reranker else None)

    async def live(self, space: str, request: reads.Live) -> tuple[str, ...]:
        shelf = await self.node.view(space)

        def live(id: str) -> bool:
            if request.quoting and (turn := shelf.turns.get(id)):
                return excerpts.stands(shelf, turn)
            other = request.others and id not in shelf.entries and id not in shelf.tables[Erased]
            return other or shelf.live(id) or id in shelf.comments

        return tuple(filter(live, request.ids))

    async def flash(self, space: str, request: briefs.GetFlash) -> briefs.Flash:
        shelf = await self.node.view(space)
        start = read_time(request.since, shelf.settings.zone, "since") if request.since else highlights.EARLIEST
        end = read_end(request.until, shelf.settings.zone, "until") if request.until else highlights.LATEST
        return await flash.flash(shelf, request.max_tokens, start, end, self._now(shelf, request.now))

    async def brief(self, space: str, request: briefs.Brief) -> briefs.Briefing:
        return await briefing.briefing(await self.node.view(space), request.now)

    async def recent_days(self, space: str, request: briefs.RecentDays) -> tuple[briefs.Day, ...]:
        shelf = await self.node.view(space)
        turns = highlights.latest_turns(shelf, request.now - timedelta(hours=72), request.now)
        turns = [turn for turn in turns if turn.conversation_id != request.exclude_conversation]
        return await asyncio.to_thread(highlights.recent_days, turns, shelf.settings)

    async def alike(self, space: str, request: briefs.Alike) -> tuple[tuple[briefs.Likeness, ...], ...]:
        return await likeness.alike(await self._search(space), request.texts, self._host.clock())

    async def compare(self, space: str, request: briefs.Compare) -> tuple[float, ...]:
        return await likeness.compare(await self._search(space), request.query, request.texts)

    async def word_map(self, space: str, request: reads.GetWordMap) -> reads.WordMap:
        return reads.WordMap(tuple(await wordmap.neighbours(await self.node.view(space), request.q, request.limit)))

    async def get_memory(self, space: str, request: reads.GetMemory) -> reads.MemoryView:
        shelf = await self.node.view(space)
        return browsing.get_memory(shelf, request.id, self._now(shelf, request.now))

    async def list_memories(self, space: str, request: reads.ListMemories) -> reads.MemoryPage:
        shelf = await self.node.view(space)
        return browsing.list_memories(shelf, request, self._now(shelf, request.now))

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
