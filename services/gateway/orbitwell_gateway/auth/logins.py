"""Setting the password, and logging a browser in with it. A login's cookie stands for the owner's token."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from orbitwell_common.errors import Invalid, OrbitwellError
from orbitwell_common.ids import new_secret
from orbitwell_common.messages.base import Done
from orbitwell_common.runtime.host import Host
from orbitwell_gateway import edge
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.site import Site
from orbitwell_gateway.parsing import read_body, read_object
from orbitwell_gateway.replies import json_reply
from orbitwell_gateway.tokens import Tokens, hashed

T = TypeVar("T")

FORM_BYTES = 1 << 20
_COOKIE = "orbitwell_login"
_LIFETIME = timedelta(days=7)


class _Setup(Struct, frozen=True, forbid_unknown_fields=True):
    password: str
    replace: bool = False


class _Credentials(Struct, frozen=True, forbid_unknown_fields=True):
    password: str


class _Login(Struct, frozen=True):
    expires: datetime
    password_revision: int


class Logins:
    def __init__(self, host: Host, tokens: Tokens, site: Site, password: Password) -> None:
        self._kv, self._clock = host.kv, host.clock
        self._tokens = tokens
        self._site = site
        self._password = password

    def endpoints(self) -> list[tuple[str, str, edge.Endpoint]]:
        return [
            ("POST", "/auth/setup", self._setup),
            ("POST", "/auth/login", self._login),
            ("POST", "/auth/logout", self._logout),
            ("GET", "/auth/status", self._status),
        ]

    async def _setup(self, http: HttpRequest) -> Response:
        """It takes the token itself. Being local proves nothing behind a proxy, or on a machine that others use."""
        self._site.check(http)
        (await self._tokens.authenticate(edge.secret_of(http))).require_owner()
        setup = await _body(http, _Setup)
        await self._password.set(setup.password, replace=setup.replace)
        return json_reply(Done())

    async def _login(self, http: HttpRequest) -> Response:
        self._site.check(http)
        revision = await self._password.verify((await _body(http, _Credentials)).password, address_of(http))
        for key, value in (await self._kv.get_many(await self._kv.keys("logins"))).items():
            if not self._holds(value, revision):
                await self._kv.delete(key)
        secret = new_secret()
        await self._kv.put(_key(secret), msgspec.json.encode(_Login(self._clock() + _LIFETIME, revision)))
        reply, secure = json_reply(Done()), self._site.base_url(http).startswith("https:")
        reply.set_cookie(
            _COOKIE, secret, int(_LIFETIME.total_seconds()), secure=secure, httponly=True, samesite="strict"
        )
        return reply

    async def _logout(self, http: HttpRequest) -> Response:
        self._site.check(http)
        if await self.is_logged_in(http):
            await self._kv.delete(_key(http.cookies[_COOKIE]))
        reply = json_reply(Done())
        reply.delete_cookie(_COOKIE)
        return reply

    async def _status(self, http: HttpRequest) -> Response:
        self._site.check(http)
        has_password = await self._password.revision() is not None
        return json_reply({"has_password": has_password, "logged_in": await self.is_logged_in(http)})

    async def is_logged_in(self, http: HttpRequest) -> bool:
        """A browser also sends the cookie for pages on this host's other ports, and those do not count."""
        if _COOKIE not in http.cookies or http.headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return False
        self._site.check(http)
        entry = await self._kv.get(_key(http.cookies[_COOKIE]))
        return entry is not None and self._holds(entry.value, await self._password.revision())

    def _holds(self, value: bytes, revision: int | None) -> bool:
        login = msgspec.json.decode(value, type=_Login)
        return login.expires > self._clock() and login.password_revision == revision


class NoteLogin:
    """Marks a request that comes from a logged-in browser, for `edge.identify`."""

    def __init__(self, app: ASGIApp, logins: Logins) -> None:
        self._app = app
        self._logins = logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(OrbitwellError):  # the route then asks for a token
            scope[edge.LOGGED_IN] = scope["type"] == "http" and await self._logins.is_logged_in(HttpRequest(scope))
        await self._app(scope, receive, send)


def address_of(http: HttpRequest) -> str:
    return http.client.host if http.client else ""


async def _body(http: HttpRequest, kind: type[T]) -> T:
    try:
        return msgspec.convert(read_object(await read_body(http, FORM_BYTES)), kind)
    except msgspec.ValidationError as error:
        raise Invalid(f"{str(error)[:200]}.") from None


def _key(secret: str) -> str:
    return f"logins.{hashed(secret)}"
