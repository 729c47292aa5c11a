"""Pages about what carries a companion from one window to the next."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, get_args

from msgspec.structs import replace

from orbitwell_common.domain.continuity import PersonStatus, Proposal, RepeatRule, Subject, Writing
from orbitwell_common.domain.limits import PAGE
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.briefs import FlashEntry, GetFlash
from orbitwell_common.messages.candidates import ListCandidates
from orbitwell_common.messages.dreams import ListDreams, ListRooms, ReadDraft
from orbitwell_common.messages.reflection import GetPersona, GetPortrait, Handoff, ListProposals, ReadJournal
from orbitwell_common.messages.reminders import GetStatus, ListReminders
from orbitwell_common.text.sentences import sentences
from orbitwell_common.text.terms import overlap
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_gateway.dashboard.visit import Context, Visit

R = TypeVar("R")

_DAY = timedelta(days=1)


async def _page_of(visit: Visit, request: Request[R]) -> tuple[Any, R]:
    """With the request that gave it, which is for the last page if the one asked for has been emptied."""
    paged: Any = request
    found: Any = await visit.ask(request)
    if paged.offset and not found.items:
        paged = replace(paged, offset=max(found.total - 1, 0) // paged.limit * paged.limit)
        found = await visit.ask(paged)
    return paged, found


async def _passages(visit: Visit, proposals: Sequence[Proposal]) -> dict[str, list[tuple[Writing, str]]]:
    """For each proposal, the diaries that it cites, each with the sentence that is most like it."""
    days = {str(each.day) for each in proposals}
    pages = [await visit.ask(ReadJournal(kind="diaries", date=day, limit=PAGE)) for day in days]
    diaries = {diary.id: diary for page in pages for diary in page.items}

    def passages(proposal: Proposal) -> list[tuple[Writing, str]]:
        cited = filter(None, map(diaries.get, proposal.sources))
        return [(each, max(sentences(each.text), key=partial(overlap, proposal.text), default="")) for each in cited]

    return await asyncio.to_thread(lambda: {each.id: passages(each) for each in proposals})


async def review(visit: Visit) -> Context:
    yesterday = visit.today - _DAY
    if visit.param("status") == "offered":
        request, offered = await _page_of(visit, visit.asked(ListCandidates))
        return {"tab": "offered", "request": request, "found": offered, "yesterday": yesterday}
    request, found = await _page_of(visit, visit.asked(ListProposals))
    cited = [id for each in found.items for id in (*each.sources, *(link.target for link in each.links))]
    peeked = await visit.peek(*cited)
    return {
        "tab": request.status,
        "request": request,
        "found": found,
        "peeked": peeked,
        "passages": await _passages(visit, [each for each in found.items if not peeked.keys() >= {*each.sources}]),
        "yesterday": yesterday,
    }


async def portraits(visit: Visit) -> Context:
    drawn = [await visit.ask(visit.asked(GetPortrait, subject=subject)) for subject in get_args(Subject)]
    cited = [id for each in drawn for revision in each.revisions[:1] for id in revision.sources]
    return {"portraits": drawn, "peeked": await visit.peek(*cited), "most": PAGE}


async def impressions(visit: Visit) -> Context:
    request, found = await _page_of(visit, visit.asked(ReadJournal, kind=visit.param("kind", "impressions")))
    return {"request": request, "found": found}


async def persona(visit: Visit) -> Context:
    request = visit.asked(GetPersona)
    return {"persona": await visit.ask(request)}


async def reminders(visit: Visit) -> Context:
    request, found = await _page_of(visit, visit.asked(ListReminders))
    rules = [rule for rule in get_args(RepeatRule) if rule != "none"]
    return {"request": request, "found": found, "rules": rules, "now": visit.host.clock(), "a_day": _DAY}


async def dreams(visit: Visit) -> Context:
    request, found = await _page_of(visit, visit.asked(ListDreams))
    return {
        "request": request,
        "found": found,
        "peeked": await visit.peek(*(id for d in found.items for id in d.sources)),
    }


async def darkroom(visit: Visit) -> Context:
    """A note is private, so it is read only when someone opens its room."""
    (request, found), room = await _page_of(visit, visit.asked(ListRooms)), visit.param("room")
    return {"request": request, "found": found, "opened": room and await visit.ask(ReadDraft(room))}


async def handoff(visit: Visit) -> Context:
    handed = await visit.ask(request := visit.asked(Handoff))
    return {"request": request, "handed": handed, "tokens": estimate_tokens(handed.text)}


async def flash(visit: Visit) -> Context:
    index = await visit.ask(request := visit.asked(GetFlash))
    sections: dict[str, dict[str | None, list[FlashEntry]]] = {}
    peeked = await visit.peek(*(entry.id for entry in index.entries))
    for entry in (each for each in index.entries if each.id in peeked):
        sections.setdefault(entry.section, {}).setdefault(entry.band, []).append(entry)
    return {
        "request": request,
        "flash": index,
        "sections": sections,
        "tokens": estimate_tokens(index.text),
        "peeked": peeked,
    }


async def status(visit: Visit) -> Context:
    places = get_args(PersonStatus.__annotations__["whereabouts"])
    request = visit.asked(GetStatus)
    return {"request": request, "status": await visit.ask(request), "places": places}
