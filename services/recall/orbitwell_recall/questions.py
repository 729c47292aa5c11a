"""Turning requests into questions for a search, and what it finds into hits."""

from datetime import datetime

from msgspec.structs import replace

from orbitwell_common.messages.finding import Find
from orbitwell_common.messages.reads import Hit, Recall
from orbitwell_common.patches import shared_fields
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.terms import fold
from orbitwell_recall.browsing import recall_tests, tags_of
from orbitwell_recall.entries import layer_of
from orbitwell_recall.excerpts import keys_within, may_be_quoted, stands
from orbitwell_recall.ranking import Ranked
from orbitwell_recall.search import Question
from orbitwell_recall.shelf import Shelf


def of_recall(shelf: Shelf, request: Recall, now: datetime) -> Question:
    among, excluded = None, set(map(fold, request.exclude_tags))
    if tests := recall_tests(shelf, request):
        among = {key for key, entry in shelf.owners.items() if all(test(shelf.item(entry.id)) for test in tests)}
    return Question(
        reduce_query(request.query),
        now,
        request.k,
        among,
        lambda item: excluded.isdisjoint(tags_of(item)),
        mood=request.mood,
        surroundings=request.context,
    )


async def of_find(shelf: Shelf, request: Find) -> Question:
    among = await keys_within(shelf, request.within, told_later=request.told_later) if request.within else None
    if request.layer:
        table = shelf.memories if request.layer == "memory" else shelf.turns
        in_layer = {key for key, entry in shelf.owners.items() if entry.id in table}
        among = in_layer if among is None else among & in_layer
    return Question(
        reduce_query(request.query),
        request.now,
        request.limit,
        among,
        lambda item: may_be_quoted(item, request) and stands(shelf, item),
        request.context and reduce_query(request.context, 400),
        learned=not request.dry_run,
        mood=request.mood,
        surroundings=request.surroundings,
    )


def plain_hit(shelf: Shelf, id: str, score: float) -> Hit:
    item = shelf.item(id)
    return Hit(
        **shared_fields(item, Hit),
        layer=layer_of(item),
        score=score,
        moment=shelf.entries[id].moments[0],
        superseded_by=shelf.successor(id),
    )


def hit(shelf: Shelf, ranked: Ranked, *, explain: bool) -> Hit:
    return replace(
        plain_hit(shelf, ranked.item.id, ranked.score),
        moment=ranked.entry.moments[ranked.moment],
        explanation=ranked.parts if explain else None,
    )
