"""Mood and surroundings. They reorder close candidates, and the gate's confidence never sees them."""

from collections.abc import Mapping
from datetime import datetime

from orbitwell_common.domain.records import Memory, Mood
from orbitwell_common.text.terms import fold
from orbitwell_recall.projection.entries import Item

# In points of score, at most.
_MOOD, _CONTEXT = 1.0, 1.0
_TIMES_OF_DAY = ("night", "morning", "afternoon", "evening")


def context_boosts(
    item: Item, local: datetime, mood: Mood | None, context: Mapping[str, str] | None
) -> dict[str, float]:
    """`local` is the item's time, which gives it a `time_of_day` and a `month` unless it has its own."""
    parts = {}
    if mood and isinstance(item, Memory):
        parts["mood"] = _MOOD * (1 - 0.7 * abs(item.arousal - mood.arousal) - 0.3 * abs(item.valence - mood.valence))
    if context:
        own = {"time_of_day": _TIMES_OF_DAY[local.hour // 6], "month": str(local.month)}
        own |= item.context if isinstance(item, Memory) else {}
        parts["context"] = (
            _CONTEXT * sum(fold(own.get(key, "")) == fold(value) for key, value in context.items()) / len(context)
        )
    return parts
