"""What the gate asks of recall. None of it has a route."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from orbitwell_common.messages.base import Request
from orbitwell_common.records import Layer, Mood, Role


class Excerpt(Struct, frozen=True, kw_only=True):
    """One moment of a memory or turn, with what a card says about it."""

    id: str
    ref: str | None
    layer: Layer
    text: str
    at: datetime
    title: str | None = None
    source: str | None = None
    tags: tuple[str, ...] = ()
    certainty: float = 1.0
    conversation_id: str | None = None
    role: Role | None = None
    speaker: str | None = None
    superseded: bool = False
    dormant: bool = False
    """Light and long unused, but not yet faded."""
    comment: str | None = None
    """The latest remark on it."""
    comment_id: str | None = None


class Candidate(Struct, frozen=True, kw_only=True):
    excerpt: Excerpt
    asked: str
    """The query, or the part of it that this candidate answers."""
    score: dict[str, float]
    signals: dict[str, float]
    outdated_by: str | None = None
    """A newer rival that says that things have changed."""


class Findings(Struct, frozen=True, kw_only=True):
    recall_id: str
    candidates: tuple[Candidate, ...]
    by_meaning: bool
    """False if the embedder is down or has not been calibrated, and the signals come from words alone."""


class Window(Struct, frozen=True):
    """A stretch of time, without its end."""

    start: datetime
    end: datetime


class Find(Request[Findings], frozen=True, kw_only=True):
    """Rank as a passive recall does, and give the evidence for each of the best few."""

    service = "recall"

    query: str
    now: datetime
    limit: int = 8
    context: str | None = None
    """The earlier prompt that the query follows up."""
    layer: Layer | None = None
    exclude_conversation: str | None = None
    exclude_since: datetime | None = None
    within: Window | None = None
    told_later: bool = False
    """With `within`, also what was said at another time and names that day."""
    mood: Mood | None = None
    surroundings: dict[str, str] | None = None
    exclude_tags: tuple[str, ...] = ()
    """Besides the space's own. Memories that have one are still candidates, for the gate to say why it is silent."""
    record: bool = True
    """Whether the query may be logged."""
    dry_run: bool = False
    """Leave out what the field has learned, and log nothing."""


class Browse(Request[Findings], frozen=True, kw_only=True):
    """The turns and memories of a stretch of time, oldest first.

    If there are too many, those that share a word with the query come first, and then the latest or the fullest.
    """

    service = "recall"

    query: str
    now: datetime
    within: Window
    turns: int
    memories: int
    prefer: Literal["latest", "fullest"]
    told_later: bool = False
    role: Role | None = None
    exclude_conversation: str | None = None
    exclude_since: datetime | None = None
    exclude_tags: tuple[str, ...] = ()
    record: bool = True


class Companion(Struct, frozen=True, kw_only=True):
    """A memory that may stand beside a direct hit. `path` holds the relations that lead to it from `beside`."""

    excerpt: Excerpt
    closeness: float
    """Its cosine to the query."""
    beside: str | None = None
    strength: float = 1.0
    path: tuple[str, ...] = ()
    confidence: float = 1.0
    """That of the weakest relation on the path."""
    gap: float = 0.0
    """How much of its closeness it owes to the field."""
    resonance: float = 0.0
    """How strongly it is tied to the direct hits, from 0 to 1."""


class Company(Struct, frozen=True, kw_only=True):
    associations: tuple[Companion, ...] = ()
    contradictions: tuple[Companion, ...] = ()
    origins: tuple[Companion, ...] = ()
    """What a direct hit supersedes or is derived from."""
    persona: tuple[Companion, ...] = ()
    lensed: tuple[Companion, ...] = ()
    """What the field has moved towards the query."""


class Accompany(Request[Company], frozen=True, kw_only=True):
    """What could accompany these direct hits, each given with its confidence."""

    service = "recall"

    query: str
    now: datetime
    direct: dict[str, float]
    walk: bool
    exclude_tags: tuple[str, ...] = ()


class Rehearsal(Struct, frozen=True):
    """An invented store, and prompts to try on it."""

    notes: dict[str, str]
    prompts: tuple[str, ...]


class Rehearsed(Struct, frozen=True):
    quantiles: tuple[float, ...]
    """Of this embedder's cosines between the prompts and the notes."""
    findings: tuple[tuple[Findings, ...], ...]


class Rehearse(Request[Rehearsed], frozen=True):
    """Try prompts on stores that exist only for this request. Nothing is logged.

    Cosines are first put on the scale whose quantiles are `reference`.
    """

    service, patience = "recall", 1800.0

    rehearsals: tuple[Rehearsal, ...]
    reference: tuple[float, ...]
