"""Searches for people, which are logged, and for the gate, which logs its own."""

import asyncio
from itertools import chain

import structlog
from msgspec import structs

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.clock import read_end
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import new_id
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.log.reading import recall_id
from orbitwell_common.messages import finding, reads
from orbitwell_common.messages.views import Explore
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.offering import Offering
from orbitwell_recall.field.verdicts import Verdicts
from orbitwell_recall.handlers.reading import AfterReading
from orbitwell_recall.heads.fitting import refit
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.store import NAME
from orbitwell_recall.projects.instructions import lines_by_term
from orbitwell_recall.search import excerpts, exploring, requests
from orbitwell_recall.search.as_of import as_of
from orbitwell_recall.search.related import related
from orbitwell_recall.search.steps import Found, Question, Search
from orbitwell_recall.search.trials import run_trials

logger = structlog.get_logger()

# The field learns from this many of an active recall's hits.
_LEARNING_HITS = 5
# In characters. Longer ones are read in a thread, the first time.
_LONG_INSTRUCTIONS = 4000


class Searches(AfterReading):
    def handlers(self) -> Handlers:
        return {
            reads.Recall: self.recall,
            Explore: self.explore,
            finding.Find: self.find,
            finding.Consider: self.consider,
            finding.Browse: self.browse,
            finding.RunTrials: self.run_trials,
        }

    async def recall(self, space: str, request: reads.Recall) -> reads.Recalled:
        search = await self._search(space)
        await self._reading.catch_up(space, search.state)
        now = self._now(search.state, request.now)
        if request.as_of is None:
            question = await requests.of_recall(search.state, request, now)
        else:
            then = read_end(request.as_of, search.state.settings.zone, "as_of")
            search, question = await as_of(self._host, search, request, then, now if request.now else then)
        found = await search.run(question)
        hits = [requests.hit(search.state, ranked, request) for ranked in found.ranked]
        return await self._recalled(space, question.query, found, hits, passive=not request.needs_writer())

    async def explore(self, space: str, request: Explore) -> reads.Recalled:
        search = await self._search(space)
        now, query = self._now(search.state, request.now), reduce_query(request.query)
        if request.mode == "dormant":
            found, hits = Found([], None, []), await exploring.dormant(search.state, request, now)
        else:
            start = reads.Recall(
                query=query,
                k=exploring.entry_count(request),
                tags=request.tags,
                unasked=not request.tags,
                project=request.project,
            )
            found = await search.run(await requests.of_recall(search.state, start, now))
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

    async def find(self, space: str, request: finding.Find) -> finding.Findings:
        search, visibility = await self._for_the_gate(space, request)
        found = await search.run(await requests.of_find(search.state, request, visibility, search.heads))
        current = Current(search.state, visibility, request.now, Scope.of(search.state, request.place.project))
        candidates, by_meaning = excerpts.candidates(search, found, current, request), found.vector is not None
        relatives = await related(search, request, found)
        findings = finding.Findings(
            candidates=candidates, by_meaning=by_meaning, related=relatives, own=current.scope.labels
        )
        if request.dry_run:
            return findings
        # The vector of a follow-up is also of the prompt before it.
        verdicts = Verdicts(
            search.state, reduce_query(request.query), None if request.context else found.vector, search.scale
        )
        standing = await Offering(search, visibility, request).standing(found.vector)
        return structs.replace(_judged(findings, verdicts), standing=_judged_standing(standing, verdicts))

    async def consider(self, space: str, request: finding.Consider) -> finding.Standing:
        search, visibility = await self._for_the_gate(space, request)
        standing = await Offering(search, visibility, request).standing(None)
        return _judged_standing(standing, await _verdicts(search, request))

    async def _for_the_gate(self, space: str, request: finding.Find | finding.Consider) -> tuple[Search, Visibility]:
        if len(request.place.instructions) > _LONG_INSTRUCTIONS:
            await asyncio.to_thread(lines_by_term, request.place.instructions)
        search = await self._search(space, for_the_gate=True)
        await self._reading.catch_up(space, search.state)
        return search, await Visibility.of(search.state, request.exclude_tags)

    async def browse(self, space: str, request: finding.Browse) -> finding.Findings:
        search = await self._search(space, for_the_gate=True)
        await self._reading.catch_up(space, search.state)
        candidates = await excerpts.browse(search.state, request)
        own = Scope.of(search.state, request.place.project).labels
        return _judged(
            finding.Findings(candidates=candidates, by_meaning=False, own=own), await _verdicts(search, request)
        )

    async def _log(self, space: str, event: RecallPerformed) -> tuple[str, bool]:
        """The recall's id, and whether it is in the log."""
        try:
            with telemetry.stage(NAME, "log"):
                seq = await (
                    self._host.observe(NAME, space, event) if event.passive else self.node.record(space, event)
                )
        except Unavailable as error:
            logger.warning("recall answered but not logged", cause=str(error))
            return event.id, False
        return recall_id(event, seq), True

    async def run_trials(self, _space: str, request: finding.RunTrials) -> finding.TrialResults:
        embedder, rerank = self._models.embedder, self._models.rerank if self._models.reranker else None
        return await run_trials(
            request, embedder, rerank, None if self._host.settings.default_embedder else await refit(embedder)
        )


async def _verdicts(search: Search, request: finding.Consider | finding.Browse) -> Verdicts:
    """For a prompt that needs no search. It is embedded only if there is a verdict to compare it with."""
    query, vector = reduce_query(request.query), None
    if search.state.learned.cues()[0]:
        vector = await search.embed(search.parsed_queries(Question(query, request.now, 0))[0].text)
    return Verdicts(search.state, query, vector, search.scale)


def _judged(findings: finding.Findings, verdicts: Verdicts) -> finding.Findings:
    weighed = (excerpt for each in findings.candidates for excerpt in (each.excerpt, each.news))
    relatives = (each.excerpt for group in structs.astuple(findings.related) for each in group)
    return structs.replace(findings, wrong=verdicts.rejected(chain(weighed, relatives)))


def _judged_standing(standing: finding.Standing, verdicts: Verdicts) -> finding.Standing:
    offered = (*standing.opening, *standing.bearing, *standing.profile)
    return structs.replace(
        standing, wrong=verdicts.rejected(text for each in offered for text in (each.excerpt, each.news))
    )
