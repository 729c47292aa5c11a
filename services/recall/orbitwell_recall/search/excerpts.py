"""What the gate gets to see of a memory or turn, and the reads that need no ranking."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.finding import Browse, Candidate, Excerpt, Find, Signals, Window
from orbitwell_common.text.dates import Period
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.sentences import is_question, sentences
from orbitwell_common.text.terms import fold, term_id, term_ids
from orbitwell_recall.field.fading import dormant, may_surface
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item, layer_of
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.concepts import marks_for_day
from orbitwell_recall.search.ranking import Ranked

_NEWEST = 20
_MAX_DAY = 5000


def excerpt(state: RecallState, item: Item, moment: int = 0) -> Excerpt:
    moments = state.entries[item.id].moments
    text = "…" * (moment > 0) + item.text[slice(*moments[moment])] + "…" * (moment < len(moments) - 1)
    comments = state.comments_on(item.id)
    return Excerpt(
        **shared_fields(replace(item, text=text), Excerpt),
        layer=layer_of(item),
        superseded=state.links.successor(item.id) is not None,
        comment=mask(comments[-1].text) if comments else None,
        comment_id=comments[-1].id if comments else None,
    )


def candidates(state: RecallState, ranked: Iterable[Ranked], now: datetime) -> tuple[Candidate, ...]:
    def candidate(hit: Ranked) -> Candidate:
        asleep = dormant(state, hit.item.id, now) and may_surface(state, hit.item.id, now)
        shown = replace(excerpt(state, hit.item, hit.moment), dormant=asleep)
        return Candidate(
            excerpt=shown,
            asked=hit.parsed.asked,
            score=hit.parts,
            signals=Signals(**hit.signals),
            outdated_by=hit.outdated_by,
        )

    return tuple(map(candidate, ranked))


def may_be_quoted(item: Item, request: Find | None) -> bool:
    """A turn that only asks proves nothing, and would be the best match whenever its question is asked again."""
    if isinstance(item, Memory):
        return True
    only_asks = len(item.text) < 300 and all(is_question(fold(sentence)) for sentence in sentences(item.text))
    return not (request and _in_view(item, request)) and not only_asks


def _in_view(turn: Turn, request: Find | Browse) -> bool:
    return turn.conversation_id == request.exclude_conversation and turn.at >= (request.exclude_since or turn.at)


async def keys_within(state: RecallState, window: Window, *, told_later: bool) -> set[int]:
    keys = {key for id in state.timeline.between(window.start, window.end) for key in state.entries[id].keys}
    if told_later:
        day = Period(window.start.astimezone(state.settings.zone).date(), "day")
        keys.update(await state.text.search({term_id(mark): 1.0 for mark in marks_for_day(day)}, _MAX_DAY))
    return keys


async def browse(state: RecallState, request: Browse) -> tuple[Candidate, ...]:
    visibility = await Visibility.of(state, request.exclude_tags)
    keys = await keys_within(state, request.within, told_later=request.told_later)
    entries = {state.owners[key].id: state.owners[key] for key in keys if key in state.owners}
    items = sorted(map(state.item, filter(state.shown, entries)), key=lambda item: (item.at, entries[item.id].seq))
    places = {item.id: place for place, item in enumerate(items)}
    words = set(term_ids(request.query))

    def merit(item: Item) -> tuple[bool, int]:
        terms = entries[item.id].term_set(0)
        return not words.isdisjoint(terms), places[item.id] if request.prefer == "latest" else len(terms)

    said = [item for item in items if isinstance(item, Turn) and request.role in (None, item.role)]
    turns: list[Item] = [turn for turn in said if not _in_view(turn, request)]
    memories: list[Item] = [item for item in items if isinstance(item, Memory) and not item.expired(request.now)]

    async def first(among: list[Item], most: int) -> list[Item]:
        by_id = {item.id: item for item in among}
        return [by_id[id] for id in await visibility.among(by_id, most, outdated=True)]

    if request.prefer == "latest":
        turns = await first(turns[::-1], _NEWEST)
    best = await first(sorted(turns, key=merit, reverse=True), request.turns)
    best += await first(sorted(memories, key=merit, reverse=True), request.memories)
    chosen = [item for item in best if state.live(item.id)]
    return tuple(
        Candidate(excerpt=excerpt(state, item), asked=request.query, score={}, signals=Signals())
        for item in sorted(chosen, key=lambda item: places[item.id])
    )
