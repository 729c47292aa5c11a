"""A node's place among the replicas of its service: its lease, the partitions that it holds, and its addresses."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import structlog

from orbitwell_common import telemetry
from orbitwell_common.bus.port import Responder
from orbitwell_common.bus.typed import address
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime import leases, replicas
from orbitwell_common.runtime.following import Following
from orbitwell_common.runtime.listening import Listening
from orbitwell_common.runtime.ownership import ALL, Ownership
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.worker import background

logger = structlog.get_logger()

_LAST_ANSWERS_SECONDS = 3.0
_HANDOVER_MARGIN_SECONDS = 0.2
# Within the time that a container is given to stop.
_HANDOVER_SECONDS = 15.0

_NONE = frozenset[int]()


class Membership:
    def __init__(self, store: Store[Any], following: Following, respond: Responder) -> None:
        self.on_duty = not store.host.standby
        self.ready = _NONE
        """What it keeps up with, while it is on duty."""
        self.reads = self.writes = _NONE
        self.ownership: Ownership
        self.leaving = False
        self._lately = _NONE, _NONE
        self._retiring = False
        self._told: dict[str, int] = {}
        self._name, self._host, self._store = store.name, store.host, store
        self._following = following
        self._listening = Listening(self._host.bus.transport, respond)
        self._renewed = asyncio.Event()

    @property
    def owned(self) -> frozenset[int]:
        return self.ownership.owned_by(self._host.name)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            # What is on disk comes first, so that it follows erasures even if it is about to be let go.
            await self._following.take_up(self._store.on_disk())
            stack.push_async_callback(self._release)
            await self._renew(listen=False)
            if self._host.replica is not None:
                await stack.enter_async_context(background(self._keep_lease(), self._keep_partitions()))
            stack.push_async_callback(self.stand_down, _LAST_ANSWERS_SECONDS)
            # Now that it has a lease, every erasure asks it.
            await self._listening.at(self._own_address())
            await self._following.take_up(self.owned)
            await self._listen()
            yield

    async def take_over(self) -> None:
        self.on_duty = True
        await self._listen()

    async def stand_down(self, seconds: float) -> None:
        """Take no more requests, and give those in progress this long."""
        self.leaving = True
        await self._listen()
        await self._listening.finish(seconds)

    async def _listen(self) -> None:
        """A partition that is lost is answered for one more round, by when its new holder knows of it."""
        name, held = self._name if self.on_duty else replicas.standby(self._name), self._following.followers.keys()
        reads, writes = (self.reads | self._lately[0]) & held, (self.writes | self._lately[1]) & held
        addresses: dict[str, int | None] = {address(name, each, writer=False): each for each in reads}
        addresses |= {address(name, each, writer=True): each for each in writes}
        if reads:
            addresses[address(name)] = None
        await self._listening.at({} if self.leaving else addresses | self._own_address())

    def _own_address(self) -> dict[str, int | None]:
        return {address(replicas.at(self._name, self._host.name)): None} if self.on_duty else {}

    async def _keep_lease(self) -> None:
        while True:
            await asyncio.sleep(self._host.settings.lease_seconds / 3)
            with suppress(Unavailable):  # the connection reports a broker that is down
                await self._renew()

    async def _renew(self, *, listen: bool = True) -> None:
        """A standby shares the lease of the node on duty, and so is dealt the same."""
        host, keeping_up = self._host, await self._following.keeping_up()
        self.ready = keeping_up if self.on_duty else _NONE
        ready = self.ready.union(*(node.ready for node in host.nodes[self._name]))
        self.ownership = await leases.renew(
            host, self._name, ready, leaving=self._retiring, everywhere=self._store.everywhere
        )
        lately = self._lately if self._retiring else (_NONE, _NONE)
        self._lately = (lately[0] | self.reads) & keeping_up, (lately[1] | self.writes) & keeping_up
        self.reads, self.writes = self.ownership.read_by(host.name), self.ownership.written_by(host.name)
        if listen:
            await self._listen()
            self._renewed.set()
            self._following.advanced.fire()
            self._tell_of_changes()

    def _tell_of_changes(self) -> None:
        """A replica that has always been alone has nothing to tell."""
        live = len(self.ownership.live)
        share = {"replicas": live, "owned": len(self.owned), "held": len(self._following.followers)}
        if self.on_duty and share != self._told and (live > 1 or self._told):
            logger.info("partitions shared anew", service=self._name, **share)
            self._told = share

    async def _keep_partitions(self) -> None:
        """Apart from the lease, which must not wait for a large partition to open."""
        while await self._renewed.wait():
            self._renewed.clear()
            try:
                if not (self._retiring or self.leaving):
                    await self._following.take_up(self.owned)
                    await self._listen()
                    for number in filter(self._is_spare, ALL):
                        await self._following.let_go([number])
            except Exception as error:
                if not isinstance(error, Unavailable):  # an outage, which reads and folds report
                    telemetry.log_fault("partition not opened; it will be tried again", error, service=self._name)

    def _is_spare(self, number: int) -> bool:
        needed = number in self.owned | self.reads | self._lately[0] or self._listening.in_progress[number]
        return number in self._following.followers and not needed and self.ownership.is_settled(number)

    async def hand_over(self) -> None:
        """Go on answering until the other replicas can, if there are any."""
        if self._host.replica is None or len(self._host.nodes[self._name]) > 1 or self.leaving:
            return
        self._retiring, deadline = True, time.monotonic() + _HANDOVER_SECONDS
        with suppress(Unavailable):  # then the lease runs out by itself
            await self._renew()
            while self._others_stay() and time.monotonic() < deadline:
                handed_over = not self.reads
                await asyncio.sleep(self._host.settings.lease_seconds / 3 + _HANDOVER_MARGIN_SECONDS)
                if handed_over:
                    break

    def _others_stay(self) -> bool:
        return not all(lease.leaving for lease in self.ownership.live.values())

    async def _release(self) -> None:
        if len(self._host.nodes[self._name]) == 1:
            with suppress(Unavailable):  # then the lease runs out by itself
                await leases.release(self._host, self._name)
