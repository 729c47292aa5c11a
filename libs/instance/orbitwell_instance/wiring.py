"""Which adapters stand behind the ports on each topology, and which services there are."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from functools import partial
from importlib import import_module
from types import ModuleType

from orbitwell_common.bus.typed import Bus
from orbitwell_common.domain.clock import Clock, system_clock
from orbitwell_common.messages.base import STORES
from orbitwell_common.models.port import Embedder
from orbitwell_common.runtime.disk import MIB, require_room
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings

SERVICES = (*STORES, "gateway")
EMBEDDING_SERVICES = ("ingest", "recall")


@asynccontextmanager
async def embedded_host(settings: Settings, clock: Clock = system_clock) -> AsyncIterator[Host]:
    from orbitwell_common.bus.local import LocalTransport
    from orbitwell_common.kv.sqlite import SqliteKeyValue
    from orbitwell_common.log.sqlite import SqliteLog

    async with (
        SqliteLog.open(settings.log_folder, settings.retention, settings.disk_reserve_mib * MIB) as log,
        SqliteKeyValue.open(settings.log_folder) as kv,
    ):
        yield Host(settings, log, Bus(LocalTransport()), kv, clock)


@asynccontextmanager
async def nats_host(settings: Settings, url: str, replica: str, clock: Clock = system_clock) -> AsyncIterator[Host]:
    from orbitwell_common.bus.nats import NatsTransport
    from orbitwell_common.connections.nats import connect
    from orbitwell_common.kv.jetstream import JetStreamKeyValue
    from orbitwell_common.log.jetstream import JetStreamLog

    check_room = partial(require_room, settings.data, settings.disk_reserve_mib * MIB)
    async with connect(url, settings) as client:
        log = await JetStreamLog.open(
            client, settings.nats_prefix, settings.retention, check_room, settings.nats_replicas
        )
        kv = await JetStreamKeyValue.open(client, settings.nats_prefix, settings.nats_replicas)
        yield Host(settings, log, Bus(NatsTransport(client, settings.nats_prefix)), kv, clock, replica)


@asynccontextmanager
async def open_embedder(settings: Settings) -> AsyncIterator[Embedder]:
    if settings.embedder_url is None:
        from orbitwell_common.models.local import LocalEmbedder

        yield await asyncio.to_thread(LocalEmbedder, settings)
    else:
        from orbitwell_common.models.remote import Endpoint, RemoteEmbedder

        async with aclosing(Endpoint("embedder", settings.embedder_url, settings.embedder_key)) as endpoint:
            yield RemoteEmbedder(endpoint, settings)


def store_running(name: str, host: Host, embedder: Embedder | None) -> AbstractAsyncContextManager[None]:
    running: Callable[..., AbstractAsyncContextManager[None]] = service_module(name).running
    return running(host, embedder) if name in EMBEDDING_SERVICES else running(host)


def service_module(name: str) -> ModuleType:
    return import_module(f"orbitwell_{name.replace('-', '_')}.service")
