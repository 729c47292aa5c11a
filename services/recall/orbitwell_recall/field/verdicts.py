"""What feedback has said of memories and turns for one question, and what that keeps out of a block."""

from collections.abc import Iterable
from functools import cached_property

from orbitwell_common.domain.records import Turn
from orbitwell_common.messages.finding import Excerpt
from orbitwell_common.models.port import Vectors, unpack
from orbitwell_common.text.sameness import Claims, claims
from orbitwell_common.text.terms import TOKEN, fold, term_ids, terms
from orbitwell_recall.field.learned import Pole
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.scale import Scale

SAME_QUESTION = 0.9
"""The likeness of two queries, half by meaning and half by words, from which they ask the same."""
_SAME_WORDING = 2.0


class Verdicts:
    """Without a vector, only the same wording is the same question."""

    def __init__(self, state: RecallState, query: str, vector: Vectors | None, scale: Scale) -> None:
        self._state = state
        self._query = query
        self._vector = vector
        self._scale = scale

    @cached_property
    def _terms(self) -> set[str]:
        return set(terms(self._query))

    def _likeness(self, pole: Pole) -> float:
        words = 2 * len(self._terms.intersection(pole.terms)) / (len(self._terms) + len(pole.terms) or 1)
        if self._terms == set(pole.terms) and TOKEN.findall(fold(pole.query)) == TOKEN.findall(fold(self._query)):
            return _SAME_WORDING
        if self._vector is None or not pole.vector or (words + 1) / 2 < SAME_QUESTION:
            return 0.0
        return (words + float(self._scale(unpack(pole.vector)[0] @ self._vector))) / 2

    def same_among(self, ids: Iterable[str]) -> list[str]:
        """Of logged queries."""
        poles = filter(None, map(self._state.learned.poles.get, ids))
        return sorted(pole.id for pole in poles if self._likeness(pole) >= SAME_QUESTION)

    @cached_property
    def given(self) -> dict[str, bool]:
        """Whether each answers the question. The verdict on the nearest wording counts."""
        learned = self._state.learned
        near = sorted(
            (alike, pole.id) for pole in learned.cues()[0] if (alike := self._likeness(pole)) >= SAME_QUESTION
        )
        return {
            body.id: id in body.cues
            for _, id in near
            for body in learned.referrers(id)
            if id in (*body.cues, *body.misses) and self._state.live(body.id)
        }

    def rejected(self, excerpts: Iterable[Excerpt | None]) -> tuple[str, ...]:
        """Those that were marked wrong, or would say in the place of one what it says."""
        if not (wrong := [id for id, used in self.given.items() if not used]):
            return ()
        said = Claims()
        # Only a part of a long text was shown, and which one is not known.
        for id in (id for id in wrong if len(self._state.entries[id].moments) == 1):
            said.put(id, claims(self._state.item(id).text))

        def rejects(excerpt: Excerpt) -> bool:
            if excerpt.id in self.given:
                return not self.given[excerpt.id]
            repeated = {id for id, _, _ in said.repeated_in(excerpt.text)}
            return any(
                (id in repeated or self._passes_on(id, excerpt)) and not self._updates(excerpt.id, id) for id in wrong
            )

        return tuple(
            sorted({each.id for each in excerpts if each and each.id in self._state.entries and rejects(each)})
        )

    def _passes_on(self, wrong: str, excerpt: Excerpt) -> bool:
        """One was drawn from the other, repeats it or has absorbed it."""
        state = self._state
        marked, other = state.item(wrong), state.item(excerpt.id)
        if wrong in other.sources:
            return True
        if other.id in marked.sources and not isinstance(marked, Turn):
            # A turn may tell several things, and be quoted for another of them.
            told = set(term_ids(marked.text)) & state.entries[other.id].term_set()
            return not told or not told.isdisjoint(term_ids(excerpt.text))
        return state.links.survivor(wrong) == other.id

    def _updates(self, id: str, wrong: str) -> bool:
        """News of a change is worded like what it ends, and is often the very reason why that was wrong."""
        known = self._state.known
        changes = (change for fact in known.of(wrong) for change in known.changes_to(fact.id))
        return id in self._state.links.successors(wrong) or any(known.sources[each.newer] == id for each in changes)
