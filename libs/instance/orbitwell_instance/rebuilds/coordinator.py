"""Taking requests for a replay or a reindex, and deciding when every replica is ready for another embedder."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Handlers, address, responder
from orbitwell_common.domain.errors import CannotStart, Invalid
from orbitwell_common.domain.ids import new_id
from orbitwell_common.events.spaces import INSTANCE, Model
from orbitwell_common.messages.ambient import Calibrate
from orbitwell_common.messages.base import STORES, UNDER_AN_EMBEDDER
from orbitwell_common.messages.rebuilding import COORDINATOR, GetRebuilding, Headway, Rebuilding, Reindex, Replay
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.worker import background
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from orbitwell_instance.rebuilds import copies, generations

_LOOK_SECONDS = 1.0


@asynccontextmanager
async def running(host: Host) -> AsyncIterator[None]:
    coordinator = _Coordinator(host)
    handlers: Handlers = {GetRebuilding: coordinator.show, Replay: coordinator.replay, Reindex: coordinator.reindex}
    async with AsyncExitStack() as stack:
        respond = responder(COORDINATOR, handlers)
        stack.push_async_callback(await host.bus.transport.respond(address(COORDINATOR), respond))
        await stack.enter_async_context(background(coordinator.keep_watch()))
        yield


async def try_embedder(settings: Settings) -> None:
    async with wiring.open_embedder(settings) as embedder:
        await embedder.embed_query("Does this model answer?")


class _Coordinator:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._calibrated: str | None = None
        self._problem: str | None = None

    async def replay(self, space: str, request: Replay) -> Rebuilding:
        rounds = dict.fromkeys(request.services, new_id())
        await generations.change_plan(self._host, lambda plan: replace(plan, rounds={**plan.rounds, **rounds}))
        return await self.show(space)

    async def reindex(self, space: str, request: Reindex) -> Rebuilding:
        in_force = await generations.in_force(self._host)
        # A model that is known keeps the prefixes that are not given.
        known = (each for each in (in_force, self._host.settings) if each.embedder == request.model)
        model = next(map(generations.model_of, known), Model(request.model))
        stated = {"query_prefix": request.query_prefix, "passage_prefix": request.passage_prefix}
        model = replace(model, **{name: prefix for name, prefix in stated.items() if prefix is not None})
        if (settings := generations.under(in_force, model)) is not in_force:
            try:
                await try_embedder(settings)
            except CannotStart as error:
                raise Invalid(str(error)) from None
        elif model != generations.model_of(in_force):
            raise Invalid("Another query prefix needs no reindex. Put the model and both prefixes in the settings.")
        planned = None if settings is in_force else model
        await generations.change_plan(self._host, lambda plan: replace(plan, next=planned))
        self._problem = None
        return await self.show(space)

    async def show(self, _space: str, _request: GetRebuilding | None = None) -> Rebuilding:
        wanted = await copies.RebuildTarget.read(self._host)
        found = await asyncio.gather(*(copies.states(self._host, service) for service in STORES))
        states = [
            replace(state, current=state.copy == wanted.in_the_end(service).copy(service) and not state.building)
            for service, listed in zip(STORES, found, strict=True)
            for state in listed
        ]
        absent = [service for service, listed in zip(STORES, found, strict=True) if not listed]
        return Rebuilding(
            done=not absent and wanted.next is None and all(state.current for state in states),
            embedder=wanted.in_force.embedder,
            next_embedder=wanted.next.embedder if wanted.next else None,
            replicas=tuple(states),
            problem=f"The {absent[0]} service is not running." if absent else self._problem,
        )

    async def keep_watch(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            reindexing = False
            try:
                if reindexing := (await generations.read_plan(self._host)).next is not None:
                    await self._advance()
                self._problem = None
            except Exception as error:
                if reindexing and self._problem != telemetry.describe(error):
                    self._problem = telemetry.describe(error)
                    telemetry.log_fault("reindex put off; it will be tried again", error)

    async def _advance(self) -> None:
        host = self._host
        if (await replicas.live(host, "ingest"))[:1] != [host.name]:
            return
        place, active = await generations.active(host)
        wanted = await copies.RebuildTarget.read(host)
        if wanted.next is None:
            in_force = wanted.in_force
            await generations.change_plan(
                host,
                lambda plan: (
                    replace(plan, next=None)
                    if plan.next and generations.under(in_force, plan.next) is in_force
                    else plan
                ),
            )
            return
        headways = await self._headways(wanted)
        if active is None or not all(progress.caught_up for progress in headways):
            return
        if self._calibrated != wanted.next.generation and not wanted.next.default_embedder:
            await host.bus.ask(INSTANCE, Calibrate(), replicas.standby("gate"))
            self._calibrated = wanted.next.generation
        elif all(progress.ready for progress in headways):
            earlier = tuple(dict.fromkeys([*active.earlier, active.generation]))
            await generations.activate(host, wanted.next, earlier, after=place)

    async def _headways(self, wanted: copies.RebuildTarget) -> list[Headway]:
        """A replica that is not building the right copy, like a service that has none, has made no progress."""
        headways = []
        for service in UNDER_AN_EMBEDDER:
            unbegun = Headway(copy=wanted.in_the_end(service).copy(service))
            builds = [state.building for state in await copies.states(self._host, service)] or [None]
            headways += [build if build and build.copy == unbegun.copy else unbegun for build in builds]
        return headways
