"""Which requests the gravity-updater answers, and the reactor that moves the field."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.events.field import FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.log.reading import fact_at, logged_recall
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.field import Appraise, Feedback, History, Locate, ResetAllLearning, ResetLearning, Why
from orbitwell_common.messages.reads import Live
from orbitwell_common.models.port import unpack
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.runtime.tables import Owed
from orbitwell_gravity_updater import health
from orbitwell_gravity_updater.history import history
from orbitwell_gravity_updater.law import Law
from orbitwell_gravity_updater.state import MOVE, ROWS, UpdaterState
from orbitwell_gravity_updater.steps import Cause, effects, step, undo

NAME = "gravity-updater"

_BATCH = 32


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Store[UpdaterState]]:
    async with opened(Store(host, NAME, ROWS, lambda _, tables: UpdaterState(tables))) as store:
        yield store


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    async with projection(host) as store:
        updater = Updater(Node(NAME, host, store))
        async with updater.node.running(updater.handlers(), [updater.moving]):
            yield


class Updater:
    def __init__(self, node: Node[UpdaterState]) -> None:
        self.node = node
        self.moving = Reactor(MOVE, node.store, self._move, _BATCH)
        self._host = node.host

    def handlers(self) -> Handlers:
        return {Feedback: self.feedback, ResetLearning: self.reset, ResetAllLearning: self.reset_all, Why: self.why}

    async def feedback(self, space: str, request: Feedback) -> Done:
        used, wrong, undone = (tuple(dict.fromkeys(ids or ())) for ids in (request.used, request.wrong, request.undo))
        if not (used or wrong or undone):
            return Done()
        recall = await logged_recall(self._host.log, space, request.recall_id) if request.recall_id else None
        if not (query := (request.query or "").strip() or (recall.query if recall else "")):
            raise NotFound(f"The query of the recall {request.recall_id!r} is not in the log. Send the `query` itself.")
        if undone:
            await self._catch_up(space)
        appraised = await self._host.bus.ask(space, Appraise(query, (*used, *wrong, *undone)))

        def take_back(state: UpdaterState) -> tuple[list[Caused], None]:
            moved = undo(state.field, undone, appraised.same, Law())
            return [Caused(moved, new_id())] if moved.bodies else [], None

        if undone:
            await self.node.commit(space, take_back)
        if hits := (*used, *wrong):
            key = request.recall_id and derived_id(request.recall_id, sorted(used), sorted(wrong), request.weak)
            given = FeedbackGiven(new_id(), appraised.query, hits, used, wrong, request.weak, appraised.embedding, key)
            await self.node.commit(space, lambda state: ([] if state.has_heard(given) else [given], None))
            health.count_feedback(given)
            await self._catch_up(space)
        return Done()

    async def reset(self, space: str, request: ResetLearning) -> Done:
        if not await self._host.bus.ask(space, Live((request.id,))):
            raise NotFound(f"This space has no memory or turn {request.id!r}.")
        return await self._reset(space, FieldReset(request.id))

    async def reset_all(self, space: str, _request: ResetAllLearning) -> Done:
        return await self._reset(space, FieldReset())

    async def _reset(self, space: str, event: FieldReset) -> Done:
        await self._catch_up(space)
        return await self.node.commit(space, lambda state: ([event] if state.field.step else [], Done()))

    async def _catch_up(self, space: str) -> None:
        """Take the steps that are owed now. Those that come meanwhile are not waited for."""
        owed = [cause.id for cause in (await self.node.view(space)).owed]
        while await self.moving.step(space, owed):
            pass

    async def why(self, space: str, request: Why) -> History:
        await self.moving.drain(space, [cause.id for cause in (await self.node.view(space)).owed])
        return await history(self._host.log, (await self.node.view(space)).places, request)

    async def _move(self, space: str, owed: list[Owed]) -> None:
        causes: dict[str, tuple[Cause, datetime]] = {}
        for each in owed:
            envelope = await fact_at(self._host.log, each.seq)
            if envelope and isinstance(envelope.event, Cause):
                causes[each.id] = envelope.event, envelope.time
        ids = {id for cause, _ in causes.values() for id in effects(cause)}
        known = (await self.node.store.space(space)).field
        wanted = ids.union(causes, *(known.body(id).references for id in ids))
        located = await self._host.bus.ask(space, Locate(tuple(wanted)))
        vectors = {id: unpack(packed)[0] for id, packed in located.items()}

        def decide(state: UpdaterState) -> tuple[list[Caused], list[Caused]]:
            field, outcomes = state.sketch(ids), []
            for id in (each.id for each in owed if each.id in state.owed):
                # A cause that has been erased meanwhile moves nothing.
                moved = step(field, *causes[id], vectors, Law()) if id in causes else FieldMoved(field.step, (), ())
                field.move(moved)
                outcomes.append(Caused(moved, id))
            return outcomes, outcomes

        health.count_steps(await self.node.commit(space, decide))
