"""The dashboard's routes: who may see a page, and what surrounds every page."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from urllib.parse import quote, unquote, urlencode

from msgspec.structs import replace
from starlette.requests import Request as HttpRequest
from starlette.responses import RedirectResponse, Response

from orbitwell_common import telemetry
from orbitwell_common.bus.typed import Handler
from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import NotFound, OrbitwellError, Unauthorised
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.projects import ListProjects
from orbitwell_common.messages.reflection import ListProposals
from orbitwell_common.messages.surveys import ListSpaces
from orbitwell_common.messages.writes import GetSettings
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.auth.password import Password
from orbitwell_gateway.auth.site import Site
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.dashboard import assets, first_run, projects, zones
from orbitwell_gateway.dashboard.pages import MENU, PAGES
from orbitwell_gateway.dashboard.rendering import HEADERS, render
from orbitwell_gateway.dashboard.uploads import Uploads
from orbitwell_gateway.dashboard.visit import Context, Visit, if_quick
from orbitwell_gateway.dashboard.words import words_for
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.replies import json_reply

_SPACE_COOKIE = "orbitwell_space"


class Dashboard:
    def __init__(self, host: Host, tokens: Tokens, site: Site, password: Password, ask: Handler) -> None:
        self._host = host
        self._tokens = tokens
        self._site = site
        self._password = password
        self._ask = ask
        self._uploads = Uploads(host)

    def endpoints(self) -> list[tuple[str, str, callers.Endpoint]]:
        return [
            ("GET", "/dashboard", _to_the_overview),
            ("GET", "/dashboard/static/{version}/{name}", assets.serve),
            ("GET", "/dashboard/login", self._as_html(self._login)),
            ("POST", "/dashboard/upload", self._upload),
            ("POST", "/dashboard/zone", self._adopt_zone),
            ("POST", "/dashboard/setup/leave", self._leave_setup),
            ("GET", "/dashboard/", self._as_html(self._page)),
            ("GET", "/dashboard/{page}", self._as_html(self._page)),
            ("POST", "/dashboard/{page}", self._as_html(self._page)),
        ]

    def _as_html(self, show: Callable[[Visit, Context], Awaitable[Response]]) -> callers.Endpoint:
        """An error becomes a page too, inside as much of the frame as is known by then."""

        async def endpoint(http: HttpRequest) -> Response:
            visit, frame = Visit(self._host, http, self._ask, "default", words_for(http)), Context()
            try:
                self._site.check(http)
                await asyncio.to_thread(zones.names)  # the first call reads hundreds of files
                return await show(visit, frame)
            except OrbitwellError as error:
                return render(visit, "error", frame | {"error": error}, error.status)
            except Exception as error:
                telemetry.log_fault("page failed", error)
                failure = OrbitwellError("The page failed. The gateway's log has the details.")
                return render(visit, "error", frame | {"error": failure}, failure.status)

        return endpoint

    async def _login(self, visit: Visit, _frame: Context) -> Response:
        onward = visit.param("next")
        onward = f"./{onward}" if re.fullmatch(r"[a-z]*(\?[ -~]*)?", onward) else "./"
        return render(visit, "login", {"onward": onward, "has_password": await self._password.revision() is not None})

    async def _page(self, visit: Visit, frame: Context) -> Response:
        http, name = visit.http, visit.http.path_params.get("page", "")
        try:
            (await callers.identify(self._tokens, http)).require_owner()
        except Unauthorised:
            onward = urlencode({"next": f"{name}?{urlencode(http.query_params.multi_items())}"})
            return RedirectResponse(f"login?{onward}", 303, HEADERS)
        frame |= await self._frame(visit, name)
        if (page := PAGES.get(name)) is None:
            raise NotFound("The dashboard has no such page.")
        # Only the bare address in a browser: the menu's link to the overview names a space.
        bare = not name and not http.query_params and http.scope.get(callers.LOGGED_IN)
        if bare and await first_run.is_due(visit):
            return RedirectResponse(visit.url("setup"), 303, HEADERS)
        reply = render(visit, name or "overview", frame | await page(visit))
        reply.set_cookie(_SPACE_COOKIE, quote(visit.space), 365 * 86_400, httponly=True, samesite="strict")
        return reply

    async def _frame(self, visit: Visit, page: str) -> Context:
        """The system page needs no service, since it is the one that says which is down."""
        listed = await if_quick(visit.ask_the_instance(ListSpaces()))
        spaces, last = listed.items if listed else (), unquote(visit.http.cookies.get(_SPACE_COOKIE, ""))
        usual = last if last in spaces else spaces[0] if len(spaces) == 1 else "default"
        named = visit.http.query_params.get("space", "")
        # A program may have made a space whose name has blanks around it.
        limits.check_space(space := named if named in spaces else named.strip() or usual)
        visit.space = space
        asking = visit.ask(GetSettings())
        settings, proposals, labelled = await asyncio.gather(
            if_quick(asking) if page == "system" else asking,
            if_quick(visit.ask(ListProposals(limit=1))),
            if_quick(visit.ask(ListProjects())),
        )
        visit.settings = settings or visit.settings
        # None if ingest is slow to tell. It is asked again before a write.
        empty = False if space in spaces else await if_quick(zones.is_empty(visit))
        if empty and (zone := zones.of_reader(visit)):
            visit.settings = replace(visit.settings, time_zone=zone.key)
        return {
            "menu": MENU,
            "page": page,
            "spaces": spaces,
            "projects": projects.names(labelled.items if labelled else ()),
            "to_review": proposals.total if proposals else 0,
            "may_be_empty": empty is not False,
            "zone_offer": zones.offer(visit),
            "refusal_cookie": zones.refusal_cookie(space),
        }

    async def _upload(self, http: HttpRequest) -> Response:
        return await self._uploads.receive(await self._owners_visit(http))

    async def _adopt_zone(self, http: HttpRequest) -> Response:
        await zones.adopt(await self._owners_visit(http))
        return json_reply(Done())

    async def _leave_setup(self, http: HttpRequest) -> Response:
        await first_run.leave(await self._owners_visit(http))
        return json_reply(Done())

    async def _owners_visit(self, http: HttpRequest) -> Visit:
        self._site.check(http)
        (await callers.identify(self._tokens, http)).require_owner()
        limits.check_space(space := http.query_params.get("space", "default"))
        return Visit(self._host, http, self._ask, space, words_for(http))


async def _to_the_overview(http: HttpRequest) -> Response:
    return RedirectResponse(f"dashboard/?{http.url.query}".rstrip("?"), headers=HEADERS)
