"""Connectors that have registered themselves. Anyone may, so it proves nothing and is bounded."""

import base64
import hmac
from urllib.parse import unquote

from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.provider import RegistrationError
from mcp.shared.auth import OAuthClientInformationFull
from pydantic import AnyUrl
from starlette.requests import Request as HttpRequest

from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.auth.grants import SCOPES, Grants
from orbitwell_gateway.auth.site import is_loopback
from orbitwell_gateway.auth.tokens import hashed

_UNUSED_CLIENTS = 200
_RECORD_BYTES = 8192
_KEPT = {"client_id", "client_name", "client_id_issued_at", "redirect_uris", "grant_types"}
_UNSAFE_SCHEMES = ("javascript", "data", "file", "vbscript", "blob", "about", "ftp", "ws", "wss")


class Registered(OAuthClientInformationFull):
    """Its `client_secret` is a hash."""

    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """Connectors ask for scopes of their own invention. The owner sees what is really given."""
        return [scope for scope in SCOPES if scope in (requested_scope or "").split()] or list(SCOPES)

    def validate_redirect_uri(self, redirect_uri: AnyUrl | None) -> AnyUrl:
        """A program on the owner's machine listens on whichever port is free (RFC 8252, section 7.3)."""
        if redirect_uri and _is_local(redirect_uri):
            for known in self.redirect_uris or ():
                if _without_port(known) == _without_port(redirect_uri):
                    return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


class Clients(ClientAuthenticator):
    def __init__(self, kv: KeyValue, grants: Grants) -> None:
        self._kv = kv
        self._grants = grants

    async def get(self, id: str) -> Registered | None:
        entry = await self._kv.get(_key(id))
        return Registered.model_validate_json(entry.value) if entry else None

    async def register(self, client: OAuthClientInformationFull) -> None:
        for uri in client.redirect_uris or ():
            exposed = uri.scheme == "http" and not _is_local(uri)
            if exposed or uri.scheme in _UNSAFE_SCHEMES or uri.fragment is not None or uri.username or uri.password:
                raise RegistrationError(
                    "invalid_redirect_uri",
                    "A redirect URI is https, http on loopback, or an app's own scheme, with no user or fragment.",
                )
        secret = client.client_secret and hashed(client.client_secret)
        record = Registered(**client.model_dump(include=_KEPT), client_secret=secret).model_dump_json().encode()
        if len(record) > _RECORD_BYTES:
            raise RegistrationError("invalid_client_metadata", f"The limit is {_RECORD_BYTES} bytes.")
        await self._make_room()
        await self._kv.put(_key(client.client_id), record)

    async def _make_room(self) -> None:
        """Drop the oldest of those that the owner has not approved."""
        if len(keys := await self._kv.keys("clients")) < _UNUSED_CLIENTS:
            return
        approved = {_key(grant.consent.client_id) for grant in await self._grants.all()}
        unused = await self._kv.get_many([key for key in keys if key not in approved])
        by_age = sorted(unused, key=lambda key: Registered.model_validate_json(unused[key]).client_id_issued_at or 0)
        for key in by_age[: -(_UNUSED_CLIENTS - 1)]:
            await self._kv.delete(key)

    async def authenticate_request(self, request: HttpRequest) -> Registered:
        """The SDK's own wants the secret stored as it is, and takes it only in the way that was registered."""
        form = await request.form()
        id, secret = str(form.get("client_id", "")), str(form.get("client_secret", ""))
        scheme, _, basic = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            try:
                id, secret = map(unquote, base64.b64decode(basic).decode().split(":", 1))
            except ValueError:
                raise AuthenticationError("The Basic header cannot be read.") from None
        client = await self.get(id)
        if client is None or (client.client_secret and not hmac.compare_digest(client.client_secret, hashed(secret))):
            raise AuthenticationError("The client is not registered, or its secret is wrong.")
        return client


def _is_local(uri: AnyUrl) -> bool:
    return uri.scheme == "http" and is_loopback((uri.host or "").strip("[]"))


def _without_port(uri: AnyUrl) -> tuple[str | None, ...]:
    return uri.scheme, uri.username, uri.password, uri.host, uri.path, uri.query, uri.fragment


def _key(id: str) -> str:
    return f"clients.{hashed(id)}"
