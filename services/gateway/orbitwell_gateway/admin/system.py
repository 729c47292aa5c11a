"""The instance's figures at a glance, for people who run no Prometheus."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct
from prometheus_client.metrics import MetricWrapperBase

from orbitwell_common.messages.base import STORES, Request
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.roster import Replica, gather_reports
from orbitwell_common.telemetry import metrics
from orbitwell_common.telemetry.readings import quantile
from orbitwell_common.telemetry.vitals import Report
from orbitwell_gateway.admin import usage


class ReplicaState(Struct, frozen=True, kw_only=True):
    """`lag` is the events that it has yet to fold. `resident_bytes` is its process's, which services may share."""

    id: str
    ready: bool
    problem: str | None = None
    lag: int = 0
    partitions: int = 0
    started: datetime | None = None
    resident_bytes: int | None = None


class ServiceState(Struct, frozen=True, kw_only=True):
    """It is `ready` if any replica is. `errors` counts its own failures, and not requests that were wrong."""

    name: str
    ready: bool
    replicas: tuple[ReplicaState, ...]
    requests: int
    errors: int
    refused: int


class Latency(Struct, frozen=True, kw_only=True):
    """The percentiles are estimated from a histogram's buckets."""

    name: str
    count: int
    mean_ms: float
    p50_ms: float
    p95_ms: float


class ProviderUse(Struct, frozen=True, kw_only=True):
    """`calls` is by outcome. `prompt_tokens` includes `cached_tokens`, which the provider read from its cache."""

    upstream: str
    calls: dict[str, int]
    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class CacheUse(Struct, frozen=True, kw_only=True):
    """`provider_prompt` counts tokens, and the others count lookups."""

    name: str
    hits: int
    misses: int


class SystemReport(Struct, frozen=True, kw_only=True):
    """Each process counts from its own start, and `since` is the earliest. Lists and maps have the commonest first.

    `gate` counts ambient recalls by reason, `cards` the cards by slot, and `omissions` the steps gone without.
    `providers` alone outlasts restarts, and counts from `providers_since`.
    """

    since: datetime
    services: tuple[ServiceState, ...]
    routes: tuple[Latency, ...]
    stages: tuple[Latency, ...]
    gate: dict[str, int]
    cards: dict[str, int]
    omissions: dict[str, int]
    providers: tuple[ProviderUse, ...]
    providers_since: datetime
    caches: tuple[CacheUse, ...]


class GetSystem(Request[SystemReport], frozen=True):
    """Report on every service and replica: lag, latency, the gate's rates, providers and caches. Only the owner may."""


async def report_system(host: Host, _space: str, _request: GetSystem) -> SystemReport:
    replicas = await gather_reports(host, "gateway")
    reports = [each.report for each in replicas if each.report]
    totals = _Totals(reports)
    lookups = totals.counts(metrics.CACHE_LOOKUPS, "cache")
    used = await usage.tally(host, replicas)
    providers = (_provider(upstream, used.total) for upstream in used.total.calls)
    return SystemReport(
        since=datetime.fromtimestamp(min(report.started for report in reports), UTC),
        services=tuple(_service(name, replicas, totals) for name in ("gateway", *STORES)),
        routes=totals.latencies(metrics.HTTP_SECONDS),
        stages=totals.latencies(metrics.STAGE_SECONDS),
        gate=totals.counts(metrics.DECISIONS, "reason"),
        cards=totals.counts(metrics.CARDS, "slot"),
        omissions=totals.counts(metrics.OMISSIONS, "step", "cause"),
        providers=tuple(sorted(providers, key=lambda each: -sum(each.calls.values()))),
        providers_since=used.since,
        caches=tuple(_cache(name, totals) for name in lookups),
    )


class _Totals:
    """Each series, summed over the processes."""

    def __init__(self, reports: Iterable[Report]) -> None:
        self._readings = [reading for report in reports for reading in report.readings]

    def _samples(self, metric: MetricWrapperBase) -> list[tuple[str, dict[str, str], float]]:
        (family,) = metric.describe()
        return [sample for reading in self._readings if reading.name == family.name for sample in reading.samples]

    def counts(self, metric: MetricWrapperBase, *by: str, **where: str) -> dict[str, int]:
        counts: defaultdict[str, int] = defaultdict(int)
        for _, labels, count in self._samples(metric):
            if count and where.items() <= labels.items():
                counts[": ".join(labels.get(name, "") for name in by)] += int(count)
        return dict(sorted(counts.items(), key=lambda item: -item[1]))

    def latencies(self, metric: MetricWrapperBase) -> tuple[Latency, ...]:
        buckets: defaultdict[str, defaultdict[float, float]] = defaultdict(lambda: defaultdict(float))
        seconds: defaultdict[str, float] = defaultdict(float)
        for sample, labels, value in self._samples(metric):
            name = " ".join(label for key, label in labels.items() if key != "le")
            if sample.endswith("_bucket"):
                buckets[name][float(labels["le"])] += value
            elif sample.endswith("_sum"):
                seconds[name] += value
        found = (
            Latency(
                name=name,
                count=int(count),
                mean_ms=round(1000 * seconds[name] / count, 2),
                p50_ms=round(1000 * quantile(0.5, counts), 2),
                p95_ms=round(1000 * quantile(0.95, counts), 2),
            )
            for name, counts in buckets.items()
            if (count := max(counts.values()))
        )
        return tuple(sorted(found, key=lambda each: -each.count))


def _service(name: str, replicas: list[Replica], totals: _Totals) -> ServiceState:
    states = tuple(state for replica in replicas if (state := _replica(name, replica)))
    if name == "gateway":
        outcomes = totals.counts(metrics.HTTP_REQUESTS, "status")
        failures = [status for status in outcomes if status.startswith("5")]
    else:
        outcomes = totals.counts(metrics.REQUESTS, "outcome", service=name)
        failures = ["internal", "unavailable", "disk_full"]
    return ServiceState(
        name=name,
        ready=any(state.ready for state in states),
        replicas=states,
        requests=sum(outcomes.values()),
        errors=sum(outcomes.get(failure, 0) for failure in failures),
        refused=sum(totals.counts(metrics.REFUSALS, service=name).values()),
    )


def _replica(service: str, replica: Replica) -> ReplicaState | None:
    id, report = replica.id or "embedded", replica.report
    if report is None:
        return ReplicaState(id=id, ready=False, problem=replica.problem) if replica.process == service else None
    if (vitals := report.services.get(service)) is None:
        return None
    return ReplicaState(
        id=id,
        ready=vitals.readiness.ready,
        problem=vitals.readiness.problem or replica.problem,
        lag=vitals.lag,
        partitions=vitals.partitions,
        started=datetime.fromtimestamp(report.started, UTC),
        resident_bytes=_Totals([report]).counts(metrics.MEMORY).get(""),
    )


def _provider(upstream: str, use: usage.Use) -> ProviderUse:
    tokens = use.tokens.get(upstream, {})
    return ProviderUse(
        upstream=upstream,
        calls=dict(Counter(use.calls[upstream]).most_common()),
        prompt_tokens=tokens.get("prompt", 0),
        cached_tokens=tokens.get("cached", 0),
        completion_tokens=tokens.get("completion", 0),
    )


def _cache(name: str, totals: _Totals) -> CacheUse:
    results = totals.counts(metrics.CACHE_LOOKUPS, "result", cache=name)
    return CacheUse(name=name, hits=results.get("hit", 0), misses=results.get("miss", 0))
