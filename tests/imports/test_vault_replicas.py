from contextlib import AsyncExitStack

import pytest

from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.writes import ForgetMemory, Remember
from orbitwell_gateway.vault import service as vault
from orbitwell_instance import wiring
from tests.imports.conftest import BusSpace
from tests.imports.samples import write
from tests.support import files_holding, soon

pytestmark = pytest.mark.slow


async def test_two_replicas_keep_one_vault_and_either_carries_on_alone(open_nats_host, embedder, tmp_path):
    settings = {"vault": tmp_path / "vault", "lease_seconds": 1.5}
    async with AsyncExitStack() as stack, AsyncExitStack() as first:
        host = await stack.enter_async_context(open_nats_host("stores", vault=tmp_path / "vault"))
        for name in STORES:
            await stack.enter_async_context(wiring.store_running(name, host, embedder))
        for name, held in (("a", first), ("b", stack)):
            await held.enter_async_context(
                vault.running(await held.enter_async_context(open_nats_host(name, **settings)))
            )
        space = BusSpace(host)
        folder = tmp_path / "vault" / space.name
        id = (await space.ask(Remember(text="The code is zqxjvw."))).id

        async def in_step(*texts):
            stamped = files_holding(folder, "orbitwell_version")
            return await space.texts() == sorted(texts) and len(stamped) == len(texts)

        write(folder / "one.md", "One.")
        await soon(lambda: in_step("The code is zqxjvw.", "One."))
        await first.aclose()
        await space.ask(ForgetMemory(id, erase=True))
        assert files_holding(folder, "zqxjvw") == []
        write(folder / "two.md", "Two.")
        await soon(lambda: in_step("One.", "Two."))
