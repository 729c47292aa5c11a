"""Which replica of a service writes which partitions.

Each replica keeps renewing a lease in one shared entry, and the partitions are dealt out among those whose leases
are live. Two replicas may briefly disagree, and a paused one may be wrong for long; the log's fence makes that safe.
"""

from datetime import datetime, timedelta

import msgspec

from orbitwell_common.ids import PARTITIONS
from orbitwell_common.runtime.host import Host


def deal(replicas: list[str], replica: str) -> frozenset[int]:
    return frozenset(range(sorted(replicas).index(replica), PARTITIONS, len(replicas)))


async def renew(host: Host, service: str) -> frozenset[int]:
    """Renew this replica's lease, and return its partitions."""
    if host.replica is None:
        return frozenset(range(PARTITIONS))
    leases = await _set_lease(host, service, host.replica, host.settings.lease_seconds)
    return deal(list(leases), host.replica)


async def release(host: Host, service: str) -> None:
    if host.replica is not None:
        await _set_lease(host, service, host.replica, 0)


async def _set_lease(host: Host, service: str, replica: str, seconds: float) -> dict[str, datetime]:
    key = f"leases.{service}"
    while True:
        entry, now = await host.kv.get(key), host.clock()
        leases = msgspec.json.decode(entry.value, type=dict[str, datetime]) if entry else {}
        leases[replica] = now + timedelta(seconds=seconds)
        live = {name: until for name, until in leases.items() if until > now}
        if await host.kv.swap(key, msgspec.json.encode(live), entry.revision if entry else None):
            return live
