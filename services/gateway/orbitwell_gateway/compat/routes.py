"""The table of compatible routes."""

from collections.abc import Awaitable, Callable
from functools import partial

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.compat import breath, config, debug, hook, raw
from orbitwell_gateway.compat.reading import fields_of
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.replies import json_reply

Handler = Callable[[callers.Visit, Json], Awaitable[Json]]


def endpoints(host: Host, tokens: Tokens, proxy: Proxy) -> list[tuple[str, str, callers.Endpoint]]:
    async def answer(handler: Handler, http: HttpRequest) -> Response:
        return json_reply(await handler(await callers.visit(tokens, http), await fields_of(http)))

    table: list[tuple[str, str, Handler]] = [
        ("POST", "/api/hook/recall", partial(hook.recall, host)),
        ("POST", "/api/ingest-raw", partial(raw.ingest, host)),
        ("GET", "/api/search-raw", partial(raw.search, host)),
        ("POST", "/api/search-raw", partial(raw.search, host)),
        ("GET", "/api/debug/injections", partial(debug.injections, host)),
        ("GET", "/api/debug/upstream-usage", partial(debug.usage, host.log)),
        ("GET", "/api/config", partial(config.show, proxy.settings)),
        ("POST", "/api/config", partial(config.change, proxy.settings)),
    ]
    answers = [(method, path, partial(answer, handler)) for method, path, handler in table]
    answers.append(("GET", "/breath-hook", partial(breath.breath_hook, host, tokens)))
    return [(method, path, callers.guarded(f"{method} {path}", each)) for method, path, each in answers]
