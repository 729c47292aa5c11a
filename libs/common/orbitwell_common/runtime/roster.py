"""Which processes an instance has, and asking each of them how it is.

A request on the bus reaches any one replica of a service. So each process also answers at an address of its own, and
keeps that address in the key-value store.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from orbitwell_common.bus.port import NoResponder
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.worker import background
from orbitwell_common.telemetry import vitals
from orbitwell_common.telemetry.vitals import Examine, Report

EMBEDDED = "orbitwell"
"""The name of the process that holds every service."""

_KEYS = "replicas"
_RENEW_SECONDS = 30
_MISSED_FOR = timedelta(minutes=2)
_PATIENCE_SECONDS = 3.0


class Replica(Struct, frozen=True):
    """Without a report, it was running lately and does not answer."""

    process: str
    id: str
    report: Report | None
    problem: str | None = None


@asynccontextmanager
async def enrolled(host: Host, service: str, examine: Examine = vitals.serving) -> AsyncIterator[None]:
    key = _key(service, host.replica)

    async def answer(_question: bytes) -> bytes:
        return msgspec.msgpack.encode(await vitals.report(service))

    async def keep_signing() -> None:
        while True:
            with suppress(Unavailable):  # the connection reports a broker that is down
                await host.kv.put(key, msgspec.json.encode(host.clock()))
            await asyncio.sleep(_RENEW_SECONDS)

    async with AsyncExitStack() as stack:
        stack.enter_context(vitals.shown(service, examine))
        if host.replica is not None:
            stack.push_async_callback(await host.bus.transport.respond(key, answer))
            stack.push_async_callback(_strike, host, key)
            await stack.enter_async_context(background(keep_signing()))
        yield


async def enrolled_replicas(host: Host, service: str) -> list[str]:
    """The names of the service's replicas. One that was killed stays among them for a while."""
    return [key.rpartition(".")[2] for key in await host.kv.keys(f"{_KEYS}.{service}")]


async def gather_reports(host: Host, asker: str) -> list[Replica]:
    """The asker's process, and every other that can be found. Without the broker there are none."""
    if host.replica is None:
        return [Replica(EMBEDDED, "", await vitals.report(EMBEDDED))]
    signed, problem = {}, None
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            signed = await host.kv.get_many(await host.kv.keys(_KEYS))
    except (Unavailable, TimeoutError):
        problem = "It cannot reach the broker, and so sees no other service."
    signed.pop(_key(asker, host.replica), None)
    others = await asyncio.gather(*(_call(host, key, value) for key, value in signed.items()))
    return [Replica(asker, host.replica, await vitals.report(asker), problem), *filter(None, others)]


async def _call(host: Host, key: str, signed: bytes) -> Replica | None:
    _, process, id = key.split(".")
    try:
        report = await host.bus.transport.request(key, b"", _PATIENCE_SECONDS)
    except (NoResponder, Unavailable, TimeoutError):
        if host.clock() - msgspec.json.decode(signed, type=datetime) < _MISSED_FOR:
            return Replica(process, id, None, "It does not answer.")
        await _strike(host, key)
        return None
    return Replica(process, id, msgspec.msgpack.decode(report, type=Report))


async def _strike(host: Host, key: str) -> None:
    with suppress(Unavailable, TimeoutError):  # then a later roll call does it
        async with asyncio.timeout(1):
            await host.kv.delete(key)


def _key(service: str, replica: str | None) -> str:
    return f"{_KEYS}.{service}.{replica}"
