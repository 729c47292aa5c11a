"""What ingest records."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType

from orbitwell_common.events.envelope import Event
from orbitwell_common.kinds import KindName
from orbitwell_common.records import Comment, Memory, Progress, Relation, Span, Turn


class MemoryRemembered(Event, frozen=True):
    memory: Memory
    moments: tuple[Span, ...]

    def content_of(self) -> tuple[str, ...]:
        return (self.memory.id,)


class MemoryChanges(Struct, frozen=True, kw_only=True):
    text: str | UnsetType = UNSET
    at: datetime | UnsetType = UNSET
    kind: KindName | UnsetType = UNSET
    title: str | UnsetType | None = UNSET
    tags: tuple[str, ...] | UnsetType = UNSET
    domain: tuple[str, ...] | UnsetType = UNSET
    source: str | UnsetType = UNSET
    importance: int | UnsetType = UNSET
    valence: float | UnsetType = UNSET
    arousal: float | UnsetType = UNSET
    certainty: float | UnsetType = UNSET
    pinned: bool | UnsetType = UNSET
    protected: bool | UnsetType = UNSET
    anchor: bool | UnsetType = UNSET
    resolved: bool | UnsetType = UNSET
    digested: bool | UnsetType = UNSET
    expires_at: datetime | UnsetType | None = UNSET
    favourite: str | UnsetType | None = UNSET
    progress: Progress | UnsetType = UNSET
    context: dict[str, str] | UnsetType = UNSET
    extra: dict[str, str] | UnsetType = UNSET


class MemoryEdited(Event, frozen=True):
    """Some fields changed. `moments` comes with a new text, and replaces the old ones and their vectors."""

    id: str
    changes: MemoryChanges
    moments: tuple[Span, ...] | None = None

    def content_of(self) -> tuple[str, ...]:
        return (self.id,)


class MemoryForgotten(Event, frozen=True):
    id: str


class MemoryRestored(Event, frozen=True):
    id: str


class TurnRecorded(Event, frozen=True):
    """`key` is what makes two turns the same."""

    turn: Turn
    moments: tuple[Span, ...]
    key: str

    def content_of(self) -> tuple[str, ...]:
        return (self.turn.id,)


class TextEmbedded(Event, frozen=True):
    """Vectors for `count` moments of a memory or turn from moment `first` on, as little-endian float16 rows."""

    id: str
    generation: str
    first: int
    count: int
    vectors: bytes

    def content_of(self) -> tuple[str, ...]:
        return (self.id,)


class MemoriesRelated(Event, frozen=True):
    relation: Relation

    def content_of(self) -> tuple[str, ...]:
        return (self.relation.source, self.relation.target)


class MemoriesUnrelated(Event, frozen=True):
    relation_id: str


class CommentAdded(Event, frozen=True):
    comment: Comment

    def content_of(self) -> tuple[str, ...]:
        return (self.comment.memory_id, self.comment.id)


class ContentErased(Event, frozen=True):
    """The tombstone of memories, turns, comments and the logged queries that go with them."""

    ids: tuple[str, ...]


class ErasureCompleted(Event, frozen=True):
    """Nothing of what the causing tombstone names is left in the log or in the stores."""


class TurnsWithheld(Event, frozen=True):
    """A memory drawn from these has been erased. They stay on record, and are no longer quoted or reflected on."""

    ids: tuple[str, ...]
