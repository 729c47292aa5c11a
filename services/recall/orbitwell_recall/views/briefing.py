"""What a new window, a portrait or a look at the persona needs of a whole space."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from itertools import chain, islice

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from orbitwell_common.domain.facts import Fact
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_common.messages.briefs import Briefing, Snippet
from orbitwell_common.runtime.stored import Codes
from orbitwell_recall.facts.opening import all_in_order, by_importance, opening
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.projection.times import DAY, HOUR, micros, on_the_clock
from orbitwell_recall.views.filters import Selection, kinds
from orbitwell_recall.views.highlights import latest_turns, quoted, recent_days
from orbitwell_recall.views.idleness import Idleness, idleness
from orbitwell_recall.views.truth import Truth

# In characters. Only the self anchor is given whole.
_SNIPPET = 600
_LISTED, _ABOUT_THE_USER, _OPEN_OR_HELD = 12, 20, 100
# An important memory comes up again once it has been unused for each of these many days, for a few days each time.
_REHEARSED, _GAPS, _LONGEST_GAP, _OPEN_DAYS = 7, (7, 14, 30), 90, 3
_PRIMING_HOURS = 2


async def standing(truth: Truth) -> Selection:
    """The memories that may be told of unasked. A profile fact is left out once all its evidence has gone."""
    state, selection = truth.state, Selection(truth.state, "memory")
    selection.in_scope(truth.scope)
    selection.in_force(truth.current.now)
    selection.leave_out(await truth.visibility.hidden_memories())
    evidenced = (link.source for link in state.relations if link.type == "evidenced_by" and state.live(link.target))
    selection.where(f"NOT {kinds(lambda kind: kind.needs_evidence)} OR {selection.named(evidenced)}")
    return selection


def by_salience(idle: Idleness, bonus: str = "0") -> str:
    """An order for a selection."""
    marked = f"(pinned OR anchor OR favourite OR {kinds(lambda kind: not kind.fades)})"
    salience = f"importance + 3 * {marked}::INTEGER + 2 * (1 - 1 / {idle.own_mass}) - 3 * resolved::INTEGER"
    return f"{salience} + {bonus} DESC, time DESC, item.id DESC"


async def _sorted(truth: Truth) -> dict[str, Codes]:
    """The standing memories for each part of a briefing, the most salient first."""
    selection, zone = await standing(truth), truth.state.settings.zone
    idle, evidence = idleness(selection, truth.current.now), kinds(lambda kind: kind.evidence)
    days, personal = f"floor({idle.days})", kinds(lambda kind: kind.evidence and not (kind.work or kind.persona))
    gaps = (*_GAPS, f"greatest(1, floor({days} / {_LONGEST_GAP})) * {_LONGEST_GAP}")
    due = " OR ".join(f"{days} - {gap} BETWEEN 0 AND {_OPEN_DAYS - 1}" for gap in gaps)
    tests = {
        "self": kinds(lambda kind: kind.read_only),
        "anchors": "anchor",
        "agent": kinds(lambda kind: not kind.evidence and not kind.read_only),
        "convictions": kinds(lambda kind: kind.persona),
        "work": f"{kinds(lambda kind: kind.work)} AND NOT resolved",
        "favourites": f"{evidence} AND favourite",
        "fresh": f"{evidence} AND NOT {idle.faded}",
        "due": f"importance >= {_REHEARSED} AND NOT resolved AND ({due})",
        "personal": personal,
        "pinned": f"{personal} AND pinned",
        "lasting": f"{personal} AND {kinds(lambda kind: not kind.fades)}",
    }
    listed = ", ".join(f'{test} AS "is {name}"' for name, test in tests.items())
    codes, times, *columns = await selection.columns(f"code, time, {listed}", by_salience(idle))
    chosen: dict[str, NDArray[np.bool_]] = dict(zip(tests, columns, strict=True))
    then, now = on_the_clock(times, zone), on_the_clock(np.array([micros(truth.current.now)]), zone)
    days_ago, hours_apart = now // DAY - then // DAY, abs(now % DAY // HOUR - then % DAY // HOUR)
    chosen["primed"] = chosen["fresh"] & (days_ago > 0) & (days_ago % 7 == 0) & (hours_apart <= _PRIMING_HOURS)
    chosen["due"] = chosen["fresh"] & chosen["due"]
    return {name: codes[own] for name, own in chosen.items()}


async def briefing(truth: Truth) -> Briefing:
    state, now = truth.state, truth.current.now
    days = await recent_days(truth, await latest_turns(truth, end=now + timedelta(seconds=1)))
    parts, facts = await _sorted(truth), await all_in_order(truth.current)
    talk = state.tables.query('SELECT code, time FROM "Entry" WHERE turn AND project IS NULL')
    turns, times = await talk.fetch_arrays()
    first_turns = await state.turns.fetch([int(turns[times.argmin()])] if len(turns) else [])
    await state.fetch({code for codes in parts.values() for code in codes[: 2 * _LISTED].tolist()})
    await state.fetch_ids(row.source for row in await state.known.held.fetch(facts[:_OPEN_OR_HELD].tolist()))

    def told(part: str) -> Iterator[Snippet]:
        return _snippets(truth, state.memories.each(parts[part]))

    def best(part: str) -> tuple[Snippet, ...]:
        return tuple(islice(told(part), _LISTED))

    longer = []

    def first(name: str, found: Iterable[Snippet], limit: int) -> tuple[Snippet, ...]:
        listed = tuple(islice(found, limit + 1))
        longer.extend([name] if len(listed) > limit else [])
        return listed[:limit]

    return Briefing(
        self_anchor=next(told("self"), None),
        anchors=best("anchors"),
        about_the_user=first("about_the_user", _about_the_user(truth, parts, facts), _ABOUT_THE_USER),
        about_the_agent=best("agent"),
        convictions=first("convictions", told("convictions"), _OPEN_OR_HELD),
        work=first("work", told("work"), _OPEN_OR_HELD),
        favourites=best("favourites"),
        to_rehearse=best("due"),
        primed=best("primed"),
        days=days,
        first_turn=next((turn.at for turn in first_turns), None),
        days_talked=len(np.unique(on_the_clock(times, state.settings.zone) // DAY)),
        longer=tuple(longer),
    )


def _about_the_user(truth: Truth, parts: Mapping[str, Codes], in_order: Codes) -> tuple[Snippet, ...]:
    """The standing facts, between the other memories that someone has pinned and those stored as lasting."""
    state, current = truth.state, truth.current
    personal = Keys(parts["personal"])

    def stands(fact: Fact) -> bool:
        return fact.sort != "detail" or fact.asked

    def may_tell(fact: Fact) -> bool:
        id = current.source(fact).id
        quotable = state.settings.quote_turns if id in state.turns else state.memories.code(id) in personal
        return quotable and truth.holds(fact)

    def with_news(fact: Fact) -> Iterator[Snippet]:
        own = replace(quoted(truth, fact), of_another=current.whose(fact) == "other")
        if (news := current.news(fact)) is None:
            yield own
        else:
            yield from [quoted(truth, news.fact)] if may_tell(news.fact) else []
            yield replace(own, facts=(fact.id, news.fact.id), doubted=True)

    def plain(memory: Memory) -> bool:
        return not any(stands(fact) or current.in_doubt(fact) for fact in state.known.of(memory.id))

    def ranked(*, of_others: bool) -> Iterator[Fact]:
        facts = (row.fact for row in state.known.held.each(in_order))
        return (each for each in facts if (current.whose(each) == "other") == of_others)

    others = (fact for fact in ranked(of_others=True) if not current.of_an_outsider(fact))
    marked = by_importance(current, (fact for id in state.pinned for fact in state.known.of(id) if stands(fact)))
    facts = current.distinct(filter(may_tell, chain(marked, opening(current), ranked(of_others=False), others)))
    found: dict[str, Snippet] = {}
    for snippet in chain(
        _snippets(truth, filter(plain, state.memories.each(parts["pinned"]))),
        chain.from_iterable(map(with_news, facts)),
        _snippets(truth, filter(plain, state.memories.each(parts["lasting"]))),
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
