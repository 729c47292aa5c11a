"""Who may do what. Only hashes of tokens are stored."""

import asyncio
import hashlib
import hmac
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.clock import Clock
from orbitwell_common.domain.errors import Forbidden, NotFound, OrbitwellError, Unauthorised, Unavailable
from orbitwell_common.domain.ids import new_id, new_secret
from orbitwell_common.domain.records import Label
from orbitwell_common.kv.port import Entry, KeyValue
from orbitwell_common.messages.base import Done, Id, Request

# How long another gateway may go on accepting a revoked token.
_FRESH_SECONDS = 2.0
# How long a token that was good waits for a store that hangs.
_RECHECK_SECONDS = 0.25

Access = Literal["full", "read", "write"]


class Token(Struct, frozen=True, kw_only=True):
    """With a `space`, the token reaches that one alone. `access` can limit it to reading or to adding.

    `first_used` is null until a request has come with it.
    """

    id: str
    name: str
    created: datetime
    space: str | None = None
    access: Access = "full"
    first_used: datetime | None = None


class NewToken(Token, frozen=True, kw_only=True):
    """`token` is shown this once."""

    token: str


class TokenList(Struct, frozen=True):
    items: tuple[Token, ...]


class CreateToken(Request[NewToken], frozen=True):
    """Make a token, for all spaces or for one, and for reading, writing or both. Only the owner may."""

    name: Label = "unnamed"
    space: str | None = None
    access: Access = "full"

    def __post_init__(self) -> None:
        if self.space is not None:
            limits.check_space(self.space)


class ListTokens(Request[TokenList], frozen=True):
    """List the tokens that are in force. Only the owner may."""


class RevokeToken(Request[Done], frozen=True):
    """Revoke a token. Only the owner may."""

    id: Id


@dataclass(frozen=True)
class Caller:
    """The owner has no token record."""

    token: Token | None

    def require_owner(self) -> None:
        if self.token is not None:
            raise Forbidden("Only the owner's token may do this.")

    def require_space(self, space: str) -> None:
        if self.token and self.token.space not in (None, space):
            raise Forbidden(f"This token is bound to the space {self.token.space!r}.")

    def may(self, access: Literal["read", "write"]) -> bool:
        return self.token is None or self.token.access in ("full", access)

    def require(self, access: Literal["read", "write"]) -> None:
        if not self.may(access):
            raise Forbidden(f"This token may not {access}. Make one that may with `orbitwell token create`.")


class Tokens:
    def __init__(self, kv: KeyValue, owner_token: str, clock: Clock) -> None:
        self._kv = kv
        self._owner = token_key(owner_token)
        self._clock = clock
        self._known: dict[str, tuple[Token, float]] = {}

    async def authenticate(self, secret: str | None) -> Caller:
        if not secret:
            raise Unauthorised(
                "Send `Authorization: Bearer TOKEN`. The owner's is in the file `token` in the data folder."
            )
        key = token_key(secret)
        if hmac.compare_digest(key, self._owner):
            return Caller(None)
        token, checked = self._known.get(key, (None, 0.0))
        if token is None or time.monotonic() - checked > _FRESH_SECONDS:
            try:
                async with asyncio.timeout(_RECHECK_SECONDS if token else None):
                    entry = await self._kv.get(key)
            except (Unavailable, TimeoutError):
                if token is None:
                    raise
                # A token that was good outlasts an outage of the broker.
            else:
                token = await self._used(key, entry) if entry else None
            if token is None:
                self._known.pop(key, None)
                raise Unauthorised("The token is not known here, or has been revoked.")
            self._known[key] = token, time.monotonic()
        return Caller(token)

    async def _used(self, key: str, entry: Entry) -> Token:
        token = msgspec.json.decode(entry.value, type=Token)
        if token.first_used is None:
            with suppress(OrbitwellError):  # a later request notes it
                # Swapped, so that a token which is being revoked does not come back.
                await self._kv.swap(key, msgspec.json.encode(replace(token, first_used=self._clock())), entry.revision)
        return token

    async def create(self, _space: str, request: CreateToken) -> NewToken:
        secret = new_secret()
        token = Token(id=new_id(), created=self._clock(), **asdict(request))
        await self._kv.put(token_key(secret), msgspec.json.encode(token))
        return NewToken(**asdict(token), token=secret)

    async def list(self, _space: str, _request: ListTokens) -> TokenList:
        return TokenList(tuple(sorted((await self._all()).values(), key=lambda token: token.created)))

    async def revoke(self, _space: str, request: RevokeToken) -> Done:
        for key, token in (await self._all()).items():
            if token.id == request.id:
                await self._kv.delete(key)
                self._known.pop(key, None)
                return Done()
        raise NotFound(f"There is no token {request.id!r}.")

    async def _all(self) -> dict[str, Token]:
        entries = {key: await self._kv.get(key) for key in await self._kv.keys("tokens")}
        return {key: msgspec.json.decode(entry.value, type=Token) for key, entry in entries.items() if entry}


def token_key(secret: str) -> str:
    return f"tokens.{hashed(secret)}"


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
