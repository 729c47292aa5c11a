"""Which requests reflection answers, and which jobs it runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.clock import read_date
from orbitwell_common.events.work import WorkRequested
from orbitwell_common.messages import jobs, projects, reflection, reminders
from orbitwell_common.runtime.background_model import BackgroundModel, open_background_model
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.jobs import Work, job_reactor, run_now
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.text import secrets
from orbitwell_reflection.context import Context
from orbitwell_reflection.days import Days
from orbitwell_reflection.enriching import Enriching
from orbitwell_reflection.handoff import handoff
from orbitwell_reflection.journal import Journal
from orbitwell_reflection.persona import Personas
from orbitwell_reflection.portraits import Portraits
from orbitwell_reflection.project_handoff import open_project, project_handoff
from orbitwell_reflection.reminders import Reminders
from orbitwell_reflection.review import Review
from orbitwell_reflection.rounds import Rounds
from orbitwell_reflection.state import ENRICH, IMPRESSION, PERSONA, PORTRAITS, REFLECT, ROWS, WORD, ReflectionState
from orbitwell_reflection.wordings import Wordings

NAME = "reflection"


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Store[ReflectionState]]:
    async with opened(
        Store(host, NAME, ROWS, lambda _, tables: ReflectionState(tables), str(secrets.VERSION))
    ) as store:
        yield store


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    async with projection(host) as store, open_background_model(host) as model:
        service = Reflection(Node(NAME, host, store), model)
        async with service.node.running(service.handlers, service.reactors):
            yield


async def _handoff(
    context: Context, portraits: Portraits, space: str, request: reflection.Handoff
) -> reflection.HandedOff:
    if not request.project:
        return await handoff(context, portraits, space, request)
    opening = projects.OpenProject(project=request.project, max_tokens=request.max_tokens, now=request.now)
    return (await project_handoff(context, space, opening))[0]


class Reflection:
    def __init__(self, node: Node[ReflectionState], model: BackgroundModel) -> None:
        self.node = node
        context = Context(node)
        days, review, portraits, personas = Days(context), Review(context), Portraits(context), Personas(context)
        enriching, reminding, rounds = Enriching(context), Reminders(context), Rounds(context)
        journal = Journal(context)
        work: dict[str, Work] = {
            REFLECT: days.reflect,
            IMPRESSION: days.impression,
            PORTRAITS: portraits.redraw,
            PERSONA: personas.shift,
            ENRICH: enriching.enrich,
            WORD: Wordings(context).word,
        }
        self._jobs = {name: job_reactor(node, name, each, model) for name, each in work.items()}
        self._accepting = review.accepting
        first, *later = self._jobs.values()
        self.reactors = [first, review.accepting, *later]
        self.handlers: Handlers = {
            jobs.ListJobs: self._list_jobs,
            jobs.RunJob: self._run_job,
            reflection.ListProposals: review.proposals,
            reflection.ConfirmProposal: review.confirm,
            reflection.RejectProposal: review.reject,
            reflection.ReopenProposal: review.reopen,
            reflection.DecideProposals: review.decide_many,
            reflection.PostDiary: journal.post_diary,
            reflection.ReadJournal: journal.read,
            reflection.EraseReflection: journal.erase,
            reflection.GetPortrait: portraits.get,
            reflection.ChangePortrait: portraits.change,
            reflection.ErasePortrait: portraits.erase,
            reflection.GetPersona: personas.get,
            reflection.Enrich: enriching.request,
            reflection.Grow: enriching.grow,
            reflection.Handoff: partial(_handoff, context, portraits),
            projects.OpenProject: partial(open_project, context),
            reminders.CreateReminder: reminding.create,
            reminders.ChangeReminder: reminding.change,
            reminders.ListReminders: reminding.listing,
            reminders.EraseReminder: reminding.erase,
            reminders.GetStatus: reminding.status,
            reminders.SetStatus: reminding.set_status,
            reminders.EraseStatus: reminding.erase_status,
            reminders.BeginRound: rounds.begin,
            reminders.CompleteRound: rounds.complete,
        }

    async def _list_jobs(self, space: str, _request: jobs.ListJobs) -> jobs.Jobs:
        return jobs.Jobs((await self.node.view(space)).agenda.states())

    async def _run_job(self, space: str, request: jobs.RunJob) -> jobs.JobState:
        zone = (await self.node.view(space)).settings.zone
        yesterday = self.node.host.clock().astimezone(zone).date() - timedelta(days=1)
        day = read_date(request.date, zone, "date") if request.date else yesterday
        about = (request.subject or "all") if request.name in (PORTRAITS, WORD) else day
        requested = WorkRequested(f"{request.name} {about}", request.without_model)
        state = await run_now(self.node, self._jobs[request.name], space, requested)
        await self._accepting.drain(space)
        if request.name == REFLECT and state.stage == "planned":
            # It has run, and a day that is not over has been planned again for its end.
            outcome = (await self.node.view(space)).reflection_on(day).outcome
            return replace(state, stage="done", time=self.node.host.clock(), outcome=outcome)
        return state
