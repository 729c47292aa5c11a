"""What the latest turns said that still holds, for a space that has more talk than memories."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import groupby, islice

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.gist.keywords import keywords, topics
from orbitwell_common.messages.briefs import Day, Snippet
from orbitwell_common.text.terms import terms
from orbitwell_recall.facts.opening import by_importance
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.views.truth import Truth

# Only so many of the latest turns are read, which bounds the time in a space of any size.
LATEST_TURNS = 1500
EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_DAYS, _OF_A_DAY, _TOPICS = 3, 3, 6


async def latest_turns(truth: Truth, start: datetime = EARLIEST, end: datetime = LATEST) -> list[Turn]:
    """Those that may be quoted and were meant in earnest, oldest first."""
    state = truth.state
    codes = state.timeline.between(start, end, "turn")[::-1]
    codes = codes[truth.scope.keys(state, Keys(codes)).holds(codes)]
    await state.fetch(codes[:LATEST_TURNS].tolist())
    ids = (turn.id for turn in state.turns.each(codes) if truth.scope.holds(turn))
    shown = await truth.visibility.among(ids, LATEST_TURNS * state.settings.quote_turns)
    await state.known.held.prefetch([state.known.held.code(fact.id) for id in shown for fact in state.known.of(id)])
    return [turn for turn in map(state.turns.get, reversed(shown)) if turn and truth.real(turn.id)]


def quoted(truth: Truth, fact: Fact) -> Snippet:
    current, item, who = truth.current, truth.current.source(fact), None
    if isinstance(item, Turn):
        who = item.speaker or (truth.state.settings.user_name if item.role == "user" else None) or item.role
    (start, end), others = fact.quote, current.known.of(item.id)
    alone = any(truth.lapsed(each) for each in others if each.span[0] < end and start < each.span[1])
    text = current.text(fact) if alone else current.quote(fact)
    return Snippet(id=item.id, text=text, at=item.at, who=who, facts=(fact.id,))


def highlights(truth: Truth, turns: Iterable[Turn], limit: int) -> list[Snippet]:
    """Their facts that hold, the most important first, and of each turn only one."""
    facts = by_importance(truth.current, (fact for turn in turns for fact in truth.state.known.of(turn.id)))
    found: dict[str, Snippet] = {}
    for fact in truth.current.distinct(filter(truth.holds, facts)):
        if len(found) >= limit:
            break
        found.setdefault(truth.current.source(fact).id, quoted(truth, fact))
    return list(found.values())


def _names(turn: Turn) -> list[str]:
    """Its speaker's name, and the short form of it."""
    return [*terms(turn.speaker), *terms(turn.speaker[:3]), *terms(turn.speaker[:4])] if turn.speaker else []


def _topics(turns: Sequence[Turn]) -> dict[str, str]:
    """Each with the first turn that has it, and without the names of those who speak."""
    names = {term for turn in turns for term in _names(turn)}
    found = (word for word in topics((turn.text for turn in turns), 3 * _TOPICS) if names.isdisjoint(terms(word)))
    return {word: next(turn.id for turn in turns if word in dict(keywords(turn.text))) for word in found}


async def recent_days(truth: Truth, turns: Sequence[Turn]) -> tuple[Day, ...]:
    """Latest first. A day of which there is nothing to tell is left out."""

    def day_of(turn: Turn) -> date:
        return turn.at.astimezone(truth.state.settings.zone).date()

    days = []
    for day, group in islice(groupby(reversed(turns), day_of), _DAYS):
        said = [turn for turn in reversed(list(group)) if turn.id in truth.state.turns]
        best = tuple(highlights(truth, said, _OF_A_DAY))
        firsts = await asyncio.to_thread(_topics, [turn for turn in said if truth.whole(turn.id)])
        # A turn that is quoted needs no keywords.
        others = (word for word, id in firsts.items() if all(id != each.id for each in best))
        named = tuple(word for word in others if not truth.names_the_lapsed(word))[:_TOPICS]
        if named or best:
            days.append(
                Day(day, len(said), named, best, tuple({*map(firsts.__getitem__, named), *(each.id for each in best)}))
            )
    return tuple(days)
