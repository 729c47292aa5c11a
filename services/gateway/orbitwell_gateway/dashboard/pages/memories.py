"""Pages about what a space holds."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.clock import read_date
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.base import Id
from orbitwell_common.messages.decisions import ListDecisions
from orbitwell_common.messages.field import Why
from orbitwell_common.messages.reads import (
    GetMemory,
    GetTurn,
    ListMemories,
    MemoryView,
    SearchTurns,
)
from orbitwell_common.messages.surveys import GetCensus
from orbitwell_common.messages.views import GetView
from orbitwell_common.text import secrets
from orbitwell_gateway.dashboard import calendars
from orbitwell_gateway.dashboard.pages.returning import back_to, way_back
from orbitwell_gateway.dashboard.visit import Context, Visit

_MEMORIES_A_PAGE, _TURNS_A_PAGE = 30, 200
_WEEKS = 39
_HAPPENINGS = 100
_WRITABLE_KINDS = [name for name, kind in KINDS.items() if not kind.needs_evidence]
_RELATIONS = (
    *("relates_to", "same_topic", "same_event", "context_of", "causes", "precedes"),
    *("supports", "evidenced_by", "belongs_to", "blocks", "contradicts", "supersedes"),
)


class _Chosen(Struct):
    id: Id


class _View(Struct):
    show: Literal["live", "pinned", "anchor", "favourite", "faded", "expired", "merged", "forgotten"] = "live"


async def overview(visit: Visit) -> Context:
    census = await visit.ask(GetCensus())
    return {
        "census": census,
        "weeks": calendars.activity(census.days, visit.today, _WEEKS),
        "latest": (await visit.ask(ListMemories(limit=5))).items,
        "decisions": (await visit.ask(ListDecisions(limit=6))).items,
        "kinds": _WRITABLE_KINDS,
    }


async def listing(visit: Visit) -> Context:
    view, tags = visit.asked(_View), [tag] if (tag := visit.param("tag")) else []
    shown: dict[str, object] = (
        {view.show: True} if view.show in ("pinned", "anchor", "favourite") else {"state": view.show}
    )
    request = visit.asked(ListMemories, tag=tags, ids=(), limit=_MEMORIES_A_PAGE, **shown)
    return {
        "found": await visit.ask(request),
        "request": request,
        "view": view,
        "back": way_back(visit),
        "census": await visit.ask(GetCensus()),
        "all_kinds": list(KINDS),
        "kinds": _WRITABLE_KINDS,
    }


async def one(visit: Visit) -> Context:
    id, back = visit.asked(_Chosen).id, back_to(visit, "memories")
    if (known := (await visit.peek(id)).get(id)) and known.forgotten:
        return {"id": id, "back": back, "memory": None, "forgotten": (await forgotten(visit, [id])).get(id)}
    memory = await visit.ask(GetMemory(id))
    ends = [end for link in memory.relations for end in (link.source, link.target)]
    peeked = await visit.peek(*memory.sources, *ends)
    return {
        "id": id,
        "back": back,
        "memory": memory,
        "peeked": peeked,
        "holds_secret": await asyncio.to_thread(_holds_secret, memory),
        "kinds": list(dict.fromkeys([*_WRITABLE_KINDS, memory.kind])),
        "rules": KINDS[memory.kind],
        "relation_types": _RELATIONS,
    }


async def forgotten(visit: Visit, ids: Sequence[str]) -> dict[str, MemoryView]:
    """So that nobody has to restore or erase what they cannot see."""
    parts = (tuple(ids[start : start + limits.PAGE]) for start in range(0, len(ids), limits.PAGE))
    pages = [await visit.ask(ListMemories(ids=part, state="forgotten", limit=limits.PAGE)) for part in parts]
    return {memory.id: memory for page in pages for memory in page.items}


def _holds_secret(memory: Memory) -> bool:
    return any(secrets.find(text) for text in (memory.text, memory.title or ""))


async def history(visit: Visit) -> Context:
    """It takes a pass over the log, so a memory's page fetches it afterwards."""
    id = visit.asked(_Chosen).id
    await visit.ask(GetMemory(id))  # that of a forgotten one is not shown
    past = await visit.ask(visit.asked(Why, limit=_HAPPENINGS))
    links = [(each.detail or "").split() for each in past.items if each.what in ("related", "unrelated")]
    return {"id": id, "history": past, "peeked": await visit.peek(*(end for link in links for end in link[::2]))}


async def conversations(visit: Visit) -> Context:
    days = [each for each in (await visit.ask(GetCensus())).days if each.turns]
    day = days[-1].date if days else visit.today
    linked = None
    if turn_id := visit.param("turn"):
        with suppress(NotFound):  # it may just have been erased from this page
            linked = await visit.ask(GetTurn(turn_id))
    if stated := visit.param("day"):
        day = read_date(stated, visit.settings.zone, "day")
    elif linked:
        day = visit.local(linked.at).date()
    all_days = bool(visit.param("q") or visit.param("project"))
    within = {} if all_days else {"since": str(day), "until": str(day), "order": "oldest"}
    around = linked.id if linked and not visit.param("offset") else None
    found = await visit.ask(request := visit.asked(SearchTurns, limit=_TURNS_A_PAGE, around=around, **within))
    threads: defaultdict[str, list[Turn]] = defaultdict(list)
    for turn in found.items:
        threads[turn.conversation_id].append(turn)
    for turns in threads.values() if all_days and not request.q else ():
        turns.reverse()  # the latest conversation comes first, and reads from its start
    month = day.replace(day=1)
    return {
        "chosen": day,
        "all_days": all_days,
        "request": replace(request, offset=found.offset),
        "turn_is_gone": bool(turn_id and not linked),
        "found": found,
        "threads": threads,
        "any_turns": bool(days),
        "month": calendars.month_of(day, days),
        "earlier": next((each.date for each in reversed(days) if each.date < month), None),
        "later": next((each.date for each in days if each.date.replace(day=1) > month), None),
    }


async def field(visit: Visit) -> Context:
    """The page fetches the map itself. The heaviest are listed too, for those who cannot see or point at it."""
    census = await visit.ask(GetCensus())
    return {
        "census": census,
        "with_turns": visit.param("turns", "0" if census.memories else "1") == "1",
        "heaviest": (await visit.ask(GetView("hot-topics", 8))).rows,
    }
