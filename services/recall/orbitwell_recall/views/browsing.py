"""Reading a space without ranking: one item, a filtered page, or the digest of it all."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.base import Paged, page_of
from orbitwell_common.messages.reads import ListMemories, MemoryPage, MemoryView, Recall, SearchTurns, TurnPage
from orbitwell_common.runtime.tables import Table
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tags import any_excluded, tag_keys
from orbitwell_common.text.terms import fold
from orbitwell_recall.field import fading
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.views.word_search import with_words

T = TypeVar("T", Memory, Turn)
Test = Callable[[Item], bool]


def memory_view(state: RecallState, memory: Memory, now: datetime, *, reveal: bool) -> MemoryView:
    comments = state.comments_on(memory.id)
    uses, last_active = fading.activity(state, memory)
    survivor = state.links.survivor(memory.id)
    return MemoryView(
        **asdict(state.original(memory.id) if reveal else memory),
        mass=state.mass(memory.id),
        uses=uses,
        last_active=last_active,
        faded=fading.faded(state, memory.id, now),
        forgotten=not state.live(memory.id),
        merged_into=None if survivor == memory.id else survivor,
        superseded_by=state.links.successor(memory.id),
        relations=tuple(state.links.of(memory.id)),
        comments=tuple(comments if reveal else (replace(each, text=mask(each.text)) for each in comments)),
    )


def get_memory(state: RecallState, id: str, now: datetime) -> MemoryView:
    if (memory := state.memories.get(id)) is None:
        raise NotFound(f"This space has no memory {id!r}.")
    if not state.live(id):
        raise NotFound(f"The memory {id!r} is forgotten. Restore it to read it.")
    return memory_view(state, memory, now, reveal=True)


def get_turn(state: RecallState, id: str) -> Turn:
    if id not in state.turns or not isinstance(turn := state.original(id), Turn):
        raise NotFound(f"This space has no turn {id!r}.")
    return turn


async def list_memories(state: RecallState, request: ListMemories, now: datetime) -> MemoryPage:
    found = await matching_memories(state, request, now)
    return memory_page(state, found, len(found), request, now)


def memory_page(
    state: RecallState, found: list[Memory], total: int, request: ListMemories, now: datetime
) -> MemoryPage:
    views = (memory_view(state, memory, now, reveal=request.reveal) for memory in page_of(found, request))
    return MemoryPage(tuple(views), total, _next_offset(total, request))


def state_of(state: RecallState, memory: Memory, now: datetime) -> str:
    """The faded are among the live."""
    if not state.live(memory.id):
        return "forgotten"
    if state.links.survivor(memory.id) != memory.id:
        return "merged"
    return "expired" if memory.expired(now) else "live"


async def matching_memories(state: RecallState, request: ListMemories, now: datetime) -> list[Memory]:
    """Newest first."""
    tests = [
        *_equal(request, "source", "kind", "ref", "pinned", "anchor", "progress"),
        *_period(state, request),
        *_tagged(request.tag),
    ]
    if request.ids:
        ids = set(request.ids)
        tests.insert(0, lambda memory: memory.id in ids)
    excluded, faded = tag_keys(request.exclude_tags), request.state == "faded"
    found = [
        memory
        for memory in _narrowed(state, _of_the_project(state, state.memories, request.project), tests, request.q)
        if state_of(state, memory, now) == ("live" if faded else request.state)
        and (not faded or fading.faded(state, memory.id, now))
        and not has_excluded(memory, excluded)
        and request.favourite in (None, memory.favourite is not None)
        and (request.domain is None or fold(request.domain) in map(fold, memory.domain))
    ]
    found.sort(key=lambda memory: (memory.at, state.entries[memory.id].seq), reverse=True)
    return await _shown(state, found) if request.unasked else found


async def search_turns(state: RecallState, request: SearchTurns) -> TurnPage:
    tests = [*_equal(request, "role", "speaker", "conversation_id", "session_id", "source"), *_period(state, request)]
    found = _narrowed(state, _of_the_project(state, state.turns, request.project), tests, request.q)
    if literal := fold(request.containing or ""):
        found = [turn for turn in found if literal in fold(turn.text)]
    found.sort(key=lambda turn: (turn.at, state.entries[turn.id].seq), reverse=request.order == "newest")
    found = await _shown(state, found) if request.unasked else found
    if request.around:
        place = next((place for place, turn in enumerate(found) if turn.id == request.around), request.offset)
        request = replace(request, offset=place - place % request.limit)
    return TurnPage(page_of(found, request), len(found), _next_offset(len(found), request), request.offset)


def _narrowed(state: RecallState, items: Iterable[T], tests: Iterable[Test], words: str | None) -> list[T]:
    for test in tests:
        items = filter(test, items)
    return with_words(items, words, state.entries, labels_of) if words and words.strip() else list(items)


def labels_of(item: Item) -> Iterable[str]:
    """What a search by words reads besides its own words: a memory's tags, or the title of a turn's conversation."""
    return item.tags if isinstance(item, Memory) else filter(None, [item.title])


def _of_the_project(state: RecallState, table: Table[T], project: str | None) -> Iterable[T]:
    return filter(None, map(table.get, state.projects.ids_of(state.projects.labels(project)))) if project else table


async def _shown(state: RecallState, items: list[T]) -> list[T]:
    shown = set(await (await Visibility.of(state)).among(item.id for item in items))
    return [item for item in items if item.id in shown and item.id in state.entries]


def recall_tests(state: RecallState, request: Recall) -> list[Test]:
    """What narrows a recall down, beyond the excluded tags."""
    tests = [*_equal(request, "source", "conversation_id"), *_period(state, request), *_tagged(request.tags)]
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


def _period(state: RecallState, request: ListMemories | SearchTurns | Recall) -> Iterable[Test]:
    if request.since is not None:
        since = read_time(request.since, state.settings.zone, "since")
        yield lambda item: item.at >= since
    if request.until is not None:
        until = read_end(request.until, state.settings.zone, "until")
        yield lambda item: item.at <= until


def _tagged(tags: Sequence[str]) -> Iterable[Test]:
    if wanted := tag_keys(tags):
        yield lambda item: wanted <= tags_of(item)


def _next_offset(total: int, request: Paged) -> int | None:
    return end if (end := request.offset + request.limit) < total else None


def lasting_state(state: RecallState) -> list[object]:
    """Everything that a replay must bring back. Places in the log are left out: another log may number them anew."""
    return [
        state.settings,
        state.memories.in_order(),
        state.turns.in_order(),
        state.unmasked.in_order(),
        [each.id for each in state.hidden.discarded.in_order() if each.id in state.turns],
        state.relations.in_order(),
        state.comments.in_order(),
        state.projects.all(),
        [(each.id, each.moments, each.embedded, each.forgotten, each.restored) for each in state.entries.in_order()],
        state.learned.field.bodies.in_order(),
        state.learned.field.ties.in_order(),
    ]


def digest(state: list[object]) -> str:
    return hashlib.sha256(msgspec.json.encode(state)).hexdigest()
