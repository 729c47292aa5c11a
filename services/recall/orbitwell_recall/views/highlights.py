"""The sentences of turns that are most likely to matter later, for a space that has more talk than memories."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import groupby, islice

from orbitwell_common.domain.records import SpaceSettings, Turn
from orbitwell_common.gist.keywords import keywords, topics
from orbitwell_common.gist.lasting import LASTING, worths
from orbitwell_common.messages.briefs import Day, Snippet
from orbitwell_common.text.terms import overlap, terms
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.state import RecallState

# Only so many of the latest turns are read, which bounds the time in a space of any size.
LATEST_TURNS = 1500
EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_DAYS, _OF_A_DAY, _TOPICS = 3, 3, 6
_SAME = 0.4
_THEMES, _TOLD = 3, 0.3


async def latest_turns(state: RecallState, start: datetime = EARLIEST, end: datetime = LATEST) -> list[Turn]:
    """Those that may be quoted, oldest first."""
    ids = filter(state.turns.__contains__, reversed(state.timeline.between(start, end)))
    shown = await (await Visibility.of(state)).among(ids, LATEST_TURNS * state.settings.quote_turns)
    return list(filter(None, map(state.turns.get, reversed(shown))))


def highlights(turns: Iterable[Turn], settings: SpaceSettings, limit: int) -> list[Snippet]:
    """Sentences that will last and are about what keeps coming up, best first. Each theme counts less once it is told.

    An assistant's sentence counts only if it is about itself.
    """
    days: defaultdict[str, set[date]] = defaultdict(set)
    found: list[tuple[Turn, str, float, dict[str, float]]] = []
    for turn in turns:
        for each in worths(turn.text):
            themes = {term: weight for word, weight in keywords(each.sentence) for term in terms(word) if len(term) > 1}
            for term in themes:
                days[term].add(turn.at.date())
            personal = "first_person" in each.reasons
            if each.score >= LASTING and (turn.role == "user" or personal):
                # Japanese and Chinese leave out "I".
                found.append(
                    (turn, each.sentence, each.score * (1 if personal or not turn.text.isascii() else 0.5), themes)
                )
    fresh = {term: 1 + math.log(len(on)) for term, on in days.items()}
    fresh |= dict.fromkeys((term for turn, *_ in found for term in _names(turn)), 0.0)

    def merit(place: int) -> float:
        _, _, score, themes = found[place]
        return score * sum(heapq.nlargest(_THEMES, (weight * fresh[term] for term, weight in themes.items())))

    # A merit only ever falls, so the first that still leads after a new look is the best.
    queue = sorted((-merit(place), -place) for place in range(len(found)))
    kept: dict[str, Snippet] = {}
    while queue and len(kept) < limit:
        place = -heapq.heappop(queue)[1]
        turn, sentence, _, themes = found[place]
        if queue and (entry := (-merit(place), -place)) > queue[0]:
            heapq.heappush(queue, entry)
        elif turn.id not in kept and all(overlap(sentence, other.text) < _SAME for other in list(kept.values())[-12:]):
            fresh |= {term: fresh[term] * _TOLD for term in themes}
            name = settings.user_name if turn.role == "user" else settings.agent_name
            kept[turn.id] = Snippet(id=turn.id, text=sentence, at=turn.at, who=turn.speaker or name or turn.role)
    return list(kept.values())


def _names(turn: Turn) -> list[str]:
    """Its speaker's name, and the short form of it."""
    return [*terms(turn.speaker), *terms(turn.speaker[:3]), *terms(turn.speaker[:4])] if turn.speaker else []


def topics_of(turns: Sequence[Turn], limit: int, role: str | None = None) -> tuple[str, ...]:
    """Without the names of those who speak."""
    names = {term for turn in turns for term in _names(turn)}
    found = topics((turn.text for turn in turns if role in (None, turn.role)), limit + len(names))
    return tuple(word for word in found if names.isdisjoint(terms(word)))[:limit]


def recent_days(turns: Sequence[Turn], settings: SpaceSettings) -> tuple[Day, ...]:
    """Latest first."""
    days = []
    for day, group in islice(groupby(reversed(turns), lambda turn: turn.at.astimezone(settings.zone).date()), _DAYS):
        said = list(group)[::-1]
        named, best = topics_of(said, _TOPICS), tuple(highlights(said, settings, _OF_A_DAY))
        firsts = (next((turn.id for turn in said if word in dict(keywords(turn.text))), None) for word in named)
        days.append(Day(day, len(said), named, best, tuple({*filter(None, firsts), *(each.id for each in best)})))
    return tuple(days)
