"""Views of a space as a whole."""

import asyncio
from collections.abc import Iterable
from datetime import datetime
from itertools import islice

import numpy as np

from orbitwell_common.folds.field import tie_weight
from orbitwell_common.messages.views import GetView, Glimpse, Sight, View
from orbitwell_common.models.port import Vectors
from orbitwell_recall.field import fading
from orbitwell_recall.projection.entries import layer_of
from orbitwell_recall.search.steps import Search
from orbitwell_recall.views.filters import Selection
from orbitwell_recall.views.idleness import idleness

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
            (selection := Selection(state, "memory")).current(now)
            selection.where((idle := idleness(selection, now)).dormant)
            listed = f"floor({idle.days})::BIGINT AS days, [item.id]"
            longest = selection.query(listed, f"ORDER BY days DESC, item.id DESC LIMIT {request.limit}")
            measure, rows = "idle days", await longest.fetch()
        case "duplicates":
            measure, rows = "cosine", await _duplicates(search, now)

    def glimpse(id: str) -> Glimpse:
        item = state.item(id)
        return Glimpse(id, item.ref, layer_of(item), item.text[:_GLIMPSE])

    current = (row for row in sorted(rows, reverse=True) if all(fading.current(state, id, now) for id in row[1]))
    best = islice(current, request.limit)
    return View(measure, tuple(Sight(tuple(map(glimpse, ids)), round(value, 3)) for value, ids in best))


async def _duplicates(search: Search, now: datetime) -> Rows:
    state = search.state
    (selection := Selection(state, "memory")).current(now)
    order = f"ORDER BY {idleness(selection, now).mass} DESC, created DESC, item.id DESC LIMIT {_COMPARED}"
    vectors = await state.learned.locate(
        search.index, [id for (id,) in await selection.query("item.id", order).fetch()]
    )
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
