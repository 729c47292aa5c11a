"""Calls to providers and their tokens, kept across restarts.

Each process counts from its own start. The key-value store holds the sums, and how much of each process's count is in
them, so any gateway may add what is new and nothing is added twice.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.roster import Replica, gather_reports
from orbitwell_common.runtime.worker import background
from orbitwell_common.telemetry import metrics

_KEY = "usage.providers"
# This process's own counts cost nothing to look at. The others' are asked for once in so many looks.
_LOOK_SECONDS, _LOOKS_A_ROLL_CALL = 2, 30
_PATIENCE_SECONDS = 1.5
_GONE_AFTER = timedelta(days=30)

Counts = dict[str, dict[str, int]]
"""By upstream, and then by the outcome of a call or the kind of token."""


class Use(Struct, frozen=True):
    calls: Counts = {}
    tokens: Counts = {}


class _Counted(Struct, frozen=True):
    use: Use
    seen: datetime


class Usage(Struct, frozen=True):
    since: datetime
    total: Use = Use()
    processes: dict[str, _Counted] = {}


def _use_in(samples: Iterable[tuple[str, dict[str, str], float]]) -> Use:
    use = Use()
    for _, labels, value in samples:
        counts, name = (use.calls, labels["outcome"]) if "outcome" in labels else (use.tokens, labels["kind"])
        if value:
            counts.setdefault(labels["upstream"], {})[name] = int(value)
    return use


def uses_of(replicas: Sequence[Replica]) -> dict[str, Use]:
    """By process. One that has started again is another."""
    names = {
        family.name for metric in (metrics.PROVIDER_CALLS, metrics.PROVIDER_TOKENS) for family in metric.describe()
    }
    return {
        f"{replica.id} {report.started}": _use_in(
            sample for reading in report.readings if reading.name in names for sample in reading.samples
        )
        for replica in replicas
        if (report := replica.report)
    }


def _plus_the_rise(counts: Counts, now: Counts, before: Counts) -> Counts:
    """A count that is lower than before was read earlier, by another gateway, and adds nothing."""
    rises = {upstream: Counter(now[upstream]) - Counter(before.get(upstream)) for upstream in now}
    return counts | {upstream: dict(Counter(counts.get(upstream)) + rise) for upstream, rise in rises.items()}


def _added(use: Use, now: Use, before: Use) -> Use:
    return Use(
        _plus_the_rise(use.calls, now.calls, before.calls), _plus_the_rise(use.tokens, now.tokens, before.tokens)
    )


def tallied(usage: Usage, uses: dict[str, Use], now: datetime) -> Usage:
    total = usage.total
    processes = {name: each for name, each in usage.processes.items() if now - each.seen < _GONE_AFTER}
    for name, use in uses.items():
        if use != Use():
            before = usage.processes[name].use if name in usage.processes else Use()
            total, processes[name] = _added(total, use, before), _Counted(_added(before, use, before), now)
    return Usage(usage.since, total, processes)


async def tally(host: Host, replicas: Sequence[Replica]) -> Usage:
    """Adds what these processes have counted. Without the store, the result is their own counts alone."""
    started = min(each.report.started for each in replicas if each.report)
    uses, empty = uses_of(replicas), Usage(datetime.fromtimestamp(started, UTC))
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                entry = await host.kv.get(_KEY)
                stored = msgspec.json.decode(entry.value, type=Usage) if entry else empty
                usage = tallied(stored, uses, host.clock())
                if usage.total == stored.total:
                    return usage
                if await host.kv.swap(_KEY, msgspec.json.encode(usage), entry.revision if entry else None):
                    return usage
    return tallied(empty, uses, host.clock())


def _own_calls() -> float:
    return sum(sample.value for family in metrics.PROVIDER_CALLS.collect() for sample in family.samples)


@asynccontextmanager
async def kept(host: Host) -> AsyncIterator[None]:
    async def save() -> None:
        await tally(host, await gather_reports(host, "gateway"))

    async def keep_saving() -> None:
        saved = 0.0
        for look in count(1):
            await asyncio.sleep(_LOOK_SECONDS)
            if (calls := _own_calls()) != saved or look % _LOOKS_A_ROLL_CALL == 0:
                saved = calls
                await save()

    try:
        async with background(keep_saving()):
            yield
    finally:
        # A broker that is down must not hold up the end.
        with suppress(TimeoutError):
            await asyncio.wait_for(save(), _PATIENCE_SECONDS)
