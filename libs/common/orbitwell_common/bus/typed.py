"""Typed requests and replies over any transport. Errors and the trace cross with them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw, Struct

from orbitwell_common import telemetry
from orbitwell_common.bus.port import NoResponder, Responder, Transport
from orbitwell_common.errors import Invalid, OrbitwellError, Unavailable, from_code
from orbitwell_common.ids import partition_of
from orbitwell_common.messages.base import Request, reply_type

R = TypeVar("R")
Handler = Callable[[str, Any], Awaitable[object]]
"""Takes the name of a space and a request."""
Handlers = Mapping[type[Request[Any]], Handler]

# A partition that changes hands has no responder for a moment.
_HANDOVER_PAUSES = (0.05, 0.15, 0.3)


class _Question(Struct, frozen=True):
    type: str
    space: str
    trace: str | None
    body: Raw


class _Answer(Struct, frozen=True):
    body: Raw = Raw(b"\xc0")
    error: tuple[str, str] | None = None


def address(service: str, partition: int | None) -> str:
    return f"{service}.{'any' if partition is None else partition}"


class Bus:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    async def ask(self, space: str, request: Request[R], service: str | None = None) -> R:
        service = service or request.service
        to = address(service, partition_of(space) if request.needs_writer() else None)
        try:
            question = _Question(type(request).__name__, space, telemetry.current_trace(), _raw(request))
        except OverflowError:
            raise Invalid("A whole number in the request is too large.") from None
        try:
            reply = await self._send(to, msgspec.msgpack.encode(question), request.patience)
        except NoResponder:
            raise Unavailable(f"The {service} service is not running. Try again shortly.") from None
        except TimeoutError:
            raise Unavailable(f"The {service} service did not answer in {request.patience:g} s. Try again.") from None
        answer = msgspec.msgpack.decode(reply, type=_Answer)
        if answer.error:
            raise from_code(*answer.error)
        return cast(R, msgspec.msgpack.decode(answer.body, type=reply_type(type(request))))

    async def _send(self, to: str, question: bytes, seconds: float) -> bytes:
        for pause in _HANDOVER_PAUSES:
            try:
                return await self.transport.request(to, question, seconds)
            except NoResponder:
                await asyncio.sleep(pause)
        return await self.transport.request(to, question, seconds)


def responder(service: str, handlers: Handlers) -> Responder:
    by_name = {kind.__name__: kind for kind in handlers}

    async def respond(body: bytes) -> bytes:
        question = msgspec.msgpack.decode(body, type=_Question)
        with telemetry.span(f"{service} {question.type}", question.trace):
            try:
                if (kind := by_name.get(question.type)) is None:
                    raise Unavailable(f"This {service} service is too old to know {question.type}. Upgrade it.")
                request = msgspec.msgpack.decode(question.body, type=kind)
                answer = _Answer(_raw(await handlers[kind](question.space, request)))
            except OrbitwellError as error:
                answer = _Answer(error=(error.code, str(error)))
            except Exception as error:
                telemetry.log_fault("request failed", error, service=service, request=question.type)
                answer = _Answer(error=("internal", f"The {service} service failed. Its log has the details."))
        return msgspec.msgpack.encode(answer)

    return respond


def _raw(value: object) -> Raw:
    return Raw(msgspec.msgpack.encode(value))
