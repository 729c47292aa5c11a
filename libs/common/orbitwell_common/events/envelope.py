"""The envelope that every event travels in, and its encoding."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, ClassVar

import msgspec
from msgspec import Raw, Struct

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.log.port import Stream

EVENT_TYPES: dict[str, type["Event"]] = {}

Upcaster = Callable[[dict[str, Any]], dict[str, Any]]


class Event(Struct, frozen=True, kw_only=True):
    """Something that happened, named in the past tense. The class name is its type in the log."""

    streams: ClassVar[tuple[Stream, ...]] = ("facts",)
    sealed: ClassVar[bool] = False
    """No view of the log shows what it holds."""
    upcasters: ClassVar[tuple[Upcaster, ...]] = ()
    """The first turns version 1 data into version 2, and so on. Adding one is what raises the version."""

    def __init_subclass__(cls) -> None:
        EVENT_TYPES[cls.__name__] = cls
        # An event that others extend is only a shape that they share.
        EVENT_TYPES.pop(cls.__mro__[1].__name__, None)

    @classmethod
    def version(cls) -> int:
        return len(cls.upcasters) + 1

    def content_of(self) -> tuple[str, ...]:
        """The ids whose erasure deletes this event. An event that holds text or vectors must name some."""
        return ()

    def copies(self) -> tuple[tuple[str, str], ...]:
        """Pairs of a memory and some earlier content that has turned out to say the same, and is erased with it."""
        return ()


class Envelope(Struct, frozen=True, kw_only=True):
    id: str
    space: str
    time: datetime
    event: Event
    cause: str | None = None
    """The id of the event that this one follows from."""
    trace: str | None = None
    """A W3C `traceparent`."""


class Wire(Struct, frozen=True, kw_only=True):
    """An envelope as the log holds it, in MessagePack."""

    id: str
    type: str
    version: int
    space: str
    time: datetime
    cause: str | None = None
    trace: str | None = None
    data: Raw


def encode(envelope: Envelope) -> bytes:
    event = envelope.event
    return msgspec.msgpack.encode(
        Wire(
            id=envelope.id,
            type=type(event).__name__,
            version=event.version(),
            space=envelope.space,
            time=envelope.time,
            cause=envelope.cause,
            trace=envelope.trace,
            data=Raw(msgspec.msgpack.encode(event)),
        )
    )


def decode(body: bytes) -> Envelope:
    wire = msgspec.msgpack.decode(body, type=Wire)
    return Envelope(id=wire.id, space=wire.space, time=wire.time, event=_read(wire), cause=wire.cause, trace=wire.trace)


def _read(wire: Wire) -> Event:
    kind = EVENT_TYPES.get(wire.type)
    if kind is None or wire.version > kind.version():
        raise CannotStart(
            f"The log holds {wire.type} version {wire.version}, which a newer Orbitwell wrote. Upgrade to open it."
        )
    if wire.version == kind.version():
        return msgspec.msgpack.decode(wire.data, type=kind)
    data = msgspec.msgpack.decode(wire.data)
    for upcast in kind.upcasters[wire.version - 1 :]:
        data = upcast(data)
    return msgspec.convert(data, kind)
