"""What the gate gets to see of a memory or turn, and the reads that need no ranking."""

from msgspec.structs import replace

from orbitwell_common.domain.facts import Frame
from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.finding import Browse, Candidate, Consider, Excerpt, Find, Signals, Window
from orbitwell_common.text.dates import Period
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.sentences import is_question, sentences
from orbitwell_common.text.terms import fold, term_id, term_ids
from orbitwell_recall.facts.current import Current
from orbitwell_recall.field.fading import dormant, may_surface
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item, layer_of
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects.instructions import already_said
from orbitwell_recall.search.concepts import marks_for_day
from orbitwell_recall.search.quoting import joined, quoted
from orbitwell_recall.search.ranking import Ranked
from orbitwell_recall.search.steps import Found, Search

_NEWEST = 20
_MAX_DAY = 5000
_SAID = 0.3


def excerpt(state: RecallState, item: Item, moment: int = 0) -> Excerpt:
    moments = state.entries[item.id].moments
    text = "…" * (moment > 0) + item.text[slice(*moments[moment])] + "…" * (moment < len(moments) - 1)
    comments = state.comments_on(item.id)
    return Excerpt(
        **shared_fields(replace(item, text=text), Excerpt),
        layer=layer_of(item),
        frame=frame_of(state, item),
        superseded=state.links.successor(item.id) is not None,
        comment=mask(comments[-1].text) if comments else None,
        comment_id=comments[-1].id if comments else None,
    )


def frame_of(state: RecallState, item: Item) -> Frame:
    """A reply is in the frame of the turn that it answers."""
    if isinstance(item, Turn) and item.role == "assistant":
        return next(map(state.known.frame, state.timeline.before(item.id, 1)), "real")
    return state.known.frame(item.id)


def candidates(search: Search, found: Found, current: Current, request: Find | None = None) -> tuple[Candidate, ...]:
    state, heads, now = search.state, search.heads, current.now
    if not found.ranked:
        return ()
    judged = heads.judge(heads.by_words(found.query), found.vector)
    kinds = {"asks_the_past": "past", "asks_advice": "advice", "sets_a_task": "task"}
    asked = {signal: judged.kind[kind] for signal, kind in kinds.items()}

    def candidate(hit: Ranked) -> Candidate:
        asleep = dormant(state, hit.item.id, now) and may_surface(state, hit.item.id, now)
        shown = replace(excerpt(state, hit.item), text=quoted(current, hit, found.vector), dormant=asleep)
        facts = [fact for fact in state.known.of(hit.item.id) if fact.sort != "detail"]
        on_topic = max((judged.topic[fact.topic] for fact in facts if fact.topic), default=0.0)
        gives = max((judged.attribute[fact.attribute] for fact in facts if fact.attribute), default=0.0)
        news = None
        if hit.news and not (
            isinstance(newer := current.source(hit.news.fact), Turn) and not state.settings.quote_turns
        ):
            news = replace(excerpt(state, newer), text=joined(newer.text, [hit.news.fact.quote]))
            news = None if request and isinstance(newer, Turn) and in_view(newer, request) else news
        return Candidate(
            excerpt=shown,
            asked=hit.parsed.asked,
            score=hit.parts,
            signals=Signals(**hit.signals, **asked, on_topic=on_topic, gives=gives),
            ended=hit.changed is not None and current.status(hit.changed) != "current",
            news=news,
            fact=next((fact.id for fact in facts if shown.text == current.quote(fact)), None),
        )

    def is_new(hit: Ranked) -> bool:
        return not (
            request and hit.item.project in current.scope.labels and already_said(hit.text, request.place.instructions)
        )

    return tuple(
        candidate(hit) for hit in found.ranked if is_new(hit) and not (hit.changed and current.dismissed(hit.changed))
    )


def may_be_quoted(state: RecallState, item: Item, request: Find | None) -> bool:
    """A turn that only asks proves nothing, and would be the best match whenever its question is asked again."""
    if isinstance(item, Memory):
        return True
    asks = len(item.text) < 300 and all(is_question(fold(sentence)) for sentence in sentences(item.text))
    only_asks = asks and not any(fact.certainty >= _SAID for fact in state.known.of(item.id))
    return not (request and in_view(item, request)) and not only_asks


def in_view(turn: Turn, request: Find | Browse | Consider) -> bool:
    return turn.conversation_id == request.exclude_conversation and turn.at >= (request.exclude_since or turn.at)


async def keys_within(state: RecallState, window: Window, *, told_later: bool) -> Keys:
    keys = state.timeline.keys((window.start, window.end))
    if told_later:
        day = Period(window.start.astimezone(state.settings.zone).date(), "day")
        return Keys({*keys, *await state.text.search({term_id(mark): 1.0 for mark in marks_for_day(day)}, _MAX_DAY)})
    return keys


async def browse(state: RecallState, request: Browse) -> tuple[Candidate, ...]:
    visibility = await Visibility.of(state, request.exclude_tags)
    keys = await keys_within(state, request.within, told_later=request.told_later)
    await state.fetch(state.owners.codes(keys))
    entries = {entry.id: entry for entry in state.owners.of(keys).values()}
    items = sorted(map(state.item, filter(state.shown, entries)), key=lambda item: (item.at, entries[item.id].seq))
    scope = Scope.of(state, request.place.project, personal=request.place.personal)
    items = list(filter(scope.holds, items)) if scope.labels else items
    places = {item.id: place for place, item in enumerate(items)}
    words = set(term_ids(request.query))

    def merit(item: Item) -> tuple[bool, int]:
        terms = entries[item.id].term_set(0)
        return not words.isdisjoint(terms), places[item.id] if request.prefer == "latest" else len(terms)

    said = [item for item in items if isinstance(item, Turn) and request.role in (None, item.role)]
    turns: list[Item] = [turn for turn in said if not in_view(turn, request)]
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
