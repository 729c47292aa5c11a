"""Days laid out in weeks: a month to choose from, and half a year of activity."""

import calendar
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from orbitwell_common.messages.surveys import DayCount

_LEVELS = 4


@dataclass(frozen=True)
class Cell:
    count: DayCount
    level: int
    """From 0 for an empty day to 4 for the busiest."""


def month_of(day: date, days: Sequence[DayCount]) -> list[list[DayCount | None]]:
    """Weeks from Monday, with None outside the month."""
    counts = {each.date: each for each in days}
    weeks = calendar.Calendar().monthdatescalendar(day.year, day.month)
    return [[counts.get(d, DayCount(d, 0, 0)) if d.month == day.month else None for d in week] for week in weeks]


def activity(days: Sequence[DayCount], today: date, weeks: int) -> list[list[Cell]]:
    """Weeks from Monday, up to today."""
    counts = {each.date: each for each in days}
    first = today - timedelta(days=today.weekday() + 7 * (weeks - 1))
    shown = [counts.get(day := first + timedelta(n), DayCount(day, 0, 0)) for n in range((today - first).days + 1)]
    busiest = math.log1p(max(1, *(each.memories + each.turns for each in shown)))
    cells = [Cell(each, math.ceil(_LEVELS * math.log1p(each.memories + each.turns) / busiest)) for each in shown]
    return [cells[start : start + 7] for start in range(0, len(cells), 7)]
