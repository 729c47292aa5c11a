"""Replicas that join, leave and fall behind, shown with a service that only says who answered."""

import asyncio
from contextlib import asynccontextmanager

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events.memories import MemoryForgotten
from orbitwell_common.log.port import Subject
from orbitwell_common.messages.base import Request
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.store import Store, opened
from tests.support import soon

SPACES = [f"s{number}" for number in range(8)]


class Who(Request[str], frozen=True):
    service = "roll"

    writing: bool = True

    def needs_writer(self):
        return self.writing


class Nothing:
    def __init__(self, _space, tables):
        self.tables = tables

    def apply(self, seq, envelope):
        pass


class Gated(Store):
    async def prepare(self, _envelope):
        await self.folding.wait()


@asynccontextmanager
async def replica(open_nats_host, name, *, behind=False):
    async with open_nats_host(name, lease_seconds=2.4) as host, opened(Gated(host, "roll", [], Nothing)) as store:
        store.folding = asyncio.Event()
        if not behind:
            store.folding.set()
        node = Node("roll", host, store)

        async def who(space, _request):
            await node.view(space)
            return name

        async with node.running({Who: who}):
            yield node


async def answering(host, *, writing=True):
    return set(await asyncio.gather(*(host.bus.ask(space, Who(writing)) for space in SPACES)))


async def test_a_replica_is_asked_only_once_it_has_caught_up_and_leaves_without_a_failed_request(open_nats_host):
    async with replica(open_nats_host, "old") as old:
        host, stopping = old.host, asyncio.Event()
        await host.log.append(Subject("facts", partition_of("s0"), "test"), [host.seal("s0", MemoryForgotten("a"))])
        await soon(lambda: answering(host))

        async def keep_asking():
            while not stopping.is_set():
                await answering(host)
                await asyncio.sleep(0.02)

        async def are_answering(*names):
            return await answering(host) == set(names)

        asking = asyncio.create_task(keep_asking())
        async with replica(open_nats_host, "new", behind=True) as new:
            await asyncio.sleep(1.8)
            assert await answering(host) == await answering(host, writing=False) == {"old"}
            new.store.folding.set()
            await soon(lambda: are_answering("old", "new"))
            await asyncio.sleep(1.8)
        assert await are_answering("old")
        stopping.set()
        await asking
