"""Whether the dashboard opens on Set-up: until the instance holds something, or the owner has left Set-up."""

from orbitwell_common.messages.surveys import GetCensus, ListSpaces
from orbitwell_gateway.dashboard.visit import Visit

_LEFT = "settings.v1.setup_left"


async def is_due(visit: Visit) -> bool:
    """The first step makes a space by giving it a time zone, so one without any text still counts as empty."""
    if await visit.host.kv.get(_LEFT) or set((await visit.ask_the_instance(ListSpaces())).items) - {visit.space}:
        return False
    census = await visit.ask(GetCensus())
    return not (census.memories or census.turns)


async def leave(visit: Visit) -> None:
    await visit.host.kv.put(_LEFT, b"true")
