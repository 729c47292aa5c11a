"""Reaching every replica of a service, for what each has to do in its own files."""

from datetime import datetime

import msgspec

from orbitwell_common.runtime.host import Host

ONLY = "only"
"""The name of a replica where there can be no other."""


def at(service: str, replica: str | None) -> str:
    """In place of the service's name, for a request that this very replica is to answer."""
    return f"{service}-at-{replica or ONLY}"


def standby(service: str) -> str:
    """Likewise, for a request to the copy that is being built."""
    return f"{service}-standby"


async def live(host: Host, service: str) -> list[str]:
    """Those that hold a lease. Any other does what it has missed when it next reads the log."""
    if host.replica is None:
        return [ONLY]
    entry, now = await host.kv.get(f"leases.{service}"), host.clock()
    leases = msgspec.json.decode(entry.value, type=dict[str, datetime]) if entry else {}
    return sorted(name for name, until in leases.items() if until > now)


async def each(host: Host, service: str) -> list[str]:
    """Names to ask. With no replica alive it is the service's own, and asking that says so."""
    return [at(service, replica) for replica in await live(host, service)] or [service]
