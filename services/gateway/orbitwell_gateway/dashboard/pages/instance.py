"""Pages about running the instance."""

import asyncio
from contextlib import aclosing, suppress
from typing import get_args

from orbitwell_common.log.port import Stream
from orbitwell_common.log.reading import newest_first
from orbitwell_common.messages.indexing import GetIndexing
from orbitwell_common.messages.rebuilding import GetRebuilding
from orbitwell_gateway.admin.system import GetSystem
from orbitwell_gateway.auth.logins import may_reset_password
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.tokens import ListTokens
from orbitwell_gateway.dashboard import zones
from orbitwell_gateway.dashboard.visit import Context, Visit, if_quick
from orbitwell_importing.reading import FORMATS

_EARLIER_EVENTS = 8


async def importing(visit: Visit) -> Context:
    indexing = await if_quick(visit.ask(GetIndexing()))
    return {"formats": FORMATS, "zones": await asyncio.to_thread(zones.names), "indexing": indexing}


async def settings(visit: Visit) -> Context:
    has_password = await Password(visit.host.kv, visit.host.clock).revision() is not None
    return {
        "zones": await asyncio.to_thread(zones.names),
        "has_password": has_password,
        "needs_current": has_password and not await may_reset_password(visit.host, visit.http),
    }


async def tokens(visit: Visit) -> Context:
    return {"tokens": (await visit.ask_the_instance(ListTokens())).items}


async def system(visit: Visit) -> Context:
    starts = {stream: await _shortly_before(visit, stream) for stream in get_args(Stream)}
    report, rebuilding = await asyncio.gather(
        visit.ask_the_instance(GetSystem()), if_quick(visit.ask_the_instance(GetRebuilding()))
    )
    # This page's own requests, and those that wait on purpose, would crowd out the ones that matter.
    routes = [each for each in report.routes if "/dashboard" not in each.name and not each.name.endswith("/events")]
    return {"report": report, "rebuilding": rebuilding, "routes": routes, "starts": starts}


async def _shortly_before(visit: Visit, stream: Stream) -> int:
    """Where to read from, so that the live events begin with the last few."""
    log = visit.host.log
    start = await log.head(stream)
    with suppress(TimeoutError):  # a quiet space among busy ones begins with none
        async with asyncio.timeout(0.5), aclosing(newest_first(log, stream, visit.space)) as events:
            for _ in range(_EARLIER_EVENTS):
                if (event := await anext(events, None)) is None:
                    break
                start = event[0] - 1
    return start
