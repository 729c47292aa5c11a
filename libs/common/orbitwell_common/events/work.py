"""The course of a scheduled job. Its id is the job's name and what it is about, such as `reflect 2026-03-14`."""

from datetime import datetime

from orbitwell_common.events.envelope import Event


class WorkRequested(Event, frozen=True):
    """Someone wants it done now, even if it has been done before."""

    id: str
    without_model: bool = False


class WorkPostponed(Event, frozen=True):
    id: str
    until: datetime
    failures: int
    problem: str


class WorkDone(Event, frozen=True):
    """`round` counts how often it had been asked for again when it was begun."""

    id: str
    round: int
    outcome: str
