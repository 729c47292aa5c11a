"""Reading a space's events over HTTP."""

import asyncio
from contextlib import aclosing, suppress
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Envelope, Event, decode
from orbitwell_common.events.chat import ContextInjected
from orbitwell_common.events.gate import BlockWritten
from orbitwell_common.log.port import Stream
from orbitwell_common.messages.base import PageSize, Request
from orbitwell_common.messages.reads import showable
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.access.masking import masked


class LoggedEvent(Struct, frozen=True, kw_only=True):
    """`about` names what a content event belongs to. Its `data` is null unless content was asked for.

    Secrets are masked. A block that quotes what is now hidden has no `data`.
    """

    seq: int
    id: str
    type: str
    time: datetime
    cause: str | None
    trace: str | None
    about: tuple[str, ...]
    data: dict[str, Any] | None


class EventPage(Struct, frozen=True):
    """Pass `position` as `after` to read on."""

    items: tuple[LoggedEvent, ...]
    position: int


class ReadEvents(Request[EventPage], frozen=True, kw_only=True):
    """Read the space's events in order. With `wait`, hold the request for up to that many seconds until one comes."""

    stream: Stream = "facts"
    after: Annotated[int, Meta(ge=0, le=2**62)] = 0
    limit: PageSize = 100
    wait: Annotated[float, Meta(ge=0, le=30)] = 0
    content: bool = False


async def read_events(host: Host, space: str, request: ReadEvents) -> EventPage:
    items: list[tuple[int, Envelope]] = []
    position = request.after

    async def collect(*, follow: bool) -> None:
        nonlocal position
        async with aclosing(
            host.log.read(request.stream, position, partition=partition_of(space), follow=follow)
        ) as batches:
            async for batch in batches:
                for position, body in batch:
                    if body and (envelope := decode(body)).space == space:
                        items.append((position, envelope))
                    if len(items) == request.limit:
                        return
                if items and follow:
                    return

    await collect(follow=False)
    if request.wait and not items:
        with suppress(TimeoutError):
            async with asyncio.timeout(request.wait):
                await collect(follow=True)
    quoted = {id for _, envelope in items for id in _quoted_in(envelope.event)} if request.content else set()
    hidden = quoted - await showable(partial(host.bus.ask, space), quoted)

    def page() -> tuple[LoggedEvent, ...]:
        return tuple(
            _shown(seq, envelope, request.content and hidden.isdisjoint(_quoted_in(envelope.event)))
            for seq, envelope in items
        )

    return EventPage(await asyncio.to_thread(page), position)


def _quoted_in(event: Event) -> tuple[str, ...]:
    """What a block that a model was given quotes."""
    return event.sources if isinstance(event, BlockWritten | ContextInjected) else ()


def _shown(seq: int, envelope: Envelope, content: bool) -> LoggedEvent:
    event = envelope.event
    fields = {name: value for name, value in msgspec.structs.asdict(event).items() if not isinstance(value, bytes)}
    shown = (content or not event.content_of()) and not event.sealed
    return LoggedEvent(
        seq=seq,
        id=envelope.id,
        type=type(event).__name__,
        time=envelope.time,
        cause=envelope.cause,
        trace=envelope.trace,
        about=event.content_of(),
        data=masked(msgspec.to_builtins(fields, builtin_types=(bytes,))) if shown else None,
    )
