"""What recall works out about a whole space, for continuity."""

from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain.kinds import KindName
from orbitwell_common.messages.base import Request, Time

Section = Literal["timeline", "knowledge", "development", "values", "procedures", "seen", "people"]


class FlashEntry(Struct, frozen=True):
    """`band` is its stretch of time, in the timeline."""

    id: str
    section: Section
    band: str | None
    keywords: str


class Flash(Struct, frozen=True):
    """`left_out` counts the memories that had no room."""

    text: str
    entries: tuple[FlashEntry, ...]
    left_out: int


class GetFlash(Request[Flash], frozen=True, kw_only=True):
    """Read the index of keywords, to learn what there is to ask for. It is never evidence."""

    service = "recall"

    max_tokens: Annotated[int, Meta(ge=40, le=50_000)] = 4500
    since: Time | None = None
    until: Time | None = None
    now: Time | None = None


class Snippet(Struct, frozen=True, kw_only=True):
    """The start of a memory, or one sentence of a turn; `who` said the latter."""

    id: str
    text: str
    at: datetime
    title: str | None = None
    kind: KindName | None = None
    who: str | None = None
    note: str | None = None


class Day(Struct, frozen=True):
    date: date
    turns: int
    topics: tuple[str, ...]
    highlights: tuple[Snippet, ...]
    sources: tuple[str, ...]
    """The turns that its topics and highlights come from."""


class Briefing(Struct, frozen=True, kw_only=True):
    """Each list has the best first."""

    self_anchor: Snippet | None
    anchors: tuple[Snippet, ...]
    about_the_user: tuple[Snippet, ...]
    about_the_agent: tuple[Snippet, ...]
    convictions: tuple[Snippet, ...]
    work: tuple[Snippet, ...]
    favourites: tuple[Snippet, ...]
    to_rehearse: tuple[Snippet, ...]
    primed: tuple[Snippet, ...]
    days: tuple[Day, ...]
    """The latest three on which anything was said."""
    first_turn: datetime | None
    days_talked: int
    topics: tuple[str, ...]
    """What the user brings up most. They name no source, and so must not be stored."""


class Brief(Request[Briefing], frozen=True):
    service = "recall"

    now: datetime


class RecentDays(Request[tuple[Day, ...]], frozen=True):
    service = "recall"

    now: datetime
    exclude_conversation: str | None = None


class Likeness(Struct, frozen=True, kw_only=True):
    id: str
    text: str
    at: datetime
    cosine: float
    overlap: float
    coverage: float
    """The share of the new text's words that it meets, by synonyms too."""
    forgotten: bool = False
    """It is forgotten, rejected or corrected. Then it is listed only because it says much the same, and has no text."""


class Alike(Request[tuple[tuple[Likeness, ...], ...]], frozen=True):
    """For each text, the few memories that are most like it. Nothing is logged."""

    service, patience = "recall", 120.0

    texts: tuple[str, ...]


class Compare(Request[tuple[float, ...]], frozen=True):
    """The cosine of each text to the query; zero if the embedder is down."""

    service = "recall"

    query: str
    texts: tuple[str, ...]
