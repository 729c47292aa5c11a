"""The OAuth routes: discovery, and the SDK's handlers for the rest."""

from mcp.server.auth.handlers.authorize import AuthorizationHandler
from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenHandler
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.exceptions import HTTPException
from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.domain.errors import Malformed, NotFound, OrbitwellError
from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.auth.clients import Clients
from orbitwell_gateway.auth.consent import ask_owner, tell_owner
from orbitwell_gateway.auth.grants import SCOPES, Grants
from orbitwell_gateway.auth.logins import FORM_BYTES
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.provider import Provider
from orbitwell_gateway.auth.site import Site
from orbitwell_gateway.http.parsing import read_again
from orbitwell_gateway.http.replies import json_reply
from orbitwell_gateway.mcp import PATHS

# Some clients take the first method even though they hold a secret, so `none` goes last.
_METHODS = ["client_secret_post", "client_secret_basic", "none"]


class OAuth:
    def __init__(self, kv: KeyValue, site: Site, password: Password, grants: Grants) -> None:
        self._site = site
        self._password = password
        self._grants = grants
        self._clients = Clients(kv, grants)

    async def describe_server(self, http: HttpRequest) -> Response:
        self._site.check(http, allow_cors=True)
        issuer = self._issuer(http)
        return json_reply(
            {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/oauth/authorize",
                "token_endpoint": f"{issuer}/oauth/token",
                "registration_endpoint": f"{issuer}/oauth/register",
                "revocation_endpoint": f"{issuer}/oauth/revoke",
                "scopes_supported": SCOPES,
                "response_types_supported": ["code"],
                "grant_types_supported": ["authorization_code", "refresh_token"],
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": _METHODS,
                "revocation_endpoint_auth_methods_supported": _METHODS,
            }
        )

    async def describe_resource(self, http: HttpRequest) -> Response:
        self._site.check(http, allow_cors=True)
        if (path := http.path_params.get("rest", "").rstrip("/") or "/mcp") not in PATHS.values():
            raise NotFound(f"MCP is served at {', '.join(PATHS.values())}.")
        return json_reply(
            {
                "resource": self._site.base_url(http) + path,
                "resource_name": "Orbitwell",
                "authorization_servers": [self._issuer(http)],
                "scopes_supported": SCOPES,
                "bearer_methods_supported": ["header"],
            }
        )

    async def authorize(self, http: HttpRequest) -> Response:
        by_browser = "text/html" in http.headers.get("accept", "")
        try:
            http, provider = await self._begin(http, allow_cors=False)
            refusal = await AuthorizationHandler(provider).handle(http)
            if provider.asked:
                return await ask_owner(http, *provider.asked, self._password, self._grants)
            if by_browser and refusal.status_code >= 400:
                raise Malformed("The connector is not known, or its request is not valid.")
        except OrbitwellError as error:
            if not by_browser:
                raise
            return tell_owner(http, error)
        return refusal

    async def register(self, http: HttpRequest) -> Response:
        http, provider = await self._begin(http)
        options = ClientRegistrationOptions(enabled=True, default_scopes=list(SCOPES))
        reply = await RegistrationHandler(provider, options).handle(http)
        reply.headers["Cache-Control"] = "no-store"
        return reply

    async def token(self, http: HttpRequest) -> Response:
        http, provider = await self._begin(http)
        reply: Response = await TokenHandler(provider, self._clients).handle(http)
        return reply

    async def revoke(self, http: HttpRequest) -> Response:
        http, provider = await self._begin(http)
        return await RevocationHandler(provider, self._clients).handle(http)

    async def _begin(self, http: HttpRequest, *, allow_cors: bool = True) -> tuple[HttpRequest, Provider]:
        self._site.check(http, allow_cors=allow_cors)
        http = await read_again(http, FORM_BYTES)
        try:
            await http.body()  # kept, for the handler that wants JSON
            await http.form(max_files=0)
        except HTTPException:
            raise Malformed("The form cannot be read. Send it as application/x-www-form-urlencoded.") from None
        base = self._site.base_url(http)
        return http, Provider(self._clients, self._grants, [base, *(base + path for path in PATHS.values())])

    def _issuer(self, http: HttpRequest) -> str:
        """Asked under `/mcp`, it names the routes there, which is all that some proxies pass on."""
        path: str = http.scope["path"].rstrip("/")
        under_mcp = path.startswith("/mcp/") or path == "/.well-known/oauth-authorization-server/mcp"
        return self._site.base_url(http) + "/mcp" * under_mcp
