"""Jobs that are due at a time and may need a language model.

What is planned follows from the log, so a job runs once whatever replica leads, and late if the machine was asleep.
"""

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.events import Envelope, Event
from orbitwell_common.events.work import WorkDone, WorkPostponed, WorkRequested
from orbitwell_common.folds.erased import derives_from_erased
from orbitwell_common.messages.jobs import JobState, Stage
from orbitwell_common.models.language import LanguageModel, ModelFailed, MustWait
from orbitwell_common.runtime.background_model import BackgroundModel
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed, Tables

# After each failure of the model. When these are used up, the job is done by extraction.
_PAUSES = (timedelta(minutes=2), timedelta(minutes=15), timedelta(hours=1), timedelta(hours=4))
_LISTED = 200


class Job(Struct, frozen=True, kw_only=True):
    id: str
    round: int = 0
    by_hand: bool = False
    without_model: bool = False
    failures: int = 0
    outcome: str | None = None
    time: datetime
    """When it is due, or when it was done."""

    @property
    def about(self) -> str:
        return self.id.partition(" ")[2]


def at_hour(day: date, hour: int, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(hour), zone).astimezone(UTC)


class Agenda:
    """The part of a fold that keeps the jobs of these names."""

    def __init__(self, tables: Tables, names: Collection[str]) -> None:
        self.jobs = tables[Job]
        self._owed = tables[Owed]
        self._names = names

    def plan(self, id: str, seq: int, due: datetime, *, again: bool = False) -> None:
        if (known := self.jobs.get(id)) is None or again:
            self._owe(Job(id=id, round=known.round + 1 if known else 0, time=due), seq)

    def _owe(self, job: Job, seq: int) -> None:
        self.jobs.put(job)
        self._owed.put(Owed(job.id, job.id.partition(" ")[0], seq, job.time.timestamp()))

    def apply(self, seq: int, envelope: Envelope) -> None:
        match envelope.event:
            case WorkRequested(id, without_model) if id.partition(" ")[0] in self._names:
                self.plan(id, seq, envelope.time, again=True)
                self.jobs.put(replace(self.jobs[id], by_hand=True, without_model=without_model))
            case WorkPostponed(id, until, failures, problem) if id in self._owed:
                self._owe(replace(self.jobs[id], time=until, failures=failures, outcome=problem), seq)
            # An erasure may have taken the events that planned it, and so lowered its round.
            case WorkDone(id, round, outcome) if id.partition(" ")[0] in self._names:
                if id not in self.jobs or round >= self.jobs[id].round:
                    self.jobs.put(Job(id=id, round=round, outcome=outcome, time=envelope.time))
                    self._owed.pop(id)

    def state(self, id: str) -> JobState:
        job = self.jobs[id]
        stage: Stage = "done" if id not in self._owed else "postponed" if job.outcome else "planned"
        return JobState(id.partition(" ")[0], job.about, stage, job.time, job.outcome)

    def states(self) -> tuple[JobState, ...]:
        latest = sorted(self.jobs, key=lambda job: (job.time, job.id), reverse=True)[:_LISTED]
        return tuple(self.state(job.id) for job in latest)


@dataclass(frozen=True)
class Outcome:
    """`summary` is kept for ever, and so holds no one's words."""

    summary: str
    events: Sequence[Event] = ()
    resume: datetime | None = None
    """When it goes on, if there is more to do."""


Work = Callable[[str, Job, LanguageModel | None], Awaitable[Outcome]]


def job_reactor(node: Node[Any], name: str, work: Work, model: BackgroundModel) -> Reactor:
    async def react(space: str, owed: list[Owed]) -> None:
        job: Job = (await node.store.space(space)).tables[Job][owed[0].id]
        extracting = job.without_model or job.failures > len(_PAUSES)
        events: list[Event | Caused]
        try:
            outcome = await (work(space, job, None) if extracting else model.lend(partial(work, space, job)))
            done = Caused(WorkDone(job.id, job.round, outcome.summary), job.id, job.round)
            later = outcome.resume and WorkPostponed(job.id, outcome.resume, 0, outcome.summary)
            events = [*outcome.events, later or done]
        except Invalid as error:  # trying again cannot help
            events = [WorkDone(job.id, job.round, str(error))]
        except MustWait as error:
            events = [WorkPostponed(job.id, error.until, job.failures, str(error))]
        except ModelFailed as error:
            pause = _PAUSES[job.failures] if job.failures < len(_PAUSES) else timedelta()
            events = [WorkPostponed(job.id, node.host.clock() + pause, job.failures + 1, str(error))]

        def decide(fold: Any) -> tuple[list[Event | Caused], None]:
            """Another replica may have done it, or a source may have been erased, while the model was writing."""
            kept = [
                event for event in events if isinstance(event, Caused) or not derives_from_erased(fold.tables, event)
            ]
            return kept if job.id in fold.tables[Owed] else [], None

        await node.view(space)
        await node.commit(space, decide)

    return Reactor(name, node.store, react)


async def run_now(node: Node[Any], reactor: Reactor, space: str, request: WorkRequested) -> JobState:
    await node.commit(space, lambda _: ([request], None))
    await reactor.step(space, [request.id])
    agenda: Agenda = (await node.store.space(space)).agenda
    return agenda.state(request.id)
