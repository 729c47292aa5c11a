"""The wave: force spreading from the best hits to what they are tied or related to."""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from orbitwell_common.domain.records import Turn
from orbitwell_common.folds.field import tie_weight
from orbitwell_recall.field.fading import may_surface
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.graph import relation_weight

Nearby = Callable[[str], Awaitable[Mapping[str, float]]]
"""More neighbours of an item, each with its affinity from 0 to 1."""

_EMISSION, _FAINTEST = 0.3, 0.001


@dataclass
class Received:
    force: float = 0.0
    foreign: float = 0.0
    """The part that came from another origin. Only that feeds mass, so parts of one text cannot fatten each other."""


def origin(state: RecallState, id: str) -> object:
    """A turn's conversation; or the instant at which a memory was written, which those of one batch share."""
    item = state.item(id)
    return item.conversation_id if isinstance(item, Turn) else item.created


def affinities(state: RecallState, id: str, now: datetime) -> dict[str, float]:
    ties = {other: tie_weight(tie, now) for other, tie in state.learned.field.ties_of(id).items()}
    near = {other: weight / (weight + 1) for other, weight in ties.items()}
    for link in state.links.of(id):
        other = link.target if link.source == id else link.source
        near[other] = max(near.get(other, 0.0), min(relation_weight(link), 1.0))
    return near


async def spread(
    state: RecallState, entries: Mapping[str, float], now: datetime, rounds: int = 2, nearby: Nearby | None = None
) -> dict[str, Received]:
    """A heavy sender reaches more neighbours, and gives each less. Only a first-time receiver passes the wave on."""
    received: dict[str, Received] = {}
    frontier = dict(entries)
    for _ in range(rounds):
        senders, frontier = frontier, {}
        for sender, force in senders.items():
            near = {**(await nearby(sender) if nearby else {}), **affinities(state, sender, now)}
            if not near or sender not in state.entries:
                continue
            weight = math.log1p(min(state.mass(sender), 50))
            ordered = sorted(near.keys() - {sender}, key=lambda id: (-near[id], id))
            for id in islice((id for id in ordered if may_surface(state, id, now)), min(10, 2 + int(2 * weight))):
                if (share := force * near[id] * _EMISSION * (1 - 0.5 * weight / math.log(51))) < _FAINTEST:
                    break
                if id not in received and id not in entries:
                    frontier[id] = share
                arrived = received.setdefault(id, Received())
                arrived.force += share
                arrived.foreign += share * (origin(state, id) != origin(state, sender))
    return received
