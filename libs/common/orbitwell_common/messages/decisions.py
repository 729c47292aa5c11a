"""The gate's past decisions: why it spoke, or stayed silent."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from orbitwell_common.domain.records import Layer
from orbitwell_common.messages.base import Request

Place = Annotated[int, Meta(ge=1, le=2**62)]


class Decision(Struct, frozen=True, kw_only=True):
    """`seq` is its place among the observations. `cards` counts the block's cards by slot.

    `prompt` is null if it was never logged or has been erased, and for a read-only token.
    """

    seq: int
    time: datetime
    recall_id: str
    prompt: str | None
    route: str
    reason: str
    cards: dict[str, int]


class Decisions(Struct, frozen=True):
    """Pass `next_before` as `before` to read on."""

    items: tuple[Decision, ...]
    next_before: int | None


class ListDecisions(Request[Decisions], frozen=True, kw_only=True):
    """List the gate's decisions on real prompts, newest first, for as long as observations are kept."""

    service = "gate"

    spoke: bool | None = None
    before: Place | None = None
    limit: Annotated[int, Meta(ge=1, le=100)] = 30


class Considered(Struct, frozen=True, kw_only=True):
    """`reason` is its slot, or why it got none. `text` is how it starts today, and null once it is hidden."""

    id: str
    reason: str
    layer: Layer | None
    text: str | None
    confidence: float | None
    score: dict[str, float]
    signals: dict[str, float]


class Account(Struct, frozen=True, kw_only=True):
    """`block` is what the model was given, and null once anything that it quotes is hidden or erased.

    A round of the chat gateway also has its `model`, and in `block` what was added besides memories.
    """

    decision: Decision
    threshold: float | None
    candidates: tuple[Considered, ...]
    block: str | None
    model: str | None = None


class GetDecision(Request[Account], frozen=True):
    """Read one decision with its candidates, the parts of their scores, and the exact block."""

    service = "gate"

    seq: Place
