"""Reaching the writes that wait in the gateways, which hold words that an erasure has to find."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from orbitwell_common.bus.port import NoResponder
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime import overload, roster
from orbitwell_common.runtime.host import Host

FLUSH_SECONDS = 120.0


async def flush_waiting(host: Host, space: str) -> None:
    """Have every running gateway deliver what waits for the space. It returns once those bytes have left their disks.

    Ingest must be able to take turns meanwhile. Raises Unavailable if a gateway is running and cannot do it.
    """
    replicas = [host.name] if host.replica is None else await roster.enrolled_replicas(host, "gateway")
    await asyncio.gather(*(_flush(host, replica, space) for replica in replicas))


async def _flush(host: Host, replica: str, space: str) -> None:
    try:
        problem = await host.bus.transport.request(_address(replica), space.encode(), FLUSH_SECONDS)
    except NoResponder:
        return  # it delivers them when it starts, and ingest then leaves out what has been erased
    except TimeoutError:
        problem = b"It does not answer."
    if problem:
        raise Unavailable(f"A gateway may still hold chats of this space that are not written yet. {problem.decode()}")


@asynccontextmanager
async def flushing(host: Host, flush: Callable[[str], Awaitable[None]]) -> AsyncIterator[None]:
    """The gateway's side. `flush` takes the name of a space, and may raise Unavailable."""

    async def answer(space: bytes) -> bytes:
        overload.outside_request.set(None)
        try:
            await flush(space.decode())
        except Unavailable as error:
            return str(error).encode()
        return b""

    stop = await host.bus.transport.respond(_address(host.name), answer)
    try:
        yield
    finally:
        await stop()


def _address(replica: str) -> str:
    return f"waiting.{replica}"
