"""Which replica of a service writes which partitions.

Each replica keeps renewing a lease in one shared entry, and the partitions are dealt out among those whose leases
are live. Two replicas may briefly disagree, and a paused one may be wrong for long; the log's fence makes that safe.
A second entry names the replicas that keep up with the log. While there are any, the others are dealt nothing.
"""

import time
from datetime import datetime, timedelta

import msgspec

from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.runtime.host import Host


class LagCheck:
    """Whether a projection keeps up: it has lately reached what was the head of the log a little earlier."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._keeps_up = False
        self._reached = 0
        self._goal: tuple[int, float] | None = None

    def keeps_up(self, position: int, head: int) -> bool:
        now = time.monotonic()
        goal, since = self._goal = self._goal or (head, now)
        in_time = now - since <= self._seconds
        if position >= goal:
            self._keeps_up, self._reached, self._goal = in_time or position >= head, goal, (head, now)
        elif not in_time or position < self._reached:
            self._keeps_up = False
        return self._keeps_up


def share_of_partitions(replicas: list[str], replica: str) -> frozenset[int]:
    if replica not in replicas:
        return frozenset()
    return frozenset(range(sorted(replicas).index(replica), PARTITIONS, len(replicas)))


async def renew(host: Host, service: str, *, keeps_up: bool = True) -> frozenset[int]:
    """Renew this replica's lease, and return its partitions."""
    if host.replica is None:
        return frozenset(range(PARTITIONS))
    seconds = host.settings.lease_seconds
    alive = await _set_lease(host, service, host.replica, seconds)
    able = await _set_lease(host, _able(service), host.replica, seconds if keeps_up else 0)
    return share_of_partitions(list(able or alive), host.replica)


async def release(host: Host, service: str) -> None:
    if host.replica is not None:
        for entry in (_able(service), service):
            await _set_lease(host, entry, host.replica, 0)


def _able(service: str) -> str:
    return f"{service}-able"


async def _set_lease(host: Host, service: str, replica: str, seconds: float) -> dict[str, datetime]:
    key = f"leases.{service}"
    while True:
        entry, now = await host.kv.get(key), host.clock()
        leases = msgspec.json.decode(entry.value, type=dict[str, datetime]) if entry else {}
        leases[replica] = now + timedelta(seconds=seconds)
        live = {name: until for name, until in leases.items() if until > now}
        if await host.kv.swap(key, msgspec.json.encode(live), entry.revision if entry else None):
            return live
