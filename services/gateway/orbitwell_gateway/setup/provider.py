"""Answering the requests about the provider."""

import asyncio
import dataclasses
import re
import unicodedata
from collections.abc import Callable

from msgspec.structs import replace

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import Conflict, NotFound
from orbitwell_common.kv.provider import Secret, StoredProvider, change_provider, read_provider, remove_provider
from orbitwell_common.messages.base import Done
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.chat.config import check_url
from orbitwell_gateway.chat.keys import is_a_key
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.setup import messages
from orbitwell_gateway.setup.messages import ProviderSetup, ProviderTrial, SavedProvider
from orbitwell_gateway.setup.trial import try_out

# People paste the address of one route, as providers' examples show it.
_ONE_ROUTE = re.compile(r"(?<=[^/])/(chat/completions|messages|responses|models)\Z")
# And the key with what stands around it there: a header's or a variable's name, and quotation marks.
_AROUND_THE_KEY = re.compile(r"""(?i)\A(?:(?:authorization|x-api-key):|(?:export )?\w+_key=|bearer\s|[\s"'“])+""")


class ProviderSettings:
    def __init__(self, host: Host, proxy: Proxy) -> None:
        self._host = host
        self._proxy = proxy

    def handlers(self) -> Handlers:
        return {
            messages.GetProvider: self._get,
            messages.SetProvider: self._set,
            messages.TryProvider: self._try,
            messages.SetBackgroundModel: self._set_background,
            messages.RemoveProvider: self._remove,
        }

    async def _get(self, _space: str, _request: messages.GetProvider) -> ProviderSetup:
        stored, upstreams = await read_provider(self._host.kv), self._proxy.settings.configured.upstreams
        return ProviderSetup(
            saved=_shown(stored) if stored else None, configured={each.name: each.base_url for each in upstreams}
        )

    async def _set(self, _space: str, request: messages.SetProvider) -> ProviderTrial:
        if self._proxy.settings.configured.upstreams:
            raise Conflict("The instance's settings name a provider already. Take it out of them first.")
        address = _ONE_ROUTE.sub("", unicodedata.normalize("NFKC", request.base_url).strip().rstrip("/"))
        key = _AROUND_THE_KEY.sub("", request.key).rstrip().rstrip("\"'”")
        try:
            check_url(address)
        except ValueError:
            return ProviderTrial("bad_address")
        if key and not is_a_key(key):
            return ProviderTrial("bad_key")
        provider = StoredProvider(
            preset=request.preset, base_url=address, protocol=request.protocol, key=Secret(key) if key else None
        )
        trial = await try_out(self._proxy.providers, _in_place_of(await read_provider(self._host.kv), provider))
        if trial.finding != "works" and not request.anyway:
            return trial
        # The folder is made private, but a copy of it may have been left open to all.
        await asyncio.to_thread(self._host.settings.log_folder.chmod, 0o700)
        await self._change(lambda stored: _in_place_of(stored, provider))
        return replace(trial, saved=True)

    async def _try(self, _space: str, _request: messages.TryProvider) -> ProviderTrial:
        stored = _required(await read_provider(self._host.kv))
        return ProviderTrial("key_needed") if stored.key_missing else await try_out(self._proxy.providers, stored)

    async def _set_background(self, _space: str, request: messages.SetBackgroundModel) -> Done:
        if request.model and self._host.settings.llm_url:
            raise Conflict("`llm_url` names a model for background work already. Take it out of the settings first.")
        await self._change(lambda stored: dataclasses.replace(_required(stored), background_model=request.model))
        return Done()

    async def _remove(self, _space: str, _request: messages.RemoveProvider) -> Done:
        await remove_provider(self._host.kv)
        await self._proxy.settings.refresh()
        return Done()

    async def _change(self, change: Callable[[StoredProvider | None], StoredProvider]) -> None:
        await change_provider(self._host.kv, change)
        await self._proxy.settings.refresh()


def _in_place_of(stored: StoredProvider | None, provider: StoredProvider) -> StoredProvider:
    """The key, and the leave to send background work, were given for one address."""
    if stored is None or stored.base_url != provider.base_url:
        return provider
    return dataclasses.replace(provider, key=provider.key or stored.key, background_model=stored.background_model)


def _required(stored: StoredProvider | None) -> StoredProvider:
    if stored is None:
        raise NotFound("No provider has been saved. Save one first.")
    return stored


def _shown(stored: StoredProvider) -> SavedProvider:
    return SavedProvider(
        preset=stored.preset,
        base_url=stored.base_url,
        protocol=stored.protocol,
        key="stored" if stored.key else "missing" if stored.key_missing else "none",
        background_model=stored.background_model,
    )
