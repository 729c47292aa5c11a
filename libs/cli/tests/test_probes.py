import asyncio

import httpx
import pytest

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events.memories import MemoryForgotten
from orbitwell_common.log.port import Subject
from orbitwell_common.settings import Settings
from orbitwell_instance import probes, service_runner, wiring
from tests.support import soon


@pytest.mark.parametrize(("failure", "status"), [(RuntimeError("private words"), 503), (Unavailable("Busy."), 200)])
async def test_a_projection_that_has_stopped_fails_the_liveness_probe_and_one_that_waits_does_not(
    tmp_path, failure, status
):
    failed = asyncio.Event()

    async def fail(_envelope):
        failed.set()
        raise failure

    async def has_failed():
        return failed.is_set()

    async with wiring.embedded_host(Settings(data=tmp_path)) as host, service_runner.running(host, ("dream",)):
        with probes.serving("dream", "127.0.0.1", 0) as server:
            async with httpx.AsyncClient(
                base_url=f"http://127.0.0.1:{server.server_address[1]}", trust_env=False
            ) as http:
                assert (await http.get("/healthz")).status_code == 200
                host.nodes["dream"][0].store.partition("s").prepare = fail
                await host.log.append(
                    Subject("facts", partition_of("s"), "test"), [host.seal("s", MemoryForgotten("a"))]
                )
                await soon(has_failed)
                health = await http.get("/healthz")
                assert (health.status_code, (await http.get("/readyz")).status_code) == (status, 503)
                assert ("The dream service stopped after event 0" in health.text) == (status == 503)
                assert "private words" not in health.text
