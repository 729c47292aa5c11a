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
from orbitwell_gateway.auth.password import Password

_PAGE = jinja2.Template(files(__package__).joinpath("consent.html").read_text(encoding="utf-8"), autoescape=True)
_MEANINGS = {"read write": "read, write and erase", "read": "only read", "write": "only add"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    # With `no-referrer`, a browser would send the form with a null Origin.
    "Referrer-Policy": "same-origin",
}


async def ask_owner(
    http: HttpRequest,
    client: OAuthClientInformationFull,
    asked: AuthorizationParams,
    password: Password,
    grants: Grants,
) -> Response:
    posted = http.method == "POST"
    fields = {name: str(value) for name, value in (await http.form() if posted else http.query_params).items()}
    answers = fields if posted else {}
    choices = {scopes: text for scopes, text in _MEANINGS.items() if set(scopes.split()) <= set(asked.scopes or ())}
    space, access = answers.get("space", "default").strip(), answers.get("access", next(iter(choices)))
    name = "".join(filter(str.isprintable, client.client_name or ""))[:80].strip() or "An unnamed connector"

    def page(problem: str = "", status: int = 200) -> Response:
        uri = asked.redirect_uri
        destination = uri.host if uri.scheme in ("http", "https") else f"the app that opens {uri.scheme}: links"
        carried = {field: fields[field] for field in AuthorizationRequest.model_fields if field in fields}
        form = {"carried": carried, "space": space, "access": access, "choices": choices}
        return HTMLResponse(_PAGE.render(form, name=name, destination=destination, problem=problem), status, _HEADERS)

    def back(**outcome: str) -> Response:
        location = construct_redirect_uri(str(asked.redirect_uri), **outcome, state=asked.state)
        return RedirectResponse(location, 303, _HEADERS)

    if answers.get("decision") == "deny":
        return back(error="access_denied")
    if "password" not in answers:
        return page("" if await password.revision() else "First run `orbitwell password` where Orbitwell runs.")
    try:
        limits.check_space(space)
        if access not in choices:
            raise Invalid("The connector did not ask for that access.")
        await password.verify(answers["password"], address_of(http))
    except OrbitwellError as error:
        return page(str(error), error.status)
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
