"""Typed requests and replies over any transport. Errors and the trace cross with them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from time import perf_counter
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw, Struct

from orbitwell_common import telemetry
from orbitwell_common.bus.port import NoResponder, Responder, Transport
from orbitwell_common.domain.errors import Invalid, OrbitwellError, Overloaded, Unavailable, from_code
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.messages.base import Request, reply_type
from orbitwell_common.messages.upkeep import AreYouReady
from orbitwell_common.runtime import foreground, overload
from orbitwell_common.telemetry import metrics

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
    refusable: bool = False


class _Answer(Struct, frozen=True):
    body: Raw = Raw(b"\xc0")
    error: tuple[str, str] | None = None


def address(service: str, partition: int | None = None, *, writer: bool = False) -> str:
    """Of any replica, of a partition's owners, or of the one among them that writes it."""
    return f"{service}.any" if partition is None else f"{service}.{partition}.{'write' if writer else 'read'}"


class Bus:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    async def ask(self, space: str, request: Request[R], service: str | None = None) -> R:
        """An owner of the space answers."""
        service, writes = service or request.service, request.needs_writer()
        to = address(service, request.partition_for(space), writer=writes)
        if (outside_request := overload.outside_request.get()) is None:
            return await self._ask(to, space, request, service, refusable=False)
        refusable = not outside_request.writes
        outside_request.writes += writes
        try:
            return await self._ask(to, space, request, service, refusable=refusable)
        except Overloaded:
            outside_request.writes -= writes
            raise

    async def ask_at(self, name: str, space: str, request: Request[R]) -> R:
        """Whoever listens under this name answers, whichever partitions it has."""
        return await self._ask(address(name), space, request, name, refusable=False)

    async def _ask(self, to: str, space: str, request: Request[R], service: str, *, refusable: bool) -> R:
        try:
            question = _Question(type(request).__name__, space, telemetry.current_trace(), _raw(request), refusable)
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


def responder(service: str, handlers: Handlers, limit: int | None = None) -> Responder:
    """With `limit` requests in progress, it refuses those that may be refused. Upkeep neither counts nor is refused."""
    by_name = {kind.__name__: kind for kind in handlers}
    upkeep = {name for name, kind in by_name.items() if kind.__module__ == AreYouReady.__module__}
    queue = overload.Queue(service, "requests", limit, "service_queue") if limit else None

    async def handle(question: _Question) -> object:
        if (kind := by_name.get(question.type)) is None:
            raise Unavailable(f"This {service} service is too old to know {question.type}. Upgrade it.")
        if own_queue := None if question.type in upkeep else queue:
            own_queue.enter(refusable=question.refusable)
        started = perf_counter()
        try:
            with foreground.serving(partition_of(question.space)) if kind.urgent else nullcontext():
                return await handlers[kind](question.space, msgspec.msgpack.decode(question.body, type=kind))
        finally:
            if own_queue:
                own_queue.leave()
            metrics.REQUEST_SECONDS.labels(service, question.type).observe(perf_counter() - started)

    async def answer(question: _Question) -> _Answer:
        try:
            return _Answer(_raw(await handle(question)))
        except OrbitwellError as error:
            return _Answer(error=(error.code, str(error)))
        except Exception as error:
            telemetry.log_fault("request failed", error, service=service, request=question.type)
            return _Answer(error=("internal", f"The {service} service failed. Its log has the details."))

    async def respond(body: bytes) -> bytes:
        question = msgspec.msgpack.decode(body, type=_Question)
        # Each answer has a task of its own, which in one process inherits the asker's outside request.
        overload.outside_request.set(None)
        foreground.unhurried.set(None)
        if question.trace is None:  # a probe, which would start a trace every few seconds
            answered = await answer(question)
        else:
            with telemetry.span(f"{service} {question.type}", question.trace, "server") as span:
                if (answered := await answer(question)).error:
                    span.fail(answered.error[0])
        name = question.type if question.type in by_name else "unknown"
        metrics.REQUESTS.labels(service, name, answered.error[0] if answered.error else "ok").inc()
        return msgspec.msgpack.encode(answered)

    return respond


def _raw(value: object) -> Raw:
    return Raw(msgspec.msgpack.encode(value))
