"""Which language model a job gets: the one in the settings, or else the one that is switched on in the dashboard."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import TypeVar

import httpx

from orbitwell_common.kv.provider import read_provider
from orbitwell_common.models.language import LanguageModel, ModelAccess, ModelFailed, open_language_model
from orbitwell_common.runtime.host import Host

T = TypeVar("T")

# How long a job may go on waiting for an answer after the switch was turned off. It asks nothing new meanwhile.
_CHECK_SECONDS = 1.0


class BackgroundModel:
    def __init__(self, host: Host, configured: LanguageModel | None) -> None:
        self._host = host
        self._configured = configured
        self._chosen: LanguageModel | None = None
        self._http: httpx.AsyncClient | None = None

    async def lend(self, work: Callable[[LanguageModel | None], Awaitable[T]]) -> T:
        """Work that has the dashboard's model is stopped as soon as that is switched off or replaced."""
        if self._configured or (access := await self._switched_on()) is None:
            return await work(self._configured)
        working = asyncio.ensure_future(work(self._model_of(access)))
        try:
            while not (await asyncio.wait([working], timeout=_CHECK_SECONDS))[0]:
                await self._require(access)
            return working.result()
        finally:
            working.cancel()

    async def _require(self, access: ModelAccess) -> None:
        if await self._switched_on() != access:
            raise ModelFailed("The language model was changed under Set-up while it worked.")

    async def _switched_on(self) -> ModelAccess | None:
        provider = await read_provider(self._host.kv)
        if provider is None or provider.background_model is None or provider.key_missing:
            return None
        key = provider.key.value if provider.key else None
        return ModelAccess(provider.base_url, provider.background_model, key, provider.protocol)

    def _model_of(self, access: ModelAccess) -> LanguageModel:
        """The same one from job to job, since it remembers what its provider refuses."""
        if self._chosen is None or self._chosen.access != access:
            self._http = self._http or httpx.AsyncClient(timeout=None)
            self._chosen = LanguageModel(self._host, self._http, access, partial(self._require, access))
        return self._chosen

    async def aclose(self) -> None:
        if self._http:
            await self._http.aclose()


@asynccontextmanager
async def open_background_model(host: Host) -> AsyncIterator[BackgroundModel]:
    async with open_language_model(host) as configured, aclosing(BackgroundModel(host, configured)) as model:
        yield model
