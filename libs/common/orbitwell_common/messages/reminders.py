"""Reminders, STATUS, and the rounds of a chat that they are shown in."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from orbitwell_common.domain.continuity import AgentStatus, Brief, PersonStatus, Reminder, ReminderStatus, RepeatRule
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.projects import Project
from orbitwell_common.domain.records import Label, Labels
from orbitwell_common.messages.base import Done, Id, Offset, PageSize, Request, Time
from orbitwell_common.text.block import plain

Count = Annotated[int, Meta(ge=0, le=10**6)]
Ids = Annotated[tuple[Id, ...], Meta(max_length=64)]
Part = Literal["recent", "tone", "impression"]
Content = Annotated[str, Meta(max_length=16_384)]


def _check_title(title: str | UnsetType) -> None:
    if title is not UNSET and not plain(title):
        raise Invalid("`title` is empty")


class ReminderView(Reminder, frozen=True, kw_only=True):
    """One that has expired or is used up is `archived`."""

    shown: int
    last_shown: datetime | None


class CreateReminder(Request[ReminderView], frozen=True, kw_only=True):
    """Set a reminder. A limit of 0 means none, and a bare date as `end_at` includes that day.

    By default it is shown once a day; twice for `morning_evening`, and whenever its `trigger` occurs if it has one.
    It is erased with any of the turns or memories in `sources`.
    """

    service, writes = "reflection", True

    title: Label
    content: Content | None = None
    trigger: Label | None = None
    repeat_rule: RepeatRule = "every_n_rounds"
    interval_rounds: Count = 6
    cooldown_minutes: Count = 0
    daily_limit: Count | None = None
    max_injections: Count = 0
    next_due_at: Time | None = None
    start_at: Time | None = None
    end_at: Time | None = None
    channel: Label | None = None
    session_id: Label | None = None
    sources: Labels = ()

    def __post_init__(self) -> None:
        _check_title(self.title)


class ChangeReminder(Request[ReminderView], frozen=True, kw_only=True):
    """Change the fields that are given; null clears one. The `status` active starts one that is over anew.

    `snooze_minutes` puts it off from when it is due, or from now if that has passed, and `snoozed_until` to a time.
    A null `snoozed_until` or a new `next_due_at` undoes either.
    """

    service, writes = "reflection", True
    reveals = True

    id: Id
    status: ReminderStatus | UnsetType = UNSET
    snooze_minutes: Count | UnsetType = UNSET
    snoozed_until: Time | UnsetType | None = UNSET
    title: Label | UnsetType = UNSET
    content: Content | UnsetType | None = UNSET
    trigger: Label | UnsetType | None = UNSET
    repeat_rule: RepeatRule | UnsetType = UNSET
    daily_limit: Count | UnsetType = UNSET
    max_injections: Count | UnsetType = UNSET
    next_due_at: Time | UnsetType | None = UNSET
    end_at: Time | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        _check_title(self.title)
        if self.snooze_minutes is not UNSET and self.snoozed_until is not UNSET:
            raise Invalid("Give `snooze_minutes` or `snoozed_until`, not both")


class Reminders(Struct, frozen=True):
    items: tuple[ReminderView, ...]
    total: int


class ListReminders(Request[Reminders], frozen=True, kw_only=True):
    """List reminders, oldest first. Listing is not a showing."""

    service = "reflection"

    status: Literal["active", "done", "archived", "due", "all"] = "active"
    now: Time | None = None
    limit: PageSize = 50
    offset: Offset = 0


class EraseReminder(Request[Done], frozen=True):
    """Destroy a reminder."""

    service, writes, patience = "reflection", True, 300.0

    id: Id


class StatusView(Struct, frozen=True):
    person: PersonStatus = PersonStatus()
    agent: AgentStatus = AgentStatus()
    updated: datetime | None = None
    age_seconds: int | None = None


class GetStatus(Request[StatusView], frozen=True):
    """Read how things were left, and how long ago. Each project has a STATUS of its own."""

    service = "reflection"

    project: Project | None = None


class PersonChanges(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    whereabouts: Literal["in", "out", "commuting", "working", "asleep", "unknown"] | UnsetType = UNSET
    expected_back: Brief | UnsetType | None = UNSET
    last_topic: Brief | UnsetType | None = UNSET
    mood: Brief | UnsetType | None = UNSET


class AgentChanges(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    last_activity: Brief | UnsetType | None = UNSET
    next_intent: Brief | UnsetType | None = UNSET
    mood: Brief | UnsetType | None = UNSET
    unfinished_work: Annotated[tuple[Brief, ...], Meta(max_length=50)] | UnsetType = UNSET
    context_usage: Literal["low", "medium", "high"] | UnsetType | None = UNSET


class SetStatus(Request[StatusView], frozen=True, kw_only=True):
    """Overwrite the person's half of STATUS, the agent's, or both. Do it as a session ends.

    With `merge`, only the fields that are given change, and null or an empty list clears one.
    """

    service, writes = "reflection", True
    reveals = True

    person: PersonChanges | None = None
    agent: AgentChanges | None = None
    merge: bool = False
    project: Project | None = None


class EraseStatus(Request[Done], frozen=True):
    """Destroy STATUS and all its earlier versions."""

    service, writes, patience = "reflection", True, 300.0

    project: Project | None = None


class Aside(Struct, frozen=True, kw_only=True):
    """`block` is empty when there is nothing to add. It quotes `sources`."""

    block: str = ""
    sources: tuple[str, ...] = ()
    reminders: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    dream: str | None = None


class BeginRound(Request[Aside], frozen=True, kw_only=True):
    """What to add to a prompt besides memories: due reminders, recent context, tone, a favourite, a dream.

    `has_hit` says that ambient recall spoke. Nothing counts as shown until the round is completed.
    A round in a `project` is told only of that project's recent days, and only when it asks.
    """

    service, writes = "reflection", True
    urgent = True
    reveals = True

    prompt: str
    session_id: Label | None = None
    channel: Label | None = None
    conversation_id: Label | None = None
    has_hit: bool = False
    favourite: bool = False
    project: Project | None = None
    max_tokens: Annotated[int, Meta(ge=0, le=20_000)] = 900


class CompleteRound(Request[Done], frozen=True, kw_only=True):
    """Count a round whose reply has come, with what its aside showed and the ids of its turns. A `ref` counts once."""

    service, writes, patience = "reflection", True, 300.0

    ref: Label
    session_id: Label | None = None
    turns: Ids = ()
    reminders: Ids = ()
    parts: Annotated[tuple[Part, ...], Meta(max_length=3)] = ()
    dream: Id | None = None
