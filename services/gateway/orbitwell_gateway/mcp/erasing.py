"""Erasing for a model, which has no dialog in which to see what goes."""

from msgspec import Struct

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.records import Layer
from orbitwell_common.messages.erasing import Affected, ErasurePlan, PlanErasure, Reason
from orbitwell_common.messages.writes import EraseTurn, ForgetMemory
from orbitwell_gateway.mcp.space import Space

_STAYING = "What `stays` is still stored. Tell the user, and erase it by its own id if they want that."


class Named(Struct, frozen=True):
    """Without its text, which would send what has just been erased to the model's provider."""

    id: str
    layer: Layer
    reason: Reason


async def erase(space: Space, id: str) -> ErasurePlan:
    """Destroy a memory or a turn, with nothing that is only offered, such as a pinned or confirmed memory."""
    space.caller.require("write")
    try:
        plan = await space.ask(PlanErasure(id=id))
    except NotFound:  # asking again finishes an erasure that was cut short
        plan = ErasurePlan((), ())
    is_turn = any(each.id == id and each.layer == "turn" for each in plan.goes)
    await space.ask(EraseTurn(id, erase=True) if is_turn else ForgetMemory(id, erase=True))
    return plan


def account(plans: list[ErasurePlan]) -> dict[str, object]:
    """What went besides the ids that were named, and what stays."""
    gone = {each.id: each for plan in plans for each in plan.goes}
    others = [_named(each) for each in gone.values() if each.reason != "named"]
    stays = {each.id: _named(each) for plan in plans for each in plan.offered if each.id not in gone}
    told: dict[str, object] = {"also_erased": others} if others else {}
    return told | ({"stays": [*stays.values()], "note": _STAYING} if stays else {})


def _named(each: Affected) -> Named:
    return Named(each.id, each.layer, each.reason)
