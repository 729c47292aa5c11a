"""The things that carry a companion from one window to the next. None of them is evidence."""

from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain.kinds import KindName

Method = Literal["model", "extraction", "person"]
Subject = Literal["user", "relationship", "self"]
Brief = Annotated[str, Meta(max_length=1000)]


class Writing(Struct, frozen=True, kw_only=True):
    """A diary, summary or impression of the day that it is `about`, or a note on the mood of a session."""

    id: str
    about: str
    text: str
    method: Method
    created: datetime
    sources: tuple[str, ...] = ()


class ProposedLink(Struct, frozen=True):
    target: str
    type: str


class Proposal(Struct, frozen=True, kw_only=True):
    """A memory that daily reflection suggests. `sources` are the turns, or the diary, that show it."""

    id: str
    day: date
    text: str
    at: datetime
    sources: tuple[str, ...]
    confidence: float
    method: Method
    kind: KindName = "note"
    tags: tuple[str, ...] = ()
    importance: int = 5
    valence: float = 0.5
    arousal: float = 0.3
    links: tuple[ProposedLink, ...] = ()
    status: Literal["pending", "confirmed", "rejected"] = "pending"
    memory_id: str | None = None


class Line(Struct, frozen=True):
    text: str
    sources: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    """The standing facts that it tells."""


class Revision(Struct, frozen=True, kw_only=True):
    """One version of a portrait. A line is left out once a source is hidden or rewritten, or no longer holds."""

    id: str
    subject: Subject
    number: int
    lines: tuple[Line, ...]
    method: Method
    created: datetime
    omits: tuple[str, ...] = ()
    """The facts and sources of the lines that a person has taken out. They stay out until it is drawn afresh."""

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(id for line in self.lines for id in line.sources))


class Relationship(Struct, frozen=True, kw_only=True):
    affinity: float = 0.5
    trust: float = 0.5
    dominance: float = 0.5
    defensiveness: float = 0.1


class Affect(Struct, frozen=True, kw_only=True):
    """The defaults are where a mood settles."""

    valence: float = 0.5
    arousal: float = 0.3
    tenderness: float = 0.5
    longing: float = 0.2
    security: float = 0.6


RepeatRule = Literal["once", "none", "every_n_rounds", "daily", "morning_evening"]
ReminderStatus = Literal["active", "done", "archived"]


class Reminder(Struct, frozen=True, kw_only=True):
    """An intention with a schedule. With a `trigger`, it is due only for a prompt that has those words."""

    id: str
    title: str
    content: str
    created: datetime
    status: ReminderStatus = "active"
    trigger: str | None = None
    repeat_rule: RepeatRule = "every_n_rounds"
    interval_rounds: int = 6
    cooldown_minutes: int = 0
    daily_limit: int = 1
    max_injections: int = 0
    next_due_at: datetime | None = None
    snoozed_until: datetime | None = None
    start_at: datetime | None = None
    end_at: datetime | None = None
    channel: str | None = None
    session_id: str | None = None
    sources: tuple[str, ...] = ()
    """The turn that asked for it. It is erased with that."""
    shown_before: int = 0
    """The showings before it was last restored, which no longer count against it."""


class PersonStatus(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    whereabouts: Literal["in", "out", "commuting", "working", "asleep", "unknown"] = "unknown"
    expected_back: Brief | None = None
    last_topic: Brief | None = None
    mood: Brief | None = None


class AgentStatus(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    last_activity: Brief | None = None
    next_intent: Brief | None = None
    mood: Brief | None = None
    unfinished_work: Annotated[tuple[Brief, ...], Meta(max_length=50)] = ()
    context_usage: Literal["low", "medium", "high"] | None = None


class Status(Struct, frozen=True, kw_only=True):
    """One snapshot of how things were left."""

    id: str
    updated: datetime
    person: PersonStatus = PersonStatus()
    agent: AgentStatus = AgentStatus()
    project: str | None = None


class Dream(Struct, frozen=True, kw_only=True):
    """Associative fiction. A `collage` of its sources' words is from an earlier release, and never surfaces."""

    id: str
    night: date
    created: datetime
    text: str
    method: Literal["model", "collage"]
    valence: float
    arousal: float
    cues: tuple[str, ...]
    sources: tuple[str, ...]
    old_echo: str | None = None


Visibility = Literal["active", "archived", "retracted"]


class Draft(Struct, frozen=True, kw_only=True):
    """One revision of a room in the darkroom."""

    id: str
    room_id: str
    number: int
    note: str
    created: datetime
    visibility: Visibility = "active"
    mood: str | None = None
    tags: tuple[str, ...] = ()
    source: str | None = None
    locked_until: datetime | None = None
