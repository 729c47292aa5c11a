"""Our clients and grants, in the shape that the SDK's OAuth handlers work on. One serves one request."""

import math

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    TokenError,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import AnyUrl

from orbitwell_gateway.auth.clients import Clients
from orbitwell_gateway.auth.grants import LIFETIMES, Grants, LoadedGrant, Use

Client = OAuthClientInformationFull


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, clients: Clients, grants: Grants, resources: list[str]) -> None:
        self._clients = clients
        self._grants = grants
        self._resources = {resource.lower() for resource in resources}
        self._read: dict[str, LoadedGrant] = {}
        self.asked: tuple[Client, AuthorizationParams] | None = None
        """An authorisation request that has passed every check, and now needs the owner."""

    async def get_client(self, client_id: str) -> Client | None:
        return await self._clients.get(client_id)

    async def register_client(self, client_info: Client) -> None:
        await self._clients.register(client_info)

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        if params.resource and params.resource.rstrip("/").lower() not in self._resources:
            raise AuthorizeError("invalid_target", "`resource` is not one of this server's. Check its `public_url`.")
        if len(params.code_challenge) != 43:
            raise AuthorizeError("invalid_request", "`code_challenge` must be the S256 of a verifier.")
        self.asked = client, params
        return ""

    async def load_authorization_code(self, client: Client, authorization_code: str) -> AuthorizationCode | None:
        if (held := await self._find(authorization_code, "code")) is None:
            return None
        consent = held.grant.consent
        return AuthorizationCode(
            code=authorization_code,
            scopes=list(consent.scopes),
            expires_at=math.inf,  # it has just been judged, by our clock
            client_id=consent.client_id,
            code_challenge=consent.code_challenge,
            redirect_uri=AnyUrl(consent.redirect_uri),
            redirect_uri_provided_explicitly=consent.redirect_uri_given,
        )

    async def exchange_authorization_code(self, client: Client, authorization_code: AuthorizationCode) -> OAuthToken:
        held = self._read[authorization_code.code]
        if held.grant.token_key:
            # One of the two who had the code and its verifier is not the connector (RFC 6749, section 4.1.2).
            await self._grants.end(held.grant)
            raise TokenError("invalid_grant", "The code has been used. What it was exchanged for is now revoked.")
        return await self._renew(held, authorization_code.scopes)

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        if (held := await self._find(refresh_token, "refresh")) is None:
            return None
        consent = held.grant.consent
        return RefreshToken(token=refresh_token, client_id=consent.client_id, scopes=list(consent.scopes))

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._renew(self._read[refresh_token.token], scopes)

    async def load_access_token(self, token: str) -> AccessToken | None:
        if (held := await self._find(token, "access")) is None:
            return None
        return AccessToken(token=token, client_id=held.grant.consent.client_id, scopes=list(held.grant.access_scopes))

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        await self._grants.end(self._read[token.token].grant)

    async def _find(self, secret: str, use: Use) -> LoadedGrant | None:
        if held := await self._grants.find(secret, use):
            self._read[secret] = held
        return held

    async def _renew(self, held: LoadedGrant, scopes: list[str]) -> OAuthToken:
        if (renewed := await self._grants.renew(held, tuple(scopes))) is None:
            raise TokenError("invalid_grant", "Another request has just used it.")
        seconds = int(LIFETIMES["access"].total_seconds())
        return OAuthToken(access_token=renewed[0], refresh_token=renewed[1], expires_in=seconds, scope=" ".join(scopes))
