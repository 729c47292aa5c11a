"""The metrics of a process as values that cross the bus, so that one gateway can report for every process."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

from msgspec import Struct
from prometheus_client import Metric, generate_latest

from orbitwell_common.telemetry.metrics import REGISTRY

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Reading(Struct, frozen=True):
    name: str
    help: str
    kind: str
    samples: list[tuple[str, dict[str, str], float]]


class _Families(dict[str, Metric]):
    def collect(self) -> Iterable[Metric]:
        return self.values()


def take() -> list[Reading]:
    families = (family for family in REGISTRY.collect() if family.samples)
    return [Reading(each.name, each.documentation, each.type, [row[:3] for row in each.samples]) for each in families]


def exposition(sources: Iterable[tuple[Mapping[str, str], Iterable[Reading]]]) -> bytes:
    """Each source is the labels that tell a process from the others, and its readings."""
    families = _Families()
    for own, readings in sources:
        for reading in readings:
            family = families.setdefault(reading.name, Metric(reading.name, reading.help, reading.kind))
            for name, labels, value in reading.samples:
                family.add_sample(name, {**own, **labels}, value)
    return generate_latest(families)


def quantile(share: float, buckets: Mapping[float, float]) -> float:
    """From the count up to each bound, as Prometheus estimates it: evenly spread, and below the last finite bound."""
    wanted = share * max(buckets.values())
    for (low, below), (high, count) in pairwise([(0.0, 0.0), *sorted(buckets.items())[:-1]]):
        if count > below and count >= wanted:
            return low + (high - low) * (wanted - below) / (count - below)
    return sorted(buckets)[-2] if wanted else 0.0
