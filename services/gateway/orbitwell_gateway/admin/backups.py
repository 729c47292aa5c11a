"""Downloading a backup."""

from collections.abc import AsyncIterator

from starlette.requests import Request as HttpRequest
from starlette.responses import Response, StreamingResponse

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.log import backup
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.routes import API

PATH = API + "/backup"


def endpoint(host: Host, tokens: Tokens) -> callers.Endpoint:
    async def chunks() -> AsyncIterator[bytes]:
        try:
            async for chunk in backup.stream(host):
                yield chunk
        except OrbitwellError as error:
            telemetry.log_fault("backup cut short; without its last frame no restore will take it", error)

    async def download(http: HttpRequest) -> Response:
        (await callers.identify(tokens, http)).require_owner()
        await host.log.head("facts")  # a broker that is down is still reported with a status
        name = backup.file_name(host.clock())
        headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
        return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")

    return callers.guarded(f"GET {PATH}", download)
