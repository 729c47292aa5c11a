"""How a memory or a turn stands in the indexes."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from orbitwell_common.ids import derived_id
from orbitwell_common.records import Memory, Span, Turn
from orbitwell_common.text.terms import term_ids
from orbitwell_recall.indexes.ports import Terms

Item = Memory | Turn


class Entry(Struct, frozen=True, kw_only=True):
    id: str
    key: int
    """The key of its first moment. The others count on from it."""
    seq: int
    moments: tuple[Span, ...]
    terms: tuple[bytes, ...]
    """For each moment, its term ids as little-endian int64."""
    embedded: int = 0
    forgotten: bool = False

    @property
    def keys(self) -> range:
        return range(self.key, self.key + len(self.moments))

    def terms_by_key(self) -> dict[int, Terms]:
        return {key: np.frombuffer(packed, "<i8") for key, packed in zip(self.keys, self.terms, strict=True)}


def first_key(space: str, id: str) -> int:
    return int(derived_id(space, id)[:16], 16) >> 2


@lru_cache(maxsize=1024)
def packed_terms(text: str) -> bytes:
    """Cached, so that a long text can be read in a thread before the fold asks for it."""
    return np.array(term_ids(text), "<i8").tobytes()


def moment_terms(item: Item, moments: tuple[Span, ...]) -> tuple[bytes, ...]:
    """A title counts towards every moment."""
    title = packed_terms(item.title) if isinstance(item, Memory) and item.title else b""
    return tuple(title + packed_terms(item.text[start:end]) for start, end in moments)
