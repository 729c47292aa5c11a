"""Reading a space without ranking: one item, or a filtered page."""

from datetime import datetime

import numpy as np
from msgspec.structs import asdict, replace

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.base import Paged
from orbitwell_common.messages.reads import ListMemories, MemoryPage, MemoryView, Recall, SearchTurns, TurnPage
from orbitwell_common.runtime.stored import Codes
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tags import any_excluded, tag_keys
from orbitwell_common.text.terms import fold
from orbitwell_recall.field import fading
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.views.filters import NEWEST, Selection
from orbitwell_recall.views.idleness import idleness
from orbitwell_recall.views.word_search import has_words

_JUDGED_AT_ONCE = 2000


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
    selection = await matching_memories(state, request, now)
    _with_words(selection, request.q)
    [codes] = await selection.columns("code", NEWEST)
    return await memory_page(state, codes, request, now)


async def memory_page(state: RecallState, codes: Codes, request: ListMemories, now: datetime) -> MemoryPage:
    await state.fetch(page := _page(codes, request))
    views = (memory_view(state, memory, now, reveal=request.reveal) for memory in state.memories.at(page))
    return MemoryPage(tuple(views), len(codes), _next_offset(len(codes), request))


async def matching_memories(state: RecallState, request: ListMemories, now: datetime) -> Selection:
    """By all but its words."""
    selection = _narrowed(Selection(state, "memory"), request)
    selection.equal(request, "kind", "ref", "pinned", "anchor", "progress", "favourite")
    selection.tagged(request.tag)
    if request.ids:
        selection.where(selection.named(request.ids))
    if request.domain is not None:
        selection.where(f"list_contains(domains, {selection.value(fold(request.domain))})")
    for key in tag_keys(request.exclude_tags):
        below = f"starts_with(key || '/', {selection.value(key + '/')})"
        selection.where(f"len(list_filter(tag_keys, lambda key: {below})) = 0")
    merged = selection.named(state.links.merged())
    match request.state:
        case "forgotten":
            selection.where("forgotten")
        case "merged":
            selection.where(f"NOT forgotten AND {merged}")
        case "expired":
            selection.where(f"NOT forgotten AND NOT {merged} AND {selection.expired(now)}")
        case "live":
            selection.in_force(now)
        case "faded":
            selection.in_force(now)
            selection.where(idleness(selection, now).faded)
    if request.unasked:
        selection.leave_out(await (await Visibility.of(state)).hidden_memories())
    return selection


async def search_turns(state: RecallState, request: SearchTurns) -> TurnPage:
    selection = _narrowed(Selection(state, "turn"), request)
    selection.equal(request, "role", "speaker", "conversation_id", "session_id")
    _with_words(selection, request.q)
    if literal := fold(request.containing or ""):
        selection.where(f"contains(folded, {selection.value(literal)})")
    [codes] = await selection.columns("code", NEWEST if request.order == "newest" else "time, seq")
    codes = await _shown(state, codes) if request.unasked else codes
    if request.around:
        place = next(iter(np.flatnonzero(codes == state.turns.code(request.around)).tolist()), request.offset)
        request = replace(request, offset=place - place % request.limit)
    turns = await state.turns.fetch(_page(codes, request))
    return TurnPage(tuple(turns), len(codes), _next_offset(len(codes), request), request.offset)


def _narrowed(selection: Selection, request: ListMemories | SearchTurns) -> Selection:
    selection.equal(request, "source")
    selection.within(request.since, request.until)
    if request.project:
        selection.in_scope(Scope.of(selection.state, request.project))
    return selection


def _with_words(selection: Selection, typed: str | None) -> None:
    if typed and typed.strip():
        selection.where(has_words(typed, selection.value))


async def _shown(state: RecallState, codes: Codes) -> Codes:
    """Whether a turn may be shown depends on what it and the turns before it say, so each has to be read."""
    visibility, shown = await Visibility.of(state), list[str]()
    for start in range(0, len(codes), _JUDGED_AT_ONCE):
        await state.fetch(some := codes[start : start + _JUDGED_AT_ONCE].tolist())
        shown += await visibility.among([turn.id for turn in state.turns.at(some)])
    return np.fromiter(map(state.turns.code, shown), np.int64)


async def keys_for(state: RecallState, request: Recall) -> Keys | None:
    """What a recall is narrowed down to, beyond the excluded tags, if it is."""
    tagged, in_a_conversation = bool(tag_keys(request.tags)), request.conversation_id is not None
    if not tagged and not in_a_conversation and {request.source, request.since, request.until, request.layer} == {None}:
        return None
    memories, turns, found = Selection(state, "memory"), Selection(state, "turn"), [np.empty((2, 0), np.int64)]
    memories.tagged(request.tags)
    turns.equal(request, "conversation_id")
    for selection, barred in (
        (memories, in_a_conversation or request.layer == "turn"),
        (turns, tagged or request.layer == "memory"),
    ):
        selection.equal(request, "source")
        selection.within(request.since, request.until)
        found += [] if barred else [np.array(await selection.columns("code, moments"))]
    return Keys.of_moments(*np.concatenate(found, axis=1))


def tags_of(item: Item) -> frozenset[str]:
    return tag_keys(item.tags if isinstance(item, Memory) else ())


def has_excluded(item: Item, excluded: frozenset[str]) -> bool:
    return isinstance(item, Memory) and any_excluded(item.tags, excluded)


def _page(codes: Codes, request: Paged) -> list[int]:
    return list(codes[request.offset : request.offset + request.limit].tolist())


def _next_offset(total: int, request: Paged) -> int | None:
    return end if (end := request.offset + request.limit) < total else None
