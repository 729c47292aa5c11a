"""What the gate gets to see of a memory or turn, and the reads that need no ranking."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from orbitwell_common.messages.finding import Browse, Candidate, Excerpt, Find, Window
from orbitwell_common.patches import shared_fields
from orbitwell_common.records import Memory, Turn
from orbitwell_common.text.dates import Period
from orbitwell_common.text.sentences import is_question, sentences
from orbitwell_common.text.terms import fold, term_id, term_ids
from orbitwell_recall.entries import Item, layer_of
from orbitwell_recall.fading import dormant, may_surface
from orbitwell_recall.marks import marks_for_day
from orbitwell_recall.ranking import Ranked
from orbitwell_recall.shelf import Shelf, Withheld

_NEWEST = 20
_MAX_DAY = 5000


def excerpt(shelf: Shelf, item: Item, moment: int = 0) -> Excerpt:
    moments = shelf.entries[item.id].moments
    text = "…" * (moment > 0) + item.text[slice(*moments[moment])] + "…" * (moment < len(moments) - 1)
    comments = shelf.comments_on(item.id)
    return Excerpt(
        **shared_fields(replace(item, text=text), Excerpt),
        layer=layer_of(item),
        superseded=shelf.successor(item.id) is not None,
        comment=comments[-1].text if comments else None,
        comment_id=comments[-1].id if comments else None,
    )


def candidates(shelf: Shelf, ranked: Iterable[Ranked], now: datetime) -> tuple[Candidate, ...]:
    def candidate(hit: Ranked) -> Candidate:
        asleep = dormant(shelf, hit.item.id, now) and may_surface(shelf, hit.item.id, now)
        shown = replace(excerpt(shelf, hit.item, hit.moment), dormant=asleep)
        return Candidate(
            excerpt=shown, asked=hit.reading.asked, score=hit.parts, signals=hit.signals, outdated_by=hit.outdated_by
        )

    return tuple(map(candidate, ranked))


def may_be_quoted(item: Item, request: Find | None) -> bool:
    """A turn that only asks proves nothing, and would be the best match whenever its question is asked again."""
    if isinstance(item, Memory):
        return True
    only_asks = len(item.text) < 300 and all(is_question(fold(sentence)) for sentence in sentences(item.text))
    return not (request and _in_view(item, request)) and not only_asks


def stands(shelf: Shelf, item: Item) -> bool:
    """A turn that shows a forgotten, erased or superseded memory must not bring it back."""
    if isinstance(item, Memory):
        return True
    drawn = shelf.drawn_from(item.id)
    if item.id in shelf.tables[Withheld] or not all(shelf.live(id) and shelf.successor(id) is None for id in drawn):
        return False
    waiting: list[Item] = [item]
    seen = set[str]()
    while waiting:
        sources = set(each.sources) - seen if isinstance(each := waiting.pop(), Turn) else set()
        if not all(shelf.live(id) and shelf.successor(id) is None for id in sources):
            return False
        seen |= sources
        waiting += map(shelf.item, sources)
    return True


def _in_view(turn: Turn, request: Find | Browse) -> bool:
    return turn.conversation_id == request.exclude_conversation and turn.at >= (request.exclude_since or turn.at)


async def keys_within(shelf: Shelf, window: Window, *, told_later: bool) -> set[int]:
    keys = {key for id in shelf.timeline.between(window.start, window.end) for key in shelf.entries[id].keys}
    if told_later:
        day = Period(window.start.astimezone(shelf.settings.zone).date(), "day")
        keys.update(await shelf.text.search({term_id(mark): 1.0 for mark in marks_for_day(day)}, _MAX_DAY))
    return keys


async def browse(shelf: Shelf, request: Browse) -> tuple[Candidate, ...]:
    keys = await keys_within(shelf, request.within, told_later=request.told_later)
    entries = {shelf.owners[key].id: shelf.owners[key] for key in keys if key in shelf.owners}
    items = sorted(map(shelf.item, filter(shelf.shown, entries)), key=lambda item: (item.at, entries[item.id].seq))
    places = {item.id: place for place, item in enumerate(items)}
    words = set(term_ids(request.query))

    def merit(item: Item) -> tuple[bool, int]:
        terms = entries[item.id].term_set(0)
        return not words.isdisjoint(terms), places[item.id] if request.prefer == "latest" else len(terms)

    turns = [
        item
        for item in items
        if isinstance(item, Turn)
        and not _in_view(item, request)
        and request.role in (None, item.role)
        and stands(shelf, item)
    ]
    memories = [item for item in items if isinstance(item, Memory) and not item.expired(request.now)]
    chosen: list[Item] = [
        *sorted(turns[-_NEWEST:] if request.prefer == "latest" else turns, key=merit, reverse=True)[: request.turns],
        *sorted(memories, key=merit, reverse=True)[: request.memories],
    ]
    return tuple(
        Candidate(excerpt=excerpt(shelf, item), asked=request.query, score={}, signals={})
        for item in sorted(chosen, key=lambda item: places[item.id])
    )
