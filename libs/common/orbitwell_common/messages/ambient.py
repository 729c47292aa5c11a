"""Ambient recall: what the gate is asked, and what it answers."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain.projects import Project
from orbitwell_common.domain.records import Label, Labels, Layer, Mood, Surroundings
from orbitwell_common.messages.base import Id, Request, Time
from orbitwell_common.messages.projects import Instructions

Slot = Literal[
    "opening", "profile", "bearing", "direct", "lensing", "association", "contradiction", "persona", "dormant"
]
LEADING_SLOTS: tuple[Slot, ...] = ("opening", "profile", "bearing", "direct")
"""Their cards stand by themselves. The others accompany a direct card."""
Route = Literal["search", "filler", "just_now", "day"]
Ids = Annotated[tuple[Id, ...], Meta(max_length=2000)]


class Card(Struct, frozen=True, kw_only=True):
    """One memory or turn in the block. `text` is the excerpt that the block shows."""

    id: str
    ref: str | None
    slot: Slot
    layer: Layer
    text: str
    at: datetime
    title: str | None = None
    source: str | None = None
    confidence: float | None = None
    """For a card that the gate weighed: how likely it is to be evidence, or to bear on the prompt."""
    note: str | None = None
    """Why it is there, for a card that accompanies a direct one; or that it has changed."""
    facts: tuple[str, ...] = ()
    """The standing facts that it quotes."""
    project: str | None = None


class Verdict(Struct, frozen=True, kw_only=True):
    """What became of one candidate. `reason` is `admitted`, or why it was not."""

    id: str
    reason: str
    confidence: float
    text: str
    score: dict[str, float]
    signals: dict[str, float]


class Explanation(Struct, frozen=True, kw_only=True):
    route: Route
    query: str
    threshold: float
    candidates: tuple[Verdict, ...]


class Reminded(Struct, frozen=True, kw_only=True):
    """`block` is empty when there is nothing to say. `reason` is `admitted`, or why there is not."""

    recall_id: str
    block: str
    cards: tuple[Card, ...]
    reason: str
    sources: tuple[str, ...] = ()
    """All that the block quotes: its cards, and the comments and origins shown with them."""
    explanation: Explanation | None = None


class Ambient(Request[Reminded], frozen=True, kw_only=True):
    """Recall what bears on a prompt, or nothing. It is passive, and keeps a cooldown only for a `session_id`.

    The first prompt of a session also gets the opening. A caller that keeps no session can ask for it with `opening`,
    and name in `opened` the `facts` of the opening cards that the model still has.
    With `acts` the caller promises to record the prompt as a turn, and the block says what memory will do if told to.
    `history` is the user's earlier prompts, oldest first. `recently_surfaced` counts how often each id has been shown.
    `exclude_ids` and `exclude_conversation` name what the model can already see; `exclude_since` narrows the
    latter to its turns from that time on. `max_cards` counts direct cards, and `max_total_cards` all cards.
    A `trial` is a prompt that someone tries out: its decision is not logged among the real ones.
    Without `record`, the decision is logged and the prompt is not.
    Asked from a `project`, it tells that project's facts and how the user works anywhere, and only if it is `personal`
    their other facts too. A fact that `instructions` state is not repeated.
    """

    service = "gate"
    urgent = True

    prompt: str
    session_id: Label | None = None
    history: tuple[str, ...] | None = None
    recently_surfaced: dict[str, Annotated[int, Meta(ge=0, le=10**6)]] | Ids | None = None
    now: Time | None = None
    max_cards: Annotated[int, Meta(ge=0, le=10)] = 3
    max_tokens: Annotated[int, Meta(ge=120, le=20_000)] = 900
    max_total_cards: Annotated[int, Meta(ge=0, le=100)] | None = None
    max_card_chars: Annotated[int, Meta(ge=80, le=10**6)] | None = None
    mode: Literal["graph", "bucket"] = "graph"
    exclude_tags: Labels = ()
    exclude_ids: Ids = ()
    exclude_conversation: Label | None = None
    exclude_since: Annotated[datetime, Meta(tz=True)] | None = None
    mood: Mood | None = None
    context: Surroundings | None = None
    opening: bool | None = None
    opened: Ids = ()
    acts: bool = False
    explain: bool = False
    trial: bool = False
    record: bool = True
    project: Project | None = None
    personal: bool = False
    instructions: Instructions = ""

    def needs_writer(self) -> bool:
        """A session's cooldown is kept by one replica."""
        return self.session_id is not None


class Calibrated(Struct, frozen=True):
    """How the refitted gate does on the built-in examples: the share of each group of prompts that it speaks for."""

    embedder: str
    answerable: float
    unanswerable: float
    off_topic: float


class Calibrate(Request[Calibrated], frozen=True):
    """Refit the gate for the active embedder, on built-in examples in three languages. It reads no one's memories."""

    service, writes, patience = "gate", True, 1800.0
