"""Standing facts: what the user said that stays true and should shape later answers."""

from typing import Literal

from msgspec import Struct

from orbitwell_common.domain.records import Span

Sort = Literal[
    "danger",
    "constraint",
    "preference",
    "instruction",
    "conditional",
    "circumstance",
    "rule",
    "cause",
    "unfinished",
    "detail",
]
"""A `danger` is a constraint whose neglect could hurt, and a `conditional` an instruction for one subject. A `cause` is
why something in a project failed. A `detail`, such as a deadline, does not stand: it is followed only so that a change
to it is noticed."""

Frame = Literal["real", "play", "supposed", "quoted"]
"""How a turn is meant: as itself, within a role-play, as a hypothetical, or to pass on somebody else's words."""

Ruling = Literal["pinned", "unpinned", "ended", "dismissed", "current"]
"""What the user can say of a fact. `current` undoes an end, a dismissal and the changes that were found."""

Whose = Literal["user", "family", "other"]
"""Whom a fact is about. The `family` is a partner, child, parent, sibling or pet, and is called that in the fact."""

ORDERS = frozenset({"conditional", "rule"})
"""The sorts that say how to go about one kind of request."""

OTHER_PEOPLE = frozenset({"partner", "child", "relative", "friend", "pet"})
"""The topics of facts that are about someone else than the user."""


class Fact(Struct, frozen=True, kw_only=True):
    """A labelled part of a memory or turn. It holds no text, and its spans are in the text with its secrets masked."""

    id: str
    span: Span
    quote: Span
    """What is shown: its sentence, and before a "she" or an "it" the sentence that says who."""
    sort: Sort
    certainty: float
    condition: Span | None = None
    """When an instruction applies. If there is one, the fact's vector is of this part."""
    topic: str | None = None
    whose: Whose = "user"
    """As its own words tell. Other facts may show that a name is the user's, or their child's."""
    attribute: str | None = None
    """What it gives of the user, if that is something of which a person has one at a time, such as a home."""
    situations: dict[str, float] = {}
    """Those in which it matters, with their shares."""
    news: float = 0.0
    """How likely it is to tell of a change."""
    aside: float = 0.0
    """How likely it is to add a second thing, or to be about the past or a wish."""
    asked: bool = False
    """The user said to remember it."""
    project: str | None = None
    """That of its source, unless it was said to hold in all projects."""
    anywhere: bool = False
    """It has no project and says how the user works, so every project is told of it."""
    areas: dict[str, float] = {}
    """Only a fact about a project's work has these, in place of situations."""
    choices: dict[str, float] = {}
    """What it may choose, of the things that a project usually has one of, such as a package manager."""


class Change(Struct, frozen=True):
    """A newer fact ends an older one. If that is not `sure`, both are shown."""

    older: str
    newer: str
    sure: bool
    chance: float = 0.5
