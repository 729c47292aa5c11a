"""The HTTP application: authenticate, parse, ask the service, reply."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest
from starlette.responses import RedirectResponse, Response

from orbitwell_common import limits, telemetry
from orbitwell_common.bus.typed import Handlers
from orbitwell_common.errors import OrbitwellError
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.reads import GetState, State
from orbitwell_common.messages.upkeep import AreYouReady, Readiness, Settle
from orbitwell_common.runtime.host import Host
from orbitwell_gateway import feed, openapi
from orbitwell_gateway.parsing import parse
from orbitwell_gateway.replies import Failure, Health, InstanceReadiness, Problem, error_reply, json_reply
from orbitwell_gateway.routes import ROUTES, Route
from orbitwell_gateway.tokens import Caller, CreateToken, ListTokens, RevokeToken, Tokens


def build_app(host: Host, owner_token: str) -> FastAPI:
    gateway = Gateway(host, Tokens(host.kv, owner_token, host.clock))
    # The offline variant serves the documentation page's scripts itself, so a browser asks nothing of anyone else.
    app: FastAPI = FastAPIOffline(title="Orbitwell", redoc_url=None, swagger_ui_parameters={"validatorUrl": None})
    app.openapi = cache(openapi.document)  # type: ignore[method-assign]
    app.add_exception_handler(HTTPException, _no_route)
    for route in ROUTES:
        app.add_route(route.path, gateway.endpoint(route), [route.method])
    app.add_route("/healthz", gateway.health)
    app.add_route("/readyz", gateway.readiness)
    app.add_route("/", lambda _: RedirectResponse("docs"))
    return app


class Gateway:
    def __init__(self, host: Host, tokens: Tokens) -> None:
        self._bus = host.bus
        self._tokens = tokens
        self._own: Handlers = {
            CreateToken: tokens.create,
            ListTokens: tokens.list,
            RevokeToken: tokens.revoke,
            feed.ReadEvents: partial(feed.read_events, host.log),
            GetState: self._state,
        }

    def endpoint(self, route: Route) -> Callable[[HttpRequest], Awaitable[Response]]:
        async def answer(http: HttpRequest) -> Response:
            with telemetry.span(f"{route.method} {route.path}", http.headers.get("traceparent")):
                try:
                    return json_reply(await self._answer(route, http))
                except OrbitwellError as error:
                    return error_reply(error)
                except Exception as error:
                    telemetry.log_fault("request failed", error, route=route.path)
                    return error_reply(OrbitwellError("The gateway failed. Its log has the details."))

        return answer

    async def _answer(self, route: Route, http: HttpRequest) -> object:
        caller = await self._caller(http)
        space = http.path_params.get("space", INSTANCE)
        if route.in_space:
            limits.check_space(space)
            caller.require_space(space)
        else:
            caller.require_owner()
        return await self._own.get(route.request, self._bus.ask)(space, await parse(route, http))

    async def _caller(self, http: HttpRequest) -> Caller:
        scheme, _, secret = http.headers.get("authorization", "").partition(" ")
        return await self._tokens.authenticate(secret.strip() if scheme.lower() == "bearer" else None)

    async def _state(self, space: str, request: GetState) -> State:
        for service in STORES:
            await self._bus.ask(space, Settle(), service)
        return await self._bus.ask(space, request)

    async def health(self, _http: HttpRequest) -> Response:
        return json_reply(Health())

    async def readiness(self, http: HttpRequest) -> Response:
        answers = await asyncio.gather(*map(self._readiness_of, STORES))
        shown = [Readiness(answer.ready) for answer in answers]
        with suppress(OrbitwellError):  # the route is open, and only the owner sees the details
            (await self._caller(http)).require_owner()
            shown = answers
        ready = all(answer.ready for answer in answers)
        return json_reply(InstanceReadiness(ready, dict(zip(STORES, shown, strict=True))), 200 if ready else 503)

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
