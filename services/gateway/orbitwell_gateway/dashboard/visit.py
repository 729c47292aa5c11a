"""One request for a page: whose space, in which language, and how to ask the services."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

import msgspec
from starlette.requests import Request as HttpRequest

from orbitwell_common.bus.typed import Handler
from orbitwell_common.domain.errors import Invalid, Unavailable
from orbitwell_common.domain.records import SpaceSettings
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.surveys import Peek, Peeked
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.dashboard.words import Words

R = TypeVar("R")
S = TypeVar("S", bound=msgspec.Struct)
Context = dict[str, object]
"""What a page's template is given."""

_QUICK_SECONDS = 2


@dataclass
class Visit:
    host: Host
    http: HttpRequest
    answer: Handler
    space: str
    words: Words
    settings: SpaceSettings = field(default_factory=SpaceSettings)

    async def ask(self, request: Request[R]) -> R:
        return cast(R, await self.answer(self.space, request))

    async def ask_the_instance(self, request: Request[R]) -> R:
        return cast(R, await self.answer(INSTANCE, request))

    async def peek(self, *ids: str | None) -> dict[str, Peeked]:
        return await self.ask(Peek(tuple({id for id in ids if id})))

    def asked(self, kind: type[S], /, **fixed: Any) -> S:
        """From the query string. A form sends an empty field for what was left blank."""
        given = {name: value for name, value in self.http.query_params.items() if value.strip()}
        fields: dict[str, Any] = {name: given[name] for name in kind.__struct_fields__ if name in given}
        try:
            return msgspec.convert(fields | fixed, kind, strict=False)
        except msgspec.ValidationError as error:
            raise Invalid(f"The address is not valid: {str(error).replace('`$.', '`')[:200]}.") from None

    def param(self, name: str, default: str = "") -> str:
        return self.http.query_params.get(name, "").strip() or default

    def url(self, page: str, /, **params: object) -> str:
        """Relative, so that it holds behind a proxy that adds a prefix."""
        given = {name: value for name, value in params.items() if value not in (None, "")}
        return f"./{page}?{urlencode({'space': self.space} | given)}"

    def here(self, **changes: object) -> str:
        params = {name: value for name, value in self.http.query_params.items() if name != "page"}
        return self.url(self.http.path_params.get("page", ""), **params | changes)

    def local(self, time: datetime) -> datetime:
        return time.astimezone(self.settings.zone)

    @property
    def today(self) -> date:
        return self.local(self.host.clock()).date()


Page = Callable[[Visit], Awaitable[Context]]


async def if_quick(answer: Awaitable[R]) -> R | None:
    """For what a page can do without."""
    try:
        async with asyncio.timeout(_QUICK_SECONDS):
            return await answer
    except (Unavailable, TimeoutError):
        return None
