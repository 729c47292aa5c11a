"""Readings in Prometheus's text format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import Metric, generate_latest

from orbitwell_common.telemetry.instruments import Reading

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass(frozen=True)
class _Families:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def exposition(sources: Iterable[tuple[Mapping[str, str], Iterable[Reading]]]) -> bytes:
    """Each source is the labels that tell a process from the others, and its readings."""
    families: dict[str, Metric] = {}
    for own, readings in sources:
        for reading in readings:
            name = reading.name
            family = families.setdefault(name, Metric(name.removesuffix("_total"), reading.help, reading.kind))
            for values, (*counts, total) in reading.series.items():
                labels = {**own, **dict(zip(reading.labels, values, strict=True))}
                if not reading.bounds:
                    family.add_sample(name, labels, total)
                    continue
                bounds = (*(str(float(bound)) for bound in reading.bounds), "+Inf")
                for bound, count in zip(bounds, accumulate(counts), strict=True):
                    family.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
                family.add_sample(f"{name}_count", labels, sum(counts))
                family.add_sample(f"{name}_sum", labels, total)
    return generate_latest(_Families(families.values()))
