"""Work on an instance that is stopped."""

import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import msgspec

from orbitwell_cli import folder, wiring
from orbitwell_cli.broker import own_broker
from orbitwell_common.errors import CannotStart
from orbitwell_common.messages.base import STORES
from orbitwell_common.runtime.follower import Follower
from orbitwell_common.runtime.host import Host
from orbitwell_common.settings import Settings
from orbitwell_recall.indexes.choice import clear_indexes


@asynccontextmanager
async def stopped_instance(settings: Settings) -> AsyncIterator[Host]:
    """Open whichever log the folder has."""
    embedded, url = folder.has_embedded_log(settings), settings.nats_url
    if not (embedded or url or folder.broker_folder(settings).exists()):
        raise CannotStart(f"There is no log in {settings.data}. Name the instance's folder with --data.")
    async with AsyncExitStack() as stack:
        for holder in ("instance", *STORES):
            stack.enter_context(folder.held(settings, holder))
        if embedded:
            yield await stack.enter_async_context(wiring.embedded_host(settings))
        else:
            url = url or stack.enter_context(own_broker(folder.broker_folder(settings)))[1]
            yield await stack.enter_async_context(wiring.nats_host(settings, url, "offline"))


async def replay(settings: Settings) -> int:
    """It folds and nothing else: no model is loaded, no reactor runs and no event is written."""
    async with stopped_instance(settings) as host:
        host = await _as_logged(host)
        _clear_projections(settings)
        await clear_indexes(host)
        for name in STORES:
            async with wiring.service_module(name).projection(host) as store:
                await Follower(name, host.log, store).follow(forever=False)
                await store.save()
        return await host.log.head("facts")


async def reindex(settings: Settings) -> None:
    """The folds count only the active generation's vectors, so ingest then finds every text owed an embedding."""
    async with stopped_instance(settings) as host, wiring.open_embedder(settings) as embedder:
        await embedder.embed_query("Does this model answer?")
        if await wiring.active_generation(host) != settings.generation:
            await clear_indexes(await _as_logged(host))
            _clear_projections(settings)
            await wiring.activate_generation(host)


async def _as_logged(host: Host) -> Host:
    """With the generation that the log names, whatever embedder the settings do."""
    active = await wiring.active_generation(host) or host.settings.generation
    return replace(host, settings=msgspec.structs.replace(host.settings, embedder=active, passage_prefix=""))


def _clear_projections(settings: Settings) -> None:
    for projection in settings.projections.iterdir():
        shutil.rmtree(projection) if projection.is_dir() else projection.unlink()
