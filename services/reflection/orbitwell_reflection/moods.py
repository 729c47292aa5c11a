"""How the persona's numbers move: by bounded steps, and back towards rest with time."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import asdict

from orbitwell_common.domain.continuity import Affect, Relationship
from orbitwell_common.gist.cues import cues_in
from orbitwell_common.gist.feeling import feeling_of

S = TypeVar("S", Affect, Relationship)

RELATIONSHIP_STEP, AFFECT_STEP = 0.03, 0.18
_HALF_LIFE = timedelta(minutes=90)


def stepped(state: S, aims: Mapping[str, float], most: float) -> S:
    def step(name: str, value: float) -> float:
        return round(value + min(max(min(max(aims.get(name, value), 0), 1) - value, -most), most), 4)

    return type(state)(**{name: step(name, value) for name, value in asdict(state).items()})


def settled(affect: Affect, felt: datetime | None, now: datetime) -> Affect:
    left = 0.5 ** (max(now - (felt or now), timedelta()) / _HALF_LIFE)
    return Affect(
        **{name: round(rest + (getattr(affect, name) - rest) * left, 4) for name, rest in asdict(Affect()).items()}
    )


def aims_by_words(said: Sequence[str], relationship: Relationship, affect: Affect) -> dict[str, float]:
    """`said` is what the user has said lately."""
    valence, arousal = feeling_of(said)
    warm, cold = (sum(cues_in(text[:2000])[kind] for text in said) for kind in ("affectionate", "hostile"))
    return {
        "valence": valence,
        "arousal": arousal,
        "tenderness": affect.tenderness + 0.1 * warm + max(0.5 - valence, 0) * (not cold),
        "security": affect.security + 0.05 * warm - 0.15 * cold,
        "affinity": relationship.affinity + 0.01 * warm - 0.02 * cold,
        "trust": relationship.trust + 0.01 * warm - 0.02 * cold,
        "defensiveness": relationship.defensiveness + 0.03 * cold - 0.005,
    }
