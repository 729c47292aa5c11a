"""What a new window, a portrait or a look at the persona needs of a whole space."""

from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import chain, islice

from msgspec.structs import replace

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.messages.briefs import Briefing, Snippet
from orbitwell_recall.facts.opening import by_importance, opening
from orbitwell_recall.field import fading
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.views.highlights import latest_turns, quoted, recent_days
from orbitwell_recall.views.truth import Truth

# In characters. Only the self anchor is given whole.
_SNIPPET = 600
_LISTED, _ABOUT_THE_USER, _OPEN_OR_HELD = 12, 20, 100
# An important memory comes up again once it has been unused for each of these many days, for a few days each time.
_REHEARSED, _GAPS, _LONGEST_GAP, _OPEN_DAYS = 7, (7, 14, 30), 90, 3
_PRIMING_HOURS = 2


def standing(truth: Truth) -> list[Memory]:
    """The memories that may be told of unasked. A profile fact is left out once all its evidence has gone."""
    state, visibility, now = truth.state, truth.visibility, truth.current.now

    def stands(memory: Memory) -> bool:
        id = memory.id
        if not visibility.shows(id) or memory.expired(now) or state.links.survivor(id) != id:
            return False
        return not KINDS[memory.kind].needs_evidence or any(
            link.type == "evidenced_by" and link.source == id for link in state.links.of(id)
        )

    own = map(state.memories.get, state.projects.ids_of(truth.scope.labels)) if truth.scope.labels else state.memories
    return [memory for memory in own if memory and truth.scope.holds(memory) and stands(memory)]


def salience(state: RecallState, memory: Memory) -> float:
    marked = memory.pinned or memory.anchor or memory.favourite is not None or not KINDS[memory.kind].fades
    return memory.importance + 3 * marked + 2 * (1 - 1 / state.learned.field.body(memory.id).mass) - 3 * memory.resolved


async def briefing(truth: Truth) -> Briefing:
    state, now = truth.state, truth.current.now
    days = await recent_days(truth, await latest_turns(truth, end=now + timedelta(seconds=1)))
    settings, memories = state.settings, standing(truth)
    weights = {memory.id: salience(state, memory) for memory in memories}
    memories.sort(key=lambda memory: (weights[memory.id], memory.at, memory.id), reverse=True)
    evidence = [memory for memory in memories if KINDS[memory.kind].evidence]
    local = now.astimezone(settings.zone)

    def best(test: Callable[[Memory], object], among: Iterable[Memory] = memories) -> tuple[Snippet, ...]:
        return tuple(islice(_snippets(truth, filter(test, among)), _LISTED))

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

    longer = []

    def first(name: str, found: Iterable[Snippet], limit: int) -> tuple[Snippet, ...]:
        listed = tuple(islice(found, limit + 1))
        longer.extend([name] if len(listed) > limit else [])
        return listed[:limit]

    convictions = (memory for memory in memories if KINDS[memory.kind].persona)
    work = (memory for memory in memories if KINDS[memory.kind].work and not memory.resolved)
    return Briefing(
        self_anchor=next(_snippets(truth, (memory for memory in memories if KINDS[memory.kind].read_only)), None),
        anchors=best(lambda memory: memory.anchor),
        about_the_user=first("about_the_user", _about_the_user(truth, evidence), _ABOUT_THE_USER),
        about_the_agent=best(lambda memory: not KINDS[memory.kind].evidence and not KINDS[memory.kind].read_only),
        convictions=first("convictions", _snippets(truth, convictions), _OPEN_OR_HELD),
        work=first("work", _snippets(truth, work), _OPEN_OR_HELD),
        favourites=best(lambda memory: memory.favourite, evidence),
        to_rehearse=best(rehearsed, evidence),
        primed=best(primed, evidence),
        days=days,
        first_turn=min((turn.at for turn in state.turns if not turn.project), default=None),
        days_talked=len({turn.at.astimezone(settings.zone).date() for turn in state.turns if not turn.project}),
        longer=tuple(longer),
    )


def _about_the_user(truth: Truth, evidence: list[Memory]) -> tuple[Snippet, ...]:
    """The standing facts, between the other memories that someone has pinned and those stored as lasting."""
    state, current = truth.state, truth.current
    memories = {each.id: each for each in evidence if not (KINDS[each.kind].work or KINDS[each.kind].persona)}

    def stands(fact: Fact) -> bool:
        return fact.sort != "detail" or fact.asked

    def may_tell(fact: Fact) -> bool:
        id = current.source(fact).id
        return (id in memories or (id in state.turns and state.settings.quote_turns)) and truth.holds(fact)

    def with_news(fact: Fact) -> Iterator[Snippet]:
        if (news := current.news(fact)) is None:
            yield quoted(truth, fact)
        else:
            yield from [quoted(truth, news.fact)] if may_tell(news.fact) else []
            yield replace(quoted(truth, fact), facts=(fact.id, news.fact.id), doubted=True)

    def plain(memory: Memory) -> bool:
        return not any(stands(fact) or current.in_doubt(fact) for fact in state.known.of(memory.id))

    ranked = by_importance(current, filter(stands, state.known.facts.values()))
    marked = (fact for fact in ranked if current.known.sources[fact.id] in state.pinned)
    facts = current.distinct(filter(may_tell, chain(marked, opening(current), ranked)))
    found: dict[str, Snippet] = {}
    for snippet in chain(
        _snippets(truth, (each for each in memories.values() if each.pinned and plain(each))),
        chain.from_iterable(map(with_news, facts)),
        _snippets(truth, (each for each in memories.values() if not KINDS[each.kind].fades and plain(each))),
    ):
        if len(found) > _ABOUT_THE_USER:
            break
        # Two facts of one sentence have one quote, which stands only while both do.
        same = found.setdefault(snippet.text, snippet)
        if same.id == snippet.id:
            told = tuple(dict.fromkeys((*same.facts, *snippet.facts)))
            found[snippet.text] = replace(same, facts=told, doubted=same.doubted or snippet.doubted)
    return tuple(found.values())


def _snippets(truth: Truth, memories: Iterable[Memory]) -> Iterator[Snippet]:
    for memory in memories:
        if text := truth.remainder(memory):
            title, note = memory.title if text == memory.text else None, memory.favourite or memory.progress
            if len(text) > _SNIPPET and not KINDS[memory.kind].read_only:
                text = f"{text[:_SNIPPET]}…"
            yield Snippet(id=memory.id, text=text, at=memory.at, title=title, kind=memory.kind, note=note)
