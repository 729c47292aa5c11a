"""The connection to NATS that the log, the bus and the key-value store share."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import nats.errors
import structlog
from nats.aio.client import Client
from nats.js.errors import APIError

from orbitwell_common.connections.tls import client_context
from orbitwell_common.domain.errors import CannotStart, DiskFull, Unavailable
from orbitwell_common.settings import Settings

logger = structlog.get_logger()

OLDEST = (2, 10, 27)
"""Before 2.10 a server cannot sync each write. Before this release, a cluster can let two racing writers through."""

_CONNECT_SECONDS = 15
_OUT_OF_STORAGE = (10023, 10047)
_NO_SUCH_MESSAGE = (10037, 10043)
# A server that hangs keeps its connections open. It is left for another after this many unanswered seconds.
_SILENT_SECONDS = 3


@asynccontextmanager
async def connect(url: str, settings: Settings | None = None) -> AsyncIterator[Client]:
    """Connect to one server or several, separated by commas, and reconnect for as long as it takes."""
    servers = [server.strip() for server in url.split(",")]
    places = ", ".join(urlsplit(server).netloc.rpartition("@")[2] for server in servers)
    client, last_error, connected = Client(), "", False

    async def note(error: Exception) -> None:
        nonlocal last_error
        if not connected and (advice := _refusal(error)):
            raise CannotStart(f"NATS at {places} {advice}")
        if str(error) != last_error:
            last_error = str(error)
            logger.warning("broker trouble", cause=last_error or type(error).__name__)

    try:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await client.connect(
                    servers,
                    error_cb=note,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=0.2,  # type: ignore[arg-type]
                    ping_interval=1,
                    max_outstanding_pings=_SILENT_SECONDS,
                    **(_credentials(settings) if settings else {}),
                )
        except (TimeoutError, OSError, nats.errors.Error) as error:
            raise Unavailable(
                f"NATS at {places} cannot be reached ({last_error or error}). Start it, or correct ORBITWELL_NATS_URL."
            ) from error
        connected = True
        version = client.connected_server_version
        if (found := (version.major, version.minor, version.patch)) < OLDEST:
            raise CannotStart(too_old(f"NATS at {places}", found))
        if client.max_payload < 1024 * 1024:
            raise CannotStart("NATS allows messages of less than 1 MB. Raise its max_payload.")
        yield client
    finally:
        with suppress(nats.errors.Error, OSError):  # a broker that has gone needs no goodbye
            await client.close()


def too_old(server: str, version: tuple[int, ...]) -> str:
    found, needed = (".".join(map(str, each)) for each in (version, OLDEST))
    return (
        f"{server} is version {found}, which can lose writes. Upgrade it to {needed} or newer; its data opens as it is."
    )


def _credentials(settings: Settings) -> dict[str, Any]:
    if settings.nats_user and not settings.nats_password:
        raise CannotStart("ORBITWELL_NATS_USER is set, and ORBITWELL_NATS_PASSWORD is not.")
    options: dict[str, Any] = {"user": settings.nats_user}
    options["password" if settings.nats_user else "token"] = settings.nats_password
    if settings.nats_ca or settings.nats_cert:
        options["tls"] = client_context(settings.nats_ca, settings.nats_cert, settings.nats_cert_key)
    return options


def _refusal(error: Exception) -> str | None:
    """What is wrong, if trying again cannot help."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"has a certificate that is not trusted ({error.verify_message}). Check ORBITWELL_NATS_CA and the URL."
    if isinstance(error, nats.errors.SecureConnWantedError):
        return "does not offer TLS, which the settings ask for."
    if isinstance(error, ssl.SSLError) and "CERTIFICATE" in str(error.reason):
        return "wants a client certificate that it trusts. Check ORBITWELL_NATS_CERT."
    if "authorization violation" in str(error).lower():
        return "refused the credentials. Check ORBITWELL_NATS_USER and ORBITWELL_NATS_PASSWORD."
    return None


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
    except (nats.errors.Error, TimeoutError, ConnectionError) as error:
        raise Unavailable("The broker did not answer. Try again shortly.") from error


@contextmanager
def unless_gone() -> Iterator[None]:
    """Pass over a message that is not there. A stream that is not there has the same status, and is an outage."""
    try:
        yield
    except APIError as error:
        if error.err_code not in _NO_SUCH_MESSAGE:
            raise
