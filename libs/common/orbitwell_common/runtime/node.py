"""One running service: it follows the log, answers requests, writes its partitions and runs its reactors."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Generic, TypeVar

from orbitwell_common.bus.port import Responder, Stop
from orbitwell_common.bus.typed import Handlers, address, responder
from orbitwell_common.errors import Unavailable
from orbitwell_common.events import Event
from orbitwell_common.ids import partition_of
from orbitwell_common.log.port import Fenced, Subject
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.upkeep import AreYouReady, CatchUp, Readiness, Scrub, Settle
from orbitwell_common.runtime import leases, roster
from orbitwell_common.runtime.follower import Follower
from orbitwell_common.runtime.host import Caused, Host
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import F, Store
from orbitwell_common.telemetry.vitals import Vitals
from orbitwell_common.worker import background

T = TypeVar("T")

_WRITE_ATTEMPTS = 8
_GLANCE_SECONDS = 20.0


class Node(Generic[F]):
    def __init__(self, name: str, host: Host, store: Store[F]) -> None:
        self.name = name
        self.host = host
        self.store = store
        self._follower = Follower(name, host.log, store)
        self._writing: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._held: dict[int, Stop] = {}
        self._reactors: Sequence[Reactor] = ()

    async def view(self, space: str) -> F:
        """The space with every write that was acknowledged before this call."""
        await self._reach(await self.host.log.head("facts", partition_of(space)))
        return await self.store.space(space)

    async def commit(self, space: str, decide: Callable[[F], tuple[Sequence[Event | Caused], T]]) -> T:
        """Decide on the current state, log the events, and return the decision's result once they are folded.

        If another writer got in between, `decide` is called again on the newer state.
        """
        subject = Subject("facts", partition_of(space), self.name)
        async with self._writing[subject.partition]:
            for _ in range(_WRITE_ATTEMPTS):
                fence = await self.host.log.head(*subject)
                await self._reach(fence)
                events, result = decide(await self.store.space(space))
                with suppress(Fenced):
                    if events:
                        bodies = [self.host.seal(space, event) for event in events]
                        await self._reach(await self.host.log.append(subject, bodies, after=fence))
                    return result
        raise Unavailable(f"Two {self.name} replicas are writing to one partition. Try again shortly.")

    async def record(self, space: str, event: Event) -> int:
        """Log a fact that rests on no decision, and so need not wait for the fold."""
        subject = Subject("facts", partition_of(space), self.name)
        async with self._writing[subject.partition]:
            return await self.host.log.append(subject, [self.host.seal(space, event)])

    async def _reach(self, seq: int) -> None:
        await self._follower.reach(seq, self.host.settings.catch_up_seconds)

    @asynccontextmanager
    async def running(self, handlers: Handlers, reactors: Sequence[Reactor] = ()) -> AsyncIterator[None]:
        self._reactors = reactors
        upkeep: Handlers = {AreYouReady: self._ready, CatchUp: self._catch_up, Settle: self._settle, Scrub: self._scrub}
        respond = responder(self.name, {**upkeep, **handlers}, self.host.settings.service_queue)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._follower.save)
            await stack.enter_async_context(background(self._follower.follow(), self._follower.keep_saving()))
            stack.push_async_callback(self._step_down)
            await self._hold(await leases.renew(self.host, self.name), respond)
            await stack.enter_async_context(background(self._keep_leases(respond), *map(self._keep_reacting, reactors)))
            stack.push_async_callback(await self.host.bus.transport.respond(address(self.name, None), respond))
            await stack.enter_async_context(roster.enrolled(self.host, self.name, self._vitals))
            yield

    async def _keep_leases(self, respond: Responder) -> None:
        while self.host.replica is not None:
            await asyncio.sleep(self.host.settings.lease_seconds / 3)
            with suppress(Unavailable):  # the connection reports a broker that is down
                await self._hold(await leases.renew(self.host, self.name), respond)

    async def _hold(self, partitions: frozenset[int], respond: Responder) -> None:
        for lost in self._held.keys() - partitions:
            await self._held.pop(lost)()
        for won in partitions - self._held.keys():
            self._held[won] = await self.host.bus.transport.respond(address(self.name, won), respond)

    async def _step_down(self) -> None:
        while self._held:
            await self._held.popitem()[1]()
        with suppress(Unavailable):  # then the lease runs out by itself
            await leases.release(self.host, self.name)

    async def _keep_reacting(self, reactor: Reactor) -> None:
        while True:
            advanced, busy = self._follower.advanced.next(), False
            for space in [space for space in self.store.due() if partition_of(space) in self._held]:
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

    async def _ready(self, _space: str, _request: AreYouReady) -> Readiness:
        head = await self.host.log.head("facts")
        try:
            await self._follower.reach(head, 0.5)
        except Unavailable as error:
            return Readiness(False, self._follower.position, head, str(error))
        return Readiness(True, self._follower.position, head)

    async def _vitals(self) -> Vitals:
        return Vitals(await self._ready("", AreYouReady()), len(self._held), len(self.store.due()))

    async def _catch_up(self, space: str, _request: CatchUp) -> Done:
        await self.view(space)
        return Done()

    async def _settle(self, space: str, _request: Settle) -> Done:
        await self.view(space)
        for reactor in self._reactors:
            await reactor.drain(space)
        return Done()

    async def _scrub(self, space: str, _request: Scrub) -> Done:
        await self.view(space)
        await self.store.save()
        return Done()
