"""Gathering the candidates for one reading of a query from both indexes, with the turns around the best of them."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.models.port import Vectors
from orbitwell_common.text.terms import term_id
from orbitwell_recall.entries import Entry
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.marks import Sense, marks_for_day
from orbitwell_recall.reading import Reading
from orbitwell_recall.shelf import Shelf

# From each index. A recall may ask for a hundred hits.
DEPTH = 100
_SEEDS = 15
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


def concept_marks(sense: Sense) -> list[str]:
    """What may answer a word of the query: the concept by another name, and if the word is a name, what it covers."""
    return [Sense(sense.concept, True).mark, Sense(sense.concept, False).mark][: 1 + sense.is_name]


async def gather(
    shelf: Shelf,
    index: VectorIndex,
    reading: Reading,
    vector: Vectors | None,
    among: Collection[int] | None,
    also: Collection[int],
) -> Pool:
    concepts = {mark for unit in reading.units for sense in unit.senses for mark in concept_marks(sense)}
    days = {mark for period in reading.periods if period.grain == "day" for mark in marks_for_day(period)}
    wanted = [*sorted(days), *sorted(concepts), *reading.terms][:_MAX_TERMS]
    held = dict(zip(wanted, await shelf.text.frequencies([term_id(term) for term in wanted]), strict=True))
    size = max(len(shelf.owners), 20)
    rarity = {term: idf(max(count, 1), size) / idf(1, size) for term, count in held.items()}
    weights = {term_id(t): rarity[t] * (_CONCEPT_WEIGHT if t in concepts else 1) for t in wanted if held[t]}

    async def nearest(limit: int, keys: Collection[int] | None) -> dict[int, float]:
        return {} if vector is None else await index.search(shelf.space, vector, limit, keys)

    by_meaning = await nearest(DEPTH, among)
    floor = min(by_meaning.values(), default=0.0)
    by_word = await shelf.text.search(weights, DEPTH, among)
    seeds = [*by_word[:_SEEDS], *list(by_meaning)[:_SEEDS]]

    periods = [
        like.bounds(shelf.settings.zone)
        for named in reading.periods[:3]
        for like in named.in_years(shelf.timeline.years())
    ]
    dated = {shelf.entries[id].key for period in periods for id in shelf.timeline.between(*period)[-_MAX_PERIOD:]}
    if dated := dated if among is None else dated.intersection(among):
        by_meaning |= await nearest(DEPTH // 4, dated)
        by_word += await shelf.text.search(weights, DEPTH // 4, dated)

    around = (id for key in seeds if key in shelf.owners for _, id in shelf.timeline.around(shelf.owners[key].id))
    extra = {shelf.entries[id].key for id in around}.union(also)
    extra = extra if among is None else extra.intersection(among)
    if missing := {*by_word, *extra} - by_meaning.keys():
        by_meaning |= await nearest(len(missing), missing)
    # The shelf has the last word: an index may be behind it, or hold what an earlier run left.
    keys = sorted(key for key in {*by_word, *by_meaning, *extra} if key in shelf.owners)
    cosines = np.array([by_meaning.get(key, 0.0) for key in keys])
    return Pool(
        keys,
        [shelf.owners[key] for key in keys],
        cosines,
        floor,
        rarity,
        {term for term, count in held.items() if not count},
        periods,
    )


def idf(holders: int, size: int) -> float:
    return math.log(1 + (max(size - holders, 0) + 0.5) / (holders + 0.5))
