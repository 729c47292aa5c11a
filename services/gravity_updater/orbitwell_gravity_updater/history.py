"""The history of one memory or turn, read from the log."""

from msgspec.structs import replace

from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.patches import given
from orbitwell_common.events import Event
from orbitwell_common.events import memories as events
from orbitwell_common.events.field import FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.events.recalls import Query, RecallPerformed
from orbitwell_common.folds.places import SPACE, Places
from orbitwell_common.log.port import Log
from orbitwell_common.log.reading import facts_at
from orbitwell_common.messages.field import Happening, History, Why

TOLD = (
    events.MemoryRemembered,
    events.TurnRecorded,
    events.MemoryEdited,
    events.MemoryForgotten,
    events.MemoryRestored,
    events.CommentAdded,
    events.MemoriesRelated,
    events.MemoriesUnrelated,
    events.ContentErased,
    Query,
    FieldMoved,
    FieldReset,
)
"""The events that a history is made of."""

_USES = ("recalled", "used", "weakly_used", "wrong", "undone")
_WORDING = ("text", "title", "tags")


async def _seqs(index: Places, id: str) -> list[int]:
    own = await index.find(about=[id])
    links = (place.about[0] for place in own if place.kind == events.MemoriesRelated.__name__)
    others = await index.find(subject=[SPACE, *links], kinds=(FieldReset, events.MemoriesUnrelated))
    return [place.seq for place in (*own, *others)]


async def history(log: Log, index: Places, request: Why) -> History:
    id = request.id
    items: list[Happening] = []
    places: dict[str, int] = {}
    links: dict[str, str] = {}
    async for _, envelope in facts_at(log, await _seqs(index, id)):
        event = envelope.event
        if isinstance(event, FieldMoved) and envelope.cause in places:
            for body in (body for body in event.bodies if body.id == id):
                pull = sum(pull.displacement for pull in body.pulls if pull.id == envelope.cause)
                items[places[envelope.cause]] = replace(items[places[envelope.cause]], mass=body.mass, pull=pull)
        elif isinstance(event, events.ContentErased) and id in event.ids:
            raise NotFound(f"{id!r} has been erased, and its history with it.")
        elif (told := _tell(event, id, links)) and (items or told[0] in ("remembered", "recorded")):
            query = None
            if isinstance(event, Query):
                places[event.id], query = len(items), event.query
            elif isinstance(event, FieldMoved):
                asked = (places.get(each.feedback) for each in event.withdrawn if each.body == id)
                query = next((items[place].query for place in asked if place is not None), None)
            items.append(_worded(Happening(time=envelope.time, what=told[0], detail=told[1], query=query), event))
    if not items:
        raise NotFound(f"This space has no memory or turn {id!r}.")
    if [each.what for each in items if each.what in ("forgotten", "restored")][-1:] == ["forgotten"]:
        items = [replace(each, text=None, title=None, tags=None) for each in items]
    return _page(items, request)


def _page(items: list[Happening], request: Why) -> History:
    """However often it has been recalled since, an earlier wording is still there to be read."""
    by_worth = sorted(range(1, len(items)), key=lambda place: (items[place].what in _USES, -place))
    end = request.offset + request.limit - 1
    listed = (items[place] for place in (0, *sorted(by_worth[request.offset : end])))
    return History(tuple(listed), len(items), end if request.offset < end < len(by_worth) else None)


def _worded(happening: Happening, event: Event) -> Happening:
    match event:
        case events.MemoryRemembered(memory):
            return replace(happening, text=memory.text, title=memory.title, tags=memory.tags or None)
        case events.MemoryEdited(changes=changes):
            return replace(happening, **{name: value for name, value in given(changes).items() if name in _WORDING})
    return happening


def _tell(event: Event, id: str, links: dict[str, str]) -> tuple[str, str | None] | None:
    """`links` keeps the description of each relation, for when it is removed."""
    match event:
        case events.MemoryRemembered(memory) if memory.id == id:
            return "remembered", f"from {memory.source}"
        case events.TurnRecorded(turn) if turn.id == id:
            return "recorded", f"in {turn.conversation_id}"
        case events.MemoryEdited(about, changes) if about == id:
            return "edited", ", ".join(given(changes))
        case events.MemoryForgotten(about) if about == id:
            return "forgotten", None
        case events.MemoryRestored(about) if about == id:
            return "restored", None
        case events.CommentAdded(comment) if comment.memory_id == id:
            return "commented", comment.author
        case events.MemoriesRelated(link) if id in (link.source, link.target):
            links[link.id] = f"{link.source} {link.type} {link.target}"
            return "related", links[link.id]
        case events.MemoriesUnrelated(link_id) if link_id in links:
            return "unrelated", links[link_id]
        case RecallPerformed(hits=hits) if id in hits:
            return "recalled", f"place {hits.index(id) + 1}"
        case FeedbackGiven(used=used, wrong=wrong, weak=weak) if id in (*used, *wrong):
            return "wrong" if id in wrong else "weakly_used" if weak else "used", None
        case FieldMoved(withdrawn=withdrawn) if any(each.body == id for each in withdrawn):
            return "undone", None
        case FieldReset(whose) if whose in (id, None):
            return "reset", None if whose else "with the whole space"
    return None
