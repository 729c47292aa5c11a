"""What a read-only token may do: read the space as it stands.

It is shown nothing forgotten, no earlier wording, no turn that is hidden and no one's prompt.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from orbitwell_common.domain.errors import Forbidden, NotFound
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.records import Turn
from orbitwell_common.events import memories as events
from orbitwell_common.messages import (
    ambient,
    briefs,
    candidates,
    decisions,
    dreams,
    facts,
    field,
    jobs,
    projects,
    reads,
    reflection,
    reminders,
    surveys,
    views,
    writes,
)
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.indexing import GetIndexing
from orbitwell_gateway.admin import feed
from orbitwell_gateway.auth.access.masking import masked
from orbitwell_gateway.auth.access.unrestricted import Rule, UnrestrictedSpace

_WORDED = ("text", "title", "tags", "domain", "source", "favourite", "context", "extra")


def refusal(what: str) -> Forbidden:
    return Forbidden(f"A read-only token may not {what}. Make a full one with `orbitwell token create`.")


async def as_it_is(space: UnrestrictedSpace, request: Request[Any]) -> object:
    return await space.ask(request)


async def _list_memories(space: UnrestrictedSpace, request: reads.ListMemories) -> reads.MemoryPage:
    if request.state == "forgotten":
        raise refusal("list what is forgotten")
    return await space.ask(request)


async def _search_turns(space: UnrestrictedSpace, request: reads.SearchTurns) -> reads.TurnPage:
    return await space.ask(replace(request, unasked=True))


async def _get_turn(space: UnrestrictedSpace, request: reads.GetTurn) -> Turn:
    turn = await space.ask(request)
    if not await space.showable([turn.id]):
        raise NotFound(f"The turn {turn.id!r} is hidden.")
    return turn


async def _search(space: UnrestrictedSpace, request: reads.Recall | views.Explore) -> reads.Recalled:
    """An active search would move the field."""
    if isinstance(request, reads.Recall) and request.as_of is not None:
        raise refusal("use `as_of`, which brings back earlier wordings")
    recalled = await space.ask(replace(request, passive=True))
    shown = await space.showable(hit.id for hit in recalled.hits if hit.layer == "turn")
    return replace(recalled, hits=tuple(hit for hit in recalled.hits if hit.layer == "memory" or hit.id in shown))


async def _ambient(space: UnrestrictedSpace, request: ambient.Ambient) -> ambient.Reminded:
    """Its sessions are its own, so it neither starts nor sees anyone else's cooldown."""
    session = request.session_id and derived_id(space.token, request.session_id)
    reminded = await space.ask(replace(request, session_id=session, record=False, acts=False))
    if (why := reminded.explanation) is None:
        return reminded
    shown = await space.showable(each.id for each in why.candidates)
    weighed = tuple(each for each in why.candidates if each.id in shown)
    return replace(reminded, explanation=replace(why, candidates=weighed))


async def _facts(space: UnrestrictedSpace, request: facts.ListFacts) -> facts.FactPage:
    if request.status in ("dismissed", "all"):
        raise refusal("list facts that have been dismissed or corrected, only the `current` and the `ended`")
    return await space.ask(request)


async def _view(space: UnrestrictedSpace, request: views.GetView) -> views.View:
    view = await space.ask(request)
    turns = {item.id for row in view.rows for item in row.items if item.layer == "turn"}
    hidden = turns - await space.showable(turns)
    return replace(view, rows=tuple(row for row in view.rows if hidden.isdisjoint(item.id for item in row.items)))


async def _map(space: UnrestrictedSpace, request: surveys.GetFieldMap) -> surveys.FieldMap:
    if request.turns:
        raise refusal("map the turns, since regions are named after the words of hidden ones too")
    return await space.ask(request)


async def _why(space: UnrestrictedSpace, request: field.Why) -> field.History:
    history, memory = await space.ask(request), await _memory(space, request.id)
    wordings = (memory.text, await asyncio.to_thread(masked, memory.text)) if memory else ()
    items = (
        replace(each, query=None, text=each.text if each.text in wordings else None, title=None, tags=None)
        for each in history.items
    )
    return replace(history, items=tuple(items))


async def _memory(space: UnrestrictedSpace, id: str) -> reads.MemoryView | None:
    with suppress(NotFound):
        return await space.ask(reads.GetMemory(id))
    return None


async def _proposals(space: UnrestrictedSpace, request: reflection.ListProposals) -> reflection.Proposals:
    if request.status != "pending":
        raise refusal("list proposals that have been rejected or corrected, only the `pending`")
    return await space.ask(request)


async def _journal(space: UnrestrictedSpace, request: reflection.ReadJournal) -> reflection.Writings:
    """A diary has no source that could hide it, and may say what has been forgotten."""
    page = await space.ask(request)
    if request.kind != "diaries" or not page.items:
        return page
    shown = await space.showable(each.id for each in page.items)
    kept = [each for each in page.items if each.id in shown and all(await space.ask(reads.MaySay((each.text,))))]
    return replace(page, items=tuple(kept))


async def _portrait(space: UnrestrictedSpace, request: reflection.GetPortrait) -> reflection.Portrait:
    return await space.ask(replace(request, limit=1))


async def _events(space: UnrestrictedSpace, request: feed.ReadEvents) -> feed.EventPage:
    page = await space.ask(request)
    if not request.content:
        return page
    quoting = (events.TurnRecorded.__name__, events.CommentAdded.__name__)
    shown = await space.showable(id for each in page.items if each.type in quoting for id in each.about)

    async def stands(event: feed.LoggedEvent) -> bool:
        if not event.about or event.data is None:
            return True
        if event.type in (events.MemoryRemembered.__name__, events.MemoryEdited.__name__):
            memory = await _memory(space, event.about[0])
            stated = event.data.get("memory") or event.data["changes"]
            return memory is not None and await asyncio.to_thread(_is_current, stated, memory)
        return event.type in quoting and shown.issuperset(event.about)

    return replace(page, items=tuple([each if await stands(each) else replace(each, data=None) for each in page.items]))


def _is_current(stated: dict[str, Any], memory: reads.MemoryView) -> bool:
    """`stated` is masked, as the feed gives it. What it leaves empty gives nothing away."""
    current = masked(msgspec.to_builtins(memory))
    return all(stated[name] == current[name] for name in _WORDED if stated.get(name))


async def _decisions(space: UnrestrictedSpace, request: decisions.ListDecisions) -> decisions.Decisions:
    page = await space.ask(request)
    return replace(page, items=tuple(replace(each, prompt=None) for each in page.items))


async def _decision(space: UnrestrictedSpace, request: decisions.GetDecision) -> decisions.Account:
    """A block has the wording of its day, and may quote the prompts before it."""
    account = await space.ask(request)
    return replace(account, decision=replace(account.decision, prompt=None), block=None)


_STANDING: tuple[type[Request[Any]], ...] = (
    *(reads.GetMemory, reads.GetState, GetIndexing, writes.GetSettings),
    *(surveys.GetCensus, briefs.GetFlash, candidates.SaveCandidates, jobs.ListJobs),
    *(reflection.Handoff, reflection.GetPersona, reminders.ListReminders, reminders.GetStatus),
    *(dreams.ListDreams, dreams.ListRooms, dreams.ReadDraft, projects.ListProjects, projects.OpenProject),
)
"""Their services leave out what is hidden, for every caller."""

RULES: Mapping[type[Request[Any]], Rule] = dict.fromkeys(_STANDING, as_it_is) | {
    reads.ListMemories: _list_memories,
    reads.SearchTurns: _search_turns,
    reads.GetTurn: _get_turn,
    reads.Recall: _search,
    views.Explore: _search,
    ambient.Ambient: _ambient,
    facts.ListFacts: _facts,
    views.GetView: _view,
    surveys.GetFieldMap: _map,
    field.Why: _why,
    reflection.ListProposals: _proposals,
    reflection.ReadJournal: _journal,
    reflection.GetPortrait: _portrait,
    feed.ReadEvents: _events,
    decisions.ListDecisions: _decisions,
    decisions.GetDecision: _decision,
}
