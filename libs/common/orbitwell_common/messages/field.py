"""Commands and queries about what a space has learned from use."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.events.recalls import Embedding
from orbitwell_common.messages.base import Done, Id, Offset, PageSize, Request

HitIds = Annotated[tuple[Id, ...], Meta(max_length=limits.HITS)]


class Feedback(Request[Done], frozen=True, kw_only=True):
    """Say which memories or turns answered a query, and which were wrong for it. They need not have been hits.

    `weak` is for a use that was inferred rather than confirmed. The same feedback on one `recall_id` counts once.
    `undo` takes back what was said of these for the query, whether that was `used` or `wrong`.
    """

    service, writes = "gravity-updater", True

    query: str | None = None
    recall_id: Id | None = None
    used: HitIds | None = None
    wrong: HitIds | None = None
    weak: bool = False
    undo: HitIds | None = None

    def __post_init__(self) -> None:
        if not (self.query or "").strip() and self.recall_id is None:
            raise Invalid("Give the `query`, or the `recall_id` of the recall that asked it")
        if both := set(self.used or ()) & set(self.wrong or ()):
            raise Invalid(f"{min(both)!r} is in both `used` and `wrong`")
        if both := set(self.undo or ()) & {*(self.used or ()), *(self.wrong or ())}:
            raise Invalid(f"{min(both)!r} is in `undo`, and has a verdict too")


class ResetLearning(Request[Done], frozen=True):
    """Drop the mass, displacement, cues and ties of one memory or turn."""

    service, writes = "gravity-updater", True

    id: Id


class ResetAllLearning(Request[Done], frozen=True):
    """Drop all that the space has learned from use, the gate's refit included."""

    service, writes = "gravity-updater", True


class Happening(Struct, frozen=True, kw_only=True):
    """One thing that happened to a memory or turn.

    A recall or feedback has the `mass` that it left, and as `pull` the share of the way moved towards its `query`.
    `text`, `title` and `tags` are those that it was remembered with, or edited to.
    """

    time: datetime
    what: str
    detail: str | None = None
    query: str | None = None
    mass: float | None = None
    pull: float | None = None
    text: str | None = None
    title: str | None = None
    tags: tuple[str, ...] | None = None


class History(Struct, frozen=True):
    """Oldest first. The first is always listed. Past the limit, recalls and feedback give way to changes, and the
    older to the newer. Pass `next_offset` as `offset` for what was left out.
    """

    items: tuple[Happening, ...]
    total: int
    next_offset: int | None = None


class Why(Request[History], frozen=True):
    """Read the history of a memory or turn from the log, with the recalls and the feedback that moved it."""

    service, patience = "gravity-updater", 120.0

    id: Id
    limit: PageSize = 50
    offset: Offset = 0


class Appraised(Struct, frozen=True):
    query: str
    embedding: Embedding | None
    verdicts: dict[str, bool] = {}
    """For each memory or turn that has one for this question, whether it answers it."""
    same: tuple[str, ...] = ()
    """The logged queries that ask the same, among those that have moved the ids."""


class Appraise(Request[Appraised], frozen=True):
    """Embed a query as a search would, and fail unless all the ids exist."""

    service = "recall"

    query: str
    ids: tuple[str, ...]


class Locate(Request[dict[str, bytes]], frozen=True):
    """The unmoved vectors of those memories, turns and logged queries that have one, as little-endian float16."""

    service = "recall"

    ids: tuple[str, ...]
