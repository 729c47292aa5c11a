"""Commands and queries for dreams and the darkroom."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain.continuity import Dream, Visibility
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.records import Label, Labels, Mood
from orbitwell_common.messages.base import Done, Id, Offset, PageSize, Request
from orbitwell_common.messages.jobs import JobState


class DreamView(Dream, frozen=True, kw_only=True):
    state: Literal["latent", "surfaced", "discarded"]
    attempts: int
    surfaced_at: datetime | None


class Dreams(Struct, frozen=True):
    items: tuple[DreamView, ...]
    total: int
    nights: tuple[JobState, ...]


class ListDreams(Request[Dreams], frozen=True, kw_only=True):
    """List dreams, newest first. This surfaces none, and leaves out those with a forgotten source."""

    service = "dream"

    limit: PageSize = 30
    offset: Offset = 0


class DreamNow(Request[JobState], frozen=True):
    """Dream about the last two days now, without the night's roll of chance. It takes a language model."""

    service, writes, patience = "dream", True, 900.0

    without_model: bool = False


class EraseDream(Request[Done], frozen=True):
    """Destroy a dream."""

    service, writes, patience = "dream", True, 300.0

    id: Id


class Surfaced(Struct, frozen=True):
    """`text` is the dream with its label, or empty."""

    text: str = ""
    dream: Dream | None = None
    resonance: float = 0.0


class SurfaceDream(Request[Surfaced], frozen=True, kw_only=True):
    """Let a dream surface, if one resonates with the query or the mood. Each does so once."""

    service, writes = "dream", True

    query: str = ""
    mood: Mood | None = None
    session_start: bool = False


class ClaimDream(Request[Surfaced], frozen=True):
    """As `SurfaceDream`, for a chat round. It has surfaced only once it is delivered."""

    service, writes = "dream", True

    query: str
    max_tokens: int


class DeliverDream(Request[Done], frozen=True):
    service, writes, patience = "dream", True, 300.0

    id: str


class DraftView(Struct, frozen=True, kw_only=True):
    """`note` is given only when one draft is read, and only after its lock has run out."""

    id: str
    room_id: str
    number: int
    created: datetime
    visibility: Visibility
    mood: str | None
    tags: tuple[str, ...]
    source: str | None
    locked_until: datetime | None
    locked: bool
    note: str | None = None


class WriteDraft(Request[DraftView], frozen=True, kw_only=True):
    """Write a private note: in a new room, or as the next revision of `room_id`, which may be `latest`."""

    service, writes = "dream", True

    note: Annotated[str, Meta(min_length=1, max_length=12_000)]
    room_id: Id | None = None
    lock_for: Annotated[str, Meta(pattern=r"^[0-9]{1,4}[hd](?!\n)$", examples=["6h", "3d"])] | None = None
    visibility: Visibility = "active"
    mood: Label | None = None
    tags: Labels = ()
    source: Label | None = None

    def __post_init__(self) -> None:
        if not self.note.strip():
            raise Invalid("`note` is empty")


class Rooms(Struct, frozen=True):
    items: tuple[DraftView, ...]
    total: int


class ListRooms(Request[Rooms], frozen=True, kw_only=True):
    """List the latest revision of each room, newest first, without its note."""

    service = "dream"

    visibility: Literal["active", "archived", "retracted", "all"] = "active"
    limit: PageSize = 20
    offset: Offset = 0


class ReadDraft(Request[DraftView], frozen=True):
    """Read a revision by its id, or a room's latest by the room's. `latest` names the latest active room."""

    service = "dream"

    id: Id


class EraseRoom(Request[Done], frozen=True):
    """Destroy a room with all its revisions, locked or not."""

    service, writes, patience = "dream", True, 300.0

    id: Id
