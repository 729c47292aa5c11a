"""From a template to a reply. Everything is escaped, and the content policy allows nothing inline or from elsewhere."""

from datetime import date, datetime
from functools import cache, partial
from typing import TYPE_CHECKING

import msgspec
from starlette.responses import HTMLResponse, Response

from orbitwell_common.text.lists import LANGUAGES
from orbitwell_gateway.auth.logins import csrf_token
from orbitwell_gateway.dashboard import assets, zones
from orbitwell_gateway.dashboard.visit import Context, Visit
from orbitwell_gateway.dashboard.words import words_of

if TYPE_CHECKING:
    import jinja2

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.0%}".format, "fields": msgspec.structs.asdict}
    return environment


def render(visit: Visit, template: str, context: Context, status: int = 200) -> Response:
    theme = visit.http.cookies.get("orbitwell_theme")
    shared = {
        "visit": visit,
        "space": visit.space,
        "settings": visit.settings,
        "t": visit.words.say,
        "term": visit.words.term,
        "explain": visit.words.explain,
        "url": visit.url,
        "day": partial(_day, visit),
        "moment": partial(_moment, visit),
        "clock": partial(_clock, visit),
        "zone_mark": partial(zones.mark, visit),
        "static": f"static/{assets.version()}",
        "csrf": csrf_token(visit.http),
        "theme": theme if theme in ("light", "dark") else "auto",
        "languages": {language: words_of(language).say("shell.language_name") for language in LANGUAGES},
    }
    return HTMLResponse(_environment().get_template(f"{template}.html").render(shared | context), status, HEADERS)


def _day(visit: Visit, when: date | datetime | str, form: str = "day") -> str:
    day = date.fromisoformat(when) if isinstance(when, str) else when
    return visit.words.date(visit.local(day).date() if isinstance(day, datetime) else day, form)


def _moment(visit: Visit, time: datetime) -> str:
    local = visit.local(time)
    day = visit.words.say("date.today") if local.date() == visit.today else visit.words.date(local.date())
    return f"{day} {_clock(visit, time)}"


def _clock(visit: Visit, time: datetime) -> str:
    return f"{visit.local(time):%H:%M}{zones.mark(visit, time)}"
