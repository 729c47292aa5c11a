"""`/breath-hook`: the handoff as plain text, as session-start hooks written for Ombre Brain ask for it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, Response

from orbitwell_common.messages.reflection import Handoff
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.access.space import Space
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.compat.reading import clamped, fields_of, loosely
from orbitwell_gateway.http import callers


class _Asked(Struct):
    mode: Literal["handoff"] = "handoff"
    session_id: Annotated[str, Meta(max_length=256)] = ""
    max_tokens: int = 1200


async def breath_hook(host: Host, tokens: Tokens, http: HttpRequest) -> Response:
    visit = await callers.visit(tokens, http)
    asked = loosely(await fields_of(http), _Asked)
    request = Handoff(max_tokens=clamped(asked.max_tokens, 0, 1600), session_id=asked.session_id or visit.session)
    return PlainTextResponse((await Space.of(host, visit).ask(request)).text)
