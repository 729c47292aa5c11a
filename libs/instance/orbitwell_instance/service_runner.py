"""The services that one process runs, each kept on the copy of its projection that is wanted.

A replay or a reindex starts a second node of the service as a standby. Once that has caught up it takes the requests,
and the first finishes those that it has and is deleted. Until then nothing in use is touched.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import structlog

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Bus, address, responder
from orbitwell_common.domain.errors import DiskFull, Unavailable
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.rebuilding import CopyState, Headway, ReportState
from orbitwell_common.models.port import Embedder
from orbitwell_common.runtime import liveness, replicas, roster
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.worker import background
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from orbitwell_instance.rebuilds import coordinator, copies, embedder_names, generations

R = TypeVar("R")

logger = structlog.get_logger()

_LOOK_SECONDS = 1.0
_START_SECONDS = 90
_AFTER_FAILURE_SECONDS = 10.0
# As long as the longest write may take.
_HANDOVER_SECONDS = 300.0


@asynccontextmanager
async def running(host: Host, names: tuple[str, ...]) -> AsyncIterator[None]:
    await generations.require(await embedder_names.as_logged(host))
    embedders = _Embedders()
    async with AsyncExitStack() as stack:
        stack.enter_context(liveness.probed(host))
        async with AsyncExitStack() as trial:
            if set(names) & set(wiring.EMBEDDING_SERVICES):
                named = await embedder_names.named_in_full(await generations.in_force(host))
                await trial.enter_async_context(embedders.use(named))
                await embedder_names.rename_in_force(host)
                await generations.begin(host)
                await generations.require(await embedder_names.as_logged(host))
            followed = await embedder_names.as_logged(host)
            wanted = await copies.RebuildTarget.read(followed)
            services = [await stack.enter_async_context(_Service(name, embedders).started(wanted)) for name in names]
        await stack.enter_async_context(background(*(service.keep(followed) for service in services)))
        if "ingest" in names:
            await stack.enter_async_context(coordinator.running(host))
        yield


@asynccontextmanager
async def running_with_retries(host: Host, names: tuple[str, ...]) -> AsyncIterator[None]:
    """Wait out an election, or an index server that is busy. Exiting would earn ever longer restart delays."""
    deadline = time.monotonic() + _START_SECONDS
    async with AsyncExitStack() as stack:
        while True:
            try:
                await stack.enter_async_context(running(host, names))
                break
            except Unavailable as error:
                if isinstance(error, DiskFull) or time.monotonic() > deadline:
                    raise
                logger.warning("waiting to start", service=", ".join(names), cause=str(error))
                await asyncio.sleep(_LOOK_SECONDS)
        yield


class _Embedders:
    """The services of a process share an embedder, which is closed when the last has done with it."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[Embedder, AsyncExitStack]] = {}
        self._users: Counter[str] = Counter()
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def use(self, settings: Settings) -> AsyncIterator[Embedder]:
        async with self._opening:
            if (generation := f"{settings.generation} {settings.embedder_revision}") not in self._open:
                stack = AsyncExitStack()
                self._open[generation] = await stack.enter_async_context(wiring.open_embedder(settings)), stack
            self._users[generation] += 1
        try:
            yield self._open[generation][0]
        finally:
            self._users[generation] -= 1
            if not self._users[generation]:
                await self._open.pop(generation)[1].aclose()


class _AmongStandbys(Bus):
    """A standby asks the other standbys. That is how the gate is calibrated for an embedder not yet in use."""

    in_use = False

    async def ask(self, space: str, request: Request[R], service: str | None = None) -> R:
        service = service or request.service
        return await super().ask(space, request, service if self.in_use else replicas.standby(service))


@dataclass(frozen=True)
class _RunningCopy:
    """A node, and what closes it."""

    node: Node[Any]
    stack: AsyncExitStack

    @property
    def copy(self) -> str:
        return self.node.host.copy(self.node.name)


class _Service:
    """One service in this process."""

    def __init__(self, name: str, embedders: _Embedders) -> None:
        self._name = name
        self._embedders = embedders
        self._active: _RunningCopy
        self._standby: _RunningCopy | None = None
        self._progress: Headway | None = None
        self._leaving: list[_RunningCopy] = []
        self._untidy = True

    @asynccontextmanager
    async def started(self, wanted: copies.RebuildTarget) -> AsyncIterator["_Service"]:
        host = wanted.at_start(self._name)
        copies.mark_in_use(host, self._name)
        async with AsyncExitStack() as stack:
            async with host.tidying[self._name]:
                self._active = await self._begin(host)
                stack.push_async_callback(self._end)
                with suppress(Unavailable):  # a shared index is down; `keep` tries again
                    await self._tidy()
            respond = responder("runner", {ReportState: self._report})
            place = address(copies.runner_of(self._name, host.name))
            stack.push_async_callback(await host.bus.transport.respond(place, respond))
            await stack.enter_async_context(roster.enrolled(host, self._name, lambda: self._active.node.vitals()))
            yield self

    async def _begin(self, host: Host) -> _RunningCopy:
        async with AsyncExitStack() as stack:
            embeds = self._name in wiring.EMBEDDING_SERVICES
            embedder = await stack.enter_async_context(self._embedders.use(host.settings)) if embeds else None
            await stack.enter_async_context(wiring.store_running(self._name, host, embedder))
            return _RunningCopy(cast(Node[Any], host.nodes[self._name][-1]), stack.pop_all())

    async def _end(self) -> None:
        for each in filter(None, (*self._leaving, self._standby, self._active)):
            await each.stack.aclose()

    async def _report(self, _space: str, _request: ReportState) -> CopyState:
        replica = self._active.node.host.name
        return CopyState(service=self._name, replica=replica, copy=self._active.copy, building=self._progress)

    async def keep(self, host: Host) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                await self._step(await copies.RebuildTarget.read(host))
            except Exception as error:
                # With nothing being built it is the broker that is down, which the connection reports.
                if self._progress or not isinstance(error, Unavailable):
                    telemetry.log_fault("rebuild put off; it will be tried again", error, service=self._name)
                    if self._progress:
                        self._progress = Headway(copy=self._progress.copy, problem=telemetry.describe(error))
                    await asyncio.sleep(_AFTER_FAILURE_SECONDS)

    async def _step(self, wanted: copies.RebuildTarget) -> None:
        host = wanted.in_the_end(self._name)
        copy = host.copy(self._name)
        if self._standby and self._standby.copy != copy:
            self._leaving, self._standby = [self._standby], None
        if self._leaving or self._untidy:
            await self._close_old()
        if self._active.copy == copy:
            self._progress = None
            return
        if self._standby is None:
            embeds = self._name in wiring.EMBEDDING_SERVICES
            if embeds and wanted.next and await embedder_names.rename_planned(wanted.host, wanted.next):
                return
            self._progress, self._untidy = Headway(copy=copy), True
            self._standby = await self._begin(replace(host, standby=True, bus=_AmongStandbys(host.bus.transport)))
            self._untidy = False
        self._progress = await self._standby.node.progress()
        if self._progress.caught_up and wanted.now(self._name).copy(self._name) == copy:
            await self._switch_to(self._standby)

    async def _switch_to(self, standby: _RunningCopy) -> None:
        host = standby.node.host
        await standby.node.store.save()
        copies.mark_in_use(host, self._name)
        assert isinstance(host.bus, _AmongStandbys)
        host.bus.in_use = True
        await standby.node.take_over()
        self._leaving, self._active, self._standby = [self._active], standby, None
        await self._close_old()
        self._progress = None
        logger.info("switched to a projection built anew", service=self._name, embedder=host.settings.generation)

    async def _close_old(self) -> None:
        for each in self._leaving:
            await each.node.membership.stand_down(_HANDOVER_SECONDS)
        self._untidy = True
        async with self._active.node.host.tidying[self._name]:
            while self._leaving:
                await self._leaving.pop().stack.aclose()
            await self._tidy()

    async def _tidy(self) -> None:
        await copies.discard_others(self._active.node.host, self._name)
        self._untidy = False
