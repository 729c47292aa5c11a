"""Queries that survey a whole space: what it holds, on which days, and where it lies in the field."""

from datetime import date, datetime

from msgspec import Struct

from orbitwell_common.domain.records import Layer
from orbitwell_common.messages.base import Request


class Spaces(Struct, frozen=True):
    items: tuple[str, ...]


class ListSpaces(Request[Spaces], frozen=True):
    """List the spaces that hold a memory or a turn. Only the owner may."""

    service = "recall"


class SpacesIn(Request[Spaces], frozen=True):
    """The spaces of one partition, from one of its owners."""

    service = "recall"

    partition: int

    def partition_for(self, _space: str) -> int:
        return self.partition


class DayCount(Struct, frozen=True):
    date: date
    memories: int
    turns: int


class Census(Struct, frozen=True, kw_only=True):
    """`tags` and `sources` count the memories of the commonest. `days` are local ones, oldest first."""

    memories: int
    turns: int
    conversations: int
    tags: dict[str, int]
    sources: dict[str, int]
    days: tuple[DayCount, ...]


class GetCensus(Request[Census], frozen=True):
    """Count what the space holds: in all, by tag, by source and by day. Of memories, only the live count."""

    service = "recall"


class Peeked(Struct, frozen=True, kw_only=True):
    """The start of a memory or turn. A forgotten one has no text."""

    layer: Layer
    text: str
    at: datetime
    forgotten: bool
    project: str | None = None


class Peek(Request[dict[str, Peeked]], frozen=True):
    """Those of the ids that are a memory's or a turn's."""

    service = "recall"

    ids: tuple[str, ...]


class MapPoints(Struct, frozen=True, kw_only=True):
    """Columns. A point has its anchor at `x` and `y`, about -1 to 1, and is there from the step `born` on."""

    id: tuple[str, ...]
    x: tuple[float, ...]
    y: tuple[float, ...]
    born: tuple[int, ...]
    region: tuple[int, ...]


class MapMove(Struct, frozen=True, array_like=True):
    """From this step on, the point has this mass and lies this far from its anchor."""

    step: int
    point: int
    mass: float
    dx: float
    dy: float


class MapLink(Struct, frozen=True, array_like=True):
    """A relation, from this step on."""

    step: int
    source: int
    target: int


class MapRegion(Struct, frozen=True):
    label: str
    x: float
    y: float


class FieldMap(Struct, frozen=True, kw_only=True):
    """`steps` gives the time of each step. The first `memories` points are memories, and the others turns.

    A point is born when it happened, which for an import is long before it was stored.
    `unplaced` counts what has no vector, and so no point.
    """

    points: MapPoints
    memories: int
    unplaced: int
    regions: tuple[MapRegion, ...]
    steps: tuple[datetime, ...]
    moves: tuple[MapMove, ...]
    links: tuple[MapLink, ...]


class GetFieldMap(Request[FieldMap], frozen=True):
    """Lay the field out on a plane, with its past as the log tells it. What is forgotten or erased is in no step."""

    service, patience = "recall", 120.0

    turns: bool = False
