"""The sentences of turns that are most likely to matter later, for a space that has more talk than memories."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby, islice

from orbitwell_common.gist.keywords import keywords, topics
from orbitwell_common.gist.lasting import LASTING, worths
from orbitwell_common.messages.briefs import Day, Snippet
from orbitwell_common.records import SpaceSettings, Turn
from orbitwell_common.text.terms import fold, overlap, stem
from orbitwell_recall.excerpts import stands
from orbitwell_recall.shelf import Shelf

# Only so many of the latest turns are read, which bounds the time in a space of any size.
LATEST_TURNS = 1500
EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
_DAYS, _OF_A_DAY, _TOPICS = 3, 3, 6
_SAME = 0.4


def latest_turns(shelf: Shelf, start: datetime = EARLIEST, end: datetime = LATEST) -> list[Turn]:
    """Those that may be quoted, oldest first."""
    turns = filter(None, map(shelf.turns.get, reversed(shelf.timeline.between(start, end))))
    return list(islice((turn for turn in turns if stands(shelf, turn)), LATEST_TURNS * shelf.settings.quote_turns))[
        ::-1
    ]


def highlights(turns: Iterable[Turn], settings: SpaceSettings, limit: int) -> list[Snippet]:
    """Best first, and no two alike. An assistant's sentence counts only if it is about itself."""
    scored = []
    for turn in turns:
        for each in worths(turn.text):
            personal = "first_person" in each.reasons
            if each.score >= LASTING and (turn.role == "user" or personal):
                # Of two sentences that will last, the one that names more things tells more.
                telling = min(sum(weight for _, weight in keywords(each.sentence)), 4) / 4
                scored.append((each.score * (0.3 + telling) * (1 if personal else 0.8), turn.at, turn, each.sentence))
    kept: list[Snippet] = []
    for _, _, turn, sentence in sorted(scored, key=lambda row: (row[0], row[1], row[2].id), reverse=True):
        if len(kept) == limit:
            break
        if all(other.id != turn.id and overlap(sentence, other.text) < _SAME for other in kept[-12:]):
            name = settings.user_name if turn.role == "user" else settings.agent_name
            kept.append(Snippet(id=turn.id, text=sentence, at=turn.at, who=turn.speaker or name or turn.role))
    return kept


def topics_of(turns: Sequence[Turn], limit: int) -> tuple[str, ...]:
    """Without the names of those who speak."""
    names = {stem(fold(turn.speaker)) for turn in turns if turn.speaker}
    found = topics((turn.text for turn in turns), limit + len(names))
    return tuple(word for word in found if stem(fold(word)) not in names)[:limit]


def recent_days(turns: Sequence[Turn], settings: SpaceSettings) -> tuple[Day, ...]:
    """Latest first."""
    days = []
    for day, group in islice(groupby(reversed(turns), lambda turn: turn.at.astimezone(settings.zone).date()), _DAYS):
        said = list(group)[::-1]
        named, best = topics_of(said, _TOPICS), tuple(highlights(said, settings, _OF_A_DAY))
        firsts = (next((turn.id for turn in said if word in dict(keywords(turn.text))), None) for word in named)
        days.append(Day(day, len(said), named, best, tuple({*filter(None, firsts), *(each.id for each in best)})))
    return tuple(days)
