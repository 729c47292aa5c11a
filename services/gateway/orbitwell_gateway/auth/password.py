"""The owner's password. Only its hash is stored, and guessing is slowed down."""

import asyncio
import hashlib
import hmac
import secrets
import unicodedata
from collections import deque
from datetime import datetime, timedelta

import msgspec
from msgspec import Struct

from orbitwell_common.domain.clock import Clock
from orbitwell_common.domain.errors import Conflict, Invalid, OrbitwellError, Unauthorised
from orbitwell_common.kv.port import KeyValue

NO_PASSWORD = "No password has been set. Run `orbitwell password` where Orbitwell runs."

_KEY = "auth.password"
_SHORTEST, _LONGEST = 8, 1024
# Wrong tries in a minute that each gateway takes: from one address, and from all together.
_WINDOW, _TRIES, _ALL_TRIES = timedelta(minutes=1), 5, 20


class TooManyTries(OrbitwellError):
    code, status = "too_many_tries", 429


class _Hashed(Struct, frozen=True):
    """With scrypt's costs, so that they can be raised without locking anyone out. These take 32 MiB."""

    salt: bytes
    digest: bytes = b""
    n: int = 2**15
    r: int = 8
    p: int = 3

    def of(self, password: str) -> bytes:
        # An input method may give the same characters in full width, or decomposed.
        typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
        return hashlib.scrypt(typed, salt=self.salt, n=self.n, r=self.r, p=self.p, maxmem=256 * self.n * self.r)


class Password:
    def __init__(self, kv: KeyValue, clock: Clock) -> None:
        self._kv = kv
        self._clock = clock
        self._tries: deque[tuple[datetime, str]] = deque()
        self._hashing = asyncio.Lock()

    async def revision(self) -> int | None:
        """It changes with the password, and is None until there is one."""
        entry = await self._kv.get(_KEY)
        return entry.revision if entry else None

    async def set(self, password: str, *, replace: bool) -> None:
        if not _SHORTEST <= len(password) <= _LONGEST:
            raise Invalid(f"A password has {_SHORTEST} to {_LONGEST:,} characters.")
        salt = secrets.token_bytes(16)
        value = msgspec.json.encode(_Hashed(salt, await asyncio.to_thread(_Hashed(salt).of, password)))
        if replace:
            await self._kv.put(_KEY, value)
        elif not await self._kv.swap(_KEY, value, None):
            raise Conflict("There is a password already. `orbitwell password` changes it.")

    async def verify(self, password: str, address: str) -> int:
        """Returns the password's revision."""
        if (entry := await self._kv.get(_KEY)) is None:
            raise Conflict(NO_PASSWORD)
        attempt = self._count(address)
        # Normalising takes quadratic time on combining marks, and other threads wait. Decomposed, a password is longer.
        if len(password) > 4 * _LONGEST:
            raise Unauthorised(f"That is not the password, which has at most {_LONGEST:,} characters.")
        stored = msgspec.json.decode(entry.value, type=_Hashed)
        async with self._hashing:
            digest = await asyncio.to_thread(stored.of, password)
        if not hmac.compare_digest(digest, stored.digest):
            raise Unauthorised("That is not the password.")
        if attempt in self._tries:
            self._tries.remove(attempt)
        return entry.revision

    def _count(self, address: str) -> tuple[datetime, str]:
        """A try counts as wrong from its start, or many could be made at once."""
        now = self._clock()
        while self._tries and now - self._tries[0][0] > _WINDOW:
            self._tries.popleft()
        if len(self._tries) >= _ALL_TRIES or sum(each == address for _, each in self._tries) >= _TRIES:
            raise TooManyTries(f"The limit is {_TRIES} wrong passwords in a minute. Wait, and try again.")
        self._tries.append((now, address))
        return now, address
