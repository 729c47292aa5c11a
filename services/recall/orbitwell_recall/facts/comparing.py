"""Choosing the facts that a new one is compared with: the nearest, and the latest that give the same attribute."""

import heapq
from collections.abc import Sequence

import numpy as np

from orbitwell_common.domain.facts import Change, Fact
from orbitwell_common.models.port import Vectors
from orbitwell_recall.facts.changes import Said, judge
from orbitwell_recall.facts.names import Names
from orbitwell_recall.facts.table import FactTable, best
from orbitwell_recall.heads.model import Heads
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects import changes as work
from orbitwell_recall.search.scale import Scale

_NEAREST, _ALIKE, _NEAR = 5, 3, 0.25


class Comparing:
    """For one batch, whose facts are compared with each other too."""

    def __init__(self, state: RecallState, heads: Heads, scale: Scale) -> None:
        self._state = state
        self._heads = heads
        self._scale = scale
        self._names = Names(state)
        self._new, self._said = FactTable(), dict[str, Said]()
        self._work = work.Comparing(state, heads, scale)

    def changes(self, facts: Sequence[tuple[str, Fact]], vectors: Vectors) -> list[list[Change]]:
        """For each fact, given with its source. One product for many is far quicker than one for each."""
        state, known = self._state, self._state.known
        tables, found = (known.standing, known.details, self._new), []
        stored = [table.cosines(vectors) for table in tables[:2]]
        latest = {
            attribute: [row.id for row in heapq.nlargest(_ALIKE, known.held.having(attribute), key=lambda row: row.seq)]
            for attribute in {fact.attribute for _, fact in facts if fact.attribute}
        }
        for row, (source, fact) in enumerate(facts):
            if fact.areas:
                found.append(self._work.changes(Said.of(state, source, fact), np.asarray(vectors[row])))
                continue
            cosines, near = [*(each[row] for each in stored), self._new.cosines(vectors[row])], dict[str, float]()
            for table, own in zip(tables, cosines, strict=True):
                near |= best(own, table.ids, _NEAREST)
            ids = [id for id in heapq.nlargest(_NEAREST, near, key=near.__getitem__) if self._scale(near[id]) >= _NEAR]
            if fact.attribute:
                alike = [id for id, each in self._said.items() if each.fact.attribute == fact.attribute]
                ids += [*latest[fact.attribute], *alike[-_ALIKE:]]
            said, judged = Said.of(state, source, fact, self._names), []
            for id in dict.fromkeys(ids):
                cosine = next(own[each.rows[id]] for each, own in zip(tables, cosines, strict=True) if id in each.rows)
                other = self._said.get(id) or Said.of(state, known.sources[id], known.facts[id], self._names)
                judged.append(
                    judge(said, other, float(self._scale(cosine)) if self._heads.vectors else None, self._heads)
                )
            found.append(list(filter(None, judged)))
            self._new.put(fact, np.asarray(vectors[row]))
            self._said[fact.id] = said
        return found
