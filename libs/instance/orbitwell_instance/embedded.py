"""The embedded topology: every service in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orbitwell_common.domain.clock import Clock, system_clock
from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.messages.base import STORES
from orbitwell_common.settings import Settings
from orbitwell_gateway import service as gateway
from orbitwell_gateway.http.listening import listen
from orbitwell_instance import data_folder, service_runner, wiring
from orbitwell_instance.greeting import greet


@asynccontextmanager
async def running(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[None]:
    with data_folder.held(settings), listen(settings) as listener:
        if data_folder.broker_folder(settings).exists():
            raise CannotStart(
                f"The log in {settings.data} is a NATS one. Start it with `orbitwell up`, or choose another "
                "--data. To move it: `orbitwell backup FILE`, then `orbitwell restore FILE --data NEW`."
            )
        async with (
            wiring.embedded_host(settings, clock) as host,
            service_runner.running_with_retries(host, STORES),
            gateway.running(host, listener, data_folder.owner_token(settings)),
        ):
            await greet(host, data_folder.announce(settings))
            yield
