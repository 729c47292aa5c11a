"""A space's field, as every fold that needs it keeps it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime

from msgspec import Struct

from orbitwell_common.events.field import Body, FieldMoved, Tie, tie_id
from orbitwell_common.runtime.tables import Tables

TIE_HALF_LIFE_DAYS = 30
FATIGUE_KEPT = 0.97
"""At each step. It heals by steps and not by the clock, so that a score changes only when the log does."""


class StepCount(Struct, frozen=True):
    id: str
    step: int


ROWS = (Body, Tie, StepCount)


def tie_weight(tie: Tie, now: datetime) -> float:
    return float(tie.weight * 0.5 ** (max((now - tie.time).days, 0) / TIE_HALF_LIFE_DAYS))


def fatigue_at(body: Body, step: int) -> float:
    return body.fatigue * FATIGUE_KEPT ** (step - body.step)


class Field:
    def __init__(self, tables: Tables) -> None:
        self.bodies = tables[Body]
        self.ties = tables[Tie]
        self._steps = tables[StepCount]
        self._tied: defaultdict[str, set[str]] = defaultdict(set)
        for tie in self.ties:
            self._index(tie)

    @property
    def step(self) -> int:
        """How many recalls and feedbacks have moved it."""
        return count.step if (count := self._steps.get("pace")) else 0

    def body(self, id: str) -> Body:
        return self.bodies.get(id) or Body(id=id)

    def ties_of(self, id: str) -> dict[str, Tie]:
        """By the other end."""
        return {other: self.ties[tie_id(id, other)] for other in sorted(self._tied.get(id, ()))}

    def move(self, moved: FieldMoved, exists: Callable[[str], bool] = lambda _: True) -> None:
        self._steps.put(StepCount("pace", moved.step))
        for body in moved.bodies:
            if exists(body.id):
                self.bodies.put(body)
        for tie in moved.ties:
            if not tie.weight:
                self._cut(*tie.ends)
            elif all(map(exists, tie.ends)):
                self.ties.put(tie)
                self._index(tie)

    def reset(self, id: str | None) -> None:
        for body in list(self.bodies) if id is None else [self.body(id)]:
            self.erase([body.id])
            if body.last_used:
                self.bodies.put(Body(id=body.id, uses=body.uses, last_used=body.last_used))

    def erase(self, ids: Iterable[str]) -> None:
        for id in ids:
            self.bodies.pop(id)
            for other in list(self._tied.get(id, ())):
                self._cut(id, other)

    def _index(self, tie: Tie) -> None:
        one, other = tie.ends
        self._tied[one].add(other)
        self._tied[other].add(one)

    def _cut(self, one: str, other: str) -> None:
        self.ties.pop(tie_id(one, other))
        self._tied[one].discard(other)
        self._tied[other].discard(one)
