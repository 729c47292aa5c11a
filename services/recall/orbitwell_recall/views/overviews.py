"""Views of a space as a whole."""

import asyncio
import heapq
from collections.abc import Iterable
from datetime import datetime

import numpy as np

from orbitwell_common.folds.field import tie_weight
from orbitwell_common.messages.views import GetView, Glimpse, Sight, View
from orbitwell_common.models.port import Vectors
from orbitwell_recall.field import fading
from orbitwell_recall.projection.entries import layer_of
from orbitwell_recall.search.exploring import dormant_ids
from orbitwell_recall.search.steps import Search

Rows = Iterable[tuple[float, list[str]]]

_GLIMPSE = 240
_COMPARED, _DUPLICATE = 5000, 0.9


async def view(search: Search, request: GetView, now: datetime) -> View:
    state, field = search.state, search.state.learned.field
    rows: Rows
    match request.name:
        case "hot-topics":
            heavy = {state.links.survivor(body.id) for body in field.bodies if body.mass > 1}
            measure, rows = "mass", ((state.mass(id), [id]) for id in heavy)
        case "connections":
            measure, rows = "weight", ((tie_weight(tie, now), tie.ends) for tie in field.ties)
        case "dormant":
            idle = {id: now - fading.activity(state, state.memories[id])[1] for id in dormant_ids(state, now)}
            measure, rows = "idle days", ((time.days, [id]) for id, time in idle.items())
        case "duplicates":
            measure, rows = "cosine", await _duplicates(search, now)

    def glimpse(id: str) -> Glimpse:
        item = state.item(id)
        return Glimpse(id, item.ref, layer_of(item), item.text[:_GLIMPSE])

    best = heapq.nlargest(request.limit, (row for row in rows if all(fading.current(state, id, now) for id in row[1])))
    return View(measure, tuple(Sight(tuple(map(glimpse, ids)), round(value, 3)) for value, ids in best))


async def _duplicates(search: Search, now: datetime) -> Rows:
    state = search.state
    memories = (memory for memory in state.memories if fading.current(state, memory.id, now))
    compared = heapq.nlargest(_COMPARED, memories, key=lambda each: (state.mass(each.id), each.created, each.id))
    vectors = await state.learned.locate(search.index, [memory.id for memory in compared])
    if len(ids := sorted(vectors)) < 2:
        return []
    nearest, cosines = await asyncio.to_thread(_nearest, np.stack([vectors[id] for id in ids]))
    pairs = zip(ids, nearest, search.scale(cosines).tolist(), strict=True)
    alike = {tuple(sorted((id, ids[other]))): cosine for id, other, cosine in pairs if cosine >= _DUPLICATE}
    return [(cosine, list(pair)) for pair, cosine in alike.items()]


def _nearest(vectors: Vectors) -> tuple[list[int], Vectors]:
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return cosines.argmax(axis=1).tolist(), cosines.max(axis=1)
