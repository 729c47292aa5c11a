"""What the field adds to a search: candidates that the indexes would miss, and parts of their scores."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from orbitwell_common.folds.field import fatigue_at
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.terms import term_id, terms
from orbitwell_recall.field.learned import Pole
from orbitwell_recall.field.position import lateness, usual_lateness
from orbitwell_recall.field.verdicts import SAME_QUESTION
from orbitwell_recall.field.wave import spread
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.candidates import Floats, Pool
from orbitwell_recall.search.query import ParsedQuery
from orbitwell_recall.search.scale import Scale

# In points of score, where one point is a factor of e in the odds of being the answer.
# `benchmarks.fit_field` chooses `pull`, `cue_conversation`, `position` and `wave`, and says why not the others.
WEIGHTS = {
    "pull": 19.9,
    "cue": 12.0,
    "cue_conversation": 2.4,
    "position": 1.4,
    "wrong": -20.0,
    "mass": 0.3,
    "wave": 9.3,
    "fatigue": -0.03,
}

_MOVED, _CUES, _ENTRIES = 30, 12, 3
# A cue counts from the first likeness on, and tells the gate from the second.
_ALIKE, _CONFIRMING = 0.25, 0.75
_ABOUT_ANOTHER, _WHOLE = 0.6, 0.9
_COMMON_GAP, _FAR, _NEAR = 0.15, 0.15, 0.35


@dataclass(frozen=True)
class Attraction:
    """The bodies whose moved vectors are nearest to a query, and the cues that are, with their cosines."""

    moved: dict[str, float] = field(default_factory=dict)
    cues: list[tuple[Pole, float | None]] = field(default_factory=list)

    def keys(self, state: RecallState) -> set[int]:
        cued = (body.id for pole, _ in self.cues for body in state.learned.referrers(pole.id) if pole.id in body.cues)
        return {state.entries.code(id) for id in (*self.moved, *cued)}


async def nearest_moved(state: RecallState, index: VectorIndex, vector: Vectors | None, limit: int) -> dict[str, float]:
    learned = state.learned
    found = await index.search(learned.group, vector, limit) if learned.moved and vector is not None else {}
    return {learned.moved[key]: cosine for key, cosine in found.items() if key in learned.moved}


async def attraction(state: RecallState, index: VectorIndex, parsed: ParsedQuery, vector: Vectors | None) -> Attraction:
    moved = await nearest_moved(state, index, vector, _MOVED)
    poles, vectors = state.learned.cues()
    cues: list[tuple[Pole, float | None]] = []
    if vector is not None and vectors.size:
        cosines = vectors @ vector
        cues = [(poles[k], float(cosines[k])) for k in np.argsort(-cosines, kind="stable")[:_CUES] if poles[k].vector]
    # Where there is no vector to go by, words must do.
    unplaced = [pole for pole in poles if vector is None or not pole.vector]
    unplaced.sort(key=lambda pole: -len(set(parsed.terms).intersection(pole.terms)))
    return Attraction(moved, cues + [(pole, None) for pole in unplaced[:_CUES]])


def likeness(parsed: ParsedQuery, pool: Pool, names: set[str], pole: Pole, cosine: float | None) -> float:
    """Of a query and a cue, from 0 to 1: half by meaning, and half by the words that they share."""
    theirs = set(pole.terms)
    shared = sorted(theirs.intersection(parsed.terms))
    covered = sum(pool.rarity.get(term, 1.0) for term in shared)
    covered /= sum(pool.rarity.get(term, 1.0) for term in parsed.terms) or 1
    words = (2 * covered + len(shared) / (len(theirs - names) or 1)) / 3 if theirs else cosine or 0.0
    # The same question about someone else has the same vector, since names are left out of it.
    about_another = parsed.speakers and theirs & names and theirs.isdisjoint(terms(parsed.speakers[0]))
    return (words if cosine is None else (words + cosine) / 2) * (_ABOUT_ANOTHER if about_another else 1)


def _ramp(value: float, start: float, end: float = SAME_QUESTION) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


@dataclass
class Boost:
    amounts: dict[str, float] = field(default_factory=dict)
    confirmed: float = 0.0
    """Near 1 if it has answered nearly this very question, and near -1 if it was wrong for it."""
    fed: float = 0.0
    """The force that the wave brought it from other origins."""
    sibling: bool = False
    """It was pulled towards a question that is worded like this one, and asks about something else."""

    def parts(self) -> dict[str, float]:
        return {name: WEIGHTS[name] * amount for name, amount in self.amounts.items() if amount}


async def field_boosts(
    state: RecallState,
    parsed: ParsedQuery,
    pool: Pool,
    near: Attraction,
    scale: Scale,
    forces: Floats,
    covered: Floats,
    now: datetime,
) -> dict[str, Boost]:
    """For each moment, `forces` has its unlearned chance of being the answer, and `covered` its share of the words."""
    learned = state.learned
    ids = [entry.id for entry in pool.entries]
    best = int(forces.argmax())
    entry = pool.entries[best]
    whole = entry.term_set(pool.keys[best] - entry.key) if covered[best] >= _WHOLE else set()
    found, conversations = _cued(state, parsed, pool, near, scale, whole)
    bodies, step = learned.field.bodies, learned.field.step
    usual = usual_lateness(state)
    for row, id in enumerate(ids if bodies else ()):
        if body := bodies.get(id):
            amounts = found[id].amounts
            amounts["fatigue"] = math.log1p(fatigue_at(body, step))
            # Mass counts only as far as the words match, or the heavy would answer every unrelated query.
            amounts["mass"] = max(amounts.get("mass", 0.0), (1 - 1 / body.mass) * float(covered[row]))
            misled = found[id].sibling and "cue" not in amounts
            if id in near.moved and not misled and pool.keys[row] == state.entries[id].key:
                amounts["pull"] = _pull(float(scale(near.moved[id])), float(scale(pool.cosines[row])), body.mass)
        if (usual or conversations) and (turn := state.turns.get(id)):
            cued = conversations.get(turn.conversation_id, {})
            found[id].amounts["cue_conversation"] = max((cued[other] for other in cued if other != id), default=0.0)
            found[id].amounts["position"] = usual * lateness(state, id)
    entries = {ids[row]: float(forces[row]) for row in np.argsort(forces, kind="stable")[-_ENTRIES:].tolist()}
    for id, arrived in (await spread(state, entries, now)).items():
        found[id].amounts["wave"], found[id].fed = arrived.force, arrived.foreign
    return dict(found)


def _pull(moved: float, unmoved: float, mass: float) -> float:
    """What is pulled towards many questions comes nearer to every question, and would become a hub.

    So the heavy are not credited with that much of their gap, and nothing is that ends up far from the query.
    """
    if moved <= unmoved:
        return moved - unmoved
    return max(moved - unmoved - _COMMON_GAP * (1 - 1 / mass) ** 4, 0.0) * _ramp(moved, _FAR, _NEAR)


def _cued(
    state: RecallState, parsed: ParsedQuery, pool: Pool, near: Attraction, scale: Scale, whole: set[int]
) -> tuple[defaultdict[str, Boost], dict[str, dict[str, float]]]:
    """What verdicts on like questions say of their bodies, and for each conversation, of its turns among them.

    `whole` has the terms of the best candidate, if that meets all the words of the query.
    """
    found: defaultdict[str, Boost] = defaultdict(Boost)
    conversations: dict[str, dict[str, float]] = {}
    names = {term for name in state.names() for term in terms(name)} if near.cues else set()
    for pole, cosine in near.cues:
        alike = likeness(parsed, pool, names, pole, cosine and float(scale(cosine)))
        strength = _ramp(alike, _ALIKE)
        # "The staging port" is worded like "the production port", and the one word between them decides.
        lacking = whole.intersection(map(term_id, set(parsed.terms).difference(pole.terms)))
        swapped = lacking and not names.union(parsed.terms).issuperset(pole.terms)
        bodies = state.learned.referrers(pole.id)
        answers = [body.id for body in bodies if pole.id in body.cues]
        if swapped and answers and all(lacking - state.entries[id].term_set() for id in answers):
            for id in answers:
                found[id].sibling = True
            continue
        for body in bodies:
            if sign := (pole.id in body.cues) - (pole.id in body.misses):
                boost, name = found[body.id], "cue" if sign > 0 else "wrong"
                boost.amounts[name] = max(boost.amounts.get(name, 0.0), strength**3)
                boost.confirmed = max(boost.confirmed, sign * _ramp(alike, _CONFIRMING), key=abs)
            if sign > 0 and (turn := state.turns.get(body.id)):
                cued = conversations.setdefault(turn.conversation_id, {})
                cued[body.id] = max(cued.get(body.id, 0.0), strength)
    return found, conversations
