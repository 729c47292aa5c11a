"""One-time links that log a browser in. Only a hash is stored, and a link is spent by its first use."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.errors import Forbidden, Unauthorised
from orbitwell_common.domain.ids import new_secret
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.tokens import hashed

LIFETIME = timedelta(minutes=15)


class _Link(Struct, frozen=True):
    expires: datetime
    local: bool
    spent: bool = False


class Links:
    def __init__(self, host: Host) -> None:
        self._kv, self._clock = host.kv, host.clock

    async def make(self, base_url: str, *, local: bool) -> str:
        """A `local` one works from this machine alone. The key is in the fragment, which no server or proxy logs."""
        for name, value in (await self._kv.get_many(await self._kv.keys("links"))).items():
            if not self._holds(msgspec.json.decode(value, type=_Link)):
                await self._kv.delete(name)
        key = new_secret()
        await self._kv.put(f"links.{hashed(key)}", msgspec.json.encode(_Link(self._clock() + LIFETIME, local)))
        return f"{base_url}/dashboard/#key={key}"

    async def spend(self, key: str, *, from_this_machine: bool) -> None:
        name = f"links.{hashed(key)}"
        entry = await self._kv.get(name)
        if entry and self._holds(link := msgspec.json.decode(entry.value, type=_Link)):
            if link.local and not from_this_machine:
                raise Forbidden("This link works only where Orbitwell runs. `orbitwell dashboard` gives one for you.")
            if await self._kv.swap(name, msgspec.json.encode(replace(link, spent=True)), entry.revision):
                return
        raise Unauthorised("This link has been used or has expired. `orbitwell dashboard` gives a new one.")

    def _holds(self, link: _Link) -> bool:
        return not link.spent and link.expires > self._clock()
