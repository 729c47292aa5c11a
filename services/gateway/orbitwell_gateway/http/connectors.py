"""The routes of MCP, OAuth, the password and the dashboard.

The MCP SDK takes about as long to import as the rest of the gateway, so it is loaded when it is first needed.
"""

import asyncio
from functools import partial
from importlib import import_module
from types import ModuleType

from starlette.applications import Starlette
from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.bus.typed import Handler
from orbitwell_common.domain.errors import Unauthorised
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.grants import Grants
from orbitwell_gateway.auth.logins import Logins, NoteLogin
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.site import Site
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.dashboard.serving import Dashboard
from orbitwell_gateway.dashboard.worded_errors import WordErrors
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.replies import error_reply
from orbitwell_gateway.mcp import PATHS
from orbitwell_gateway.mcp.space import Space

_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH = (
    ("GET", "/.well-known/oauth-authorization-server{rest:path}", "describe_server"),
    ("GET", _RESOURCE + "{rest:path}", "describe_resource"),
    ("GET", "/oauth/authorize", "authorize"),
    ("POST", "/oauth/authorize", "authorize"),
    ("POST", "/oauth/register", "register"),
    ("POST", "/oauth/token", "token"),
    ("POST", "/oauth/revoke", "revoke"),
)


class Connectors:
    def __init__(self, host: Host, tokens: Tokens, site: Site) -> None:
        self._host = host
        self._tokens = tokens
        self._site = site
        self._password = Password(host.kv, host.clock)
        self._grants = Grants(host)
        self._importing = asyncio.Lock()

    def add_to(self, app: Starlette, ask: Handler) -> None:
        logins = Logins(self._host, self._tokens, self._site, self._password)
        dashboard = Dashboard(self._host, self._tokens, self._site, self._password, ask)
        endpoints = [*logins.endpoints(), *dashboard.endpoints()]
        for method, path, name in _OAUTH:
            endpoints += [(method, prefix + path, partial(self._oauth, name)) for prefix in ("", "/mcp")]
        # With and without the last slash: a redirect would name the wrong scheme behind a TLS proxy.
        for tools, path in PATHS.items():
            mcp = partial(self._mcp, tools)
            endpoints += [(method, path + slash, mcp) for method in ("POST", "GET", "DELETE") for slash in ("", "/")]
        for method, path, endpoint in endpoints:
            app.add_route(path, callers.guarded(f"{method} {path}", endpoint), [method])
        app.add_middleware(NoteLogin, logins=logins)
        app.add_middleware(WordErrors)

    async def _oauth(self, name: str, http: HttpRequest) -> Response:
        oauth = (await self._module("auth.oauth")).OAuth(self._host.kv, self._site, self._password, self._grants)
        reply: Response = await getattr(oauth, name)(http)
        return reply

    async def _mcp(self, tools: str, http: HttpRequest) -> Response:
        self._site.check(http, allow_cors=True)
        secret = callers.secret_of(http)
        try:
            caller = await self._grants.caller(secret) or await self._tokens.authenticate(secret)
        except Unauthorised as error:
            reply, metadata = error_reply(error), self._site.base_url(http) + _RESOURCE + PATHS[tools]
            refused = 'error="invalid_token", ' if secret else ""
            reply.headers["WWW-Authenticate"] = f'Bearer {refused}resource_metadata="{metadata}"'
            return reply
        space = Space.of(self._host, callers.visit_by(caller, http))
        answered: Response = await (await self._module("mcp.server")).answer(tools, space, http)
        return answered

    async def _module(self, name: str) -> ModuleType:
        async with self._importing:
            return await asyncio.to_thread(import_module, f"orbitwell_gateway.{name}")
