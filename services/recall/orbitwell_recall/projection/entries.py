"""How a memory or a turn stands in the indexes."""

from bisect import bisect_right
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Layer, Memory, Span, Turn
from orbitwell_common.gist.keywords import names_and_things
from orbitwell_common.runtime.columns import label_code, row_code
from orbitwell_common.text.moments import split_moments
from orbitwell_common.text.terms import fold, term_id, terms
from orbitwell_recall.indexes.ports import Terms
from orbitwell_recall.search.concepts import marks

Item = Memory | Turn
WorkTag = Literal["everywhere", "unfinished", "cause", "rule"]


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    key: int
    """The key of its first moment. The others count on from it."""
    seq: int
    moments: tuple[Span, ...]
    terms: tuple[bytes, ...]
    """For each moment, its term ids as little-endian int64."""
    time: int = 0
    """Its item's, in microseconds."""
    conversation: int = 0
    """A turn's, as `conversation_code` has it."""
    project: str | None = None
    evidence: bool = True
    """It is of a kind that may answer a query."""
    embedded: int = 0
    read: bool = False
    """Its standing facts have been looked for."""
    forgotten: bool = False
    restored: datetime | None = None
    whole_day: bool = False
    """Its time is a date alone, which stays the same in any zone."""
    opens: bool = False
    """It is the first turn of its conversation."""

    @property
    def keys(self) -> range:
        return range(self.key, self.key + len(self.moments))

    @property
    def findable(self) -> bool:
        return self.evidence and not self.forgotten

    @property
    def size(self) -> int:
        """In terms."""
        return sum(map(len, self.terms)) // 8

    def key_at(self, place: int) -> int:
        return self.key + self.moment_at(place)

    def moment_at(self, place: int) -> int:
        """The one that holds this character of the text."""
        return max(bisect_right(self.moments, place, key=lambda span: span[0]) - 1, 0)

    def term_set(self, moment: int | None = None) -> set[int]:
        """Of one moment, or of them all."""
        return set(memoryview(b"".join(self.terms) if moment is None else self.terms[moment]).cast("q"))

    def terms_by_key(self) -> dict[int, Terms]:
        return {key: np.frombuffer(packed, "<i8") for key, packed in zip(self.keys, self.terms, strict=True)}


def layer_of(item: Item) -> Layer:
    return "memory" if isinstance(item, Memory) else "turn"


def may_hold_facts(item: Item) -> bool:
    """What is to be done, or only guessed, does not stay true. In a project, what an agent finds out does."""
    if isinstance(item, Memory):
        return KINDS[item.kind].evidence and not KINDS[item.kind].lifetime
    return item.role == "user" or bool(item.project)


def work_tag(item: Item) -> WorkTag | None:
    """The tag by which a memory says what it is to a project, or to all of them."""
    tags = item.tags if isinstance(item, Memory) else ()
    return next((tag for tag in get_args(WorkTag) if tag in tags), None)


def first_key(space: str, id: str) -> int:
    """It is the code of the item's rows, so that a key leads to them without a look-up."""
    return row_code(space, id)


def conversation_code(name: str) -> int:
    return label_code(name) or 1


@lru_cache(maxsize=1024)
def packed_terms(text: str, day: date) -> bytes:
    """Cached, so that a long text can be read in a thread before the fold asks for it."""
    return np.array([term_id(term) for term in (*terms(text), *marks(fold(text), day))], "<i8").tobytes()


def moment_terms(item: Item, moments: tuple[Span, ...], zone: ZoneInfo, *, opens: bool = False) -> tuple[bytes, ...]:
    """A title counts towards every moment. A conversation's counts only for the turn that `opens` it."""
    day = item.at.astimezone(zone).date()
    title = packed_terms(item.title, day) if item.title and (opens or isinstance(item, Memory)) else b""
    return tuple(title + packed_terms(item.text[start:end], day) for start, end in moments)


def key_terms(text: str) -> set[int]:
    """Those of its names, numbers and things. One Chinese character is too common to count."""
    words = (word for start, end in split_moments(text[:8000]) for word in names_and_things(text[start:end]))
    return {term_id(term) for word in words for term in terms(word) if len(term) > 1}
