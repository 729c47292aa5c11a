"""Reading the compatible routes' requests, which are looser than ours: unknown fields pass, and numbers are clamped."""

from typing import Any, TypeVar

import msgspec
from starlette.requests import Request as HttpRequest

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.http.parsing import off_the_loop, read_body, read_foreign

T = TypeVar("T")


async def fields_of(http: HttpRequest) -> dict[str, Any]:
    if http.method != "POST":
        return {name: value for name, value in http.query_params.items() if value}
    raw = await read_body(http, limits.BODY_BYTES)
    return await off_the_loop(len(raw), lambda: read_foreign(raw))


def loosely(fields: dict[str, Any], kind: type[T]) -> T:
    """A null is a field left out."""
    try:
        return msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Malformed(str(error).replace("`$.", "`")[:300] + ".") from None


def clamped(value: int, least: int, most: int) -> int:
    return max(least, min(most, value))
