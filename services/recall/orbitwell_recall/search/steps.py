"""One search from end to end: read the query, gather candidates, weigh them, and reorder the best."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from statistics import fmean

import numpy as np

from orbitwell_common import telemetry
from orbitwell_common.domain.records import Memory, Mood
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.terms import stem
from orbitwell_recall.facts.current import Current
from orbitwell_recall.field.field_boosts import Attraction, Boost, attraction, field_boosts
from orbitwell_recall.heads.model import Heads, fitted
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search import ranking
from orbitwell_recall.search.candidates import Pool, gather
from orbitwell_recall.search.context_boosts import context_boosts
from orbitwell_recall.search.news import with_news
from orbitwell_recall.search.query import ParsedQuery, parts_of, read
from orbitwell_recall.search.ranking import Ranked
from orbitwell_recall.search.scale import Scale
from orbitwell_recall.search.signals import Signals, measure
from orbitwell_recall.views.word_map import neighbours

Embed = Callable[[str], Awaitable[Vectors | None]]
"""Gives None when the embedder does not answer."""
Rerank = Callable[[list[tuple[str, str]]], Awaitable[list[float] | None]]

# How many of the best are checked for copies, and how many a reranker reads.
_REORDERED, _RERANKED = 20, 4
_RERANK_WEIGHT = 0.5
# Hits beyond the limit that may still be returned, when better ones are copies or are merged.
_MAY_MOVE_UP = 4
_HINTS = 12
# In points: enough to decide between two answers, and not to put a stray hit before the answer.
_OWN_PROJECT = 2.0
# The places whose scores show what an ordinary candidate reaches.
_BACKGROUND = slice(5, 10)
_NO_BOOST = Boost()


async def no_meaning(_text: str) -> None:
    """In place of an embedder, for a search by words alone."""


@dataclass(frozen=True)
class Question:
    query: str
    now: datetime
    limit: int
    among: Collection[int] | None = None
    keep: Callable[[Item], bool] = lambda _: True
    context: str | None = None
    learned: bool = True
    mood: Mood | None = None
    surroundings: Mapping[str, str] | None = None
    projects: Collection[str] | None = None
    """Those that may answer, and that then go before what has none. None stands for all."""


@dataclass(frozen=True)
class Found:
    ranked: list[Ranked]
    vector: Vectors | None
    degraded: list[str]
    query: str = ""
    """What the vector is of."""


@dataclass(frozen=True)
class Search:
    state: RecallState
    index: VectorIndex
    embed: Embed
    scale: Scale = field(default_factory=Scale)
    rerank: Rerank | None = None
    weights: Mapping[str, float] = field(default_factory=lambda: ranking.WEIGHTS)
    heads: Heads = field(default_factory=fitted)

    async def run(self, question: Question) -> Found:
        parsed_queries = self.parsed_queries(question)
        if self.state.settings.word_map:
            hints = [each.word for each in await neighbours(self.state, question.query, _HINTS) if each.together > 1]
            parsed_queries[0] = replace(parsed_queries[0], hints=tuple(stem(word) or word for word in hints))
        embedding = [self.embed(parsed.text) for parsed in parsed_queries]
        vectors = await asyncio.gather(*embedding) if embedding[1:] else [await embedding[0]]
        with telemetry.stage("recall", "rank"):
            whole, *parts = [await self._rank(*pair, question) for pair in zip(parsed_queries, vectors, strict=True)]
        degraded = ["meaning"] if vectors[0] is None else []
        ranked = _merged(whole, parts)
        for hit in ranked if question.mood or question.surroundings else ():
            local = hit.item.at.astimezone(self.state.settings.zone)
            hit.parts = hit.parts | context_boosts(hit.item, local, question.mood, question.surroundings)
        if self.rerank and ranked and not await self._rerank(self.rerank, ranked[:_RERANKED]):
            degraded.append("reranker")
        # The state may have changed while the indexes and the reranker were asked.
        ranked = ranking.in_order([hit for hit in ranked if self.state.live(hit.item.id)])
        current = Current(self.state, Visibility(self.state), question.now)
        ranked = with_news(current, ranked, vectors[0], question.limit + _MAY_MOVE_UP)
        ranked = ranking.in_order(ranking.diversified(ranked[:_REORDERED]) + ranked[_REORDERED:])
        if any(self.state.links.any_at(hit.item.id) for hit in ranked):
            ranked = ranking.with_successors(self.state, ranking.with_survivors(self.state, ranked))
            ranked = ranking.with_survivors(self.state, ranked)
        wanted = [hit for hit in ranked if _wanted(hit, question)][: question.limit]
        return Found(wanted, vectors[0], degraded, parsed_queries[0].asked)

    def parsed_queries(self, question: Question) -> list[ParsedQuery]:
        """Of the whole query, and then of its parts."""
        names, today = self.state.names(), question.now.astimezone(self.state.settings.zone).date()
        if question.context:
            return [read(f"{question.context} {question.query}", names, today, follow_up=question.query)]
        return [read(text, names, today) for text in (question.query, *parts_of(question.query))]

    async def measured(
        self,
        parsed: ParsedQuery,
        vector: Vectors | None,
        among: Collection[int] | None,
        also: Collection[int] = (),
        projects: Collection[str] | None = None,
    ) -> tuple[Pool, Signals]:
        with telemetry.stage("recall", "candidates"):
            pool = self._weighed(await gather(self.state, self.index, parsed, vector, among, also, projects))
        if not pool.keys:
            return pool, {}
        return pool, measure(self.state, parsed, pool, self.scale(pool.cosines), float(self.scale(pool.floor)))

    def _weighed(self, pool: Pool) -> Pool:
        """A place to say how rare its words are, if this state cannot tell."""
        return pool

    async def _rank(self, parsed: ParsedQuery, vector: Vectors | None, question: Question) -> list[Ranked]:
        state = self.state
        near = await attraction(state, self.index, parsed, vector) if question.learned else Attraction()
        pool, signals = await self.measured(parsed, vector, question.among, near.keys(state), question.projects)
        if not pool.keys:
            return []
        scores, names, table = ranking.scores(signals, self.weights), list(signals), np.array(list(signals.values())).T
        entries = pool.entries
        forces = np.exp(scores - scores.max())
        forces /= forces.sum()
        boosted = {}
        if question.learned:
            boosted = await field_boosts(state, parsed, pool, near, self.scale, forces, signals["window"], question.now)
        learned = {id: boost.parts() for id, boost in boosted.items()}
        for entry in entries if question.projects else ():
            if entry.project:
                learned[entry.id] = learned.get(entry.id, {}) | {"project": _OWN_PROJECT}
        totals = scores + np.array([sum(learned[each.id].values()) if each.id in learned else 0 for each in entries])
        best: dict[str, Ranked] = {}
        for row in np.argsort(-totals, kind="stable").tolist():
            entry = entries[row]
            if entry.id not in best:
                boost = boosted.get(entry.id, _NO_BOOST)
                own = dict(zip(names, table[row].tolist(), strict=True))
                parts = {name: weight * own[name] for name, weight in self.weights.items() if own[name]}
                parts |= learned.get(entry.id, {})
                own |= {"score": float(scores[row]), "confirmed": boost.confirmed}
                moment, force = pool.keys[row] - entry.key, float(forces[row]) + boost.fed
                if _wanted(
                    hit := Ranked(state.item(entry.id), entry, moment, parsed, parts, own, force=force), question
                ):
                    best[entry.id] = hit
            if len(best) == question.limit + _REORDERED:
                break
        return _with_standing(ranking.in_order(list(best.values())))

    async def _rerank(self, rerank: Rerank, hits: list[Ranked]) -> bool:
        """The few change places among themselves, and none falls behind those that the reranker has not read."""
        if (logits := await rerank([(hit.parsed.asked, hit.text) for hit in hits])) is None:
            return False
        for hit, logit in zip(hits, logits, strict=True):
            hit.signals["reranker"] = logit
            hit.parts["reranker"] = _RERANK_WEIGHT * (logit - min(logits))
        return True


def _wanted(hit: Ranked, question: Question) -> bool:
    expired = isinstance(hit.item, Memory) and hit.item.expired(question.now)
    foreign = question.projects is not None and hit.item.project not in (None, *question.projects)
    return (
        not expired
        and not foreign
        and (question.among is None or hit.key in question.among)
        and question.keep(hit.item)
    )


def _with_standing(ranked: list[Ranked]) -> list[Ranked]:
    """How each stands among the others, by the unlearned score that the gate was fitted on.

    The runner-up is no yardstick, since one fact is often stored twice.
    """
    scores = sorted((hit.signals["score"] for hit in ranked), reverse=True)
    background = fmean(scores[_BACKGROUND] or scores[1:][-1:] or [0.0])
    for hit in ranked:
        hit.signals |= {"lead": hit.signals["score"] - background, "behind": scores[0] - hit.signals["score"]}
    return ranked


def _merged(whole: list[Ranked], parts: list[list[Ranked]]) -> list[Ranked]:
    """The best answer to each part of a compound query comes right behind the best answer to all of it."""
    by_id = {hit.item.id: hit for hit in whole}
    for part in parts:
        for place, hit in enumerate(part[:2]):
            known = by_id.get(hit.item.id)
            clear = place == 0 and hit.signals["lead"] > 0.5 * whole[0].signals["lead"] if whole else False
            score = max(known.score if known else -np.inf, whole[0].score - 0.01 if clear else -np.inf)
            if score > -np.inf and (
                known is None or score > known.score or hit.signals["score"] > known.signals["score"]
            ):
                hit.parts["compound"] = score - hit.score
                by_id[hit.item.id] = hit
    return ranking.in_order(list(by_id.values()))
