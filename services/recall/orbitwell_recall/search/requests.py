"""Turning requests into questions for a search, and what it finds into hits."""

from datetime import datetime
from functools import cache

from msgspec.structs import replace

from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages.finding import Find
from orbitwell_common.messages.reads import Hit, Recall
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.phrases import listed
from orbitwell_common.text.tags import tag_keys
from orbitwell_common.text.terms import fold
from orbitwell_recall.heads.model import Heads
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.entries import Item, layer_of
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projects import private_life
from orbitwell_recall.search.excerpts import frame_of, keys_within, may_be_quoted
from orbitwell_recall.search.ranking import Ranked
from orbitwell_recall.search.steps import Question
from orbitwell_recall.views.browsing import has_excluded, keys_for

_IN_CHARACTER = 0.4


async def of_recall(state: RecallState, request: Recall, now: datetime) -> Question:
    visibility = await Visibility.of(state, request.exclude_tags) if request.unasked else None
    among, excluded, query = await keys_for(state, request), tag_keys(request.exclude_tags), reduce_query(request.query)
    unhushed = None if request.hushed or not len(state.hidden.hushes) else await Visibility.of(state)

    def keep(item: Item) -> bool:
        # Only the whole rule knows which replies repeat a hushed turn.
        if unhushed and (state.hidden.is_hushed(item.id) or (isinstance(item, Turn) and not unhushed.shows(item.id))):
            return False
        if request.project and not item.project and not private_life.is_sought(state, item, query):
            return False
        return visibility.shows(item.id) if visibility else not has_excluded(item, excluded)

    return Question(
        query,
        now,
        request.k,
        among,
        keep,
        mood=request.mood,
        surroundings=request.context,
        projects=Scope.of(state, request.project).evidence(state, request.query),
    )


async def of_find(state: RecallState, request: Find, visibility: Visibility, heads: Heads) -> Question:
    plays = cache(lambda: _means_fiction(state, request, heads))

    scope = Scope.of(state, request.place.project, personal=request.place.personal)
    most_private = cache(lambda: private_life.allowed_by(request.query, heads))

    def keep(item: Item) -> bool:
        """A memory with an excluded tag stays, for the gate to say why it is silent."""
        if not (scope.personal or item.project) and private_life.chance(state, item) > most_private():
            return False
        if isinstance(item, Memory):
            return not state.hidden.is_hushed(item.id)
        meant = frame_of(state, item) in ("real", "quoted") or plays()
        return meant and may_be_quoted(state, item, request) and visibility.shows(item.id)

    among = await keys_within(state, request.within, told_later=request.told_later) if request.within else None
    if request.layer:
        among = state.timeline.keys(layer=request.layer).only(among)
    return Question(
        reduce_query(request.query),
        request.now,
        request.limit,
        among,
        keep,
        request.context and reduce_query(request.context, 400),
        learned=not request.dry_run,
        mood=request.mood,
        surroundings=request.surroundings,
        projects=scope.evidence(state, request.query),
    )


def _means_fiction(state: RecallState, request: Find, heads: Heads) -> bool:
    """What was said in a role-play or supposed is evidence only for a prompt that is in one, or asks about one."""
    folded, kind = fold(request.query), heads.odds("kind", heads.by_words(request.query))
    last = state.timeline.conversation(request.exclude_conversation or "", 2)
    return (
        kind["fiction"] + kind["pretend"] + kind["suppose"] >= _IN_CHARACTER
        or any(state.known.frame(id) == "play" for id in last)
        or listed(__package__, "fiction", exact=False).occur_in(folded)
        or any(fold(name) in folded for name in state.names())
    )


def plain_hit(state: RecallState, id: str, score: float) -> Hit:
    item = state.item(id)
    return Hit(
        **shared_fields(item, Hit),
        layer=layer_of(item),
        score=score,
        moment=state.entries[id].moments[0],
        superseded_by=state.links.successor(id),
    )


def hit(state: RecallState, ranked: Ranked, request: Recall) -> Hit:
    id = ranked.item.id
    found = replace(
        plain_hit(state, id, ranked.score),
        moment=ranked.entry.moments[ranked.moment],
        explanation=ranked.parts if request.explain else None,
    )
    if request.unasked or id not in state.unmasked:
        return found
    return replace(found, **shared_fields(state.original(id), Hit), moment=state.original_moments(id)[ranked.moment])
