"""The HTTP application: authenticate, parse, ask the service, reply."""

import asyncio
from contextlib import suppress
from functools import cache, partial
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest
from starlette.responses import RedirectResponse, Response

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import OrbitwellError, Unavailable
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.base import STORES, Request
from orbitwell_common.messages.diagnosis import GetDiagnosis
from orbitwell_common.messages.indexing import GetIndexing
from orbitwell_common.messages.reads import GetState, State
from orbitwell_common.messages.upkeep import AreYouReady, Readiness, Settle
from orbitwell_common.runtime import liveness
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.admin import backups, diagnosis, feed, metrics_route, system
from orbitwell_gateway.auth.access.space import Space, rule_for
from orbitwell_gateway.auth.site import Site
from orbitwell_gateway.auth.tokens import CreateToken, ListTokens, RevokeToken, Tokens
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.compat import routes as compat
from orbitwell_gateway.http import callers, openapi
from orbitwell_gateway.http.connectors import Connectors
from orbitwell_gateway.http.cors import Cors
from orbitwell_gateway.http.parsing import parse
from orbitwell_gateway.http.queues import open_lanes
from orbitwell_gateway.http.replies import Failure, Health, InstanceReadiness, Problem, json_reply
from orbitwell_gateway.http.routes import ROUTES, Route
from orbitwell_gateway.setup.provider import ProviderSettings

# FastAPI's own would record each path, with the name of its space, and the text of each exception.
_NO_TELEMETRY = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)


def build_app(host: Host, tokens: Tokens, proxy: Proxy) -> FastAPI:
    gateway = Gateway(host, tokens, proxy)
    # The offline variant serves the documentation page's scripts itself, so a browser asks nothing of anyone else.
    app: FastAPI = FastAPIOffline(
        title="Orbitwell", redoc_url=None, swagger_ui_parameters={"validatorUrl": None}, telemetry=_NO_TELEMETRY
    )
    app.state.lanes = open_lanes(host.settings.gateway_queue)
    app.openapi = cache(openapi.document)  # type: ignore[method-assign]
    app.add_exception_handler(HTTPException, _no_route)
    for route in ROUTES:
        app.add_route(route.path, gateway.endpoint(route), [route.method])
    for method, path, endpoint in [*proxy.endpoints(), *compat.endpoints(host, tokens, proxy)]:
        app.add_route(path, endpoint, [method])
    Connectors(host, tokens, Site(host.settings, lambda: proxy.settings.current.cors_origins)).add_to(app, gateway.ask)
    app.add_middleware(Cors, origins=lambda: proxy.settings.current.cors_origins)
    app.add_route(backups.PATH, backups.endpoint(host, tokens))
    app.add_route("/health", gateway.compatible_health)
    app.add_route("/healthz", gateway.health)
    app.add_route("/readyz", gateway.readiness)
    app.add_route("/metrics", partial(metrics_route.scrape, host, tokens))
    app.add_route("/", lambda _: RedirectResponse("dashboard/"))
    return app


class Gateway:
    def __init__(self, host: Host, tokens: Tokens, proxy: Proxy) -> None:
        self._proxy = proxy
        self._host = host
        self._bus = host.bus
        self._tokens = tokens
        self._own: Handlers = {
            CreateToken: tokens.create,
            ListTokens: tokens.list,
            RevokeToken: tokens.revoke,
            feed.ReadEvents: partial(feed.read_events, host),
            GetState: self._state,
            system.GetSystem: partial(system.report_system, host),
            GetDiagnosis: partial(diagnosis.diagnose, host, proxy),
            **ProviderSettings(host, proxy).handlers(),
        }

    def endpoint(self, route: Route) -> callers.Endpoint:
        async def answer(http: HttpRequest) -> Response:
            return json_reply(await self._answer(route, http))

        return callers.guarded(f"{route.method} {route.path}", answer)

    async def _answer(self, route: Route, http: HttpRequest) -> object:
        caller = await callers.identify(self._tokens, http)
        space = http.path_params.get("space", INSTANCE)
        if route.in_space:
            limits.check_space(space)
            caller.require_space(space)
            rule_for(caller, route.request)  # refused before its body is read
        else:
            caller.require_owner()
        return await Space(space, caller, self.ask, self._host.clock).ask(await parse(route, http))

    async def ask(self, space: str, request: Request[Any]) -> Any:
        return await self._own.get(type(request), self._bus.ask)(space, request)

    async def _state(self, space: str, request: GetState) -> State:
        # Ingest again, since a job may have written a memory.
        try:
            for service in (*STORES, "ingest"):
                await self._bus.ask(space, Settle(), service)
        except Unavailable as error:
            with suppress(Unavailable):
                backlog = await self._bus.ask(space, GetIndexing())
                if left := max(backlog.unembedded, backlog.unread):
                    error.args = (f"{error} Texts that wait to be embedded or read: {left:,}. See GET /indexing.",)
            raise
        return await self._bus.ask(space, request)

    async def health(self, _http: HttpRequest) -> Response:
        if problem := liveness.stopped(self._host):
            return json_reply(Failure(Problem("stopped", problem)), 503)
        return json_reply(Health())

    async def readiness(self, http: HttpRequest) -> Response:
        answers = await asyncio.gather(*map(self._readiness_of, STORES))
        shown = [Readiness(answer.ready) for answer in answers]
        with suppress(OrbitwellError):  # the route is open, and only the owner sees the details
            (await callers.identify(self._tokens, http)).require_owner()
            shown = answers
        ready = all(answer.ready for answer in answers)
        return json_reply(InstanceReadiness(ready, dict(zip(STORES, shown, strict=True))), 200 if ready else 503)

    async def compatible_health(self, http: HttpRequest) -> Response:
        answers = await asyncio.gather(*map(self._readiness_of, STORES))
        ready = {service: answer.ready for service, answer in zip(STORES, answers, strict=True)}
        config, outbox = self._proxy.settings.configured, self._proxy.outbox
        stopped = liveness.stopped(self._host)
        body: dict[str, object] = {
            "status": "stopped" if stopped else "ok",
            "ready": all(ready.values()),
            "services": ready,
            "upstream_ready": bool(self._proxy.settings.current.upstreams),
        }
        with suppress(OrbitwellError):
            (await callers.identify(self._tokens, http)).require_owner()
            body |= {"gateway": config, "omissions": dict(outbox.omissions), "waiting_writes": outbox.waiting}
        return json_reply(body, 503 if stopped else 200)

    async def _readiness_of(self, service: str) -> Readiness:
        try:
            return await self._bus.ask(INSTANCE, AreYouReady(), service)
        except OrbitwellError as error:
            return Readiness(False, problem=str(error))


def _no_route(http: HttpRequest, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        problem = Problem("method_not_allowed", f"This path does not take {http.method}. See /docs.")
    else:
        problem = Problem("not_found", "There is no such route. See /docs.")
    return json_reply(Failure(problem), error.status_code)
