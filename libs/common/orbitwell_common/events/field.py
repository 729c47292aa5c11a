"""What the gravity-updater records. Only feedback holds content: the field itself is ids and numbers."""

from datetime import datetime

from msgspec import Struct

from orbitwell_common.events.envelope import Event
from orbitwell_common.events.recalls import Embedding, Query


class FeedbackGiven(Query, frozen=True):
    """`hits` is all that it names. `key` is what makes two the same."""

    used: tuple[str, ...]
    wrong: tuple[str, ...]
    weak: bool
    embedding: Embedding | None = None
    key: str | None = None


class Pull(Struct, frozen=True):
    """How far a body has moved, and is moving, towards a logged query or another body, as shares of the way there."""

    id: str
    displacement: float
    velocity: float


class Body(Struct, frozen=True, kw_only=True):
    """A memory or turn in the field. One that nothing has reached has these defaults."""

    id: str
    mass: float = 1.0
    pulls: tuple[Pull, ...] = ()
    cues: tuple[str, ...] = ()
    """The logged queries that it has answered, oldest first."""
    misses: tuple[str, ...] = ()
    """The logged queries that it was wrong for."""
    mean_force: float = 0.0
    temperature: float = 0.0
    fatigue: float = 0.0
    step: int = 0
    """The space's step at which it had that fatigue."""
    uses: int = 0
    moved: datetime | None = None
    last_used: datetime | None = None

    @property
    def references(self) -> set[str]:
        return {*self.cues, *self.misses, *(pull.id for pull in self.pulls)}


class Tie(Struct, frozen=True):
    """How much two bodies have been of use together, as of `time`. A weight of zero cuts the tie.

    Its id is their ids in order, with a space between them.
    """

    id: str
    weight: float
    time: datetime

    @property
    def ends(self) -> list[str]:
        return self.id.split()


def tie_id(one: str, other: str) -> str:
    return " ".join(sorted((one, other)))


class Withdrawal(Struct, frozen=True):
    """The verdict that a feedback gave on a body has been taken back."""

    feedback: str
    body: str


class FieldMoved(Event, frozen=True):
    """The outcome of one active recall or one feedback, whose query is the envelope's cause, or of an undo."""

    step: int
    bodies: tuple[Body, ...]
    ties: tuple[Tie, ...]
    withdrawn: tuple[Withdrawal, ...] = ()


class FieldReset(Event, frozen=True):
    """What one body has learned is dropped; without an id, what the space has. Uses still count against fading."""

    id: str | None = None
