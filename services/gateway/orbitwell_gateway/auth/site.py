"""The names under which the gateway may be reached, and the pages that may call it."""

import ipaddress
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from orbitwell_common.domain.errors import Forbidden, OrbitwellError
from orbitwell_common.settings import Settings


class Misdirected(OrbitwellError):
    code, status = "misdirected", 421


class Site:
    def __init__(self, settings: Settings, cors_origins: Callable[[], tuple[str, ...]]) -> None:
        self._public = settings.public_url and settings.public_url.rstrip("/")
        self._cors_origins = cors_origins
        named = {name.strip().lower() for name in settings.allowed_hosts.split(",")}
        self._names = {"localhost", settings.host.lower(), _host(self._public or ""), *named} - {""}

    def base_url(self, http: HTTPConnection) -> str:
        """Behind a TLS proxy a request looks like plain HTTP, so the setting goes first."""
        return self._public or f"{http.url.scheme}://{http.headers['host']}"

    def check(self, http: HTTPConnection, *, allow_cors: bool = False) -> None:
        """A page that has pointed its own name at this machine shows that name in Host. An address cannot be moved."""
        host = http.headers.get("host", "")
        if not (_host(f"//{host}") in self._names or _is_address(_host(f"//{host}"))) or set(host) & set('/@"\\ '):
            raise Misdirected("Orbitwell does not know itself by this Host. Set `public_url` or `allowed_hosts`.")
        origin = http.headers.get("origin", "").lower()
        public = urlsplit(self._public or "")
        own = ("", f"{http.url.scheme}://{host}".lower(), f"{public.scheme}://{public.netloc}".lower())
        if origin not in own and not (allow_cors and {origin, "*"} & set(self._cors_origins())):
            hint = " Add it to `gateway.cors_origins`." if allow_cors else ""
            raise Forbidden(f"A page of this Origin may not call this route.{hint}")


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ipaddress.ip_address(host).is_loopback)


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
