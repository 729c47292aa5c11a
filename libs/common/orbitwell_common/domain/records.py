"""The things that a space holds, as events carry them and replies show them."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from orbitwell_common.domain.kinds import KindName
from orbitwell_common.domain.limits import TAGS
from orbitwell_common.text.tags import normalised

Layer = Literal["memory", "turn"]
Role = Literal["user", "assistant"]
Label = Annotated[str, Meta(min_length=1, max_length=256)]
Labels = Annotated[tuple[Label, ...], Meta(max_length=TAGS)]
Share = Annotated[float, Meta(ge=0, le=1)]
Importance = Annotated[int, Meta(ge=1, le=10)]
Span = tuple[int, int]
"""Where a moment starts and ends in its text, in characters."""


Progress = Literal["open", "started", "completed", "abandoned"]
Surroundings = Annotated[dict[Label, Label], Meta(max_length=16)]
"""Where and how something happened, such as {"place": "kitchen"}."""
_FAVOURITE_TAG = re.compile(r"\w+_favou?rite|favou?rite_memory", re.IGNORECASE)


class Claim(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a profile fact says, in parts."""

    subject: Label = "user"
    predicate: Label | None = None
    object: Label | None = None
    kind: Label = "preference"


class Mood(Struct, frozen=True, forbid_unknown_fields=True):
    valence: Share = 0.5
    arousal: Share = 0.3


def tagged_favourite(tags: Iterable[str]) -> bool:
    return any(map(_FAVOURITE_TAG.fullmatch, tags))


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
    favourite: str | None = None
    """Why it is a favourite, if it is one."""
    claim: Claim | None = None
    progress: Progress | None = None
    context: dict[str, str] = {}
    sources: tuple[str, ...] = ()
    """The turns or the memory that it was drawn from. It is forgotten and erased with any of them."""
    extra: dict[str, str] = {}
    """What its file or row had besides, each value as YAML. It is written back on export, and never searched."""
    project: str | None = None

    def __post_init__(self) -> None:
        if self.tags:
            force_setattr(self, "tags", normalised(tuple(self.tags)))

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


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
    metadata: dict[str, str] | None = None
    """The caller's own, returned untouched. Only `title`, which names the conversation, is shown and searched."""
    project: str | None = None

    @property
    def title(self) -> str | None:
        return (self.metadata or {}).get("title")


GRAPH_SOURCE = "mcp-memory"
"""The source of a memory from a knowledge graph. Its text is `entity: observation`, and its tag the entity's type."""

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


ReflectionMode = Literal["off", "review", "auto"]
RecentContext = Literal["on_request", "after_absence", "beside_hits"]
"""When a chat is told of the last three days. Each includes those before it."""


class SpaceSettings(Struct, frozen=True, kw_only=True):
    time_zone: str = "UTC"
    user_name: str | None = None
    user_aliases: tuple[str, ...] = ()
    agent_name: str | None = None
    agent_aliases: tuple[str, ...] = ()
    quote_turns: bool = True
    """Ambient recall may quote a turn. Otherwise it shows memories only."""
    opening_tokens: int = 300
    """Room for the facts that a conversation is told at its start. Zero turns the opening off."""
    excluded_tags: tuple[str, ...] = ()
    """A memory with one of these is never shown unasked, and neither is a turn that says the same."""
    word_map: bool = False
    """Words that often occur with the query's count as a weak hint."""
    reflection_mode: ReflectionMode = "review"
    persona: bool = False
    """Keep a mood and a relationship, and let them steer the tone of chats."""
    recent_context: RecentContext = "after_absence"
    inject_impression: bool = False
    surface_dreams: bool = True
    inject_dreams: bool = False
    retain_dreams: bool = True
    """Keep a dream after it has been injected. Otherwise it is erased."""

    def __post_init__(self) -> None:
        force_setattr(self, "excluded_tags", normalised(tuple(self.excluded_tags)))

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
