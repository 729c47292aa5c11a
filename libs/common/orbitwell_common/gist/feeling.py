"""The feeling of a text, by its words, and how close two feelings are."""

import math
from collections.abc import Iterable

from orbitwell_common.gist.cues import cues_in

Feeling = tuple[float, float]
"""Valence, from unpleasant to pleasant, and arousal, from calm to intense. Both run from 0 to 1."""

NEUTRAL = 0.5, 0.3


def feeling_of(texts: Iterable[str]) -> Feeling:
    """One word moves it a little, and many that agree move it far."""
    counts = [cues_in(text[:2000]) for text in texts]
    good, bad, intense = (sum(each[kind] for each in counts) for kind in ("pleasant", "unpleasant", "intense"))
    valence = NEUTRAL[0] + 0.5 * (good - bad) / (good + bad + 2)
    return round(valence, 2), round(NEUTRAL[1] + 0.7 * intense / (intense + len(counts) + 1), 2)


def closeness(one: Feeling, other: Feeling) -> float:
    return 1 - math.dist(one, other) / math.sqrt(2)


def mood_label(feeling: Feeling) -> str:
    valence, arousal = feeling
    labels = ("heavy", "tense") if valence < 0.42 else ("warm", "bright") if valence > 0.58 else ("even", "lively")
    return labels[arousal > 0.5]
