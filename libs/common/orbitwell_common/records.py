"""The things that a space holds, as events carry them and replies show them."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct

from orbitwell_common.kinds import KindName

Layer = Literal["memory", "turn"]
Role = Literal["user", "assistant"]
Label = Annotated[str, Meta(min_length=1, max_length=256)]
Labels = Annotated[tuple[Label, ...], Meta(max_length=64)]
Share = Annotated[float, Meta(ge=0, le=1)]
Importance = Annotated[int, Meta(ge=1, le=10)]
Span = tuple[int, int]
"""Where a moment starts and ends in its text, in characters."""


class Memory(Struct, frozen=True, kw_only=True):
    """One curated, lasting item."""

    id: str
    text: str
    at: datetime
    created: datetime
    updated: datetime
    ref: str | None = None
    kind: KindName = "note"
    title: str | None = None
    tags: tuple[str, ...] = ()
    domain: tuple[str, ...] = ()
    source: str = "user"
    importance: int = 5
    valence: float = 0.5
    arousal: float = 0.3
    certainty: float = 1.0
    pinned: bool = False
    protected: bool = False
    anchor: bool = False
    resolved: bool = False
    digested: bool = False
    expires_at: datetime | None = None

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def passages(self, moments: Iterable[Span]) -> list[str]:
        """What the embedder reads."""
        return [self.text[start:end] for start, end in moments]


class Turn(Struct, frozen=True, kw_only=True):
    """One message of a conversation, word for word."""

    id: str
    conversation_id: str
    role: Role
    text: str
    at: datetime
    created: datetime
    speaker: str | None = None
    ref: str | None = None
    source: str | None = None
    session_id: str | None = None
    sources: tuple[str, ...] = ()
    """The memories and turns that it repeats. It is erased with any of them, and quoted only while all are current."""
    metadata: dict[str, str] = {}
    """The caller's own, returned untouched and never searched."""

    def passages(self, moments: Iterable[Span]) -> list[str]:
        speaker = f"{self.speaker}: " if self.speaker else ""
        return [speaker + self.text[start:end] for start, end in moments]


MERGED_INTO = "merged_into"
"""The type of the relation from an absorbed memory to the one that stands for it."""


class Relation(Struct, frozen=True, kw_only=True):
    """A typed link from one memory to another."""

    id: str
    source: str
    target: str
    type: str
    created: datetime
    confidence: float = 1.0
    reason: str | None = None


class Comment(Struct, frozen=True, kw_only=True):
    """A later remark on a memory. It is shown beside the memory and is never searched."""

    id: str
    memory_id: str
    text: str
    created: datetime
    author: str | None = None
    kind: Literal["comment", "feel"] = "comment"
    valence: float | None = None
    arousal: float | None = None


class SpaceSettings(Struct, frozen=True, kw_only=True):
    time_zone: str = "UTC"
    user_name: str | None = None
    user_aliases: tuple[str, ...] = ()
    agent_name: str | None = None
    agent_aliases: tuple[str, ...] = ()
    quote_turns: bool = True
    """Ambient recall may quote a turn. Otherwise it shows memories only."""
    excluded_tags: tuple[str, ...] = ()
    """Ambient recall never shows a memory with one of these."""
    word_map: bool = False
    """Words that keep company with the query's count as a weak hint."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
