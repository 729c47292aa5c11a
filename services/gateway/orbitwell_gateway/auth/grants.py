"""What the owner has allowed each connector, from the code to the last refresh. Only hashes of secrets are stored.

A grant that is in force also stands in the list of tokens, where the owner sees it and can revoke it.
"""

import hmac
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.domain.errors import Unauthorised
from orbitwell_common.domain.ids import new_id, new_secret
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.tokens import Access, Caller, Token, hashed, token_key

Use = Literal["code", "access", "refresh"]

SCOPES = ("read", "write")
LIFETIMES: dict[Use, timedelta] = {
    "code": timedelta(seconds=300),
    "access": timedelta(days=30),
    "refresh": timedelta(days=365),
}
_SECRET = re.compile(r"owg_([0-9a-f]{16})_[\w-]{43}", re.ASCII)


class Consent(Struct, frozen=True, kw_only=True):
    client_id: str
    client_name: str
    space: str
    scopes: tuple[str, ...]
    code_challenge: str
    redirect_uri: str
    redirect_uri_given: bool


class Grant(Struct, frozen=True, kw_only=True):
    """`issued` is when its newest secrets were made. It has no `token_key` until its code is exchanged."""

    id: str
    consent: Consent
    hashes: dict[Use, str]
    issued: datetime
    access_scopes: tuple[str, ...] = ()
    token_key: str | None = None


@dataclass(frozen=True)
class LoadedGrant:
    """A grant as it was read. Only one change can follow from one reading."""

    grant: Grant
    revision: int


class Grants:
    def __init__(self, host: Host) -> None:
        self._kv, self._clock = host.kv, host.clock

    async def begin(self, consent: Consent) -> str:
        """Returns the code."""
        for grant in await self.all():
            if not await self._in_force(grant, "refresh" if grant.token_key else "code"):
                await self.end(grant)
        code = _new_secret(id := new_id())
        grant = Grant(id=id, consent=consent, hashes={"code": hashed(code)}, issued=self._clock())
        await self._kv.put(_key(id), msgspec.json.encode(grant))
        return code

    async def find(self, secret: str, use: Use) -> LoadedGrant | None:
        named = _SECRET.fullmatch(secret)
        if not named or not (entry := await self._kv.get(_key(named[1]))):
            return None
        grant = msgspec.json.decode(entry.value, type=Grant)
        matches = hmac.compare_digest(grant.hashes.get(use, ""), hashed(secret))
        return LoadedGrant(grant, entry.revision) if matches and await self._in_force(grant, use) else None

    async def renew(self, held: LoadedGrant, scopes: tuple[str, ...]) -> tuple[str, str] | None:
        """An access token and a refresh token, which replace any before. None if another request was first."""
        grant, consent = held.grant, held.grant.consent
        access, refresh = _new_secret(grant.id), _new_secret(grant.id)
        # The listed token's own secret is told to no one.
        key = grant.token_key or token_key(new_secret())
        hashes: dict[Use, str] = {"access": hashed(access), "refresh": hashed(refresh)}
        if grant.token_key is None:
            hashes["code"] = grant.hashes["code"]  # kept for a while, to notice it being used again
        renewed = replace(grant, hashes=hashes, issued=self._clock(), access_scopes=scopes, token_key=key)
        if not await self._kv.swap(_key(grant.id), msgspec.json.encode(renewed), held.revision):
            return None
        if grant.token_key is None:
            name, allowed = f"{consent.client_name} (connector)", _access(consent.scopes)
            token = Token(id=grant.id, name=name, created=self._clock(), space=consent.space, access=allowed)
            await self._kv.put(key, msgspec.json.encode(token))
        return access, refresh

    async def end(self, grant: Grant) -> None:
        if grant.token_key:
            await self._kv.delete(grant.token_key)
        await self._kv.delete(_key(grant.id))

    async def all(self) -> list[Grant]:
        values = await self._kv.get_many(await self._kv.keys("grants"))
        return [msgspec.json.decode(value, type=Grant) for value in values.values()]

    async def caller(self, secret: str | None) -> Caller | None:
        """None if the secret is not of this kind."""
        if not secret or not _SECRET.fullmatch(secret):
            return None
        if (held := await self.find(secret, "access")) is None:
            raise Unauthorised("The access token has expired or been revoked.")
        grant, access = held.grant, _access(held.grant.access_scopes)
        name, space = grant.consent.client_name, grant.consent.space
        return Caller(Token(id=grant.id, name=name, created=grant.issued, space=space, access=access))

    async def _in_force(self, grant: Grant, use: Use) -> bool:
        if self._clock() >= grant.issued + LIFETIMES[use]:
            return False
        return grant.token_key is None or await self._kv.get(grant.token_key) is not None


def _access(scopes: tuple[str, ...]) -> Access:
    return "read" if "write" not in scopes else "full" if "read" in scopes else "write"


def _new_secret(id: str) -> str:
    return f"owg_{id}_{secrets.token_urlsafe(32)}"


def _key(id: str) -> str:
    return f"grants.{id}"
