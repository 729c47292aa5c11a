"""Deciding that a newer fact ends an older one. It is decided here alone, when the later of the two is read."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from orbitwell_common.domain.facts import OTHER_PEOPLE, Change, Fact
from orbitwell_common.domain.records import Turn
from orbitwell_common.text.terms import fold
from orbitwell_recall.facts.names import Names, occurs, subject_of
from orbitwell_recall.facts.people import OF_A_PERSON
from orbitwell_recall.facts.wording import difference, wording
from orbitwell_recall.heads.logistic import Features, log_odds, logit, probability
from orbitwell_recall.heads.model import VERDICT, Heads
from orbitwell_recall.projection.entries import Item
from orbitwell_recall.projection.state import RecallState

# A change that is not sure hides nothing, and a faint one is shown only for a question that fits both facts.
FAINT, _RELATED, _PLAINLY_RELATED = 0.06, 0.15, 0.6
# A sure one hides the older fact, so the newer must tell of a change too. A person has one home at a time, and one job.
_SURE, _SURE_OF_AN_ATTRIBUTE = 0.9, 0.7
# Among many facts on one subject some pair always looks like a change, so one that nothing points to counts for less.
_UNHINTED = 0.5
_PLAIN, _PLAIN_NEWS, _REPLACES = 0.9, 0.25, 0.4
# Things said closer together are usually both meant, unless the later says otherwise.
APART, NEWS, _TOGETHER = timedelta(hours=1), 0.5, 0.5


@dataclass(frozen=True)
class Said:
    """A fact with its text, and when and by whom it was said."""

    fact: Fact
    text: str
    source: str
    at: datetime
    seq: int
    speaker: str = ""
    of_another: bool = False

    @classmethod
    def of(cls, state: RecallState, source: str, fact: Fact, names: Names | None = None) -> "Said":
        """`names` are needed for a fact that is not about a project's work."""
        item, seq = state.item(source), state.entries[source].seq
        of_another = names is not None and names.whose(fact, item.text) == "other"
        return cls(fact, item.text[slice(*fact.span)], source, item.at, seq, speaker(state, item), of_another)


def speaker(state: RecallState, item: Item) -> str:
    """Empty for the user. Only one person's facts can end each other."""
    named = item.speaker if isinstance(item, Turn) else None
    return named if named and named != state.settings.user_name else ""


def _of_two_people(older: Said, newer: Said) -> bool:
    """That a colleague has moved, or has stopped a medicine, ends nothing of anybody else's."""
    personal = older.fact.attribute in OF_A_PERSON or older.fact.sort in ("danger", "constraint", "preference")
    pairs = ((older, newer), (newer, older))
    named = [occurs(subject_of(one.text), fold(other.text)) for one, other in pairs if one.of_another]
    return personal and bool(named) and not any(named)


def features(older: Fact, old_text: str, newer: Fact, new_text: str, cosine: float | None) -> Features:
    old, new = wording(old_text), wording(new_text)
    shared, likeness, revalued = old.shared(new), old.likeness(new), new.revalues(old)
    one_attribute = older.attribute is not None and older.attribute == newer.attribute
    found: Features = {
        "bias": 1.0,
        "news": logit(newer.news),
        "aside": logit(newer.aside),
        "likeness": likeness,
        "shared": math.log1p(shared),
        "contained": shared / (min(old.weight, new.weight) + 1),
        "one_name": not old.names.isdisjoint(new.names),
        "shares_news": min(shared, 1.0) * newer.news,
        "one_attribute": one_attribute,
        "one_attribute_news": one_attribute * newer.news,
        "one_attribute_alike": one_attribute * likeness,
        "another_attribute": None not in (older.attribute, newer.attribute) and not one_attribute,
        "no_attribute": older.attribute is not None and newer.attribute is None,
        "one_topic": older.topic is not None and older.topic == newer.topic,
        "another_person": (older.topic in OTHER_PEOPLE) != (newer.topic in OTHER_PEOPLE),
        "another_subject": old.about_another(new),
        "new_subject": bool(new.subjects - old.subjects),
        "revalued": revalued,
        "revalued_alike": revalued * likeness,
        "same_figures": bool(old.figures)
        and all(own <= new.figures.get(name, set()) for name, own in old.figures.items()),
        "no_figure": bool(old.figures) and not new.figures,
        "denied": (new.denies != old.denies) * min(shared, 1.0),
        "both_deny": new.denies and old.denies,
        "old_news": older.news * likeness,
        "tastes": older.sort == newer.sort == "preference",
        "repeated": shared >= old.weight - 0.01 and old.denies == new.denies and not revalued,
    }
    if cosine is not None:
        found |= {"cosine": cosine, "close": max(cosine - 0.55, 0.0), "cosine_news": cosine * newer.news}
    return found


def verdict(heads: Heads, old_text: str, new_text: str) -> Features:
    return {"verdict": logit(heads.odds(VERDICT, heads.by_words(difference(old_text, new_text)))["ends"])}


def judge(one: Said, other: Said, cosine: float | None, heads: Heads) -> Change | None:
    """Two models ask whether they are about the same thing, and if so whether the newer ends the older.

    The order in which they were said counts, and not that in which they were stored.
    """
    older, newer = sorted((one, other), key=lambda said: (said.at, said.seq))
    apart = (older.speaker, older.fact.project) != (newer.speaker, newer.fact.project)
    if older.source == newer.source or apart or older.text == newer.text or _of_two_people(older, newer):
        return None
    found, announced = features(older.fact, older.text, newer.fact, newer.text, cosine), newer.fact.news >= NEWS
    hinted = announced or found["revalued"] or found["denied"] or found["one_attribute"]
    together, related = newer.at - older.at < APART and not announced, probability(log_odds("related", found))
    if related < (_RELATED if hinted else _PLAINLY_RELATED) or (together and not hinted):
        return None
    ends = probability(log_odds("change", found | verdict(heads, older.text, newer.text)))
    if (chance := related * ends * (_TOGETHER if together else 1) * (1 if hinted else _UNHINTED)) < FAINT:
        return None
    replaces = found["one_attribute"] and newer.fact.aside < NEWS and not found["repeated"]
    least = _SURE if not replaces else _PLAIN_NEWS if newer.fact.news >= _PLAIN else _SURE_OF_AN_ATTRIBUTE
    sure, chance = announced and chance >= least, max(chance, _REPLACES * (replaces and not together))
    if "detail" in (older.fact.sort, newer.fact.sort) or found["revalued"]:
        sure &= bool(replaces)  # figures of different things are worded alike, and both are worth showing
    if older.fact.sort == "danger":  # what could hurt is doubted only when the news names it
        named = wording(newer.text).names_the_core_of(wording(older.text))
        sure, chance = sure and named and chance >= _SURE, chance if named else min(chance, _RELATED)
    return Change(older.fact.id, newer.fact.id, sure, round(chance, 2))
