"""The replicas of a service that are alive. Each keeps renewing its lease in one entry that they share."""

import time
from collections.abc import Collection
from datetime import timedelta

import msgspec

from orbitwell_common.kv.updating import update
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.ownership import Lease, Ownership


class LagCheck:
    """Whether a partition keeps up: it has lately reached what was its head a little earlier."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._keeps_up = False
        self._reached = 0
        self._goal: tuple[int, float] | None = None

    def keeps_up(self, position: int, head: int) -> bool:
        now = time.monotonic()
        goal, since = self._goal = self._goal or (head, now)
        in_time = now - since <= self._seconds
        if position >= min(goal, head):
            self._keeps_up, self._reached, self._goal = in_time or position >= head, position, (head, now)
        elif not in_time or position < self._reached:
            self._keeps_up = False
        return self._keeps_up


async def renew(
    host: Host,
    service: str,
    ready: frozenset[int] = frozenset(),
    *,
    leaving: bool = False,
    everywhere: Collection[int] = (),
) -> Ownership:
    lease = Lease(host.clock() + timedelta(seconds=host.settings.lease_seconds), ready, leaving)
    if host.replica is None:
        return Ownership.of({host.name: lease}, lease.until - timedelta(seconds=1), 1)
    return Ownership.of(await _put(host, service, lease), host.clock(), host.settings.copies, everywhere)


async def release(host: Host, service: str) -> None:
    if host.replica is not None:
        await _put(host, service, Lease(host.clock()))


async def read(host: Host, service: str) -> dict[str, Lease]:
    """Those that have not ended."""
    entry, now = await host.kv.get(_key(service)), host.clock()
    leases = msgspec.json.decode(entry.value, type=dict[str, Lease]) if entry else {}
    return {name: lease for name, lease in leases.items() if lease.until > now}


async def _put(host: Host, service: str, lease: Lease) -> dict[str, Lease]:
    def with_its_own(leases: dict[str, Lease]) -> dict[str, Lease]:
        given_up = host.clock() - timedelta(seconds=host.settings.rebalance_seconds)
        return {name: each for name, each in leases.items() if each.until > given_up} | {host.name: lease}

    return await update(host.kv, _key(service), dict[str, Lease], with_its_own)


def _key(service: str) -> str:
    return f"leases.v2.{service}"
