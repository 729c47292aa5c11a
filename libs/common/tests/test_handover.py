"""Replicas that join, leave and fall behind, shown with a service that only says who answered."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events.memories import MemoryForgotten
from orbitwell_common.log.port import Subject
from orbitwell_common.messages.base import Done, Request
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.following import Following
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.ownership import ALL, deal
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
    async def new_partition(self, number, stack):
        partition = await super().new_partition(number, stack)
        partition.prepare = lambda _: self.folding.wait()
        return partition


@asynccontextmanager
async def replica(open_nats_host, name, *, behind=False, **settings):
    async with (
        open_nats_host(name, lease_seconds=2.4, **settings) as host,
        opened(Gated(host, "roll", [], Nothing)) as store,
    ):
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


async def write(host):
    for space in SPACES:
        await host.log.append(Subject("facts", partition_of(space), "test"), [host.seal(space, MemoryForgotten("a"))])


@asynccontextmanager
async def never_failing(host):
    stopping = asyncio.Event()

    async def keep_asking():
        while not stopping.is_set():
            await answering(host)
            await answering(host, writing=False)
            await asyncio.sleep(0.02)

    asking = asyncio.create_task(keep_asking())
    try:
        yield
    finally:
        stopping.set()
        await asking


async def test_a_replica_is_asked_only_once_it_has_caught_up_and_leaves_without_a_failed_request(open_nats_host):
    async with replica(open_nats_host, "old", copies=1) as old:
        await write(host := old.host)

        async def are_answering(*names):
            return await answering(host) == set(names)

        async def has_let_go():
            return old.store.on_disk() == old.membership.owned != ALL

        async with never_failing(host):
            async with replica(open_nats_host, "new", behind=True, copies=1) as new:
                await asyncio.sleep(1.8)
                assert await answering(host) == await answering(host, writing=False) == {"old"}
                new.store.folding.set()
                await soon(lambda: are_answering("old", "new"))
                await soon(has_let_go)
            assert await are_answering("old")


async def test_a_replica_that_is_still_opening_its_partitions_answers_an_erasure(open_nats_host, monkeypatch):
    opening, go_on, take_up = asyncio.Event(), asyncio.Event(), Following.take_up

    async def slowly(self, numbers):
        if numbers:
            opening.set()
            await go_on.wait()
        await take_up(self, numbers)

    async def start():
        async with replica(open_nats_host, "new"):
            pass

    monkeypatch.setattr(Following, "take_up", slowly)
    async with open_nats_host("eraser") as host, asyncio.TaskGroup() as tasks:
        tasks.create_task(start())
        await opening.wait()
        [name] = await replicas.each(host, "roll")
        assert await host.bus.ask_at(name, "s", Scrub()) == Done()
        go_on.set()


async def test_each_of_four_replicas_keeps_only_its_share_on_disk(open_nats_host):
    async with AsyncExitStack() as stack:
        nodes = {"a": await stack.enter_async_context(replica(open_nats_host, "a"))}
        await write(host := nodes["a"].host)
        async with never_failing(host):
            nodes |= {name: await stack.enter_async_context(replica(open_nats_host, name)) for name in "bcd"}
            owners = deal(frozenset(nodes), 2)

            async def have_their_shares():
                return all(
                    {name for name in nodes if each in nodes[name].store.on_disk()} == {*owners[each]} for each in ALL
                )

            await soon(have_their_shares)
        for node in nodes.values():
            await node.membership.stand_down(0)
