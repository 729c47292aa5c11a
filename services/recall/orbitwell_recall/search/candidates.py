"""Gathering the candidates for one reading of a query from both indexes, with the turns around the best of them."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.models.port import Vectors
from orbitwell_common.text.terms import term_id
from orbitwell_recall.facts.table import best
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.entries import Entry
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.concepts import Sense, marks_for_day
from orbitwell_recall.search.query import ParsedQuery

# From each index. A recall may ask for a hundred hits.
DEPTH = 100
_SEEDS, _FACTS, _OF_EACH = 15, 8, 40
_CONCEPT_WEIGHT = 0.5
_MAX_TERMS = 600
_MAX_PERIOD = 5000

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Pool:
    keys: list[int]
    entries: list[Entry]
    """Of each key."""
    cosines: Floats
    """Zero where a moment, or the query, has no vector."""
    floor: float
    """The cosine of the last of the nearest: what an unrelated moment reaches."""
    rarity: dict[str, float]
    """Each term's inverse document frequency, as a share of that of a term that one moment holds."""
    unseen: set[str]
    periods: list[tuple[datetime, datetime]]
    stated: Collection[int]
    """The moments that hold one of the facts nearest to the query."""


def concept_marks(sense: Sense) -> list[str]:
    """What may answer a word of the query: the concept by another name, and if the word is a name, what it covers."""
    return [Sense(sense.concept, True).mark, Sense(sense.concept, False).mark][: 1 + sense.is_name]


async def gather(
    state: RecallState,
    index: VectorIndex,
    parsed: ParsedQuery,
    vector: Vectors | None,
    among: Collection[int] | None,
    also: Collection[int],
    projects: Collection[str] | None = None,
) -> Pool:
    """With `projects`, only what has one of these labels or none."""
    concepts = {mark for unit in parsed.units for sense in unit.senses for mark in concept_marks(sense)}
    days = {mark for period in parsed.periods if period.grain == "day" for mark in marks_for_day(period)}
    wanted = [*sorted(days), *sorted(concepts), *parsed.terms][:_MAX_TERMS]
    held = dict(zip(wanted, await state.text.frequencies([term_id(term) for term in wanted]), strict=True))
    size = max(len(state.owners), 20)
    rarity = {term: idf(max(count, 1), size) / idf(1, size) for term, count in held.items()}
    weights = {term_id(t): rarity[t] * (_CONCEPT_WEIGHT if t in concepts else 1) for t in wanted if held[t]}

    async def nearest(limit: int, keys: Collection[int] | None) -> dict[int, float]:
        return {} if vector is None else await index.search(state.space, vector, limit, keys)

    by_meaning = await nearest(DEPTH, among)
    floor = min(by_meaning.values(), default=0.0)
    by_word = await state.text.search(weights, DEPTH, among)

    async def owners_of(keys: Collection[int]) -> dict[int, Entry]:
        """The state has the last word: an index may be behind it, or hold what an earlier run left."""
        await state.fetch(state.owners.codes(keys))
        found = state.owners.of(keys)
        return (
            found if projects is None else {k: each for k, each in found.items() if each.project in (None, *projects)}
        )

    if projects is not None:
        for crowded in _crowded_out(state, projects, [by_meaning.keys(), by_word], among):
            by_meaning |= await nearest(_OF_EACH, crowded)
            by_word += await state.text.search(weights, _OF_EACH, crowded)
        allowed = await owners_of({*by_meaning, *by_word})
        by_meaning = {
            key: by_meaning[key] for key in sorted(by_meaning, key=lambda k: -by_meaning[k]) if key in allowed
        }
        by_word = [key for key in by_word if key in allowed]
    seeds = [*by_word[:_SEEDS], *list(by_meaning)[:_SEEDS]]

    periods = [
        like.bounds(state.settings.zone)
        for named in parsed.periods[:3]
        for like in named.in_years(state.timeline.years())
    ]
    firsts = {key for period in periods for key in state.timeline.between(*period)[-_MAX_PERIOD:].tolist()}
    if firsts and (dated := Keys(firsts).only(among)):
        by_meaning |= await nearest(DEPTH // 4, dated)
        by_word += await state.text.search(weights, DEPTH // 4, dated)

    turns = await state.entries.fetch(state.owners.codes(seeds)) if state.turns else ()
    stated = {} if vector is None else await _nearest_facts(state, vector, projects)
    extra = {key for entry in turns if entry.findable for _, key in state.timeline.around(entry)}.union(also, stated)
    extra = extra if among is None else set(Keys(extra).only(among))
    if missing := {*by_word, *extra} - by_meaning.keys():
        by_meaning |= await nearest(len(missing), missing)
    owners = await owners_of({*by_word, *by_meaning, *extra})
    keys = sorted(owners)
    by_meaning |= {key: max(cosine, by_meaning.get(key, 0.0)) for key, cosine in stated.items()}
    cosines = np.array([by_meaning.get(key, 0.0) for key in keys])
    return Pool(
        keys,
        [owners[key] for key in keys],
        cosines,
        floor,
        rarity,
        {term for term, count in held.items() if not count},
        periods,
        stated.keys(),
    )


def _crowded_out(
    state: RecallState, projects: Collection[str], found: Sequence[Collection[int]], among: Collection[int] | None
) -> Iterator[Keys]:
    """The keys of these projects, and those without one, if a search of the whole space left them too few places."""
    index, full = state.projects.keys, [each for each in found if len(each) == DEPTH]
    own = set[int]().union(*(index.get(label, ()) for label in projects))
    if own and any(len(own.intersection(each)) < min(_OF_EACH, len(own)) for each in full):
        yield Keys(own).only(among)
    others = [keys for label, keys in index.items() if label not in projects]
    if any(sum(key in keys for keys in others for key in each) > DEPTH - _OF_EACH for each in full):
        yield (state.timeline.keys() if among is None else Keys(among)).without(state.projects.keys_of(index))


async def _nearest_facts(state: RecallState, vector: Vectors, projects: Collection[str] | None) -> dict[int, float]:
    """By the key of their moments. One clause can be near a query when the long turn around it is not."""
    known, near, found = state.known, dict[str, float](), dict[int, float]()
    for table in (known.standing, known.details, *known.work_of(known.work if projects is None else projects)):
        near |= best(table.cosines(vector), table.ids, _FACTS)
    rows = await known.held.fetch([known.held.code(id) for id in near])
    await state.fetch_ids(row.source for row in rows)
    for row in rows:
        if (entry := state.entries.get(row.source)) and not getattr(state.turns.get(entry.id), "speaker", None):
            key = entry.key_at(row.fact.span[0])
            found[key] = max(near[row.id], found.get(key, 0.0))
    return found


def idf(holders: int, size: int) -> float:
    return math.log(1 + (max(size - holders, 0) + 0.5) / (holders + 0.5))
