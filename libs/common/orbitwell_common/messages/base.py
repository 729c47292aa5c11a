"""What all commands and queries share."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar, get_args, get_origin

from msgspec import Meta, Struct

from orbitwell_common.domain import limits
from orbitwell_common.domain.ids import partition_of

R = TypeVar("R")
T = TypeVar("T")

Time = Annotated[
    str,
    Meta(
        max_length=64,
        description="ISO 8601. Without an offset it is read in the space's time zone.",
        examples=["2026-03-14T21:05:00+09:00"],
    ),
]
Id = Annotated[str, Meta(min_length=1, max_length=128)]
Ref = Annotated[str, Meta(max_length=1024, description="The caller's own label, returned untouched.")]
PageSize = Annotated[int, Meta(ge=1, le=limits.PAGE)]
Offset = Annotated[int, Meta(ge=0, le=2**31)]

# The services that keep a projection. Readiness, the digest and erasure ask each of them.
STORES = ("ingest", "recall", "gate", "gravity-updater", "reflection", "dream")

UNDER_AN_EMBEDDER = STORES[:3]
"""Those whose projection or judgement holds for one embedder only."""


class Request(Struct, Generic[R], frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Sent over the bus together with the name of a space."""

    service: ClassVar[str]
    writes: ClassVar[bool] = False
    """Changes the space. Such a request goes to the partition's writer; any of its owners answers the others."""
    urgent: ClassVar[bool] = False
    """A person waits for it in the middle of a conversation, so bulk work gives way."""
    patience: ClassVar[float] = 30.0
    """Seconds to wait for the reply."""

    def needs_writer(self) -> bool:
        return self.writes

    def partition_for(self, space: str) -> int | None:
        """Any replica can read what belongs to the instance, which has no name."""
        return partition_of(space) if space or self.needs_writer() else None


@cache
def reply_type(request: type[Request[Any]]) -> Any:
    for parent in request.__mro__:
        for base in parent.__dict__.get("__orig_bases__", ()):
            if get_origin(base) is Request:
                return get_args(base)[0]
    raise TypeError(f"{request.__name__} does not name its reply")


class Paged(Protocol):
    @property
    def limit(self) -> int: ...

    @property
    def offset(self) -> int: ...


def page_of(found: Sequence[T], request: Paged) -> tuple[T, ...]:
    return tuple(found[request.offset : request.offset + request.limit])


class Done(Struct, frozen=True):
    ok: bool = True
