"""What a new window, a portrait or a look at the persona needs of a whole space."""

import asyncio
import heapq
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from itertools import islice

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.gist.lasting import worth
from orbitwell_common.messages.briefs import Briefing, Snippet
from orbitwell_common.text.terms import overlap
from orbitwell_recall.field import fading
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.views.highlights import highlights, latest_turns, recent_days, topics_of

_SNIPPET, _LISTED, _WEIGHED = 600, 12, 300
# An important memory comes up again once it has been unused for each of these many days, for a few days each time.
_REHEARSED, _GAPS, _LONGEST_GAP, _OPEN_DAYS = 7, (7, 14, 30), 90, 3
_PRIMING_HOURS = 2
_REPEATS = 0.6


def standing(state: RecallState, now: datetime) -> list[Memory]:
    """The memories that may be told of unasked. A profile fact is left out once all its evidence has gone."""

    visibility = Visibility(state)

    def stands(memory: Memory) -> bool:
        id = memory.id
        if not visibility.shows(id) or memory.expired(now) or state.links.survivor(id) != id:
            return False
        return not KINDS[memory.kind].needs_evidence or any(
            link.type == "evidenced_by" and link.source == id for link in state.links.of(id)
        )

    return list(filter(stands, state.memories))


def salience(state: RecallState, memory: Memory) -> float:
    marked = memory.pinned or memory.anchor or memory.favourite is not None or not KINDS[memory.kind].fades
    return memory.importance + 3 * marked + 2 * (1 - 1 / state.learned.field.body(memory.id).mass) - 3 * memory.resolved


async def briefing(state: RecallState, now: datetime) -> Briefing:
    turns = await latest_turns(state, end=now + timedelta(seconds=1))
    settings, memories = state.settings, standing(state, now)
    weights = {memory.id: salience(state, memory) for memory in memories}
    memories.sort(key=lambda memory: (weights[memory.id], memory.at, memory.id), reverse=True)
    evidence = [memory for memory in memories if KINDS[memory.kind].evidence]
    local = now.astimezone(settings.zone)

    def best(
        test: Callable[[Memory], object], among: Iterable[Memory] = memories, limit: int = _LISTED
    ) -> tuple[Snippet, ...]:
        return tuple(map(_snippet, islice(filter(test, among), limit)))

    def rehearsed(memory: Memory) -> bool:
        if memory.importance < _REHEARSED or memory.resolved:
            return False
        idle = (now - fading.activity(state, memory)[1]).days
        gaps = (*_GAPS, max(1, idle // _LONGEST_GAP) * _LONGEST_GAP)
        return any(0 <= idle - gap < _OPEN_DAYS for gap in gaps) and not fading.faded(state, memory.id, now)

    def primed(memory: Memory) -> bool:
        then = memory.at.astimezone(settings.zone)
        same_time = then.weekday() == local.weekday() and abs(then.hour - local.hour) <= _PRIMING_HOURS
        return same_time and then.date() < local.date() and not fading.faded(state, memory.id, now)

    facts = [memory for memory in evidence if not (KINDS[memory.kind].work or KINDS[memory.kind].persona)][:_WEIGHED]
    known = {
        "anchors": best(lambda memory: memory.anchor),
        "about_the_agent": best(lambda memory: not KINDS[memory.kind].evidence and not KINDS[memory.kind].read_only),
        "convictions": best(lambda memory: KINDS[memory.kind].persona),
        "work": best(lambda memory: KINDS[memory.kind].work and not memory.resolved),
        "favourites": best(lambda memory: memory.favourite, evidence),
        "to_rehearse": best(rehearsed, evidence),
        "primed": best(primed, evidence),
    }
    self_anchor = next(iter(best(lambda memory: KINDS[memory.kind].read_only, limit=1)), None)
    first_turn = min((turn.at for turn in state.turns), default=None)
    days_talked = len({turn.at.astimezone(settings.zone).date() for turn in state.turns})

    def read() -> Briefing:
        lasting = heapq.nlargest(_LISTED, facts, key=lambda memory: weights[memory.id] + 4 * worth(memory.text).score)
        drawn_from = {id for memory in memories for id in memory.sources}
        said = (turn for turn in turns if turn.role == "user" and turn.id not in drawn_from)
        # A quote may be out of date in a way that a standing memory is not, so quotes only make up the number.
        quotes = highlights(said, settings, _LISTED - len(lasting))
        quotes = [
            each for each in quotes if all(overlap(each.text, memory.text[:_SNIPPET]) < _REPEATS for memory in lasting)
        ]
        return Briefing(
            **known,
            self_anchor=self_anchor,
            about_the_user=(*map(_snippet, lasting), *quotes),
            days=recent_days(turns, settings),
            first_turn=first_turn,
            days_talked=days_talked,
            topics=topics_of(turns, _LISTED, "user"),
        )

    return await asyncio.to_thread(read)


def _snippet(memory: Memory) -> Snippet:
    note = memory.favourite or memory.progress
    return Snippet(
        id=memory.id, text=memory.text[:_SNIPPET], at=memory.at, title=memory.title, kind=memory.kind, note=note
    )
