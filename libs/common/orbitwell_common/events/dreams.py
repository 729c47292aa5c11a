"""What the dream service records."""

from datetime import datetime

from orbitwell_common.domain.continuity import Draft, Dream
from orbitwell_common.events.envelope import Event


class DreamDreamt(Event, frozen=True):
    dream: Dream

    def content_of(self) -> tuple[str, ...]:
        return (self.dream.id, *self.dream.sources)


class DreamStirred(Event, frozen=True):
    """Something came near it, and it did not surface."""

    id: str


class DreamClaimed(Event, frozen=True):
    """One chat round may deliver it. If that is not completed in time, another may."""

    id: str
    until: datetime


class DreamSurfaced(Event, frozen=True):
    id: str


class DraftWritten(Event, frozen=True):
    sealed = True

    draft: Draft

    def content_of(self) -> tuple[str, ...]:
        return (self.draft.id, self.draft.room_id)
