"""What ingest records."""

from datetime import datetime

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import force_setattr, replace

from orbitwell_common.domain.kinds import KINDS, KindName
from orbitwell_common.domain.records import Comment, Memory, Progress, Relation, Span, Turn
from orbitwell_common.events.envelope import Event
from orbitwell_common.text.tags import normalised


class ImportedVersion(Struct, frozen=True):
    """A note as it was imported: hashes of its `place` and of its fields but the text, and when it was `saved`."""

    place: str | None
    saved: datetime | None
    marks: dict[str, str]


class MemoryRemembered(Event, frozen=True):
    """`origin` is a hash of where an import found it. `timed` says that its `at` is an instant, even if a midnight."""

    memory: Memory
    moments: tuple[Span, ...]
    origin: str | None = None
    timed: bool = False
    imported: ImportedVersion | None = None
    bulk: bool = False
    """It came with many others, and is embedded and read behind live work."""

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
    project: str | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.tags is not UNSET:
            force_setattr(self, "tags", normalised(tuple(self.tags)))

    def made_to(self, kind: KindName, expires_at: datetime | None) -> "MemoryChanges":
        """The expiry of a task or a hypothesis ends when it is pinned or becomes a kind that lasts."""
        lasts = self.pinned is True or (self.kind is not UNSET and KINDS[self.kind].lifetime is None)
        lifted = lasts and KINDS[kind].lifetime and self.expires_at in (UNSET, expires_at)
        return replace(self, expires_at=None) if lifted else self


class MemoryEdited(Event, frozen=True):
    """Some fields changed. `moments` comes with a new text, and replaces the old ones and their vectors."""

    id: str
    changes: MemoryChanges
    moments: tuple[Span, ...] | None = None
    timed: bool = False
    imported: ImportedVersion | None = None

    def content_of(self) -> tuple[str, ...]:
        return (self.id,)


class MemoryForgotten(Event, frozen=True):
    """`along_with` is the memory that it was drawn from, if it was that one which someone forgot."""

    id: str
    along_with: str | None = None


class MemoryRestored(Event, frozen=True):
    id: str


class TurnRecorded(Event, frozen=True):
    """`key` is what makes two turns the same, and `follows` is the key of the turn before it on its branch."""

    turn: Turn
    moments: tuple[Span, ...]
    key: str
    follows: str | None = None
    timed: bool = False
    bulk: bool = False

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
    """They say what has been erased. They stay on record, and are no longer quoted or reflected on."""

    ids: tuple[str, ...]


class BranchChosen(Event, frozen=True):
    """A conversation has gone on from the `resumed` turns, and has left the `discarded` ones behind.

    `relinked` pairs a turn's id with the key of the turn that it follows from now on.
    """

    discarded: tuple[str, ...]
    resumed: tuple[str, ...]
    relinked: tuple[tuple[str, str], ...] = ()


class OriginsErased(Event, frozen=True):
    """Hashes, under the space's own `key`, of where erased things came from, so that they are not taken in again."""

    sealed = True

    key: str
    marks: tuple[str, ...]
