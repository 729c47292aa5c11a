"""What DuckDB can be asked of memories, turns and their entries, and the labels by which they are looked up.

All three have the same code, which is the key of the first moment. Times are in microseconds.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.runtime.columns import Label, Stored
from orbitwell_common.text.tags import tag_keys
from orbitwell_common.text.terms import fold, term_ids
from orbitwell_recall.projection.entries import Entry
from orbitwell_recall.projection.times import micros

VERSION = 1
"""Raise this when a column or a label comes to hold something else, here or in `facts/rows.py`."""

FORGOTTEN, PINNED, PERSONA = "forgotten", "pinned", "persona"


def drawn_from(id: str) -> str:
    return f"from {id}"


def tagged(key: str) -> str:
    """With this tag, or with one below it."""
    return f"tag {key}"


class EntryColumns(Struct, kw_only=True):
    seq: int
    time: int
    turn: bool
    conversation: int
    project: str | None
    moments: int
    embedded: int
    findable: bool
    forgotten: bool
    whole_day: bool
    restored: int | None
    size: int
    """In terms."""
    words: list[int]
    """The terms of one moment after another, without repeats within a moment."""
    places: list[int]
    """The moment of each of them. It is empty if there is only one."""


def _entry_columns(entry: Entry) -> EntryColumns:
    moments = [entry.term_set(moment) for moment in range(len(entry.terms))]
    return EntryColumns(
        seq=entry.seq,
        time=entry.time,
        turn=bool(entry.conversation),
        conversation=entry.conversation,
        project=entry.project,
        moments=len(entry.moments),
        embedded=entry.embedded,
        findable=entry.findable,
        forgotten=entry.forgotten,
        whole_day=entry.whole_day,
        restored=micros(entry.restored) if entry.restored else None,
        size=entry.size,
        words=[term for terms in moments for term in terms],
        places=[place for place, terms in enumerate(moments) for _ in terms] if len(moments) > 1 else [],
    )


def _entry_labels(entry: Entry) -> Iterable[Label]:
    return [*entry.keys[1:], *[FORGOTTEN] * entry.forgotten]


class ItemColumns(Struct, kw_only=True):
    source: str | None
    folded: str
    """Its text, after a memory's title."""
    beside: str
    """What a search by words also reads, folded: a memory's tags, or the title of a turn's conversation."""
    words_beside: list[int]


class MemoryColumns(ItemColumns, kw_only=True):
    created: int
    updated: int
    expires: int | None
    kind: str
    ref: str | None
    progress: str | None
    tags: tuple[str, ...]
    tag_keys: list[str]
    domains: list[str]
    importance: int
    arousal: float
    pinned: bool
    protected: bool
    anchor: bool
    resolved: bool
    digested: bool
    favourite: bool


def _memory_columns(memory: Memory) -> MemoryColumns:
    tags = "\n".join(memory.tags)
    return MemoryColumns(
        source=memory.source,
        folded=fold(f"{memory.title}\n{memory.text}" if memory.title else memory.text),
        beside=fold(tags),
        words_beside=term_ids(tags) if tags else [],
        created=micros(memory.created),
        updated=micros(memory.updated),
        expires=micros(memory.expires_at) if memory.expires_at else None,
        kind=memory.kind,
        ref=memory.ref,
        progress=memory.progress,
        tags=memory.tags,
        tag_keys=list(tag_keys(memory.tags)),
        domains=list(map(fold, memory.domain)),
        importance=memory.importance,
        arousal=memory.arousal,
        pinned=memory.pinned,
        protected=memory.protected,
        anchor=memory.anchor,
        resolved=memory.resolved,
        digested=memory.digested,
        favourite=memory.favourite is not None,
    )


def _memory_labels(memory: Memory) -> Iterator[Label]:
    yield from map(drawn_from, memory.sources)
    yield from [PINNED] * memory.pinned + [PERSONA] * KINDS[memory.kind].persona
    for parts in (key.split("/") for key in (tag_keys(memory.tags) if memory.tags else ())):
        yield from (tagged("/".join(parts[:end])) for end in range(1, len(parts) + 1))


class TurnColumns(ItemColumns, kw_only=True):
    role: str
    speaker: str | None
    conversation_id: str
    session_id: str | None


def _turn_columns(turn: Turn) -> TurnColumns:
    return TurnColumns(
        source=turn.source,
        folded=fold(turn.text),
        beside=fold(turn.title or ""),
        words_beside=term_ids(turn.title or ""),
        role=turn.role,
        speaker=turn.speaker,
        conversation_id=turn.conversation_id,
        session_id=turn.session_id,
    )


ENTRIES = Stored(Entry, _entry_columns, _entry_labels)
MEMORIES = Stored(Memory, _memory_columns, _memory_labels)
TURNS = Stored(Turn, _turn_columns, lambda turn: map(drawn_from, turn.sources))
