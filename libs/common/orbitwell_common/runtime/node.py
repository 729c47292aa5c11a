"""One running service: it follows the log, answers requests, writes its partitions and runs its reactors.

It may start as a *standby*, which builds another copy of the projection beside the node on duty and then relieves it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from orbitwell_common.bus.port import Responder, Stop
from orbitwell_common.bus.typed import Handlers, address, responder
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
from orbitwell_common.runtime import leases, replicas
from orbitwell_common.runtime.follower import Follower
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import F, Store
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.runtime.worker import background
from orbitwell_common.telemetry.vitals import Vitals

T = TypeVar("T")

_WRITE_ATTEMPTS = 8
_GLANCE_SECONDS = 20.0
_LAST_ANSWERS_SECONDS = 3.0
# Events come in runs, and a reactor that lets a run gather stays out of the way of the requests that cause it.
# A request that needs a reaction steps the reactor itself.
_LINGER_SECONDS = 0.2
_HANDOVER_MARGIN_SECONDS = 0.2


class Node(Generic[F]):
    def __init__(self, name: str, host: Host, store: Store[F]) -> None:
        self.name = name
        self.host = host
        self.store = store
        self.on_duty = not host.standby
        self._follower = Follower(name, host.log, store)
        self._held: frozenset[int] = frozenset()
        self._held_before: frozenset[int] = frozenset()
        self._lag_check = leases.LagCheck(host.settings.catch_up_seconds)
        self.able = False
        self._retiring = False
        self._listening: dict[str, Stop] = {}
        self._changing = asyncio.Lock()
        self._reactors: Sequence[Reactor] = ()
        self._respond: Responder
        self._answering = 0
        self._leaving = False
        self._looked_at = 0
        self._fences: dict[Subject, int] = {}
        """Where its last commit on each subject ended."""

    @property
    def generation(self) -> str:
        return self.host.settings.generation

    @property
    def stopped(self) -> str | None:
        return self._follower.stopped

    async def save_at(self, seq: int, seconds: float) -> None:
        await self._follower.reach(seq, seconds)
        await self.store.save()

    async def view(self, space: str) -> F:
        """The space with every write that was acknowledged before this call."""
        await self._reach(await self.host.log.head("facts", partition_of(space)))
        return await self.store.space(space)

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
                await self._reach(fence)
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
                        await self._reach(self._fences[subject])
                    return result
        raise Unavailable(f"Two {self.name} replicas are writing to one partition. Try again shortly.")

    async def record(self, space: str, event: Event) -> int:
        """Log a fact that rests on no decision, and so need not wait for the fold."""
        subject = Subject("facts", partition_of(space), self.name)
        async with self.host.writing[subject]:
            self._fences.pop(subject, None)
            return await self.host.log.append(subject, [self.host.seal(space, event)])

    async def _reach(self, seq: int) -> None:
        await self._follower.reach(seq, self.host.settings.catch_up_seconds)

    @asynccontextmanager
    async def running(self, handlers: Handlers, reactors: Sequence[Reactor] = ()) -> AsyncIterator[None]:
        self._reactors = reactors
        upkeep: Handlers = {AreYouReady: self._ready, CatchUp: self._catch_up, Settle: self._settle, Scrub: self._scrub}
        handlers = {kind: partial(self._write, answer) if kind.writes else answer for kind, answer in handlers.items()}
        self._respond = responder(self.name, {**upkeep, **handlers}, self.host.settings.service_queue)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._follower.save)
            await stack.enter_async_context(background(self._follower.follow(), self._follower.keep_saving()))
            self.host.nodes[self.name].append(self)
            stack.callback(self.host.nodes[self.name].remove, self)
            stack.push_async_callback(self._release)
            await stack.enter_async_context(background(self._keep_leases(), *map(self._keep_reacting, reactors)))
            stack.push_async_callback(self.stand_down, _LAST_ANSWERS_SECONDS)
            await self._renew()
            stack.push_async_callback(self._hand_over)
            yield

    async def _write(self, answer: Callable[[str, Any], Awaitable[T]], space: str, request: Any) -> T:
        """Whichever service takes a space's first write, that is read in the zone which the space begins with."""
        if machine_zone() != "UTC" and space != INSTANCE and not has_settings((await self.view(space)).tables):
            with suppress(Unavailable):  # the write matters more than the zone
                await self.host.bus.ask(space, BeginSpace())
        return await answer(space, request)

    async def take_over(self) -> None:
        self.on_duty = True
        await self._listen()
        self._follower.advanced.fire()

    async def stand_down(self, seconds: float) -> None:
        """Take no more requests, and give those in progress this long."""
        self._leaving = True
        await self._listen()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._answering:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    def _addresses(self) -> set[str]:
        if self._leaving:
            return set()
        name = self.name if self.on_duty else replicas.standby(self.name)
        own = [address(replicas.at(self.name, self.host.replica), None)] if self.on_duty else []
        # A partition that is lost is answered for one more round, by when its new holder knows of it.
        held = self._held | self._held_before
        return {*own, *(address(name, partition) for partition in ((None, *held) if held else ()))}

    async def _listen(self) -> None:
        async with self._changing:
            wanted = self._addresses()
            for new in wanted - self._listening.keys():
                self._listening[new] = await self.host.bus.transport.respond(new, self._answer)
            for old in self._listening.keys() - wanted:
                await self._listening.pop(old)()

    async def _answer(self, body: bytes) -> bytes:
        self._answering += 1
        try:
            return await self._respond(body)
        finally:
            self._answering -= 1

    async def _keep_leases(self) -> None:
        while self.host.replica is not None:
            await asyncio.sleep(self.host.settings.lease_seconds / 3)
            with suppress(Unavailable):  # the connection reports a broker that is down
                await self._renew()

    async def _renew(self) -> None:
        """One that is behind with the log, or stopping, leaves its partitions to the other replicas if any is able."""
        head = await self.host.log.head("facts")
        keeps_up = self._lag_check.keeps_up(self._follower.position, head)
        self.able = keeps_up and self.on_duty and not self._retiring
        held = await leases.renew(self.host, self.name, keeps_up=any(each.able for each in self.host.nodes[self.name]))
        if self._held or not self._retiring:
            self._held_before = self._held if keeps_up else frozenset()
        self._held = held
        await self._listen()

    async def _hand_over(self) -> None:
        if self.host.replica is not None and self.host.nodes[self.name] == [self] and not self._leaving:
            self._retiring = True
            with suppress(Unavailable):  # then the lease runs out by itself
                await self._renew()
                if self._held_before and not self._held:
                    await asyncio.sleep(self.host.settings.lease_seconds / 3 + _HANDOVER_MARGIN_SECONDS)

    async def _release(self) -> None:
        if self.host.nodes[self.name] == [self]:
            with suppress(Unavailable):  # then the lease runs out by itself
                await leases.release(self.host, self.name)

    def _due(self, reactor: Reactor) -> list[str]:
        generations = {node.generation for node in self.host.nodes[self.name]}
        if self._leaving or not (self.on_duty or (reactor.embeds and len(generations) > 1)):
            return []
        return [space for space in self.store.due() if partition_of(space) in self._held]

    async def _keep_reacting(self, reactor: Reactor) -> None:
        while True:
            advanced, busy = self._follower.advanced.next(), False
            for space in self._due(reactor):
                with suppress(Unavailable):  # still folding, and a cause's output may lie ahead
                    if await reactor.has_work(space):
                        await self.view(space)
                        busy |= await reactor.attempt(space)
                    else:
                        await self.store.rest(space)
            if not busy:
                # It looks at the clock again and again, since a timer stands still while the machine sleeps.
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.25 if self.store.due() else _GLANCE_SECONDS):
                        await advanced.wait()
                await asyncio.sleep(_LINGER_SECONDS)

    async def progress(self) -> Headway:
        """It is ready once it lacks nothing but what has been written since the last look."""
        readiness, jobs = await self._readiness(), {reactor.job for reactor in self._reactors if reactor.embeds}
        places: list[int] = []
        for space in list(self.store.owing) if jobs else ():
            places += [cause.seq for cause in (await self.store.space(space)).tables[Owed] if cause.job in jobs]
        ready = readiness.ready and not (places and (not self._looked_at or min(places) <= self._looked_at))
        self._looked_at = readiness.head
        problems = [self._follower.problem, *(reactor.problem for reactor in self._reactors if reactor.embeds)]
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
        return Vitals(await self._readiness(), len(self._held), len(self.store.due()))

    async def _readiness(self) -> Readiness:
        head = await self.host.log.head("facts")
        try:
            await self._follower.reach(head, 0.5)
        except Unavailable as error:
            return Readiness(False, self._follower.position, head, str(error))
        return Readiness(True, self._follower.position, head)

    async def _ready(self, _space: str, _request: AreYouReady) -> Readiness:
        return await self._readiness()

    async def _catch_up(self, space: str, _request: CatchUp) -> Done:
        await self.view(space)
        return Done()

    async def _settle(self, space: str, _request: Settle) -> Done:
        await self.view(space)
        for reactor in self._reactors:
            await reactor.drain(space)
        return Done()

    async def _scrub(self, space: str, request: Scrub) -> Done:
        """Every copy that this replica has."""
        head = await self.host.log.head("facts", partition_of(space))
        async with self.host.tidying[self.name]:
            for node in list(self.host.nodes[self.name]):
                await node.save_at(head, request.patience * 0.9)
        return Done()
