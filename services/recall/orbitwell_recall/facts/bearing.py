"""Which standing facts would change a good answer to a prompt."""

import math
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from orbitwell_common.domain.facts import ORDERS, OTHER_PEOPLE, Fact
from orbitwell_common.models.port import Vectors
from orbitwell_recall.facts.current import Current
from orbitwell_recall.facts.table import best
from orbitwell_recall.facts.wording import Wording, wording
from orbitwell_recall.heads.logistic import Features, log_odds, logit, probability
from orbitwell_recall.heads.model import Judged
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.search.scale import Scale

_WEIGHED, _ORDERS_WEIGHED = 32, 8
# In log-odds, set and not fitted, since the examples have no crowded lives, dates, pins or feedback.
_CROWD, _USUAL_FACTS = -0.45, 12
_DOUBT, _ANOTHER_SUBJECT, _SAME_SUBJECT, _PINNED, _TAUGHT = 2.0, -3.0, 1.5, 1.0, 6.0
# The examples' requests are all oblique, and so make too little of a plain likeness. This is what a cosine adds above
# that of a usual request, for an instruction's condition, and for another fact together with the turn around it.
_CLOSE_ORDER, _USUAL_FOR_AN_ORDER, _CLOSE, _USUAL = 8.0, 0.3, 6.0, 0.42
# Among facts that bear, a taste or a limit changes an answer more than a circumstance does.
_CIRCUMSTANCE = -1.5
# Leaving out a danger costs more than naming it in vain. A prompt may name the relative or pet that a fact is about.
_DANGER, _NAMED, _SAME_EVENT = 0.4, 2.0, 0.25
# A question of general knowledge can be very close to a fact, and still not need it.
_TASK = -1.5
_HOPELESS = -2.5
# An event bears less with each month after its first, and in its first two weeks a word of it brings it up.
_MONTH, _FRESH, _EVENT_NAMED, _LONG_PAST = timedelta(days=30), timedelta(days=14), 5.0, -4.0
# Feedback on another prompt starts to count at the first cosine, and counts in full at the second.
_ALIKE, _SAME = 0.45, 0.85


@dataclass(frozen=True)
class Prompt:
    wording: Wording
    judged: Judged
    vector: Vectors | None


def features(fact: Fact, text: str, prompt: Prompt, cosine: float | None) -> Features:
    kind, situations = prompt.judged.kind, prompt.judged.situation
    order, advice = fact.sort in ORDERS, logit(kind["advice"])
    shares = [(share, situations.get(name, 0.0)) for name, share in fact.situations.items()]
    overlap = math.log(sum(own * asked for own, asked in shares) + 0.002)
    likeness = wording(text).likeness(prompt.wording)
    found: Features = {
        "bias": 1.0,
        "overlap": overlap,
        "spread": sum(math.sqrt(own * asked) for own, asked in shares),
        "likeness": likeness,
        "likeness_of_an_order": likeness * order,
        "overlap_of_an_order": overlap * order,
        "person": prompt.judged.topic.get(fact.topic or "", 0.0) * (fact.topic in OTHER_PEOPLE),
        "advice": advice * (not order),
        "advice_for_an_order": advice * order,
        "task": kind["task"] * (not order),
        "task_for_an_order": kind["task"] * order,
        "long_task": kind["task"] * math.log1p(prompt.wording.weight / 10),
        "aside": kind["chat"] + kind["quoted"] + kind["fiction"] + kind["pretend"] + kind["unpretend"],
        "past": kind["past"],
        fact.sort: 1.0,
    }
    return found if cosine is None else found | {"cosine": cosine, "cosine_of_an_order": cosine * order}


async def bearing(current: Current, prompt: Prompt, scale: Scale, index: VectorIndex) -> list[tuple[Fact, float]]:
    """With the chance of each, in the order of their use to an answer.

    What spoke for a fact that has ended speaks for the one that ended it.
    """
    state, known = current.state, current.known
    weighed = await _weighed(current, prompt, scale)
    keys = {fact.id: state.entries[known.sources[fact.id]].key_at(fact.span[0]) for fact, _, _ in weighed}
    moments = await index.fetch(list(keys.values())) if keys and prompt.vector is not None else {}
    found: dict[str, tuple[float, float]] = {}
    for fact, odds, cosine in weighed:
        if fact.id not in known.facts or not (latest := current.in_its_place(fact)):
            continue
        lift = 0.0
        if prompt.vector is not None and keys[fact.id] in moments and fact.sort not in ORDERS:
            lift = _CLOSE * ((cosine + float(scale(moments[keys[fact.id]] @ prompt.vector))) / 2 - _USUAL)
        merit = odds + lift + _CIRCUMSTANCE * (fact.sort == "circumstance")
        found[latest.id] = max((round(merit, 4), odds + max(lift, 0.0)), found.get(latest.id, (-math.inf, 0.0)))
    ranked = map(known.facts.__getitem__, sorted(found, key=lambda id: (-found[id][0], id)))
    return [(fact, probability(found[fact.id][1])) for fact in current.distinct(ranked)]


async def _weighed(current: Current, prompt: Prompt, scale: Scale) -> list[tuple[Fact, float, float]]:
    """The facts that have a chance, with their log-odds and cosines."""
    table, known = current.known.standing, current.known
    cosines = np.zeros(len(table.ids)) if prompt.vector is None else scale(table.cosines(prompt.vector))
    lessons = taught(current, prompt.vector, scale)
    ids = set(best(cosines + 0.5 * np.sqrt(table.overlaps(prompt.judged.situation)) + 1e-6, table.ids, _WEIGHED))
    orders = [fact.id for fact in known.labelled(*ORDERS)]
    ids |= set(best(cosines[[table.rows[id] for id in orders]], orders, _ORDERS_WEIGHED))
    ids |= {fact.id for source in lessons for fact in known.of(source) if fact.id in table.rows}
    near = {id: float(cosines[table.rows[id]]) for id in ids}
    rows = await known.held.fetch([known.held.code(id) for id in ids])
    await current.state.fetch_ids(row.source for row in rows)
    # The fold may have gone on meanwhile.
    facts = [row.fact for row in rows if row.id in table.rows]
    crowd, found = _CROWD * math.log(max(len(table.ids) / _USUAL_FACTS, 1)), []
    for fact in filter(current.scope.holds, facts):
        cosine = near[fact.id]
        odds = log_odds("bearing", features(fact, current.text(fact), prompt, cosine or None))
        odds += _CLOSE_ORDER * (cosine - _USUAL_FOR_AN_ORDER) if fact.sort in ORDERS and cosine else crowd
        odds += _adjusted(current, fact, prompt, cosine) + _TAUGHT * lessons.get(known.sources[fact.id], 0.0)
        found += [(fact, odds, cosine)] if odds > _HOPELESS else []
    return found


def _adjusted(current: Current, fact: Fact, prompt: Prompt, cosine: float) -> float:
    item = current.source(fact)
    own, personal = wording(item.text[slice(*fact.quote)]), 1 - prompt.judged.kind["task"]
    odds = _DOUBT * math.log(fact.certainty) + _PINNED * current.known.ruled(fact.id).pinned
    odds += _DANGER * (fact.sort == "danger") + _TASK * (1 - personal) * (fact.sort not in ORDERS)
    if fact.topic in OTHER_PEOPLE or fact.whose == "other":
        odds += _NAMED * personal * bool(own.names & prompt.wording.names)
        odds += _ANOTHER_SUBJECT * own.about_another(prompt.wording)
        odds += _SAME_SUBJECT * personal * bool(own.subjects & prompt.wording.subjects)
    if fact.topic == "event":
        age, named = current.now - item.at, own.shared(prompt.wording) >= 1 and cosine >= _SAME_EVENT
        odds += max(-max(age / _MONTH - 1, 0), _LONG_PAST)
        odds += _EVENT_NAMED * prompt.judged.kind["share"] * (age < _FRESH and named)
    return odds


def taught(current: Current, vector: Vectors | None, scale: Scale) -> dict[str, float]:
    """For each memory or turn, from -1 to 1: whether it was used or wrong for prompts like this one."""
    learned, found = current.state.learned, dict[str, float]()
    poles, vectors = learned.cues()
    if vector is not None and vectors.size:
        likeness = np.minimum((scale(vectors @ vector) - _ALIKE) / (_SAME - _ALIKE), 1)
        for id, alike in best(likeness, [pole.id for pole in poles], _WEIGHED).items():
            for body in learned.referrers(id):
                verdict = alike * ((id in body.cues) - (id in body.misses))
                found[body.id] = max(found.get(body.id, 0.0), verdict, key=abs)
    return found
