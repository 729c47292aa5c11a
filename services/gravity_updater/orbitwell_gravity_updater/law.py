"""The law of the field: how one body changes when a force reaches it. docs/field.md gives it as formulas."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.events.field import Body, Pull
from orbitwell_common.models.port import Vectors

Shares = NDArray[np.float64]


@dataclass(frozen=True)
class Law:
    ceiling: float = 50.0
    """Of mass."""
    accretion: float = 0.05
    """Mass for each unit of force."""
    attraction: float = 0.01
    gravity: float = 0.01
    spring: float = 0.02
    governor: float = 0.2
    """The neighbours' pull is at most this share of the spring's. Unchecked, pulls line up and swamp it."""
    friction: float = 0.75
    """What velocity keeps at each step. With the spring this is just short of swinging back past the anchor."""
    coasting: timedelta = timedelta(days=1)
    """Velocity falls by a factor of e in this much idle time."""
    top_speed: float = 0.05
    reach: float = 0.5
    """The longest displacement. Unit vectors of unrelated texts are about 1.4 apart."""
    pulls: int = 8
    """How many of its strongest pulls a body keeps."""
    warming: float = 0.1
    """The weight of the latest force in the running mean and variance of forces."""


def accrete(mass: float, force: float, law: Law) -> float:
    """Grow towards the ceiling, so that a favourite cannot become a hub."""
    return mass + law.accretion * force * (1 - mass / law.ceiling)


def shed(mass: float, force: float, law: Law) -> float:
    """The inverse of `accrete`, whatever has been accreted since."""
    return max(1.0, (mass - law.accretion * force) / (1 - law.accretion * force / law.ceiling))


def warm(body: Body, force: float, law: Law) -> tuple[float, float]:
    """The mean force, and the temperature: half the variance of forces."""
    if body.moved is None:
        return force, 0.0
    surprise = force - body.mean_force
    temperature = (1 - law.warming) * (body.temperature + law.warming * surprise**2 / 2)
    return body.mean_force + law.warming * surprise, temperature


@dataclass(frozen=True)
class Impact:
    query: str
    force: float
    shove: float = 0.0
    """The share of the way to the query that it is moved at once. Negative is away."""
    idle: timedelta = timedelta()


def displace(
    body: Body, impact: Impact, neighbours: Sequence[Body], vectors: Mapping[str, Vectors], law: Law
) -> tuple[Pull, ...]:
    """One step. Every force points at a query or a neighbour, so the motion stays a few shares of those ways."""
    known = {pull.id: pull for pull in body.pulls}
    ids = list(dict.fromkeys([*known, impact.query, *(other.id for other in neighbours)]))
    displacement = np.array([known[id].displacement if id in known else 0.0 for id in ids])
    velocity = np.array([known[id].velocity if id in known else 0.0 for id in ids])
    # A text without a vector is nowhere, and the way to it has no length.
    anchor = vectors.get(body.id)
    ways = (
        np.zeros((len(ids), 1)) if anchor is None else np.array([vectors.get(id, anchor) - anchor for id in ids], float)
    )

    def length(shares: Shares) -> float:
        return float(np.linalg.norm(shares @ ways))

    def capped(shares: Shares, most: float) -> Shares:
        return shares / max(1.0, length(shares) / most, float(np.abs(shares).sum()) / most / 2)

    def towards(id: str) -> Shares:
        return np.asarray((np.array(ids) == id) - displacement)

    gravity = np.zeros(len(ids))
    for other in neighbours:
        gravity += law.gravity * other.mass * towards(other.id) / (length(towards(other.id)) ** 2 + 1e-6) ** 1.5
    gravity = capped(gravity, law.governor * law.spring * max(length(displacement), 0.1))
    attraction = law.attraction * math.tanh(body.mass / 3) / body.mass * towards(impact.query)
    # A faint force is a short step, so that being an also-ran does not wear away what a body has learned.
    acceleration = min(impact.force, 1.0) * (gravity + attraction - law.spring * displacement)
    velocity = capped((velocity * math.exp(-impact.idle / law.coasting) + acceleration) * law.friction, law.top_speed)
    shove = impact.shove * (towards(impact.query) if impact.shove > 0 else np.array(ids) == impact.query)
    displacement = displacement + velocity + shove

    strongest = np.sort(np.argsort(-np.abs(displacement), kind="stable")[: law.pulls]).tolist()
    displacement = capped(displacement * np.isin(np.arange(len(ids)), strongest), law.reach).round(5)
    return tuple(
        Pull(ids[k], float(displacement[k]), round(float(velocity[k]), 5)) for k in strongest if displacement[k]
    )
