"""The bus's typed requests, asked of a running instance over HTTP."""

import asyncio
from concurrent.futures import Executor
from typing import Any, TypeVar, cast

import msgspec

from orbitwell_client.connection import Connection
from orbitwell_client.errors import RequestFailed
from orbitwell_common.domain.errors import Unavailable, from_code
from orbitwell_common.messages.base import Request, reply_type
from orbitwell_gateway.http.routes import ROUTES

R = TypeVar("R")

_ROUTES = {route.request: route for route in ROUTES}


class Remote:
    def __init__(self, connection: Connection, threads: Executor) -> None:
        self._connection = connection
        self._threads = threads

    async def ask(self, space: str, request: Request[R]) -> R:
        return cast(R, await asyncio.get_running_loop().run_in_executor(self._threads, self._call, space, request))

    def _call(self, space: str, request: Request[Any]) -> object:
        route = _ROUTES[type(request)]
        fields = {name: value for name, value in msgspec.to_builtins(request).items() if value is not None}
        fields["space"] = space
        path = [fields.pop(part[1:-1]) if part.startswith("{") else part for part in route.path.split("/")[1:]]
        try:
            return msgspec.convert(self._connection.send(route.method, path, fields), reply_type(type(request)))
        except RequestFailed as error:
            cause = str(error)
            raise (Unavailable(cause) if error.code == "unreachable" else from_code(error.code, cause)) from None
