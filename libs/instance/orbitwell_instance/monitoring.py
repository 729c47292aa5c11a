"""What lets the outside watch a process: the export of its spans, and its metrics port."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from orbitwell_common.runtime.roster import EMBEDDED
from orbitwell_common.settings import Settings
from orbitwell_common.telemetry.export import exporting


@asynccontextmanager
async def watched(
    running: AbstractAsyncContextManager[None], settings: Settings, process: str = EMBEDDED
) -> AsyncIterator[None]:
    """The port opens first, so that a process which is loading a model or catching up is alive and not ready."""
    async with AsyncExitStack() as stack:
        stack.enter_context(exporting(process if process == EMBEDDED else f"orbitwell-{process}"))
        if settings.metrics_port is None:
            await stack.enter_async_context(running)
        else:
            from orbitwell_instance.probes import serving

            probes = stack.enter_context(serving(process, settings.host, settings.metrics_port))
            await stack.enter_async_context(running)
            probes.started = True
            stack.callback(setattr, probes, "started", False)
        yield
