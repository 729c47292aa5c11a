"""From signals to an order: the weighted sum, and the rules that reorder the best candidates."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files

import msgspec
import numpy as np

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.records import Memory
from orbitwell_recall.facts.current import News
from orbitwell_recall.projection.entries import Entry, Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.candidates import Floats
from orbitwell_recall.search.query import ParsedQuery
from orbitwell_recall.search.signals import Signals

FITTED = msgspec.json.decode((files(__package__) / "ranking.json").read_bytes(), type=dict[str, float])
"""Written by `benchmarks.fit`. One point of score is a factor of e in the odds of being the answer."""
WEIGHTS = FITTED | {"hints": 0.3, "reply": -4.0}

STEP = 0.25
"""How far what has been replaced is put behind what replaces it."""
_VERSIONS = 20
"""How many of a fact's latest versions take its place."""
# A text that shares this much of its terms with a better one adds little.
_SAME_TERMS, _REPEAT = 0.8, -2.0


@dataclass
class Ranked:
    """A memory or turn, at its best moment."""

    item: Item
    entry: Entry
    moment: int
    parsed: ParsedQuery
    parts: dict[str, float]
    signals: dict[str, float]
    changed: Fact | None = None
    """The fact in it that the query is about, if that has ended or may have."""
    news: News | None = None
    force: float = 0.0
    """Its chance of being the answer, whatever the field has learned, and what the wave fed it."""

    @property
    def score(self) -> float:
        return sum(self.parts.values())

    @property
    def key(self) -> int:
        return self.entry.key + self.moment

    @property
    def text(self) -> str:
        return self.item.text[slice(*self.entry.moments[self.moment])]


def scores(signals: Signals, weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weight * signals[name] for name, weight in weights.items()))


def in_order(ranked: Sequence[Ranked]) -> list[Ranked]:
    """Ties go to the newer, and then by id, so that the order is the same after a replay."""
    scores = [-round(sum(hit.parts.values()), 6) for hit in ranked]
    if len(set(scores)) == len(scores):
        return [ranked[place] for place in sorted(range(len(scores)), key=scores.__getitem__)]
    return sorted(ranked, key=lambda hit: (-round(hit.score, 6), -hit.item.at.timestamp(), hit.item.id))


def with_survivors(state: RecallState, ranked: list[Ranked]) -> list[Ranked]:
    """What finds an absorbed memory finds the one that stands for it. `ranked` is best first."""
    by_id: dict[str, Ranked] = {}
    for hit in ranked:
        if (id := state.links.survivor(hit.item.id)) == hit.item.id:
            by_id.setdefault(id, hit)
        elif state.shown(id):
            by_id.setdefault(id, replace(hit, item=state.item(id), entry=state.entries[id], moment=0))
    return list(by_id.values())


def with_successors(state: RecallState, ranked: list[Ranked]) -> list[Ranked]:
    """What answers for a superseded memory answers for its successor, which takes its place."""
    by_id = {hit.item.id: hit for hit in ranked}
    for old in ranked:
        for steps, id in deque(enumerate(state.links.successors(old.item.id), 1), _VERSIONS):
            entry, new = state.entries[id], by_id.get(id)
            if new and new.signals["score"] < old.signals["score"]:
                new.signals = old.signals
            if entry.findable and (new is None or new.score < old.score + steps * STEP):
                parts = old.parts | {"supersedes": old.parts.get("supersedes", 0.0) + steps * STEP}
                by_id[id] = replace(old, item=state.item(id), entry=entry, moment=new.moment if new else 0, parts=parts)
    return in_order(list(by_id.values()))


def diversified(ranked: Sequence[Ranked]) -> list[Ranked]:
    """A near copy of a better hit steps back. Of a memory and a turn that say the same, the turn does."""
    seen: list[tuple[Ranked, set[int], float, float]] = []
    for hit in ranked:
        size = len(terms := hit.entry.term_set(hit.moment))
        for better, known, shortest, longest in seen:
            if not shortest < size < longest:
                continue
            if (shared := len(terms & known)) > _SAME_TERMS * (size + len(known) - shared):
                curated = isinstance(hit.item, Memory) and not isinstance(better.item, Memory)
                copy = better if curated else hit
                copy.parts = copy.parts | {"repeat": _REPEAT}
                break
        seen.append((hit, terms, _SAME_TERMS * size, size / _SAME_TERMS))
    return in_order(ranked)
