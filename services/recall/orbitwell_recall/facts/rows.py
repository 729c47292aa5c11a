"""The rows that hold a space's facts, all of which stay in DuckDB until they are needed."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from zlib import crc32

import numpy as np
from msgspec import Struct

from orbitwell_common.domain.facts import OTHER_PEOPLE, Change, Fact, Frame
from orbitwell_common.events.facts import FactWorded
from orbitwell_common.runtime.columns import Stored
from orbitwell_recall.projection.columns import drawn_from
from orbitwell_recall.projection.times import micros

WHO = ("name", "residence", "job", "studies", "age")
"""The attributes that say who the user is."""
ANYWHERE, UNFINISHED, CHANGES, FAMILY = "for any project", "unfinished work", "changes", "of the family"
STANDING, DETAILS, WORK = "standing", "details", "work "

SHARE = np.dtype([("name", "<u4"), ("share", "<f4")])

_SORTS = (
    "danger",
    "instruction",
    "circumstance",
    "constraint",
    "preference",
    "conditional",
    "rule",
    "cause",
    "unfinished",
    "detail",
)


class Reading(Struct, frozen=True):
    """What was found in one memory or turn."""

    id: str
    checksum: int
    facts: tuple[Fact, ...]
    changes: tuple[Change, ...]
    frame: Frame
    plain: int
    vectors: bytes


class Worded(Struct, frozen=True):
    id: str
    event: FactWorded


class Held(Struct, frozen=True):
    """One fact of a reading, with the situations that a wording has given it, and the time and place of its source."""

    id: str
    fact: Fact
    source: str
    at: datetime
    seq: int
    vector: bytes


def group_of(fact: Fact) -> int:
    """The lower, the more it matters whatever is asked."""
    circle = 0 if fact.attribute in WHO and fact.whose == "user" else 1 if fact.topic in OTHER_PEOPLE else 2
    return 3 * _SORTS.index(fact.sort) + circle * (fact.sort == "circumstance")


def home_of(fact: Fact) -> str:
    """The name of the table that it is compared in."""
    return WORK + (fact.project or "") if fact.areas else DETAILS if fact.sort == "detail" else STANDING


def shares_of(fact: Fact) -> Mapping[str, float]:
    return fact.areas | fact.choices or fact.situations


def name_code(name: str) -> int:
    return crc32(name.encode())


def changing(id: str) -> str:
    return f"changes {id}"


class HeldColumns(Struct, kw_only=True):
    home: str
    stands: bool
    rank: int
    time: int
    seq: int
    start: int
    vector: bytes
    shares: bytes
    """As `SHARE`, which does not depend on the order of the heads' labels."""


def _held_columns(held: Held) -> HeldColumns:
    fact = held.fact
    return HeldColumns(
        home=home_of(fact),
        stands=fact.sort != "detail" or fact.asked,
        rank=group_of(fact),
        time=micros(held.at),
        seq=held.seq,
        start=fact.span[0],
        vector=held.vector,
        shares=np.array([(name_code(name), share) for name, share in shares_of(fact).items()], SHARE).tobytes(),
    )


def _held_labels(held: Held) -> Iterator[str]:
    fact = held.fact
    yield from () if fact.areas else filter(None, (fact.sort, fact.attribute))
    yield from [ANYWHERE] * fact.anywhere + [UNFINISHED] * (fact.sort == "unfinished")
    yield from [FAMILY] * (fact.whose == "family")


def _change_labels(changes: tuple[Change, ...]) -> list[str]:
    return [CHANGES, *(changing(change.older) for change in changes)] if changes else []


READINGS = Stored(Reading, labels=lambda reading: _change_labels(reading.changes))
WORDINGS = Stored(Worded, labels=lambda row: [*_change_labels(row.event.changes), *map(drawn_from, row.event.sources)])
HELD = Stored(Held, _held_columns, _held_labels)
