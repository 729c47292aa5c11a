"""Setting the password, and logging a browser in. A login's cookie stands for the owner's token."""

import hmac
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

import msgspec
from msgspec import Struct
from starlette.requests import Request as HttpRequest
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from orbitwell_common.domain.errors import Forbidden, Invalid, OrbitwellError
from orbitwell_common.domain.ids import new_secret
from orbitwell_common.messages.base import Done
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.links import Links
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.site import Site, is_loopback
from orbitwell_gateway.auth.tokens import Tokens, hashed
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.parsing import read_body, read_object
from orbitwell_gateway.http.replies import error_reply, json_reply

T = TypeVar("T")

FORM_BYTES = 1 << 20
_COOKIE = "orbitwell_login"
_CSRF = "X-CSRF-Token"
_LIFETIME = timedelta(days=7)
# A link takes the owner's token to make, which may also set the password. A browser left open does not keep that right.
_RESET_WITHIN = timedelta(hours=1)


class _Setup(Struct, frozen=True, forbid_unknown_fields=True):
    password: str
    replace: bool = False
    current: str = ""


class _Credentials(Struct, frozen=True, forbid_unknown_fields=True):
    """The password, or the key of a one-time link."""

    password: str | None = None
    key: str | None = None


class _Login(Struct, frozen=True):
    expires: datetime
    password_revision: int | None
    may_reset_until: datetime | None = None


class Logins:
    def __init__(self, host: Host, tokens: Tokens, site: Site, password: Password) -> None:
        self._host, self._kv, self._clock = host, host.kv, host.clock
        self._tokens = tokens
        self._site = site
        self._password = password
        self._links = Links(host)

    def endpoints(self) -> list[tuple[str, str, callers.Endpoint]]:
        return [
            ("POST", "/auth/setup", self._setup),
            ("POST", "/auth/link", self._link),
            ("POST", "/auth/login", self._login),
            ("POST", "/auth/logout", self._logout),
            ("GET", "/auth/status", self._status),
        ]

    async def _setup(self, http: HttpRequest) -> Response:
        """Being local proves nothing behind a proxy, or on a machine that others use.

        The owner's token may always set it. A logged-in browser may set the first, and change one that it knows.
        One that has just come in by a link need not know it.
        """
        self._site.check(http)
        (await callers.identify(self._tokens, http)).require_owner()
        setup, by_browser = await _body(http, _Setup), not callers.secret_of(http)
        if by_browser and setup.replace and (setup.current or not await may_reset_password(self._host, http)):
            await self._password.verify(setup.current, address_of(http))
        await self._password.set(setup.password, replace=setup.replace)
        return await self._admit(http, await self._password.revision()) if by_browser else json_reply(Done())

    async def _link(self, http: HttpRequest) -> Response:
        self._site.check(http)
        (await self._tokens.authenticate(callers.secret_of(http))).require_owner()
        return json_reply({"url": await self._links.make(self._site.base_url(http), local=False)})

    async def _login(self, http: HttpRequest) -> Response:
        self._site.check(http)
        match await _body(http, _Credentials):
            case _Credentials(str(password), None):
                return await self._admit(http, await self._password.verify(password, address_of(http)))
            case _Credentials(None, str(key)):
                await self._links.spend(key, from_this_machine=_is_local(http))
                return await self._admit(http, await self._password.revision(), self._clock() + _RESET_WITHIN)
        raise Invalid("Give the `password`, or the `key` of a one-time link.")

    async def _admit(
        self, http: HttpRequest, revision: int | None, may_reset_until: datetime | None = None
    ) -> Response:
        for key, value in (await self._kv.get_many(await self._kv.keys("logins"))).items():
            if not self._holds(value, revision):
                await self._kv.delete(key)
        secret = new_secret()
        login = _Login(self._clock() + _LIFETIME, revision, may_reset_until)
        await self._kv.put(_key(secret), msgspec.json.encode(login))
        reply = json_reply({"ok": True, "csrf_token": _csrf_token(secret)})
        secure = self._site.base_url(http).startswith("https:")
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
    """Marks a request that comes from a logged-in browser, for `callers.identify`.

    One that may change something must also show the login's CSRF token, which only the gateway's own pages know.
    """

    def __init__(self, app: ASGIApp, logins: Logins) -> None:
        self._app = app
        self._logins = logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        with suppress(OrbitwellError):  # the route then asks for a token
            if scope["type"] == "http" and await self._logins.is_logged_in(http := HttpRequest(scope)):
                shown = http.headers.get(_CSRF, "").encode()
                proven = http.method in ("GET", "HEAD") or hmac.compare_digest(shown, csrf_token(http).encode())
                scope[callers.LOGGED_IN] = proven
                if not proven and not callers.secret_of(http) and http.url.path.startswith(("/api/", "/dashboard")):
                    answer = error_reply(Forbidden(f"The {_CSRF} is missing or another login's. Reload the page."))
        await answer(scope, receive, send)


async def may_reset_password(host: Host, http: HttpRequest) -> bool:
    """Whether this browser, whose login holds, may replace the password without giving it."""
    entry = await host.kv.get(_key(http.cookies.get(_COOKIE, "")))
    until = msgspec.json.decode(entry.value, type=_Login).may_reset_until if entry else None
    return until is not None and until > host.clock()


def csrf_token(http: HttpRequest) -> str:
    return _csrf_token(http.cookies[_COOKIE]) if _COOKIE in http.cookies else ""


def _csrf_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()


def _is_local(http: HttpRequest) -> bool:
    """A proxy on this machine speaks for someone elsewhere."""
    proxied = any(name in http.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
    server = http.scope.get("server") or ("",)
    return not proxied and (is_loopback(address_of(http)) or address_of(http) == server[0])


def address_of(http: HttpRequest) -> str:
    return http.client.host if http.client else ""


async def _body(http: HttpRequest, kind: type[T]) -> T:
    try:
        return msgspec.convert(read_object(await read_body(http, FORM_BYTES)), kind)
    except msgspec.ValidationError as error:
        raise Invalid(f"{str(error)[:200]}.") from None


def _key(secret: str) -> str:
    return f"logins.{hashed(secret)}"
