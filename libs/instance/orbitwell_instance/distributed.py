"""One service of the distributed topology."""

import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.settings import Settings
from orbitwell_gateway.http.listening import listen
from orbitwell_instance import data_folder, service_runner, wiring
from orbitwell_instance.greeting import greet


@asynccontextmanager
async def running(name: str, settings: Settings) -> AsyncIterator[None]:
    if name not in wiring.SERVICES:
        raise CannotStart(f"There is no service {name!r}. Choose one of: {', '.join(wiring.SERVICES)}.")
    if settings.nats_url is None:
        raise CannotStart("A single service needs a broker. Set ORBITWELL_NATS_URL, or use `orbitwell serve`.")
    # The same after a restart, so that a replica takes its partitions back without waiting for its lease to end.
    replica = derived_id(socket.gethostname(), str(settings.data))
    async with AsyncExitStack() as stack:
        stack.enter_context(data_folder.held(settings, by=name))
        host = await stack.enter_async_context(wiring.nats_host(settings, settings.nats_url, replica))
        if name == "gateway":
            from orbitwell_gateway import service as gateway

            listener = stack.enter_context(listen(settings))
            await stack.enter_async_context(gateway.running(host, listener, data_folder.owner_token(settings)))
            await greet(host, data_folder.announce(settings))
        else:
            await stack.enter_async_context(service_runner.running_with_retries(host, (name,)))
            structlog.get_logger().info("service is running", service=name)
        yield
