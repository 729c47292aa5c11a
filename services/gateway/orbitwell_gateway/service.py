"""Serving the application on a socket."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from orbitwell_common.runtime import roster
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.admin import usage
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.http.app import build_app
from orbitwell_gateway.vault import service as vault


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's business: it stops the gateway first and the services after it."""
        yield


@asynccontextmanager
async def running(host: Host, listener: socket.socket, owner_token: str) -> AsyncIterator[None]:
    tokens = Tokens(host.kv, owner_token, host.clock)
    proxy = Proxy(host, tokens)
    # No access log: a query string can hold what someone searched for.
    config = uvicorn.Config(
        build_app(host, tokens, proxy),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    async with usage.kept(host), proxy.running(), roster.enrolled(host, "gateway"), vault.running(host):
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving
