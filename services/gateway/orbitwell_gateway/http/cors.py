"""CORS for browser clients, following a setting that can change while the gateway runs."""

from collections.abc import Callable

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send


class Cors:
    def __init__(self, app: ASGIApp, origins: Callable[[], tuple[str, ...]]) -> None:
        self._app = app
        self._origins = origins
        self._built: tuple[tuple[str, ...], ASGIApp] = (), app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (origins := self._origins()) != self._built[0]:
            # Cookies are not allowed, so a page can do only what the token that it holds can.
            allowing = CORSMiddleware(
                self._app,
                origins,
                allow_methods=["*"],
                allow_headers=["*"],
                expose_headers=["*"],
                allow_private_network=True,
            )
            self._built = origins, allowing if origins else self._app
        await self._built[1](scope, receive, send)
