"""Commands for ingest."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import force_setattr

from orbitwell_common.domain import limits
from orbitwell_common.domain.clock import zone_named
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.kinds import KindName
from orbitwell_common.domain.projects import Project
from orbitwell_common.domain.records import (
    Claim,
    Comment,
    Importance,
    Label,
    Labels,
    Progress,
    Relation,
    Role,
    Share,
    SpaceSettings,
    Surroundings,
)
from orbitwell_common.events.spaces import SettingsChanges
from orbitwell_common.messages.base import Done, Id, Offset, Ref, Request, Time

Title = Annotated[str, Meta(max_length=512)]
Remark = Annotated[str, Meta(min_length=1, max_length=16_384)]
Emotion = Annotated[float, Meta(ge=-1, le=1, description="Shorthand for valence and arousal: -1 awful, 1 wonderful.")]
RelationType = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]{0,63}(?!\n)$", examples=["relates_to"])]


Chosen = Annotated[tuple[Id, ...], Meta(max_length=limits.BATCH_ITEMS)]
"""Which to erase too, of what `GET /erasure` offers."""


Revision = Literal["stored", "older", "forgotten", "apart"]


class Written(Struct, frozen=True, omit_defaults=True):
    """`indexed` says that recall can already find it, by word and by meaning.

    `secret` says that a memory holds one, which is kept, and is masked wherever it has not been asked for.
    `left_out` says why nothing was stored, and `id` is then empty: it was `erased` before, or all of it is `private`.
    Of a duplicate, `amended` names the fields that the memory has taken, and `ignored` those in which it kept its own.
    `revision` says what became of a changed note: it was `stored` as a new version; it was not, being `older` than the
    last or its memory `forgotten`; or it was stored `apart`, because the memory's text has been edited too.
    """

    id: str
    duplicate: bool
    indexed: bool
    secret: bool = False
    left_out: Literal["erased", "private"] | None = None
    amended: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    revision: Revision | None = None


class WrittenItems(Struct, frozen=True):
    items: tuple[Written, ...]


class NewLink(Struct, frozen=True, forbid_unknown_fields=True):
    target: Id
    type: RelationType = "relates_to"


class PastComment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    text: Remark
    created: Time | None = None
    author: Label | None = None
    kind: Literal["comment", "feel"] = "comment"
    valence: Share | None = None
    arousal: Share | None = None


class Past(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What became of a memory where it was kept before. It counts only for one that is new here."""

    created: Time | None = None
    updated: Time | None = None
    resolved: bool = False
    digested: bool = False
    progress: Progress | None = None
    forgotten: bool = False
    comments: Annotated[tuple[PastComment, ...], Meta(max_length=limits.BATCH_ITEMS)] = ()


class NoteVersion(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a note is kept, when it was saved, and the memory that it is a version `of` if none came from there."""

    place: Ref | None = None
    saved: Time | None = None
    of: Id | None = None


class Remember(Request[Written], frozen=True, kw_only=True):
    """Store one memory. The same text, `ref` and `project` again is a duplicate, and with `restore` brings it back.

    A `profile` fact needs a link of the type `evidenced_by`. A `favourite` is given as the reason for it.
    Without `restore`, it is also left out if one with its `ref`, or else its `origin`, has been erased.
    With `restore` and `amend`, a duplicate takes the title, the reason for a favourite, further tags, a higher
    importance and the marks that are set.
    With `version`, a changed note updates the memory that has its `ref` and `project`.
    """

    service, writes, patience = "ingest", True, 120.0
    urgent = True

    text: str
    ref: Ref | None = None
    kind: KindName | None = None
    title: Title | None = None
    tags: Labels | None = None
    domain: Labels | Label | None = None
    source: Label | None = None
    at: Time | None = None
    importance: Importance | None = None
    emotion: Emotion | None = None
    valence: Share | None = None
    arousal: Share | None = None
    certainty: Share | None = None
    pinned: bool | None = None
    protected: bool | None = None
    anchor: bool | None = None
    expires_at: Time | None = None
    ttl_seconds: Annotated[float, Meta(gt=0, le=1e10)] | None = None
    supersedes: Id | None = None
    links: Annotated[tuple[NewLink, ...], Meta(max_length=64)] | None = None
    favourite: Remark | None = None
    claim: Claim | None = None
    context: Surroundings | None = None
    sources: Annotated[tuple[Id, ...], Meta(max_length=256)] | None = None
    extra: dict[str, str] | None = None
    past: Past | None = None
    restore: bool = True
    amend: bool = True
    origin: Ref | None = None
    version: NoteVersion | None = None
    project: Project | None = None

    def __post_init__(self) -> None:
        limits.check_text(self.text)
        limits.check_metadata(self.extra or {}, "extra")
        if self.expires_at is not None and self.ttl_seconds is not None:
            raise Invalid("Give `expires_at` or `ttl_seconds`, not both")


Embedding = Annotated[
    Literal["now", "soon", "later"],
    Meta(
        description="When the texts are embedded. `now`: before the reply. `soon`: right after it. `later`: behind "
        "live work, the user's words and the newest first, as suits an import. Words find them at once in any case."
    ),
]


class RememberMany(Request[WrittenItems], frozen=True):
    """Store up to 1,000 memories. The batch is checked whole before any is written, and a retry completes it.

    Memories that have waited give the time when they were `heard`, and are left out if the space has been erased since.
    A `trial` gives the same reply, and stores nothing.
    """

    service, writes, patience = "ingest", True, 120.0

    memories: tuple[Remember, ...]
    heard: Annotated[datetime, Meta(tz=True)] | None = None
    trial: bool = False
    embed: Embedding = "now"

    def __post_init__(self) -> None:
        limits.check_batch(self.memories)
        limits.check_parts(
            sum(1 + len(each.links or ()) + len(each.past.comments if each.past else ()) for each in self.memories)
        )


class EditMemory(Request[Written], frozen=True, kw_only=True):
    """Change the fields that are given. Lists are replaced, and null clears a title, an expiry or a project."""

    service, writes, patience = "ingest", True, 120.0

    id: Id
    text: str | UnsetType = UNSET
    kind: KindName | UnsetType = UNSET
    title: Title | UnsetType | None = UNSET
    tags: Labels | UnsetType = UNSET
    domain: Labels | Label | UnsetType = UNSET
    source: Label | UnsetType = UNSET
    at: Time | UnsetType = UNSET
    importance: Importance | UnsetType = UNSET
    emotion: Emotion | UnsetType = UNSET
    valence: Share | UnsetType = UNSET
    arousal: Share | UnsetType = UNSET
    certainty: Share | UnsetType = UNSET
    pinned: bool | UnsetType = UNSET
    protected: bool | UnsetType = UNSET
    anchor: bool | UnsetType = UNSET
    resolved: bool | UnsetType = UNSET
    digested: bool | UnsetType = UNSET
    expires_at: Time | UnsetType | None = UNSET
    favourite: Remark | UnsetType | None = UNSET
    context: Surroundings | UnsetType = UNSET
    extra: dict[str, str] | UnsetType = UNSET
    project: Project | UnsetType | None = UNSET

    def __post_init__(self) -> None:
        if self.extra is not UNSET:
            limits.check_metadata(self.extra, "extra")
        if self.text is not UNSET:
            limits.check_text(self.text)


class Forgotten(Done, frozen=True):
    """After an erasure, `source_turns` lists the turns that still hold its words, and are no longer shown unasked.

    `kept` lists the pinned or confirmed memories that were drawn from it, and were not chosen to go.
    """

    source_turns: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


class ForgetMemory(Request[Forgotten], frozen=True):
    """Hide a memory until it is restored. With `erase`, destroy it, and reply when that is done.

    `with_turns` also destroys the turns that it came from or that say the same. `GET /erasure` lists what would go.
    """

    service, writes, patience = "ingest", True, 300.0

    id: Id
    erase: bool = False
    with_turns: bool = False
    also: Chosen = ()

    def __post_init__(self) -> None:
        if (self.with_turns or self.also) and not self.erase:
            raise Invalid("Turns cannot be forgotten, only destroyed; `with_turns` and `also` need `erase=true`")


class RestoreMemory(Request[Written], frozen=True):
    """Bring back a memory that is forgotten or has faded."""

    service, writes = "ingest", True

    id: Id


class Advanced(Struct, frozen=True):
    """`outcome_id` is the memory that holds the outcome."""

    id: str
    progress: Progress
    outcome_id: str | None


class Advance(Request[Advanced], frozen=True, kw_only=True):
    """Start, complete, abandon or reopen a task or commitment.

    Starting or reopening renews its lifetime. Closing archives it, and remembers the `outcome` with a link to it.
    """

    service, writes, patience = "ingest", True, 120.0

    id: Id
    progress: Progress
    outcome: Remark | None = None
    emotion: Emotion | None = None


class EraseContent(Request[Done], frozen=True):
    """Destroy something that another service has logged, such as a reminder or a dream, and its other `versions`."""

    service, writes, patience = "ingest", True, 300.0

    id: str
    versions: tuple[str, ...] = ()


START = "^"


class NewTurn(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`follows` has the ref of the turn before it, or several to choose the first known one from.
    A conversation's first turn follows `^`.

    Where two turns of one role follow the same, the branch that was sent last is kept, and the other is discarded.
    """

    role: Role
    text: str
    speaker: Label | None = None
    at: Time | None = None
    ref: Ref | None = None
    session_id: Label | None = None
    sources: Annotated[tuple[Id, ...], Meta(max_length=limits.HITS)] = ()
    follows: Annotated[tuple[Ref, ...], Meta(max_length=4)] = ()
    metadata: dict[str, str] | None = None

    def __post_init__(self) -> None:
        limits.check_text(self.text)
        limits.check_metadata(self.metadata or {})


class RecordTurns(Request[WrittenItems], frozen=True, kw_only=True):
    """Store turns of a conversation.

    A turn is a duplicate if its `ref` is known in this conversation; without one, if its position, role, text and
    stated time are. Positions count from `start`. Secrets are masked, and what is marked private is taken out.
    A turn whose `ref` has been erased is left out, unless told to `restore` it. Turns that have waited give the time
    when they were `heard`, and are left out if their conversation or space has been erased since.
    With `unnamed`, the conversation may be stored under another id, and its turns are known by their refs there too.
    With `relink`, a duplicate takes the `follows` that it is sent with, as after an edit in the middle of a chat.
    A `trial` gives the same reply, and stores nothing.
    """

    service, writes, patience = "ingest", True, 120.0

    conversation_id: Label
    turns: tuple[NewTurn, ...]
    start: Offset = 0
    source: Label | None = None
    restore: bool = False
    heard: Annotated[datetime, Meta(tz=True)] | None = None
    project: Project | None = None
    unnamed: bool = False
    embed: Embedding = "now"
    relink: bool = False
    trial: bool = False

    def __post_init__(self) -> None:
        limits.check_batch(self.turns)


class EraseTurn(Request[Forgotten], frozen=True):
    """Destroy a turn, and the replies that repeat it. A turn cannot be forgotten, so this needs `erase=true`."""

    service, writes, patience = "ingest", True, 300.0

    id: Id
    erase: bool = False
    with_turns: bool = False
    also: Chosen = ()

    def __post_init__(self) -> None:
        if not self.erase:
            raise Invalid("A turn cannot be forgotten, only destroyed; add `erase=true` to do that")


class Relate(Request[Relation], frozen=True, kw_only=True):
    """Link this memory to another. Repeating a link keeps the higher confidence.

    Without `restore`, a link that has been removed is not made again.
    """

    service, writes = "ingest", True

    id: Id
    target: Id
    type: RelationType = "relates_to"
    confidence: Share = 1.0
    reason: Remark | None = None
    restore: bool = True


class Unrelate(Request[Done], frozen=True):
    """Remove the links from this memory to another: all of them, or those of one type."""

    service, writes = "ingest", True

    id: Id
    target: Id
    type: RelationType | None = None


class Merged(Struct, frozen=True):
    id: str
    absorbed: tuple[str, ...]


class Merge(Request[Merged], frozen=True):
    """Have one memory stand for several: the one to `keep`, or else the heaviest. What found the others finds it.

    Without `restore`, those that have been unmerged from it stay apart.
    """

    service, writes = "ingest", True

    ids: Annotated[tuple[Id, ...], Meta(max_length=limits.HITS)]
    keep: Id | None = None
    restore: bool = True

    def __post_init__(self) -> None:
        if len(set(self.ids)) < 2 or self.keep not in (None, *self.ids):
            raise Invalid("`ids` must name at least two different memories, and `keep` one of them")


class Unmerge(Request[Done], frozen=True):
    """Set this memory apart again, from the one that absorbed it and from those that it absorbed."""

    service, writes = "ingest", True

    id: Id


class AddComment(Request[Comment], frozen=True, kw_only=True):
    """Attach a remark to a memory. The same author and text again is the same comment."""

    service, writes = "ingest", True

    id: Id
    text: Remark
    author: Label | None = None
    kind: Literal["comment", "feel"] = "comment"
    valence: Share | None = None
    arousal: Share | None = None

    def __post_init__(self) -> None:
        limits.check_text(self.text)


class EraseComment(Request[Done], frozen=True):
    """Destroy a comment."""

    service, writes, patience = "ingest", True, 300.0

    id: Id
    comment_id: Id


class ChangeSettings(Request[SpaceSettings], SettingsChanges, frozen=True, kw_only=True):
    """Change the settings that are given."""

    service, writes = "ingest", True
    reveals = True

    def __post_init__(self) -> None:
        if isinstance(self.time_zone, str):
            if (zone := zone_named(self.time_zone)) is None:
                raise Invalid("`time_zone` is not an IANA name such as Asia/Tokyo or UTC")
            force_setattr(self, "time_zone", zone)


class IsNew(Request[bool], frozen=True):
    """Whether nothing has been written to the space, not even a setting."""

    service = "ingest"


class BeginSpace(Request[Done], frozen=True):
    """Give the space this machine's time zone, if nothing has been written to it yet."""

    service = "ingest"

    def needs_writer(self) -> bool:
        return True


class GetSettings(Request[SpaceSettings], frozen=True):
    """Read the space's settings."""

    service = "ingest"
