"""Commands and queries about what a space has learned from use."""

from typing import Annotated

from msgspec import Meta

from orbitwell_common import limits
from orbitwell_common.errors import Invalid
from orbitwell_common.messages.base import Done, Id, Request

HitIds = Annotated[tuple[Id, ...], Meta(max_length=limits.HITS)]


class Feedback(Request[Done], frozen=True, kw_only=True):
    """Say which memories or turns answered a query, and which were wrong for it. They need not have been hits.

    `weak` is for a use that was inferred rather than confirmed.
    """

    service, writes = "gravity-updater", True

    query: str | None = None
    recall_id: Id | None = None
    used: HitIds = ()
    wrong: HitIds = ()
    weak: bool = False

    def __post_init__(self) -> None:
        if not (self.query or "").strip() and self.recall_id is None:
            raise Invalid("Give the `query`, or the `recall_id` of the recall that asked it")
        if both := set(self.used) & set(self.wrong):
            raise Invalid(f"{min(both)!r} is in both `used` and `wrong`")
