"""The embedded topology: every service in one process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orbitwell_cli import crew, folder, wiring
from orbitwell_cli.greeting import greet
from orbitwell_common.clock import Clock, system_clock
from orbitwell_common.errors import CannotStart
from orbitwell_common.messages.base import STORES
from orbitwell_common.settings import Settings
from orbitwell_gateway import service as gateway
from orbitwell_gateway.listening import listen


@asynccontextmanager
async def running(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[None]:
    with folder.held(settings), listen(settings) as listener:
        if folder.broker_folder(settings).exists():
            raise CannotStart(
                f"The log in {settings.data} is a NATS one. Start it with `orbitwell up`, or choose another "
                "--data. To move it: `orbitwell backup FILE`, then `orbitwell restore FILE --data NEW`."
            )
        async with (
            wiring.embedded_host(settings, clock) as host,
            crew.running_patiently(host, STORES),
            gateway.running(host, listener, folder.owner_token(settings)),
        ):
            await greet(host, folder.announce(settings))
            yield
