"""Reading a shelf without ranking: one item, a filtered page, or the digest of it all."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from orbitwell_common.clock import read_end, read_time
from orbitwell_common.errors import NotFound
from orbitwell_common.messages.reads import ListMemories, MemoryPage, MemoryView, Recall, SearchTurns, TurnPage
from orbitwell_common.records import Memory, Turn
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tags import any_excluded, tag_keys
from orbitwell_common.text.terms import fold, term_ids
from orbitwell_recall import fading
from orbitwell_recall.entries import Entry, Item
from orbitwell_recall.shelf import Shelf
from orbitwell_recall.visibility import Visibility

T = TypeVar("T", Memory, Turn)
Test = Callable[[Item], bool]


def memory_view(shelf: Shelf, memory: Memory, now: datetime, *, reveal: bool) -> MemoryView:
    comments = shelf.comments_on(memory.id)
    uses, last_active = fading.activity(shelf, memory)
    survivor = shelf.links.survivor(memory.id)
    return MemoryView(
        **asdict(shelf.original(memory.id) if reveal else memory),
        mass=shelf.mass(memory.id),
        uses=uses,
        last_active=last_active,
        faded=fading.faded(shelf, memory.id, now),
        forgotten=not shelf.live(memory.id),
        merged_into=None if survivor == memory.id else survivor,
        superseded_by=shelf.links.successor(memory.id),
        relations=tuple(shelf.links.of(memory.id)),
        comments=tuple(comments if reveal else (replace(each, text=mask(each.text)) for each in comments)),
    )


def get_memory(shelf: Shelf, id: str, now: datetime) -> MemoryView:
    if (memory := shelf.memories.get(id)) is None:
        raise NotFound(f"This space has no memory {id!r}.")
    if not shelf.live(id):
        raise NotFound(f"The memory {id!r} is forgotten. Restore it to read it.")
    return memory_view(shelf, memory, now, reveal=True)


def get_turn(shelf: Shelf, id: str) -> Turn:
    if id not in shelf.turns or not isinstance(turn := shelf.original(id), Turn):
        raise NotFound(f"This space has no turn {id!r}.")
    return turn


async def list_memories(shelf: Shelf, request: ListMemories, now: datetime) -> MemoryPage:
    def state(memory: Memory) -> str:
        if not shelf.live(memory.id):
            return "forgotten"
        if shelf.links.survivor(memory.id) != memory.id:
            return "merged"
        if memory.expired(now):
            return "expired"
        return "faded" if request.state == "faded" and fading.faded(shelf, memory.id, now) else "live"

    tests = [
        *_equal(request, "source", "kind", "ref", "pinned", "anchor", "progress"),
        *_period(shelf, request),
        *_tagged(request.tag),
        *_worded(shelf, request.q),
    ]
    excluded = tag_keys(request.exclude_tags)
    found = [
        memory
        for memory in shelf.memories
        if state(memory) == request.state
        and not has_excluded(memory, excluded)
        and request.favourite in (None, memory.favourite is not None)
        and (request.domain is None or fold(request.domain) in map(fold, memory.domain))
        and all(test(memory) for test in tests)
    ]
    found.sort(key=lambda memory: (memory.at, shelf.entries[memory.id].seq), reverse=True)
    found = await _shown(shelf, found) if request.unasked else found
    page, following = _page(found, request.offset, request.limit)
    views = (memory_view(shelf, memory, now, reveal=request.reveal) for memory in page)
    return MemoryPage(tuple(views), len(found), following)


async def search_turns(shelf: Shelf, request: SearchTurns) -> TurnPage:
    tests = [
        *_equal(request, "role", "speaker", "conversation_id", "session_id", "source"),
        *_period(shelf, request),
        *_worded(shelf, request.q),
    ]
    if literal := fold(request.containing or ""):
        tests.append(lambda turn: literal in fold(turn.text))
    found = [turn for turn in shelf.turns if all(test(turn) for test in tests)]
    found.sort(key=lambda turn: (turn.at, shelf.entries[turn.id].seq), reverse=request.order == "newest")
    found = await _shown(shelf, found) if request.unasked else found
    page, following = _page(found, request.offset, request.limit)
    return TurnPage(tuple(page), len(found), following)


async def _shown(shelf: Shelf, items: list[T]) -> list[T]:
    shown = set(await (await Visibility.of(shelf)).among(item.id for item in items))
    return [item for item in items if item.id in shown and item.id in shelf.entries]


def recall_tests(shelf: Shelf, request: Recall) -> list[Test]:
    """What narrows a recall down, beyond the excluded tags."""
    tests = [*_equal(request, "source", "conversation_id"), *_period(shelf, request), *_tagged(request.tags)]
    if request.layer:
        tests.append(lambda item: isinstance(item, Memory) == (request.layer == "memory"))
    return tests


def tags_of(item: Item) -> frozenset[str]:
    return tag_keys(item.tags if isinstance(item, Memory) else ())


def has_excluded(item: Item, excluded: frozenset[str]) -> bool:
    return isinstance(item, Memory) and any_excluded(item.tags, excluded)


def _equal(request: object, *names: str) -> Iterable[Test]:
    def same(name: str, value: object) -> Test:
        return lambda item: getattr(item, name, None) == value

    return [same(name, getattr(request, name)) for name in names if getattr(request, name) is not None]


def _period(shelf: Shelf, request: ListMemories | SearchTurns | Recall) -> Iterable[Test]:
    if request.since is not None:
        since = read_time(request.since, shelf.settings.zone, "since")
        yield lambda item: item.at >= since
    if request.until is not None:
        until = read_end(request.until, shelf.settings.zone, "until")
        yield lambda item: item.at <= until


def _tagged(tags: Sequence[str]) -> Iterable[Test]:
    if wanted := tag_keys(tags):
        yield lambda item: wanted <= tags_of(item)


def _worded(shelf: Shelf, words: str | None) -> Iterable[Test]:
    """All the terms; or, when there are none because all the words are common, the text as it was typed."""
    if not words or not words.strip():
        return
    wanted = [np.array(term, "<i8").tobytes() for term in set(term_ids(words))]
    literal = fold(words.strip())

    def holds_all(entry: Entry) -> bool:
        return all(any(term in packed for packed in entry.terms) for term in wanted)

    yield lambda item: holds_all(shelf.entries[item.id]) if wanted else literal in fold(item.text)


def _page(found: list[T], offset: int, limit: int) -> tuple[list[T], int | None]:
    return found[offset : offset + limit], offset + limit if offset + limit < len(found) else None


def lasting_state(shelf: Shelf) -> list[object]:
    """Everything that a replay must bring back. Places in the log are left out: another log may number them anew."""
    return [
        shelf.settings,
        shelf.memories.in_order(),
        shelf.turns.in_order(),
        shelf.unmasked.in_order(),
        [each.id for each in shelf.hidden.discarded.in_order() if each.id in shelf.turns],
        shelf.relations.in_order(),
        shelf.comments.in_order(),
        [(each.id, each.moments, each.embedded, each.forgotten, each.restored) for each in shelf.entries.in_order()],
        shelf.learned.field.bodies.in_order(),
        shelf.learned.field.ties.in_order(),
    ]


def digest(state: list[object]) -> str:
    return hashlib.sha256(msgspec.json.encode(state)).hexdigest()
