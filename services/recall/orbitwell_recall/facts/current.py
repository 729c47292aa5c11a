"""Which facts hold now. Ranking, the gate, the handoff and portraits all read a fact's period from here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from orbitwell_common.domain.facts import Change, Fact, Whose
from orbitwell_common.domain.records import Memory
from orbitwell_common.messages.facts import Status
from orbitwell_recall.facts.names import Names
from orbitwell_recall.facts.pieces import says
from orbitwell_recall.facts.wording import wording
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects.terms import same

_VERSIONS = 20
# The chance from which a change that is not sure is mentioned.
_LIKELY = 0.4


@dataclass(frozen=True)
class News:
    """The latest fact that a fact has changed into."""

    fact: Fact
    sure: bool
    since: datetime
    """When the first change was told."""


class Current:
    """For one request."""

    def __init__(self, state: RecallState, visibility: Visibility, now: datetime, scope: Scope | None = None) -> None:
        self.scope = scope or Scope()
        self.state = state
        self.known = state.known
        self.now = now
        self._visibility = visibility
        self._names = Names(state)

    def source(self, fact: Fact) -> Item:
        return self.state.item(self.known.sources[fact.id])

    def text(self, fact: Fact) -> str:
        return self.source(fact).text[slice(*fact.span)]

    def quote(self, fact: Fact) -> str:
        """Without a neighbour in its sentence that is no longer true."""
        item, (start, end) = self.source(fact), fact.quote
        others = (
            each for each in self.known.of(item.id) if each != fact and each.span[0] < end and start < each.span[1]
        )
        alone = any(self.status(each) != "current" for each in others)
        return item.text[slice(*(fact.span if alone else fact.quote))]

    def wording(self, fact: Fact) -> str | None:
        worded = self.known.wordings.get(fact.id)
        if not worded or not all(map(self._visibility.shows, worded.event.sources)):
            return None
        # It may have drawn on a neighbour that has ended since.
        beside = (each for each in self.known.of(self.known.sources[fact.id]) if each != fact)
        return worded.event.wording if all(self.status(each) == "current" for each in beside) else None

    def whose(self, fact: Fact) -> Whose:
        return self._names.whose(fact, self.source(fact).text) if fact.whose == "other" else fact.whose

    def of_an_outsider(self, fact: Fact) -> bool:
        """Its memory is tagged as a colleague's or a company's. Anybody else with a name may be the user's child."""
        item = self.source(fact)
        return isinstance(item, Memory) and says("outsider", " ".join(item.tags)) and self.whose(fact) == "other"

    def order(self, fact: Fact) -> tuple[datetime, int, int]:
        held = self.known.held[fact.id]
        return held.at, held.seq, fact.span[0]

    def visible(self, fact: Fact) -> bool:
        item = self.source(fact)
        expired = isinstance(item, Memory) and item.expired(self.now)
        return self.state.shown(item.id) and not expired and self._visibility.shows(item.id)

    def may_quote(self, fact: Fact) -> bool:
        return self.state.settings.quote_turns or isinstance(self.source(fact), Memory)

    def repeats(self, fact: Fact, other: Fact) -> bool:
        """The same words in two projects are two facts."""
        if fact.project != other.project and not (
            self.scope.holds(fact) and self.scope.holds(other) and fact.project and other.project
        ):
            return False
        own, theirs = self.text(fact), self.text(other)
        return same(own, theirs) if fact.areas or other.areas else wording(own).repeats(wording(theirs))

    def dismissed(self, fact: Fact) -> bool:
        """The user's word on a fact also holds where they said the same thing another time."""
        if (ruled := self.known.rulings.get(fact.id)) or fact.asked or not self._dismissals:
            return bool(ruled and ruled.dismissed)
        return any(self.repeats(fact, other) for other in self._dismissals if other.id in self.known.facts)

    @cached_property
    def _dismissals(self) -> list[Fact]:
        return [self.known.facts[each.id] for each in self.known.rulings if each.dismissed]

    def news(self, fact: Fact, fit: Callable[[Fact], float] | None = None) -> News | None:
        """A change that may not be shown has ended nothing. A sure one goes first, and then the likeliest.

        `fit` adds to the chance of a change, by how well the newer fact answers a question.
        """
        found: News | None = None
        for _ in range(_VERSIONS):
            later = []
            for change in self.known.changes_to(fact.id):
                newer = self.known.facts[change.newer]
                chance = 1.0 if change.sure else change.chance + (fit(newer) if fit else 0.0)
                if chance >= _LIKELY and self.order(newer) > self.order(fact):
                    later += [(change.sure, chance, self.order(newer), newer)] * self._may_end(newer)
            if not later:
                break
            sure, _, (at, *_), fact = max(later, key=lambda each: each[:3])
            if found and not sure:
                break
            found = News(fact, found.sure if found else sure, found.since if found else at)
        return found

    def in_its_place(self, fact: Fact) -> Fact | None:
        """Itself, or what has surely ended it. None if it may not be shown, or the user has ended the latest."""
        if not self.visible(fact) or self.dismissed(fact):
            return None
        latest = news.fact if (news := self.news(fact)) and news.sure else fact
        return None if self.ended_by_the_user(latest) else latest

    def change(self, older: Fact, newer: Fact) -> Change | None:
        """Unless it is too faint to be mentioned."""
        found = (each for each in self.known.changes_to(older.id) if each.newer == newer.id)
        return next((each for each in found if each.sure or each.chance >= _LIKELY), None)

    def _may_end(self, newer: Fact) -> bool:
        return self.visible(newer) and not self.dismissed(newer)

    def ended_by_the_user(self, fact: Fact) -> datetime | None:
        """That holds wherever they had said the same thing before."""
        if fact.id in self.known.rulings or not self._endings:
            return self.known.ruled(fact.id).ended
        said = self.source(fact).at
        later = ((time, other) for time, other in self._endings if said <= time and other.id in self.known.facts)
        return next((time for time, other in later if self.repeats(fact, other)), None)

    @cached_property
    def _endings(self) -> list[tuple[datetime, Fact]]:
        """Work that is finished would soon be most of them, and says nothing of other facts."""
        ended = ((each.ended, self.known.facts[each.id]) for each in self.known.rulings if each.ended)
        return [(time, fact) for time, fact in ended if fact.sort != "unfinished"]

    def until(self, fact: Fact) -> datetime | None:
        if ended := self.ended_by_the_user(fact):
            return ended
        return news.since if (news := self.news(fact)) and news.sure else None

    def status(self, fact: Fact) -> Status:
        return "dismissed" if self.dismissed(fact) else "ended" if self.until(fact) else "current"

    def in_doubt(self, fact: Fact) -> bool:
        """It has ended or was never true, or may have changed."""
        return self.status(fact) != "current" or self.news(fact) is not None

    def holds(self, fact: Fact) -> bool:
        """And may be told to whoever asks."""
        return self.scope.holds(fact) and self.visible(fact) and self.status(fact) == "current"

    def distinct(self, facts: Iterable[Fact]) -> Iterator[Fact]:
        """Without those that repeat an earlier one of these."""
        seen: dict[str, list[Fact]] = {}
        for fact in facts:
            own = wording(self.text(fact))
            # A repetition shares most of its terms, and so at least one of any half of them.
            rarest = sorted(own.weights, key=lambda term: len(seen.get(term, ())))[: len(own.weights) // 2 + 1]
            others = {other.id: other for term in rarest for other in seen.get(term, ())[-50:]}
            if not any(self.repeats(fact, other) for other in others.values() if other.id in self.known.facts):
                for term in own.weights:
                    seen.setdefault(term, []).append(fact)
                yield fact
