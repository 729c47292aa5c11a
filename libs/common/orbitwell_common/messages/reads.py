"""Queries for recall."""

from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.domain.kinds import KindName
from orbitwell_common.domain.projects import Project
from orbitwell_common.domain.records import (
    Comment,
    Label,
    Labels,
    Layer,
    Memory,
    Mood,
    Progress,
    Relation,
    Role,
    Span,
    Surroundings,
    Turn,
)
from orbitwell_common.messages.base import Done, Id, Offset, PageSize, Ref, Request, Time


class MemoryView(Memory, frozen=True, kw_only=True):
    """A memory with all that belongs to it."""

    mass: float = 1.0
    uses: int = 0
    last_active: datetime
    faded: bool = False
    """In the archive: found by direct evidence only."""
    forgotten: bool = False
    merged_into: str | None = None
    superseded_by: str | None = None
    relations: tuple[Relation, ...] = ()
    comments: tuple[Comment, ...] = ()


class GetMemory(Request[MemoryView], frozen=True):
    """Read one memory, with its relations and comments. Reading is not a use."""

    service = "recall"

    id: Id
    now: Time | None = None


class MemoryPage(Struct, frozen=True):
    items: tuple[MemoryView, ...]
    total: int
    next_offset: int | None


class ListMemories(Request[MemoryPage], frozen=True, kw_only=True):
    """List memories, newest first. Every filter that is given must hold.

    `q` asks for all of its words, or words that begin so, in the text, the title or the tags. `by` meaning, it leaves
    nothing out and orders the list instead: first what has all the words, and then the rest, each the nearest first.
    The `faded` are some of the `live`. Secrets are masked, unless asked to `reveal` them. With `unasked`, the list has
    only what may be told of without being asked for.
    """

    service = "recall"

    q: str | None = None
    by: Literal["words", "meaning"] = "words"
    ids: Annotated[tuple[Id, ...], Meta(max_length=limits.PAGE)] = ()
    project: Project | None = None
    tag: Labels = ()
    domain: Label | None = None
    source: Label | None = None
    kind: KindName | None = None
    ref: Ref | None = None
    pinned: bool | None = None
    anchor: bool | None = None
    favourite: bool | None = None
    progress: Progress | None = None
    since: Time | None = None
    until: Time | None = None
    exclude_tags: Labels = ()
    state: Literal["live", "faded", "expired", "merged", "forgotten"] = "live"
    now: Time | None = None
    reveal: bool = False
    unasked: bool = False
    limit: PageSize = 50
    offset: Offset = 0


class GetTurn(Request[Turn], frozen=True):
    """Read one turn."""

    service = "recall"

    id: Id


class TurnPage(Struct, frozen=True):
    items: tuple[Turn, ...]
    total: int
    next_offset: int | None
    offset: int = 0


class SearchTurns(Request[TurnPage], frozen=True, kw_only=True):
    """Find turns by words, role, conversation and date. `q` asks for all of its words, `containing` for its letters.

    With `around`, the page is the one that holds that turn, if it is found.
    With `unasked`, the list has only what may be told of without being asked for.
    """

    service = "recall"

    q: str | None = None
    containing: str | None = None
    project: Project | None = None
    role: Role | None = None
    speaker: Label | None = None
    conversation_id: Label | None = None
    session_id: Label | None = None
    source: Label | None = None
    since: Time | None = None
    until: Time | None = None
    order: Literal["newest", "oldest"] = "newest"
    around: Id | None = None
    unasked: bool = False
    limit: PageSize = 50
    offset: Offset = 0


class Hit(Struct, frozen=True, kw_only=True):
    """One memory or one turn. `moment` is the part of `text` that matched best, in characters."""

    id: str
    ref: str | None
    layer: Layer
    text: str
    at: datetime
    score: float
    moment: Span
    title: str | None = None
    tags: tuple[str, ...] = ()
    source: str | None = None
    conversation_id: str | None = None
    role: Role | None = None
    speaker: str | None = None
    superseded_by: str | None = None
    explanation: dict[str, float] | None = None
    project: str | None = None


class Recalled(Struct, frozen=True):
    """`degraded` names what the answer had to do without, such as `meaning` when the embedder is down."""

    recall_id: str
    hits: tuple[Hit, ...]
    degraded: tuple[str, ...] = ()


class Recall(Request[Recalled], frozen=True, kw_only=True):
    """Rank memories and turns by meaning and by word. It does not gate: the best `k` come back however weak.

    Unless it is `passive`, the field learns a little from it. With `as_of` it is passive, and sees the space as the log
    had it then, less what has been forgotten or erased since. With `unasked`, it has only what may be told of without
    being asked for, with secrets masked. Without `hushed`, it leaves out what the user has said in a chat to forget.
    Asked from a `project`, it prefers its own to what has none, and has another project's only if the query names it.
    """

    service, patience = "recall", 60.0
    urgent = True

    query: str
    k: Annotated[int, Meta(ge=1, le=limits.HITS)] = 5
    passive: bool = False
    now: Time | None = None
    as_of: Time | None = None
    layer: Layer | None = None
    tags: Labels = ()
    exclude_tags: Labels = ()
    source: Label | None = None
    conversation_id: Label | None = None
    since: Time | None = None
    until: Time | None = None
    mood: Mood | None = None
    context: Surroundings | None = None
    explain: bool = False
    unasked: bool = False
    hushed: bool = True
    project: Project | None = None

    def __post_init__(self) -> None:
        if not self.query.strip():
            raise Invalid("`query` is empty")

    def needs_writer(self) -> bool:
        return not self.passive and self.as_of is None


class State(Struct, frozen=True):
    memories: int
    turns: int
    digest: str


class GetState(Request[State], frozen=True):
    """Count what the space holds and hash its lasting state, after pending work is done."""

    service, patience = "recall", 120.0


class OwnTerms(Request[tuple[int, ...]], frozen=True):
    """Those of the terms that occur in no memory or turn of the space but these."""

    service = "recall"

    ids: tuple[str, ...]
    terms: tuple[int, ...]


class Live(Request[tuple[str, ...]], frozen=True):
    """Those of the ids that are neither forgotten nor erased. Ingest answers it too.

    With `others`, so are ids that are no memory's or turn's, such as a reminder's, unless they have been erased.
    With `quoting`, which only recall can answer, they must also be fit to be told of unasked; with `outdated`, a
    memory that has been superseded still is.
    """

    service = "recall"

    ids: tuple[str, ...]
    others: bool = False
    quoting: bool = False
    outdated: bool = False


async def showable(ask: Callable[[Live], Awaitable[tuple[str, ...]]], ids: Iterable[str]) -> set[str]:
    """Those that recall's rule lets be shown unasked. A memory that has been superseded is old, and not hidden."""
    wanted = tuple(set(ids))
    return set(await ask(Live(wanted, others=True, quoting=True, outdated=True))) if wanted else set()


class MaySay(Request[tuple[bool, ...]], frozen=True):
    """For each text, whether it may be shown unasked: it repeats nothing that is hidden."""

    service = "recall"

    texts: tuple[str, ...]


class NoteParaphrases(Request[Done], frozen=True):
    """Reply once the turns that reword this forgotten memory or rejected proposal are hidden too, or cannot be yet."""

    service, patience = "recall", 5.0

    id: str

    def needs_writer(self) -> bool:
        return True


class Neighbour(Struct, frozen=True):
    """`together` counts the moments in which it stands with the words asked for, and `moments` all that hold it."""

    word: str
    together: int
    moments: int


class WordMap(Struct, frozen=True):
    items: tuple[Neighbour, ...]


class GetWordMap(Request[WordMap], frozen=True):
    """List the words that often occur with those of `q`."""

    service = "recall"

    q: Label
    limit: PageSize = 20
