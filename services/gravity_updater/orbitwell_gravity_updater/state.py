"""The updater's projection: the field, what has yet to move it, and where each memory's history is in the log."""

from collections.abc import Iterable

from msgspec import Struct

from orbitwell_common.events import Envelope
from orbitwell_common.events.field import Body, FeedbackGiven, FieldMoved, FieldReset, Tie
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds import field
from orbitwell_common.folds.field import Field, StepCount
from orbitwell_common.folds.places import PLACES, Places
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_gravity_updater.history import TOLD

MOVE = "move"


class CountedFeedback(Struct, frozen=True):
    """The key of a feedback that is not to count twice."""

    id: str
    feedback: str


ROWS = (*field.ROWS, CountedFeedback, PLACES)


class UpdaterState:
    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.field = Field(tables)
        self.owed = tables[Owed]
        self.heard = tables[CountedFeedback]
        self.places = Places(tables)

    def apply(self, seq: int, envelope: Envelope) -> None:
        if isinstance(envelope.event, TOLD):
            self.places.note(seq, envelope)
        match envelope.event:
            case RecallPerformed(id, forces=[_, *_]):
                self.owed.put(Owed(id, MOVE, seq))
            case FeedbackGiven(id, key=key):
                self.owed.put(Owed(id, MOVE, seq))
                if key:
                    self.heard.put(CountedFeedback(key, id))
            case FieldMoved() as moved if envelope.cause:
                self.owed.pop(envelope.cause)
                self.field.move(moved)
            case FieldReset(id):
                self.field.reset(id)
            case ContentErased(ids):
                self.field.erase(ids)
                for id in ids:
                    self.owed.pop(id)

    def has_heard(self, given: FeedbackGiven) -> bool:
        """A verdict that has been overruled or undone since can be given again."""
        if not (heard := self.heard.get(given.key or "")):
            return False
        bodies = map(self.field.body, given.hits)
        stands = all(heard.feedback in (*body.cues, *body.misses) for body in bodies)
        return given.weak or stands or heard.feedback in self.owed

    def sketch(self, ids: Iterable[str]) -> Field:
        """A copy of the part around these bodies, to take several steps on before any is logged."""
        bodies = [self.field.body(id) for id in ids]
        ties = [tie for body in bodies for tie in self.field.ties_of(body.id).values()]
        return Field(Tables({Body: bodies, Tie: ties, StepCount: self.tables[StepCount]}))
