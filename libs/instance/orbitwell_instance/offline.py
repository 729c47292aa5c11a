"""Work on an instance that is stopped."""

import asyncio
import multiprocessing
import time
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from orbitwell_common.domain.errors import CannotStart, Conflict
from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.log import backup
from orbitwell_common.messages.base import STORES
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.following import fold_all
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings
from orbitwell_instance import data_folder, lifetime, restoring, wiring
from orbitwell_instance.nats_server import own_broker
from orbitwell_instance.rebuilds import coordinator, copies, generations

_WORTH_A_PROCESS = 20_000


def has_log(settings: Settings) -> bool:
    return bool(
        data_folder.has_embedded_log(settings) or settings.nats_url or data_folder.broker_folder(settings).exists()
    )


@asynccontextmanager
async def stopped_instance(settings: Settings, *, new_on_nats: bool | None = None) -> AsyncIterator[Host]:
    """Open whichever log the folder has. Given `new_on_nats`, one of that kind is made if it has none."""
    if not has_log(settings) and new_on_nats is None:
        raise CannotStart(f"There is no log in {settings.data}. Name the instance's folder with --data.")
    embedded = data_folder.has_embedded_log(settings) or not (has_log(settings) or new_on_nats)
    async with AsyncExitStack() as stack:
        for holder in ("instance", *STORES):
            stack.enter_context(data_folder.held(settings, holder))
        if embedded:
            yield await stack.enter_async_context(wiring.embedded_host(settings))
        else:
            url = settings.nats_url or stack.enter_context(own_broker(data_folder.broker_folder(settings)))[1]
            yield await stack.enter_async_context(wiring.nats_host(replace(settings, nats_url=url), url, "offline"))


async def _require_stopped(host: Host, otherwise: str = "") -> None:
    """Services on other machines hold no lock in this folder. One that was killed keeps its lease for a while."""
    deadline = time.monotonic() + host.settings.lease_seconds + 1
    for service in STORES if host.replica and not data_folder.broker_folder(host.settings).exists() else ():
        while await replicas.live(host, service):
            if time.monotonic() > deadline:
                raise Conflict(f"The {service} service is running on this log. Stop every service first.{otherwise}")
            await asyncio.sleep(0.2)


async def replay(settings: Settings, services: Sequence[str] = STORES) -> int:
    """It folds and nothing else: no model is loaded, no reactor runs and no event is written."""
    async with stopped_instance(settings) as host:
        await _require_stopped(host, " To replay while they run, set ORBITWELL_URL and name each with --only.")
        wanted, head = await copies.RebuildTarget.read(host), await host.log.head("facts")
        for name in services:
            await copies.discard_all(wanted.now(name), name)
            copies.mark_in_use(wanted.now(name), name)
        others = [name for name in services if name != "recall"]
        if head < _WORTH_A_PROCESS or len(others) in (0, len(services)):
            await _fold(wanted, services)
        else:
            # Recall's fold takes longer than the other five together.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                elsewhere = pool.submit(_fold_elsewhere, host.settings, host.replica, others)
                await asyncio.gather(_fold(wanted, ["recall"]), asyncio.wrap_future(elsewhere))
        return head


async def _fold(wanted: copies.RebuildTarget, services: Sequence[str]) -> None:
    for name in services:
        async with wiring.service_module(name).projection(wanted.now(name)) as store:
            for partition in range(PARTITIONS):
                if await wanted.host.log.head("facts", partition):
                    await fold_all(store, partition)


def _fold_elsewhere(settings: Settings, replica: str | None, services: Sequence[str]) -> None:
    async def fold() -> None:
        on_nats = replica and settings.nats_url
        async with (
            wiring.nats_host(settings, on_nats, "offline") if on_nats else wiring.embedded_host(settings) as host
        ):
            await _fold(await copies.RebuildTarget.read(host), services)

    lifetime.run(fold())


async def reindex(settings: Settings) -> None:
    """The folds count only the active generation's vectors, so ingest then finds every text owed an embedding."""
    async with stopped_instance(settings) as host:
        await _require_stopped(host, " To reindex while they run, set ORBITWELL_URL.")
        await coordinator.try_embedder(settings)
        await generations.change_plan(host, lambda plan: replace(plan, next=None))
        if (await generations.in_force(host)).generation != settings.generation:
            await generations.activate(host, settings)


async def back_up(settings: Settings, out: BinaryIO) -> None:
    async with stopped_instance(settings) as host:
        await generations.require_whole(host)
        async for chunk in backup.stream(host):
            out.write(chunk)


async def restore(
    settings: Settings, file: Path, contents: restoring.Contents, progress: Callable[[int], object], *, nats: bool
) -> tuple[str, str]:
    """Returns the command that starts the instance, and the embedder that its settings have to name."""
    if nats and data_folder.has_embedded_log(settings):
        raise CannotStart(f"The log in {settings.data} is an embedded one. Choose a new --data.")
    async with stopped_instance(settings, new_on_nats=nats) as host:
        await _require_stopped(host)
        await restoring.fill(host, file, contents, progress)
        _, active = await generations.active(host)
        accepted = active is None or generations.yields_to(settings, active)
        return "up" if host.replica else "serve", (settings if accepted else await generations.in_force(host)).embedder
