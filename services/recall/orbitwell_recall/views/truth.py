"""The one rule of what may be retold as true now. The handoff, FLASH, portraits, dreams and proposals all ask it.

Beyond what is hidden, it leaves out what was said in a role-play or a hypothetical, the facts that have ended or been
dismissed, and the replies to either. A turn that has not been read yet may be any of these, and waits.
"""

import asyncio
from collections import defaultdict
from datetime import datetime
from functools import cached_property

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.messages.briefs import Retelling
from orbitwell_common.text.phrases import blank
from orbitwell_common.text.terms import terms
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState

# In turns: an agent may reply many times to one prompt.
_LOOK_BACK = 200
# Between two pauses for the other requests.
_AT_ONCE = 500
# Of a text's length. What little it says besides was about the same thing.
_MAIN_PART = 0.3


class Truth:
    """For one request."""

    def __init__(self, state: RecallState, visibility: Visibility, now: datetime, scope: Scope) -> None:
        self.scope = scope
        self.state = state
        self.visibility = visibility
        self.current = Current(state, visibility, now, scope)
        self._lapsed: dict[str, bool] = {}
        self._ended: defaultdict[str, list[Fact]] = defaultdict(list)
        """Under each of their terms."""

    @classmethod
    async def of(cls, state: RecallState, now: datetime, project: str | None = None) -> "Truth":
        truth, known = cls(state, await Visibility.of(state), now, Scope.of(state, project)), state.known
        ids = sorted((await known.changed()).union(each.id for each in known.rulings))
        await state.fetch_ids(row.source for row in await known.held.fetch([known.held.code(id) for id in ids]))
        for count, id in enumerate(ids, 1):
            if count % _AT_ONCE == 0:
                await asyncio.sleep(0)
            ruled_or_changed = id in known.facts and (
                id in known.rulings or any(each.sure for each in known.changes_to(id))
            )
            if (
                ruled_or_changed
                and truth.scope.holds(fact := known.facts[id])
                and truth.current.status(fact) != "current"
            ):
                for term in wording(truth.current.text(fact)).weights:
                    truth._ended[term].append(fact)
        return truth

    def real(self, id: str) -> bool:
        """A reply is meant as its prompt was, and a memory as the turns that it was drawn from."""
        state = self.state
        if memory := state.memories.get(id):
            return not memory.sources or any(state.known.frame(each) == "real" for each in memory.sources)
        prompt = self._prompt(state.turns[id]) if id in state.turns else None
        return prompt is None or (state.entries[prompt.id].read and state.known.frame(prompt.id) == "real")

    def lapsed(self, fact: Fact) -> bool:
        """It has ended or was never true, here or where the user said it another time."""
        if fact.id not in self._lapsed:
            self._lapsed[fact.id] = self.current.status(fact) != "current" or self._ended_elsewhere(fact)
        return self._lapsed[fact.id]

    def holds(self, fact: Fact) -> bool:
        return (
            self.scope.holds(fact)
            and self.current.visible(fact)
            and self.real(self.current.source(fact).id)
            and not self.lapsed(fact)
        )

    def whole(self, id: str) -> bool:
        """All that it says may be retold. Other ids, such as a diary's, may be."""
        turn = self.state.turns.get(id)
        prompt = self._prompt(turn) if turn else None
        behind = {id, *([prompt.id] if prompt else ()), *(turn.sources if turn else ())}
        return self.real(id) and not any(self.lapsed(fact) for each in behind for fact in self.state.known.of(each))

    def remainder(self, item: Item) -> str:
        """Its text without the facts that have lapsed. Nothing, if those were its main part."""
        facts = self.state.known.of(item.id)
        gone = [fact.span for fact in facts if self.lapsed(fact)]
        mostly = len(gone) == len(facts) and sum(end - start for start, end in gone) >= _MAIN_PART * len(item.text)
        if mostly or not self.real(item.id):
            return ""
        return " ".join(blank(item.text, gone).split()) if gone else item.text

    def bears_out(self, retelling: Retelling) -> bool:
        """One that names its facts stands or falls with them. Of the others, only a quote outlives part of a source."""
        state, named = self.state, [self.state.known.facts.get(id) for id in retelling.facts]
        if not all(fact and self.holds(fact) and self._tells_the_news(fact, retelling) for fact in named):
            return False
        covered, said = {state.known.sources[id] for id in retelling.facts}, " ".join(retelling.text.split())

        def quotes_the_rest(id: str) -> bool:
            item = state.item(id)
            quote = said.removeprefix(f"{item.speaker}: ") if isinstance(item, Turn) else said
            return bool(quote and state.known.of(id)) and quote in self.remainder(item)

        rest = [id for id in retelling.sources if id not in covered]
        in_scope = all(self.scope.holds(state.item(id)) for id in rest if id in state.entries)
        return in_scope and all(self.whole(id) or quotes_the_rest(id) for id in rest)

    def names_the_lapsed(self, word: str) -> bool:
        return not self._lapsed_terms.isdisjoint(terms(word))

    @cached_property
    def _lapsed_terms(self) -> set[str]:
        """One Chinese character is too common to count."""
        facts = {fact.id: fact for facts in self._ended.values() for fact in facts}
        there = (fact for fact in facts.values() if fact.id in self.state.known.facts)
        return {term for fact in there for term in terms(self.current.text(fact)) if len(term) > 1}

    def _tells_the_news(self, fact: Fact, retelling: Retelling) -> bool:
        """What may have changed is never told alone."""
        return (news := self.current.news(fact)) is None or news.fact.id in retelling.facts

    def _prompt(self, turn: Turn) -> Turn | None:
        if turn.role == "user":
            return turn
        before = map(self.state.turns.__getitem__, self.state.timeline.before(turn.id, _LOOK_BACK))
        return next((each for each in before if each.role == "user"), None)

    def _ended_elsewhere(self, fact: Fact) -> bool:
        if not self._ended:
            return False
        current, own = self.current, wording(self.current.text(fact))
        rarest = sorted((self._ended[term] for term in own.weights if term in self._ended), key=len)[:2]

        def ends_it(other: Fact) -> bool:
            theirs = wording(current.text(other))
            # With a word of its own in each, they give two values, as "lives in Porto" and "lives in Ghent" do.
            if not (current.repeats(fact, other) and own.shared(theirs) >= min(own.weight, theirs.weight) - 0.01):
                return False
            if ended := current.known.ruled(other.id).ended:
                return at <= ended
            news = current.news(other)
            return bool(news and news.sure and current.order(fact) < current.order(news.fact) and at <= news.since)

        at = current.source(fact).at
        return any(ends_it(other) for each in rarest for other in each if other.id in current.known.facts)
