"""What recall works out about a whole space, for continuity."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import date, datetime
from itertools import compress
from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

from orbitwell_common.domain.kinds import KindName
from orbitwell_common.domain.projects import Project
from orbitwell_common.messages.base import Request, Time

T = TypeVar("T")

Section = Literal["timeline", "knowledge", "development", "values", "procedures", "seen", "people"]


class FlashEntry(Struct, frozen=True):
    """`band` is its stretch of time, in the timeline."""

    id: str
    section: Section
    band: str | None
    keywords: str


class Flash(Struct, frozen=True):
    """`left_out` counts the memories that had no room."""

    text: str
    entries: tuple[FlashEntry, ...]
    left_out: int


class GetFlash(Request[Flash], frozen=True, kw_only=True):
    """Read the index of keywords, to learn what there is to ask for. It is never evidence.

    It covers one `project`, or else what has none.
    """

    service = "recall"

    max_tokens: Annotated[int, Meta(ge=40, le=50_000)] = 4500
    since: Time | None = None
    until: Time | None = None
    project: Project | None = None
    now: Time | None = None


class Snippet(Struct, frozen=True, kw_only=True):
    """The start of a memory, or one sentence of a turn; `who` said the latter."""

    id: str
    text: str
    at: datetime
    title: str | None = None
    kind: KindName | None = None
    who: str | None = None
    note: str | None = None
    facts: tuple[str, ...] = ()
    """The standing facts that it quotes, and any newer one that may have changed them."""
    doubted: bool = False
    """It comes after such a newer one."""
    of_another: bool = False
    """It seems to be about neither the user nor their family."""


class Day(Struct, frozen=True):
    date: date
    turns: int
    topics: tuple[str, ...]
    highlights: tuple[Snippet, ...]
    sources: tuple[str, ...]
    """The turns that its topics and highlights come from."""


class Briefing(Struct, frozen=True, kw_only=True):
    """Each list has the best first."""

    self_anchor: Snippet | None
    anchors: tuple[Snippet, ...]
    about_the_user: tuple[Snippet, ...]
    about_the_agent: tuple[Snippet, ...]
    convictions: tuple[Snippet, ...]
    work: tuple[Snippet, ...]
    favourites: tuple[Snippet, ...]
    to_rehearse: tuple[Snippet, ...]
    primed: tuple[Snippet, ...]
    days: tuple[Day, ...]
    """The latest three on which anything was said."""
    first_turn: datetime | None
    days_talked: int
    longer: tuple[str, ...] = ()
    """Those of `about_the_user`, `convictions` and `work` of which there is more than is listed."""


class Brief(Request[Briefing], frozen=True):
    """A job may `wait` for the facts in all that has been written. Someone who is kept waiting may not."""

    service = "recall"

    now: datetime
    wait: bool = False


class RecentDays(Request[tuple[Day, ...]], frozen=True):
    service = "recall"

    now: datetime
    exclude_conversation: str | None = None
    project: str | None = None


class Retelling(Struct, frozen=True):
    """A text that was derived from these memories and turns, and tells these standing facts."""

    text: str
    sources: tuple[str, ...]
    facts: tuple[str, ...] = ()


class StillTrue(Request[tuple[bool, ...]], frozen=True):
    """For each, whether it rests on no role-play or hypothetical, and on no fact that has ended or been dismissed."""

    service = "recall"

    retellings: tuple[Retelling, ...]


async def still_true(
    ask: Callable[[StillTrue], Awaitable[tuple[bool, ...]]], items: Sequence[T], told: Callable[[T], Retelling]
) -> list[T]:
    return list(compress(items, await ask(StillTrue(tuple(map(told, items)))))) if items else []


class Stated(Struct, frozen=True):
    """A fact in a turn, and the memories whose facts it ends or may end."""

    quote: Snippet
    certainty: float
    ends: tuple[str, ...]
    may_end: tuple[str, ...]
    danger: bool = False
    """Neglecting it could hurt."""


class ListStated(Request[tuple[Stated, ...]], frozen=True):
    """The facts in these turns that hold. It waits for the turns to be read, and is refused if most cannot be yet."""

    service, patience = "recall", 120.0

    turns: tuple[str, ...]


class WeighDangers(Request[tuple[float, ...]], frozen=True):
    """For each sentence, how likely it is by its words alone to tell of a danger, such as an allergy."""

    service = "recall"

    texts: tuple[str, ...]


class Likeness(Struct, frozen=True, kw_only=True):
    id: str
    text: str
    at: datetime
    cosine: float
    overlap: float
    coverage: float
    """The share of the new text's words that it meets, by synonyms too."""
    forgotten: bool = False
    """It is forgotten, rejected or corrected. Then it is listed only because it says much the same, and has no text."""


class Alike(Request[tuple[tuple[Likeness, ...], ...]], frozen=True):
    """For each text, the few memories of this project, or of none, that are most like it. Nothing is logged."""

    service, patience = "recall", 120.0

    texts: tuple[str, ...]
    project: str | None = None


class Compare(Request[tuple[float, ...]], frozen=True):
    """The cosine of each text to the query; zero if the embedder is down."""

    service = "recall"

    query: str
    texts: tuple[str, ...]
