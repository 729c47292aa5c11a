"""Exploring: a wider wave with noise on it, or a draw from what has long been unused. The noise is never stored."""

import math
import random
from collections.abc import Mapping
from datetime import datetime
from itertools import islice

import numpy as np

from orbitwell_common.messages.reads import Hit
from orbitwell_common.messages.views import Explore
from orbitwell_common.text.tags import tag_keys
from orbitwell_recall.field import fading
from orbitwell_recall.field.wave import spread
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.ranking import Ranked
from orbitwell_recall.search.requests import plain_hit
from orbitwell_recall.search.steps import Search
from orbitwell_recall.views.browsing import tags_of
from orbitwell_recall.views.filters import Selection
from orbitwell_recall.views.idleness import idleness

# The noise on the logarithm of force at full diversity, for a cold body. One step of the wave costs about 2.
_NOISE = 3.0
_HEAT = 8.0
_NEAREST, _FOLLOWED = 20, 3


def entry_count(request: Explore) -> int:
    return 3 + int(4 * request.diversity)


async def serendipity(search: Search, request: Explore, entries: list[Ranked], now: datetime) -> list[Hit]:
    state, chance = search.state, random.Random(request.seed)
    met = {hit.item.id for hit in entries}

    async def nearby(id: str) -> Mapping[str, float]:
        """Only what the wave has not met, or it would circle among a few close texts."""
        if (vector := (await state.learned.locate(search.index, [id])).get(id)) is None:
            return {}
        found = await search.index.search(state.space, vector, _NEAREST)
        await state.fetch(state.owners.codes(found))
        near = {entry.id: found[entry.key + moment] for entry, moment in state.owners.moments(list(found))}
        fresh = [other for other in near if other not in met and fading.may_surface(state, other, now)][:_FOLLOWED]
        met.update(fresh)
        return {other: max(float(search.scale(near[other])), 0.1) for other in fresh}

    forces = {hit.item.id: 1 / place for place, hit in enumerate(entries, 1)}
    for id, arrived in (await spread(state, forces, now, 3 + int(2 * request.diversity), nearby)).items():
        forces[id] = forces.get(id, 0.0) + arrived.force

    def shaken(id: str) -> float:
        noise = _NOISE * request.diversity * (1 + _HEAT * state.learned.field.body(id).temperature)
        return math.log(forces[id]) + chance.gauss(0, noise)

    scores = {id: shaken(id) for id in sorted(forces) if state.shown(id) and _wanted(state, id, request)}
    return [plain_hit(state, id, scores[id]) for id in sorted(scores, key=lambda id: -scores[id])[: request.k]]


async def dormant(state: RecallState, request: Explore, now: datetime) -> list[Hit]:
    """Asking for old material is the one way besides direct evidence to reach what has faded."""
    (selection := Selection(state, "memory")).current(now)
    selection.where(idleness(selection, now).dormant)
    selection.tagged(request.tags)
    if request.project:
        selection.in_scope(Scope.of(state, request.project))
    [codes] = await selection.columns("code", "item.id")
    drawn = state.memories.each(np.random.default_rng(random.Random(request.seed).getrandbits(64)).permutation(codes))
    wanted = (memory.id for memory in drawn if _wanted(state, memory.id, request))
    return [plain_hit(state, id, 0.0) for id in islice(wanted, request.k)]


def _wanted(state: RecallState, id: str, request: Explore) -> bool:
    """Wandering turns up nothing that is hidden, unless that is asked for by its tags."""
    if request.project and not Scope.of(state, request.project).holds(state.item(id)):
        return False
    return tag_keys(request.tags) <= tags_of(state.item(id)) if request.tags else Visibility(state).shows(id)
