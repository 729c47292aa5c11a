"""Reaching every replica of a service, for what each has to do in its own files."""

from orbitwell_common.runtime import leases
from orbitwell_common.runtime.host import Host


def at(service: str, replica: str) -> str:
    """For `Bus.ask_at`, so that this very replica answers."""
    return f"{service}-at-{replica}"


def standby(service: str) -> str:
    """In place of the service's name, for a request to the copy that is being built."""
    return f"{service}-standby"


async def live(host: Host, service: str) -> list[str]:
    """Those that hold a lease. Any other does what it has missed when it next reads the log."""
    return [host.name] if host.replica is None else sorted(await leases.read(host, service))


async def each(host: Host, service: str) -> list[str]:
    """Names to ask. With no replica alive it is the service's own, and asking that says so."""
    return [at(service, replica) for replica in await live(host, service)] or [service]
