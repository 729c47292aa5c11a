"""Which language model a job gets: the one in the settings, or else the one that is switched on in the dashboard."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TypeVar

from msgspec.structs import replace

from orbitwell_common.kv.provider import StoredProvider, read_provider
from orbitwell_common.models.language import LanguageModel, ModelFailed, open_language_model
from orbitwell_common.runtime.host import Host

T = TypeVar("T")

# How long a job in progress may go on sending after the switch was turned off.
_CHECK_SECONDS = 1.0


class BackgroundModel:
    def __init__(self, host: Host, stack: AsyncExitStack, configured: LanguageModel | None) -> None:
        self._host = host
        self._stack = stack
        self._configured = configured
        self._opened: dict[StoredProvider, LanguageModel | None] = {}

    async def lend(self, work: Callable[[LanguageModel | None], Awaitable[T]]) -> T:
        """Work that has the dashboard's model is stopped as soon as that is switched off or replaced."""
        if self._configured or (provider := await self._switched_on()) is None:
            return await work(self._configured)
        working = asyncio.ensure_future(work(await self._model_of(provider)))
        try:
            while not (await asyncio.wait([working], timeout=_CHECK_SECONDS))[0]:
                if await self._switched_on() != provider:
                    raise ModelFailed("The language model was changed under Set-up while it worked.")
            return working.result()
        finally:
            working.cancel()

    async def _switched_on(self) -> StoredProvider | None:
        provider = await read_provider(self._host.kv)
        return provider if provider and provider.background_model and not provider.key_missing else None

    async def _model_of(self, provider: StoredProvider) -> LanguageModel | None:
        if provider not in self._opened:
            settings = replace(
                self._host.settings,
                llm_url=provider.base_url,
                llm_protocol=provider.protocol,
                llm_model=provider.background_model,
                llm_key=provider.key.value if provider.key else None,
            )
            opening = open_language_model(dataclasses.replace(self._host, settings=settings))
            self._opened = {provider: await self._stack.enter_async_context(opening)}
        return self._opened[provider]


@asynccontextmanager
async def open_background_model(host: Host) -> AsyncIterator[BackgroundModel]:
    async with AsyncExitStack() as stack:
        yield BackgroundModel(host, stack, await stack.enter_async_context(open_language_model(host)))
