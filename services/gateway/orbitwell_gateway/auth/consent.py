"""The page on which the owner lets a connector in. It carries the request along, so nothing is stored before then."""

from importlib.resources import files

import jinja2
from mcp.server.auth.handlers.authorize import AuthorizationRequest
from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from mcp.shared.auth import OAuthClientInformationFull
from starlette.requests import Request as HttpRequest
from starlette.responses import HTMLResponse, RedirectResponse, Response

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid, OrbitwellError
from orbitwell_gateway.auth.grants import Consent, Grants
from orbitwell_gateway.auth.logins import address_of
from orbitwell_gateway.auth.password import NO_PASSWORD, Password
from orbitwell_gateway.dashboard.words import Words, words_for

_PAGE = jinja2.Template(files(__package__).joinpath("consent.html").read_text(encoding="utf-8"), autoescape=True)
_CHOICES = ("read write", "read", "write")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    # With `no-referrer`, a browser would send the form with a null Origin.
    "Referrer-Policy": "same-origin",
}


def _page(words: Words, status: int, **values: object) -> Response:
    return HTMLResponse(_PAGE.render(values, t=words.say), status, _HEADERS)


def tell_owner(http: HttpRequest, error: OrbitwellError) -> Response:
    """For a request that cannot be put to the owner, nor sent back to the connector."""
    words = words_for(http)
    return _page(words, error.status, problem=words.explain(error))


async def ask_owner(
    http: HttpRequest,
    client: OAuthClientInformationFull,
    asked: AuthorizationParams,
    password: Password,
    grants: Grants,
) -> Response:
    posted, words = http.method == "POST", words_for(http)
    fields = {name: str(value) for name, value in (await http.form() if posted else http.query_params).items()}
    answers = fields if posted else {}
    choices = [scopes for scopes in _CHOICES if set(scopes.split()) <= set(asked.scopes or ())]
    space, access = answers.get("space", "default").strip(), answers.get("access", choices[0])
    name = "".join(filter(str.isprintable, client.client_name or ""))[:80].strip() or words.say("consent.unnamed")

    def page(problem: str = "", status: int = 200) -> Response:
        uri = asked.redirect_uri
        destination = uri.host if uri.scheme in ("http", "https") else words.say("consent.app", scheme=uri.scheme)
        carried = {field: fields[field] for field in AuthorizationRequest.model_fields if field in fields}
        form = {"carried": carried, "space": space, "access": access, "choices": choices}
        return _page(words, status, **form, name=name, destination=destination, problem=problem)

    def back(**outcome: str) -> Response:
        location = construct_redirect_uri(str(asked.redirect_uri), **outcome, state=asked.state)
        return RedirectResponse(location, 303, _HEADERS)

    if answers.get("decision") == "deny":
        return back(error="access_denied")
    if "password" not in answers:
        return page("" if await password.revision() else words.explain(NO_PASSWORD))
    try:
        limits.check_space(space)
        if access not in choices:
            raise Invalid("The connector did not ask for that access.")
        await password.verify(answers["password"], address_of(http))
    except OrbitwellError as error:
        return page(words.explain(error), error.status)
    consent = Consent(
        client_id=client.client_id,
        client_name=name,
        space=space,
        scopes=tuple(access.split()),
        code_challenge=asked.code_challenge,
        redirect_uri=str(asked.redirect_uri),
        redirect_uri_given=asked.redirect_uri_provided_explicitly,
    )
    return back(code=await grants.begin(consent))
