"""One running service: it follows its partitions of the log, answers requests, writes and runs its reactors.

It may start as a *standby*, which builds another copy of the projection beside the node on duty and then relieves it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from orbitwell_common.bus.typed import Handlers, responder
from orbitwell_common.domain.clock import machine_zone
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Event
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.folds.settings import has_settings
from orbitwell_common.log.port import Fenced, Subject
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.rebuilding import Headway
from orbitwell_common.messages.upkeep import AreYouReady, CatchUp, Readiness, Scrub, Settle
from orbitwell_common.messages.writes import BeginSpace
from orbitwell_common.runtime import foreground
from orbitwell_common.runtime.following import Following
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.membership import Membership
from orbitwell_common.runtime.ownership import ALL
from orbitwell_common.runtime.partition import F
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.worker import background
from orbitwell_common.telemetry.vitals import Vitals

T = TypeVar("T")

_WRITE_ATTEMPTS = 8
_GLANCE_SECONDS = 20.0
# Events come in runs, and a reactor that lets a run gather stays out of the way of the requests that cause it.
# A request that needs a reaction steps the reactor itself.
_LINGER_SECONDS = 0.2


class Node(Generic[F]):
    def __init__(self, name: str, host: Host, store: Store[F]) -> None:
        self.name = name
        self.host = host
        self.store = store
        self.following = Following(store)
        self.membership: Membership
        self.reactors: Sequence[Reactor] = ()
        self._was_ready = False
        self._looked_at = 0
        self._fences: dict[Subject, int] = {}
        """Where its last commit on each subject ended."""

    @property
    def generation(self) -> str:
        return self.host.settings.generation

    @property
    def on_duty(self) -> bool:
        return self.membership.on_duty

    @property
    def ready(self) -> frozenset[int]:
        return self.membership.ready

    @property
    def stopped(self) -> str | None:
        return self.following.stopped

    async def save_at(self, partition: int, seq: int, seconds: float) -> None:
        await self.following.save_at(partition, seq, seconds)

    async def view(self, space: str) -> F:
        """The space with every write that was acknowledged before this call."""
        await self.catch_up(partition_of(space))
        return await self.store.space(space)

    async def catch_up(self, partition: int) -> None:
        await self._reach(partition, await self.host.log.head("facts", partition))
        for number in self.store.everywhere:
            await self._reach(number, self.following[number].past)

    async def commit(self, space: str, decide: Callable[[F], tuple[Sequence[Event | Caused], T]]) -> T:
        """Decide on the current state, log the events, and return the decision's result once they are folded.

        If another writer got in between, `decide` is called again on the newer state. Nearly always none has since the
        last commit, so the log is asked for its head only when no append will find that out.
        """
        subject = Subject("facts", partition_of(space), self.name)
        async with self.host.writing[subject]:
            for _ in range(_WRITE_ATTEMPTS):
                presumed = self._fences.pop(subject, None)
                fence = presumed or await self.host.log.head(*subject)
                await self._reach(subject.partition, fence)
                try:
                    events, result = decide(await self.store.space(space))
                except Exception:
                    if presumed and presumed != await self.host.log.head(*subject):
                        continue
                    raise
                if not events and presumed and presumed != await self.host.log.head(*subject):
                    continue
                with suppress(Fenced):
                    if events:
                        bodies = [self.host.seal(space, event) for event in events]
                        self._fences[subject] = await self.host.log.append(subject, bodies, after=fence)
                        await self._reach(subject.partition, self._fences[subject])
                    return result
        raise Unavailable(f"Two {self.name} replicas are writing to one partition. Try again shortly.")

    async def record(self, space: str, event: Event) -> int:
        """Log a fact that rests on no decision, and so need not wait for the fold."""
        subject = Subject("facts", partition_of(space), self.name)
        async with self.host.writing[subject]:
            self._fences.pop(subject, None)
            return await self.host.log.append(subject, [self.host.seal(space, event)])

    async def _reach(self, partition: int, seq: int) -> None:
        await self.following[partition].reach(seq, self.host.settings.catch_up_seconds)

    @asynccontextmanager
    async def running(self, handlers: Handlers, reactors: Sequence[Reactor] = ()) -> AsyncIterator[None]:
        self.reactors = reactors
        upkeep: Handlers = {AreYouReady: self._ready, CatchUp: self._catch_up, Settle: self._settle, Scrub: self._scrub}
        handlers = {kind: partial(self._write, answer) if kind.writes else answer for kind, answer in handlers.items()}
        respond = responder(self.name, {**upkeep, **handlers}, self.host.settings.service_queue)
        self.membership = Membership(self.store, self.following, respond)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.following.running())
            self.host.nodes[self.name].append(self)
            stack.callback(self.host.nodes[self.name].remove, self)
            await stack.enter_async_context(self.membership.running())
            await stack.enter_async_context(background(*map(self._keep_reacting, reactors)))
            stack.push_async_callback(self.membership.hand_over)
            yield

    async def _write(self, answer: Callable[[str, Any], Awaitable[T]], space: str, request: Any) -> T:
        """A commit waits for this service's events alone, so what the others have acknowledged is folded first.

        Whichever service takes a space's first write, that is read in the zone which the space begins with.
        """
        state = await self.view(space)
        if machine_zone() != "UTC" and space != INSTANCE and not has_settings(state.tables):
            with suppress(Unavailable):  # the write matters more than the zone
                await self.host.bus.ask(space, BeginSpace())
            await self.catch_up(partition_of(space))
        return await answer(space, request)

    async def take_over(self) -> None:
        await self.membership.take_over()
        self.following.advanced.fire()

    def _due(self, reactor: Reactor) -> list[str]:
        generations = {node.generation for node in self.host.nodes[self.name]}
        if self.membership.leaving or not (self.on_duty or (reactor.embeds and len(generations) > 1)):
            return []
        return [space for space in self.store.due() if partition_of(space) in self.membership.writes]

    async def _keep_reacting(self, reactor: Reactor) -> None:
        """Spaces take turns, a step each."""
        while True:
            advanced, busy = self.following.advanced.next(), False
            for space in self._due(reactor):
                with suppress(Unavailable):  # it has moved
                    if not await reactor.has_work(space):
                        await self.store.rest(space)
                    elif await self._has_caught_up(partition := partition_of(space)):
                        foreground.unhurried.set(partition)
                        await foreground.give_way(partition)
                        busy |= await reactor.attempt(space)
            if not busy:
                # It looks at the clock again and again, since a timer stands still while the machine sleeps.
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.25 if self.store.due() else _GLANCE_SECONDS):
                        await advanced.wait()
                await asyncio.sleep(_LINGER_SECONDS)

    async def _has_caught_up(self, partition: int) -> bool:
        """Until then a cause's output may lie ahead. One that is being built is not waited for, as others are due."""
        if built := (follower := self.following[partition]).position >= follower.past:
            await self.catch_up(partition)
        return built

    async def progress(self) -> Headway:
        """It is ready once it lacks nothing but what has been written since the last look."""
        readiness = await self.following.readiness(self.membership.owned | self.membership.reads)
        jobs = [reactor.job for reactor in self.reactors if reactor.embeds]
        places: list[int] = []
        for space in self.store.owing() if jobs else ():
            owed = (await self.store.space(space)).tables.owed
            places += [cause.seq for job in jobs for cause in owed.of(job)]
        ready = readiness.ready and not (places and (not self._looked_at or min(places) <= self._looked_at))
        self._looked_at = readiness.head
        problems = [self.following.problem, *(reactor.problem for reactor in self.reactors if reactor.embeds)]
        return Headway(
            copy=self.host.copy(self.name),
            position=readiness.position,
            head=readiness.head,
            unembedded=len(places),
            caught_up=readiness.ready,
            ready=ready,
            problem=next(filter(None, problems), None),
        )

    async def vitals(self) -> Vitals:
        """At first it has to catch up with all that it owns, so that a rolling update waits for that."""
        wanted = self.membership.reads if self._was_ready else self.membership.reads | self.membership.owned
        readiness = await self.following.readiness(wanted)
        self._was_ready |= readiness.ready
        return Vitals(readiness, len(self.membership.writes), len(self.store.due()))

    async def _ready(self, _space: str, _request: AreYouReady) -> Readiness:
        """For the whole service. Of the other replicas it knows what their leases say."""
        reads, ownership = self.membership.reads, self.membership.ownership
        readiness = await self.following.readiness(reads)
        if readiness.ready and not all(map(ownership.ready, ALL - reads)):
            problem = f"Another replica of the {self.name} service is catching up."
            return Readiness(False, readiness.position, readiness.head, problem)
        return readiness

    async def _catch_up(self, space: str, _request: CatchUp) -> Done:
        await self.catch_up(partition_of(space))
        return Done()

    async def _settle(self, space: str, _request: Settle) -> Done:
        await self.view(space)
        for reactor in self.reactors:
            await reactor.drain(space)
        return Done()

    async def _scrub(self, space: str, request: Scrub) -> Done:
        """Every copy of the partition that this replica has."""
        partition = partition_of(space)
        head, seconds = await self.host.log.head("facts", partition), request.patience * 0.45
        # The wait for a fold comes first, and without the lock, so that it holds up no other partition's erasure.
        await self.save_at(partition, head, seconds)
        async with self.host.tidying[self.name]:
            for node in list(self.host.nodes[self.name]):
                await node.save_at(partition, head, seconds)
        return Done()
