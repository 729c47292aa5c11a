"""The forgetting curve. It is worked out when it is asked for, so idle time changes no stored state."""

import math
from datetime import datetime, timedelta

from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import Memory
from orbitwell_recall.projection.state import RecallState

ARCHIVED_BELOW = 0.3
# What matters this little counts as resolved after so many idle days.
MINOR, LAPSES = 4, 30
DORMANT_AFTER, LIGHT = timedelta(days=7), 1.5


def vitality(memory: Memory, uses: int, idle: timedelta) -> float:
    if memory.pinned or memory.protected or memory.anchor or not KINDS[memory.kind].fades:
        return math.inf
    days = max(idle / timedelta(days=1), 0.0)
    freshness, feeling = 1 + math.exp(-days / 1.5), 1 + 0.8 * memory.arousal
    blend = 0.7 * freshness + 0.3 * feeling if days <= 3 else 0.3 * freshness + 0.7 * feeling
    if memory.resolved or (memory.importance <= MINOR and days > LAPSES):
        urgency = 0.02 if memory.digested else 0.05
    else:
        urgency = 1.5 if memory.arousal > 0.7 else 1.0
    return float(memory.importance * (1 + uses) ** 0.3 * math.exp(-0.05 * days) * blend * urgency)


def use_of(state: RecallState, id: str) -> tuple[int, datetime | None]:
    """How often a memory has been used or commented on, and when last."""
    bodies = list(map(state.learned.field.body, (id, *state.links.absorbed(id))))
    comments = [comment.created for comment in state.comments_on(id)]
    times = [*comments, *(body.last_used for body in bodies)]
    return sum(body.uses for body in bodies) + len(comments), max(filter(None, times), default=None)


def activity(state: RecallState, memory: Memory) -> tuple[int, datetime]:
    """The same, but with when it was last written, restored or of use."""
    uses, last = use_of(state, memory.id)
    return uses, max(filter(None, (memory.updated, state.entries[memory.id].restored, last)))


def faded(state: RecallState, id: str, now: datetime) -> bool:
    """A turn never is: it is shown on direct evidence only."""
    if (memory := state.memories.get(id)) is None:
        return False
    uses, last_active = activity(state, memory)
    return vitality(memory, uses, now - last_active) < ARCHIVED_BELOW


def dormant(state: RecallState, id: str, now: datetime) -> bool:
    memory = state.memories.get(id)
    return memory is not None and now - activity(state, memory)[1] >= DORMANT_AFTER and state.mass(id) < LIGHT


def current(state: RecallState, id: str, now: datetime) -> bool:
    """It stands for itself, and has neither expired nor been superseded."""
    expired = id in state.memories and state.memories[id].expired(now)
    return state.shown(id) and not expired and state.links.successor(id) is None


def may_surface(state: RecallState, id: str, now: datetime) -> bool:
    """Without direct evidence."""
    return current(state, id, now) and not faded(state, id, now)
