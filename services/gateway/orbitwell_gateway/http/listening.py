"""Taking the gateway's port. It is apart from the application, which takes a second to import."""

import errno
import socket

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.settings import Settings


def listen(settings: Settings) -> socket.socket:
    """Take the port before anything slow is started, so that a clash is reported at once."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotStart(
                f"Port {settings.port} is already in use. Stop what holds it, or choose another --port."
            ) from None
        raise CannotStart(f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
