"""Settings that change while the gateway runs.

A change is kept in the key-value store, over what the file and the variables say, so every replica gets it and nobody's
file is rewritten.
"""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import structlog
from msgspec.structs import replace

from orbitwell_common.domain.errors import CannotStart, Conflict, Malformed, Unavailable
from orbitwell_common.kv.port import Entry, KeyValue
from orbitwell_common.kv.provider import read_provider
from orbitwell_common.settings import Settings
from orbitwell_gateway.chat.config import ChatConfig, StoredUpstream, read_config
from orbitwell_gateway.chat.keys import keys_of

logger = structlog.get_logger()

_KEY = "settings.v1.gateway"
_POLL_SECONDS = 1.0
_ATTEMPTS = 8


def starting_section(settings: Settings) -> dict[str, Any]:
    """The `gateway` section as the file and the variables give it. Raises CannotStart unless it is valid."""
    section = dict(settings.gateway)
    if settings.upstream_url:
        upstream = {"name": "default", "base_url": settings.upstream_url, "protocol": settings.upstream_protocol}
        # A local server needs no key.
        key = {"api_key_env": "ORBITWELL_UPSTREAM_KEY"} if os.environ.get("ORBITWELL_UPSTREAM_KEY", "").strip() else {}
        section["upstreams"] = [upstream | key]
    try:
        read_config(section)
    except Malformed as error:
        from_variable = settings.upstream_url and "upstreams[0]" in str(error)
        raise CannotStart(
            f"{'ORBITWELL_UPSTREAM_URL' if from_variable else 'The `gateway` section'} is not valid: {error}"
        ) from None
    return section


class LiveConfig:
    def __init__(self, kv: KeyValue, settings: Settings) -> None:
        self._kv = kv
        self._section = starting_section(settings)
        self._revision = 0
        self._refreshing = asyncio.Lock()
        self.configured = read_config(self._section)
        """What the file, the variables and `/api/config` say. It holds no key, and can be shown."""
        self.current = self.configured
        """The same, with the dashboard's provider if that names none.

        Frozen, so a request that holds it finishes on the settings that it began with.
        """
        self.overridden: tuple[str, ...] = ()
        if settings.upstream_url and settings.gateway.get("upstreams"):
            logger.warning("ORBITWELL_UPSTREAM_URL is set, so `gateway.upstreams` is not used")

    async def refresh(self) -> None:
        async with self._refreshing:  # or a slow poll could bring back a provider that was just removed
            await self._apply_overrides()
            stored = None if self.configured.upstreams else await read_provider(self._kv)
            upstreams = (StoredUpstream.of(stored),) if stored else self.configured.upstreams
            self.current = replace(self.configured, upstreams=upstreams)

    async def _apply_overrides(self) -> None:
        entry = await self._kv.get(_KEY)
        if entry is None or entry.revision <= self._revision:
            return
        self._revision, overrides = entry.revision, _overrides(entry)
        try:
            self.configured, self.overridden = read_config(self._section | overrides), tuple(sorted(overrides))
        except Malformed as error:
            logger.error("stored settings not applied; a newer Orbitwell may have written them", cause=str(error))
        else:
            logger.info("settings from /api/config are in force", names=list(self.overridden))

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            with suppress(Unavailable):  # the settings in force outlast an outage
                await self.refresh()

    async def change(self, changes: Mapping[str, Any]) -> None:
        """Apply all of the changes or none. None takes a name back to what the file says."""
        for _ in range(_ATTEMPTS):
            entry = await self._kv.get(_KEY)
            overrides = {
                name: value for name, value in (_overrides(entry) | dict(changes)).items() if value is not None
            }
            config = read_config(self._section | overrides)
            if changes.get("upstreams") is not None:
                _require_keys(config)
            if await self._kv.swap(_KEY, msgspec.json.encode(overrides), entry.revision if entry else None):
                return await self.refresh()
        raise Conflict("Others are changing the settings at this moment. Try again.")


def _overrides(entry: Entry | None) -> dict[str, Any]:
    return msgspec.json.decode(entry.value, type=dict[str, Any]) if entry else {}


def _require_keys(config: ChatConfig) -> None:
    for upstream in config.upstreams:
        try:
            keys_of(upstream)
        except Unavailable as error:
            raise Malformed(str(error)) from None
