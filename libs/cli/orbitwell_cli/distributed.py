"""One service of the distributed topology."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import structlog

from orbitwell_cli import crew, folder, wiring
from orbitwell_cli.greeting import greet
from orbitwell_common.errors import CannotStart, DiskFull, Unavailable
from orbitwell_common.ids import derived_id
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings
from orbitwell_gateway.listening import listen

_START_SECONDS = 90


@asynccontextmanager
async def running(name: str, settings: Settings) -> AsyncIterator[None]:
    if name not in wiring.SERVICES:
        raise CannotStart(f"There is no service {name!r}. Choose one of: {', '.join(wiring.SERVICES)}.")
    if settings.nats_url is None:
        raise CannotStart("A single service needs a broker. Set ORBITWELL_NATS_URL, or use `orbitwell serve`.")
    # The same after a restart, so that a replica takes its partitions back without waiting for its lease to end.
    replica = derived_id(socket.gethostname(), str(settings.data))
    async with AsyncExitStack() as stack:
        stack.enter_context(folder.held(settings, by=name))
        host = await stack.enter_async_context(wiring.nats_host(settings, settings.nats_url, replica))
        if name == "gateway":
            from orbitwell_gateway import service as gateway

            listener = stack.enter_context(listen(settings))
            await stack.enter_async_context(gateway.running(host, listener, folder.owner_token(settings)))
            await greet(host, folder.announce(settings))
        else:
            await _start_patiently(stack, host, name)
            structlog.get_logger().info("service is running", service=name)
        yield


async def _start_patiently(stack: AsyncExitStack, host: Host, name: str) -> None:
    """Wait out an election, or an index server that is starting too. Exiting would earn ever longer restart delays."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        try:
            return await stack.enter_async_context(crew.running(host, (name,)))
        except Unavailable as error:
            if isinstance(error, DiskFull) or time.monotonic() > deadline:
                raise
            structlog.get_logger().warning("waiting to start", service=name, cause=str(error))
            await asyncio.sleep(1)
