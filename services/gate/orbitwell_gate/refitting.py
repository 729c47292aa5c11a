"""Refitting the gate to one space's feedback. One number is all that a few verdicts can support."""

from collections.abc import Iterable

# Feedback names what was used far more often than what was unwelcome, so it may open the gate only a little.
STRICTEST, LOOSEST = -2.0, 0.15
_RATE = 0.1


def refitted(shift: float, verdicts: Iterable[tuple[float, bool]]) -> float:
    """One step up the likelihood of the verdicts, each given with the confidence that the gate had in it."""
    surprise = sum(used - confidence for confidence, used in verdicts)
    return bounded(shift + _RATE * surprise)


def bounded(shift: float) -> float:
    return round(min(max(shift, STRICTEST), LOOSEST), 4)
