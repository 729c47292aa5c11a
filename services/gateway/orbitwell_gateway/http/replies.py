"""JSON replies, and the shapes of those that no service gives."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct
from starlette.responses import Response

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.messages.upkeep import Readiness


class Problem(Struct, frozen=True):
    code: str
    message: str


class Failure(Struct, frozen=True):
    error: Problem


class Health(Struct, frozen=True):
    status: str = "ok"


class InstanceReadiness(Struct, frozen=True):
    ready: bool
    services: dict[str, Readiness]


ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


def json_reply(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    private = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(msgspec.json.encode(body), status, {**private, **(headers or {})}, "application/json")


def error_reply(error: OrbitwellError) -> Response:
    return json_reply(Failure(Problem(error.code, str(error))), error.status, ERROR_HEADERS.get(error.status))
