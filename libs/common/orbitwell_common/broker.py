"""The connection to NATS that the log, the bus and the key-value store share."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import nats.errors
import structlog
from nats.aio.client import Client
from nats.js.errors import APIError

from orbitwell_common.errors import CannotStart, DiskFull, Unavailable

logger = structlog.get_logger()

_CONNECT_SECONDS = 15
_OUT_OF_STORAGE = (10023, 10047)


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Client]:
    """Connect to one server or several, separated by commas, and reconnect for as long as it takes."""
    servers = [server.strip() for server in url.split(",")]
    last_error = ""

    async def note(error: Exception) -> None:
        nonlocal last_error
        if str(error) != last_error:
            last_error = str(error)
            logger.warning("broker trouble", cause=last_error or type(error).__name__)

    client = Client()
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            await client.connect(servers, error_cb=note, max_reconnect_attempts=-1, reconnect_time_wait=0.2)  # type: ignore[arg-type]
    except (TimeoutError, OSError, nats.errors.Error) as error:
        places = ", ".join(urlsplit(server).netloc.rpartition("@")[2] for server in servers)
        raise Unavailable(
            f"NATS at {places} cannot be reached ({last_error or error}). Start it, or correct ORBITWELL_NATS_URL."
        ) from error
    try:
        if client.max_payload < 1024 * 1024:
            raise CannotStart("NATS allows messages of less than 1 MB. Raise its max_payload.")
        yield client
    finally:
        with suppress(nats.errors.Error, OSError):  # a broker that has gone needs no goodbye
            await client.close()


@contextmanager
def reaching(client: Client) -> Iterator[None]:
    """Fail at once while disconnected, rather than queue a write that would land after its caller gave up."""
    if not client.is_connected:
        raise Unavailable("The broker is down. Try again shortly.")
    try:
        yield
    except APIError as error:
        if error.err_code in _OUT_OF_STORAGE or "no space left" in (error.description or ""):
            raise DiskFull("The broker's disk is full. Free some space and try again.") from error
        raise Unavailable(f"The broker refused: {error.description or 'JetStream is not available'}.") from error
    except (nats.errors.Error, TimeoutError) as error:
        raise Unavailable("The broker did not answer. Try again shortly.") from error
