"""Filling the slots. Every slot but the direct one stands only beside a direct card."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from orbitwell_common.messages.ambient import Slot
from orbitwell_common.messages.finding import Companion, Company, Excerpt
from orbitwell_gate.admission import Audience

_ASSOCIATIONS, _CONTRADICTIONS, _LENSED = 2, 2, 2
# A lensed memory is this close to the prompt, and owes this much of that to the field.
_LENS_CLOSENESS, _LENS_GAP = 0.5, 0.05
# An association needs to be near the prompt too, unless one firm relation leads to it.
_TOPICAL, _FIRM = 0.3, 0.8
_PERSONA_CLOSENESS = 0.35


@dataclass(frozen=True)
class Pick:
    slot: Slot
    excerpt: Excerpt
    confidence: float | None = None
    beside: str | None = None
    """The card that it accompanies, and goes with if that is dropped."""
    path: tuple[str, ...] = ()
    origin: Companion | None = None
    note: str | None = None


def fill(direct: Sequence[Pick], company: Company, dormant: Sequence[Excerpt], audience: Audience) -> list[Pick]:
    """In the order in which they get room in the block."""
    origins = {each.beside: each for each in company.origins if not audience.bar(each.excerpt)}
    picks = [Pick("direct", each.excerpt, each.confidence, origin=origins.get(each.excerpt.id)) for each in direct]

    def place(slot: Slot, companions: Iterable[Companion], most: int) -> None:
        for each in companions:
            id = each.excerpt.id
            free = all(pick.excerpt.id != id for pick in picks) and sum(pick.slot == slot for pick in picks) < most
            if free and not audience.bar(each.excerpt) and (slot == "contradiction" or _fresh(id, audience)):
                note = f"gap {each.gap:+.2f}, resonance {each.resonance:.2f}" if slot == "lensing" else None
                picks.append(Pick(slot, each.excerpt, beside=each.beside, path=each.path, note=note))

    place("contradiction", company.contradictions, _CONTRADICTIONS)
    lensed = (each for each in company.lensed if each.closeness >= _LENS_CLOSENESS and each.gap >= _LENS_GAP)
    place("lensing", lensed, _LENSED)
    place("association", filter(_supported, company.associations), _ASSOCIATIONS)
    place("persona", persona(company), 1)
    place("dormant", (Companion(excerpt=excerpt, closeness=0.0) for excerpt in dormant), 1)
    return picks


def persona(company: Company) -> list[Companion]:
    return [each for each in company.persona[:1] if each.closeness >= _PERSONA_CLOSENESS]


def contradicting(company: Company) -> set[frozenset[str | None]]:
    return {frozenset((each.beside, each.excerpt.id)) for each in company.contradictions}


def _fresh(id: str, audience: Audience) -> bool:
    return not audience.repeat(id) and id not in audience.shown


def _supported(each: Companion) -> bool:
    return each.closeness >= _TOPICAL or (len(each.path) == 1 and each.confidence >= _FIRM)
