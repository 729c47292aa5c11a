"""What reflection records. Whatever quotes or retells names its sources, and is erased with any of them."""

from datetime import date

from orbitwell_common.domain.continuity import (
    Affect,
    Proposal,
    Relationship,
    Reminder,
    Revision,
    Status,
    Subject,
    Writing,
)
from orbitwell_common.events.envelope import Event


class Wrote(Event, frozen=True):
    writing: Writing

    def content_of(self) -> tuple[str, ...]:
        return (self.writing.id, *self.writing.sources)


class DiaryPosted(Wrote, frozen=True):
    """Further input for a day's reflection."""


class DaySummarised(Wrote, frozen=True):
    """What was talked about on one day."""


class ImpressionWritten(Wrote, frozen=True):
    """How one day felt. It proves a tone, and never an event."""


class MoodNoted(Wrote, frozen=True):
    """The label, residue and inner thought of a session's mood, a line each."""


class MemoryProposed(Event, frozen=True):
    """If it is `automatic`, it is confirmed without review."""

    proposal: Proposal
    automatic: bool

    def content_of(self) -> tuple[str, ...]:
        return (self.proposal.id, *self.proposal.sources)


class ProposalsLeftOut(Event, frozen=True):
    """The last reflection on this day found so many more than it may propose at once."""

    day: date
    count: int


class ProposalDecided(Event, frozen=True):
    """Without a memory, it was rejected."""

    id: str
    memory_id: str | None

    def copies(self) -> tuple[tuple[str, str], ...]:
        return ((self.memory_id, self.id),) if self.memory_id else ()


class ProposalReopened(Event, frozen=True):
    """Its rejection is taken back."""

    id: str


class PortraitRevised(Event, frozen=True):
    revision: Revision

    def content_of(self) -> tuple[str, ...]:
        return (self.revision.id, *self.revision.sources)


class PortraitLocked(Event, frozen=True):
    subject: Subject
    locked: bool


class PersonaShifted(Event, frozen=True):
    """`session` is a hash of the session's name."""

    session: str
    relationship: Relationship
    affect: Affect


class ReminderSet(Event, frozen=True):
    reminder: Reminder

    def content_of(self) -> tuple[str, ...]:
        return (self.reminder.id, *self.reminder.sources)


class StatusUpdated(Event, frozen=True):
    status: Status

    def content_of(self) -> tuple[str, ...]:
        return (self.status.id,)


class RoundCounted(Event, frozen=True):
    """A chat round was completed in which `reminders`, and `parts` of other context, had been shown."""

    key: str
    session: str
    turns: tuple[str, ...]
    reminders: tuple[str, ...]
    parts: tuple[str, ...]
