"""From an HTTP request to a typed one, or to an error that says what is wrong with it."""

import asyncio
import difflib
import re
from collections.abc import AsyncIterator, Callable
from functools import cache, reduce
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.types import Message

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid, Malformed, TooLarge
from orbitwell_common.messages.base import Request
from orbitwell_common.runtime.worker import Worker
from orbitwell_common.text.decoding import decode_unicode
from orbitwell_gateway.http.routes import Route

T = TypeVar("T")

_PARSE_IN_THREAD_BYTES = 64 * 1024
# Several long jobs at once would take the shared threads, and most of the event loop's turns.
_ONE_AT_A_TIME_BYTES, _LARGE_BODIES = 1024 * 1024, Worker("large-bodies")
_STALL_SECONDS, _SLOWEST_BYTES_A_SECOND = 30.0, 2000


class TooDeep(Invalid):
    """A limit, which keeps its status on routes that answer other faults of a body with 400."""


async def parse(route: Route, http: HttpRequest) -> Request[Any]:
    from_path = {name: http.path_params[name] for name in route.path_fields}
    if not route.has_body:
        return _convert(route, _query_fields(route, http) | from_path, strict=False)
    if http.query_params:
        raise Invalid("This route takes its fields in a JSON body, not in the query string.")
    raw = await read_body(http, limits.BODY_BYTES)

    def from_body() -> Request[Any]:
        return _convert(route, read_object(raw) | from_path, strict=True)

    return await off_the_loop(len(raw), from_body)


async def off_the_loop(size: int, work: Callable[[], T]) -> T:
    """Work on a body of this size, in a thread if it is large."""
    if size > _ONE_AT_A_TIME_BYTES:
        return await _LARGE_BODIES.run(work)
    return await asyncio.to_thread(work) if size > _PARSE_IN_THREAD_BYTES else work()


async def read_body(http: HttpRequest, limit: int) -> bytes:
    too_large = TooLarge(f"The body is over the limit of {limit >> 20} MiB. Send it in parts.")
    return b"".join([chunk async for chunk in chunks_of(http, limit, too_large)])


async def chunks_of(http: HttpRequest, limit: int, too_large: TooLarge) -> AsyncIterator[bytes]:
    """A body that stalls, or only trickles, would keep its place in the queue for ever."""
    if int(http.headers.get("content-length", 0)) > limit:
        raise too_large
    loop, chunks, size = asyncio.get_running_loop(), http.stream(), 0
    deadline = loop.time() + _STALL_SECONDS
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                if not (chunk := await anext(chunks, b"")):
                    return
        except ClientDisconnect:
            raise Malformed("The body was cut short.") from None
        except TimeoutError:
            raise Malformed("The body stopped arriving.") from None
        if (size := size + len(chunk)) > limit:
            raise too_large
        deadline = min(deadline + len(chunk) / _SLOWEST_BYTES_A_SECOND, loop.time() + _STALL_SECONDS)
        yield chunk


async def read_again(http: HttpRequest, limit: int) -> HttpRequest:
    """The same request, for a library to read, once its body is known to be within the limit."""
    unread = [{"type": "http.request", "body": await read_body(http, limit)}]

    async def receive() -> Message:
        return unread.pop() if unread else await http.receive()

    return HttpRequest(http.scope, receive)


def read_object(raw: bytes) -> dict[str, Any]:
    too_deep = TooDeep(f"The body is nested deeper than the limit of {limits.NESTING} levels.")
    try:
        value = msgspec.json.decode(decode_unicode(raw).strip() or "{}")
    except UnicodeError:
        raise Malformed("The body is not Unicode text. Send it as UTF-8.") from None
    except RecursionError:
        raise too_deep from None
    except msgspec.DecodeError as error:
        raise Malformed(f"The body is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}.") from None
    if _deeper_than(value, limits.NESTING):
        raise too_deep
    if not isinstance(value, dict):
        raise Invalid("The body must be a JSON object.")
    return value


def read_foreign(raw: bytes) -> dict[str, Any]:
    """As `read_object`, for protocols that answer a bad body with 400."""
    try:
        return read_object(raw)
    except TooDeep:
        raise
    except Invalid as error:
        raise Malformed(str(error)) from None


def _deeper_than(value: object, levels: int) -> bool:
    layer = [value]
    for _ in range(levels + 1):
        containers = [item for item in layer if isinstance(item, dict | list)]
        if not containers:
            return False
        layer = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return True


def _query_fields(route: Route, http: HttpRequest) -> dict[str, Any]:
    info = inspect.type_info(route.request)
    assert isinstance(info, inspect.StructType)
    repeatable = {field.name for field in info.fields if isinstance(field.type, inspect.VarTupleType)}
    query = http.query_params
    return {name: query.getlist(name) if name in repeatable else query[name] for name in query}


@cache
def _shape(kind: type[Request[Any]]) -> inspect.Type:
    return inspect.type_info(kind)


def _eased(value: Any, shape: inspect.Type) -> Any:
    """As other languages write JSON: null for an optional field that is left out, and 5.0 for 5."""
    match shape:
        case inspect.Metadata():
            return _eased(value, shape.type)
        case inspect.UnionType():
            return reduce(_eased, shape.types, value)
        case inspect.IntType() if isinstance(value, float) and value.is_integer():
            return int(value)
        case inspect.VarTupleType() if isinstance(value, list):
            return [_eased(item, shape.item_type) for item in value]
        case inspect.StructType() if isinstance(value, dict):
            for field in (field for field in shape.fields if field.name in value):
                if value[field.name] is not None:
                    value[field.name] = _eased(value[field.name], field.type)
                elif not (field.required or _takes_null(field.type)):
                    del value[field.name]
    return value


def _takes_null(shape: inspect.Type) -> bool:
    return isinstance(shape, inspect.UnionType) and shape.includes_none


def _convert(route: Route, fields: dict[str, Any], *, strict: bool) -> Request[Any]:
    try:
        return cast(Request[Any], msgspec.convert(_eased(fields, _shape(route.request)), route.request, strict=strict))
    except msgspec.ValidationError as error:
        message = str(error).replace("`$.", "`")[:500] + "."
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`\.", message):
            known = [name for name in route.request.__struct_fields__ if name not in route.path_fields]
            close = difflib.get_close_matches(unknown[1].lower(), known, n=1)
            message += f" Did you mean `{close[0]}`?" if close else f" It takes: {', '.join(known) or 'no fields'}."
        raise (TooLarge if isinstance(error.__cause__, TooLarge) else Invalid)(message) from None
