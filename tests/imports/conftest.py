import asyncio
import secrets
from contextlib import AsyncExitStack
from functools import partial

import pytest
import pytest_asyncio

from orbitwell_common.messages import reads, writes
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.indexing import GetIndexing, Indexing
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stores(tmp_path_factory, embedder):
    """The host of every service but the gateway, running in this process."""
    settings = Settings(data=tmp_path_factory.mktemp("stores"), vault_deletions=4)
    async with AsyncExitStack() as stack:
        host = await stack.enter_async_context(wiring.embedded_host(settings))
        for name in STORES:
            await stack.enter_async_context(wiring.store_running(name, host, embedder))
        yield host


class BusSpace:
    def __init__(self, host, name=None):
        self.name = name or secrets.token_hex(6)
        self.ask = partial(host.bus.ask, self.name)

    async def remember(self, text, **fields):
        return (await self.ask(writes.Remember(text=text, **fields))).id

    async def get(self, id):
        return await self.ask(reads.GetMemory(id))

    async def memories(self, **filters):
        return (await self.ask(reads.ListMemories(limit=500, **filters))).items

    async def texts(self, **filters):
        return sorted(memory.text for memory in await self.memories(**filters))

    async def turns(self, **filters):
        return (await self.ask(reads.SearchTurns(order="oldest", limit=500, **filters))).items


async def settled(space):
    async with asyncio.timeout(120):
        while await space.ask(GetIndexing()) != Indexing(0, 0):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


@pytest.fixture
def space(stores):
    return BusSpace(stores)
