"""How this process is: each of its services' readiness, and all of its metrics."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.messages.upkeep import Readiness
from orbitwell_common.runtime.deadlines import wait_or_abandon
from orbitwell_common.telemetry import metrics, readings

_PATIENCE_SECONDS = 1.5


class Vitals(Struct, frozen=True):
    readiness: Readiness
    partitions: int = 0
    spaces_due: int = 0

    @property
    def lag(self) -> int:
        return max(0, self.readiness.head - self.readiness.position)


class Report(Struct, frozen=True):
    process: str
    started: float
    services: dict[str, Vitals]
    readings: list[readings.Reading]


Examine = Callable[[], Awaitable[Vitals]]

_started = time.time()
_services: dict[str, Examine] = {}


@contextmanager
def shown(service: str, examine: Examine) -> Iterator[None]:
    _services[service] = examine
    try:
        yield
    finally:
        if _services.get(service) is examine:
            del _services[service]


async def serving() -> Vitals:
    """Of a service that keeps no projection."""
    return Vitals(Readiness(True))


async def examined() -> dict[str, Vitals]:
    services = dict(_services)
    return dict(zip(services, await asyncio.gather(*map(_patiently, services.values())), strict=True))


async def _patiently(examine: Examine) -> Vitals:
    task = asyncio.ensure_future(examine())
    await wait_or_abandon(task, _PATIENCE_SECONDS)
    if not task.done():
        return Vitals(Readiness(False, problem="The log does not answer."))
    try:
        return task.result()
    except OrbitwellError as error:
        return Vitals(Readiness(False, problem=str(error)))


async def report(process: str) -> Report:
    services = await examined()
    for service, vitals in services.items():
        readiness = vitals.readiness
        metrics.READY.labels(service).set(int(readiness.ready))
        if readiness.head:  # else it keeps no projection, or cannot see the log
            metrics.POSITION.labels(service).set(readiness.position)
            metrics.LAG.labels(service).set(vitals.lag)
            metrics.PARTITIONS.labels(service).set(vitals.partitions)
            metrics.SPACES_DUE.labels(service).set(vitals.spaces_due)
    _measure(process)
    return Report(process, _started, services, readings.take())


def _measure(process: str) -> None:
    metrics.STARTED.labels(process).set(_started)
    counted = metrics.REGISTRY.get_sample_value("orbitwell_process_cpu_seconds_total", {"process": process})
    metrics.CPU_SECONDS.labels(process).inc(max(0.0, time.process_time() - (counted or 0.0)))
    with suppress(OSError):  # only Linux has these
        resident = Path("/proc/self/status").read_bytes().partition(b"VmRSS:")[2].split()[0]
        metrics.MEMORY.labels(process).set(int(resident) * 1024)
        metrics.OPEN_FILES.labels(process).set(sum(1 for _ in Path("/proc/self/fd").iterdir()))
