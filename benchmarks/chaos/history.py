"""What the clients were told, and what the cluster holds afterwards."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from orbitwell_common.events import Envelope


@dataclass
class Written:
    """An acknowledged memory or turn. Its text is unique, and names its space."""

    space: str
    id: str
    text: str
    fate: Literal["turn", "kept", "forgotten", "erased"] = "kept"


@dataclass
class History:
    written: list[Written] = field(default_factory=list)
    feedback: list[tuple[str, str]] = field(default_factory=list)
    """The space and the query of each acknowledged feedback. No query is used twice."""
    seen: set[tuple[str, str]] = field(default_factory=set)
    """Each text that a read returned, after the space that was asked."""
    surprises: list[str] = field(default_factory=list)
    """Replies that no fault excuses."""
    replies: Counter[str] = field(default_factory=Counter)


@dataclass
class Evidence:
    held: list[Written]
    """What the projections list."""
    unfound: list[Written]
    """Those of a sample that an index lacks."""
    log: list[Envelope]
    digests: dict[str, set[str]]
    """For each space, what its replicas say."""
    replayed: dict[str, str]
    copies: set[tuple[int, int]]
    """The last place and the number of events in each broker's copy of the log."""


def mark(space: str) -> str:
    return f"In {space},"
