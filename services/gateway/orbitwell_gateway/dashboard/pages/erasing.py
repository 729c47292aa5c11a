"""What an erasure would take, and afterwards what it has left. Scripts fetch both into other pages."""

import msgspec
from msgspec import Struct

from orbitwell_common.messages.base import Id
from orbitwell_common.messages.erasing import Affected, PlanErasure
from orbitwell_common.messages.writes import Chosen
from orbitwell_gateway.dashboard.pages.memories import forgotten
from orbitwell_gateway.dashboard.pages.posting import posted_as
from orbitwell_gateway.dashboard.pages.returning import back_to
from orbitwell_gateway.dashboard.visit import Context, Visit

# Of a conversation's own turns. Whatever goes with them is listed in full.
_NAMED_SHOWN = 20
_TAKEN_WITH_TURNS = ("told_in", "says_the_same")


class _Posted(Struct, frozen=True):
    with_turns: bool = False
    also: Chosen = ()
    stayed: tuple[Id, ...] = ()


async def erasure(visit: Visit) -> Context:
    posted = await posted_as(visit, _Posted)
    if posted.stayed:
        peeked = await visit.peek(*posted.stayed)
        return {"request": None, "stayed": [id for id in posted.stayed if id in peeked], "peeked": peeked}
    # A tick goes when the one that it was offered with is taken away.
    request = visit.asked(PlanErasure, with_turns=posted.with_turns, also=())
    while True:
        plan = await visit.ask(request)
        listed = {each.id for each in (*plan.goes, *plan.offered)}
        if (also := tuple(id for id in posted.also if id in listed)) == request.also:
            break
        request = msgspec.structs.replace(request, also=also)
    unseen = [each.id for each in (*plan.goes, *plan.offered) if not each.text]
    # What has been ticked stays among the choices, so that it can be unticked.
    chosen = [each for each in plan.goes if each.id in request.also]
    named = [each for each in plan.goes if each.reason == "named" and each.id not in request.also]
    return {
        "request": request,
        "stayed": [],
        "forgotten": await forgotten(visit, unseen),
        "back": back_to(visit, "memories"),
        "layer": "conversation" if request.conversation_id else _layer(named),
        "named": named[:_NAMED_SHOWN],
        "unlisted": len(named[_NAMED_SHOWN:]),
        "along": [each for each in plan.goes if each.reason != "named" and each.id not in request.also],
        "offered": sorted([*chosen, *plan.offered], key=lambda each: (each.layer != "turn", each.at, each.id)),
        "has_turns": request.with_turns
        or any(each.layer == "turn" and each.reason in _TAKEN_WITH_TURNS for each in (*chosen, *plan.offered)),
    }


def _layer(named: list[Affected]) -> str:
    return named[0].layer if named else "memory"
