"""What one active recall or one feedback does to the field, and what an undo takes back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import combinations

from msgspec.structs import replace

from orbitwell_common.events.field import Body, FeedbackGiven, FieldMoved, Pull, Tie, Withdrawal, tie_id
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds.field import Field, fatigue_at, tie_weight
from orbitwell_common.models.port import Vectors
from orbitwell_gravity_updater.law import Impact, Law, accrete, displace, shed, warm

Cause = RecallPerformed | FeedbackGiven


@dataclass(frozen=True)
class Effect:
    """What a cause says about one body."""

    force: float
    shove: float = 0.0
    bond: float = 0.0
    """Two bodies are tied by the lesser of their bonds."""
    use: bool = False
    verdict: bool | None = None
    """Whether it answers the query, if someone has said."""


# Reinforcing whatever is returned makes recall worse, so a recall's force is at most about 1.
_USED = Effect(20.0, shove=0.2, bond=1.0, use=True, verdict=True)
_WEAKLY_USED = Effect(3.0, shove=0.04, bond=0.3, use=True)
_WRONG = Effect(0.0, shove=-0.15, verdict=False)
_RECALL_BOND = 0.2
# A recall with less force only tires a body; with more it also counts against fading.
_FELT, _NOTICED = 0.05, 0.3
_CUES = 12
_SAME_QUERY = 0.98
_TOGETHER, _DEGREE, _LOOSEST = 6, 20, 0.02


def effects(cause: Cause) -> dict[str, Effect]:
    if isinstance(cause, FeedbackGiven):
        return dict.fromkeys(cause.used, _WEAKLY_USED if cause.weak else _USED) | dict.fromkeys(cause.wrong, _WRONG)
    felt = (force * (force >= _FELT) for force in cause.forces)
    return {id: Effect(force, bond=_RECALL_BOND * force) for id, force in zip(cause.hits, felt, strict=False)}


def step(field: Field, cause: Cause, time: datetime, vectors: Mapping[str, Vectors], law: Law) -> FieldMoved:
    """All bodies step at once, each from where the others were."""
    affected, number = effects(cause), field.step + 1
    reached = [field.body(id) for id, effect in affected.items() if effect.force][:_TOGETHER]
    bodies = []
    for id, effect in affected.items():
        body = field.body(id)
        tiring = isinstance(cause, RecallPerformed)
        body = replace(body, fatigue=round(fatigue_at(body, number) + tiring, 4), step=number)
        if effect.force or effect.shove:
            neighbours = [other for other in reached if other.id != id and effect.force]
            body = _affected(body, effect, cause.id, neighbours, time, vectors, law)
        bodies.append(body)
    return FieldMoved(number, tuple(bodies), _ties(field, {body.id: affected[body.id].bond for body in reached}, time))


def undo(field: Field, ids: Sequence[str], queries: Collection[str], law: Law) -> FieldMoved:
    """Take back the verdicts on these bodies for these logged queries, with the pulls and the mass that they gave."""
    bodies, withdrawn = [], list[Withdrawal]()
    for body in map(field.body, ids):
        used, wrong = ([id for id in judged if id in queries] for judged in (body.cues, body.misses))
        if not (used or wrong):
            continue
        withdrawn += (Withdrawal(id, body.id) for id in (*used, *wrong))
        for _ in used:
            body = replace(body, mass=round(shed(body.mass, _USED.force, law), 4), uses=max(body.uses - 1, 0))
        cues, misses = (tuple(id for id in judged if id not in queries) for judged in (body.cues, body.misses))
        pulls = tuple(pull for pull in body.pulls if pull.id not in queries)
        bodies.append(replace(body, cues=cues, misses=misses, pulls=pulls))
    return FieldMoved(field.step, tuple(bodies), (), tuple(withdrawn))


def _affected(
    body: Body,
    effect: Effect,
    query: str,
    neighbours: list[Body],
    time: datetime,
    vectors: Mapping[str, Vectors],
    law: Law,
) -> Body:
    def asked_again(id: str) -> bool:
        return id in vectors and query in vectors and float(vectors[id] @ vectors[query]) >= _SAME_QUERY

    # One question asked many times is one pull and one cue, under its latest wording.
    same = [pull for pull in body.pulls if asked_again(pull.id)]
    joined = Pull(query, sum(pull.displacement for pull in same), sum(pull.velocity for pull in same))
    overruled = effect.verdict is not None and joined.displacement * effect.shove < 0
    pulls = (*(pull for pull in body.pulls if pull not in same), *([] if overruled else [joined]))
    mean_force, temperature = warm(body, min(effect.force, 1.0), law)
    body = replace(body, pulls=pulls, mass=round(accrete(body.mass, effect.force, law), 4))
    idle = max(time - (body.moved or time), timedelta())
    body = replace(
        body,
        pulls=displace(body, Impact(query, effect.force, effect.shove, idle), neighbours, vectors, law),
        mean_force=round(mean_force, 4),
        temperature=round(temperature, 4),
        uses=body.uses + effect.use,
        moved=time,
        last_used=time if effect.force >= _NOTICED else body.last_used,
    )
    if effect.verdict is None:
        return body
    cues, misses = ([id for id in ids if not asked_again(id)] for ids in (body.cues, body.misses))
    (cues if effect.verdict else misses).append(query)
    return replace(body, cues=tuple(cues[-_CUES:]), misses=tuple(misses[-_CUES:]))


def _ties(field: Field, bonds: Mapping[str, float], time: datetime) -> tuple[Tie, ...]:
    changed: dict[str, Tie] = {}
    for one, other in combinations(bonds, 2):
        known = field.ties.get(id := tie_id(one, other))
        if (bond := min(bonds[one], bonds[other])) >= _LOOSEST:
            changed[id] = Tie(id, round(bond + (tie_weight(known, time) if known else 0), 4), time)
    for id in bonds if changed else ():
        own = {tie.id: tie for tie in field.ties_of(id).values()}
        own |= {tie.id: tie for tie in changed.values() if id in tie.ends}
        by_weight = sorted(own.values(), key=lambda tie: (-tie_weight(tie, time), tie.id))
        for place, tie in enumerate(by_weight):
            if place >= _DEGREE or tie_weight(tie, time) < _LOOSEST:
                changed[tie.id] = Tie(tie.id, 0.0, time)
    return tuple(changed.values())
