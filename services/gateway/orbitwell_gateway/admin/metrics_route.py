"""`/metrics` for a whole instance, gathered from its processes over the bus."""

import asyncio

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.roster import Replica, gather_reports
from orbitwell_common.telemetry.readings import CONTENT_TYPE, exposition
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.replies import error_reply


async def scrape(host: Host, tokens: Tokens, http: HttpRequest) -> Response:
    """Like the health routes it waits in no queue, and starts no trace."""
    try:
        (await callers.identify(tokens, http)).require_owner()
    except OrbitwellError as error:
        return error_reply(error)
    return await asyncio.to_thread(_written, await gather_reports(host, "gateway"))


def _written(replicas: list[Replica]) -> Response:
    sources = [
        ({"replica": f"{each.process}-{each.id[:8]}"} if each.id else {}, each.report.readings)
        for each in replicas
        if each.report
    ]
    return Response(exposition(sources), headers={"Content-Type": CONTENT_TYPE, "Cache-Control": "no-store"})
