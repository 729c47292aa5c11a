"""Counters and histograms, and the readings that are taken of them.

They are plain lists, which the event loop updates without a lock. Readings cross the bus, so that one gateway can
report for every process; `prometheus_client` writes them out, and is imported only then.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import ClassVar, Literal

from msgspec import Struct

Kind = Literal["counter", "gauge", "histogram"]
Labels = tuple[str, ...]

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0)
MOST_SERIES = 1000
"""Labels are words of our own, and far fewer. Should that ever fail, further series are counted as `other`."""


class Reading(Struct, frozen=True):
    """A series has one value; in a histogram, a count for each bound, the count above them all, and the sum."""

    name: str
    kind: Kind
    help: str
    labels: Labels
    series: dict[Labels, list[float]]
    bounds: tuple[float, ...] = ()


class Instrument:
    kind: ClassVar[Kind]

    def __init__(self, name: str, help: str, *labels: str, bounds: Sequence[float] = ()) -> None:
        self.name, self._help, self.labels, self.bounds = f"orbitwell_{name}", help, labels, tuple(bounds)
        self._series: dict[Labels, list[float]] = {}
        _all.append(self)

    def expect(self, *labels: str) -> list[float]:
        """Start a series at zero. Prometheus sees no increase in one that first appears at 1."""
        if labels not in self._series and len(self._series) >= MOST_SERIES:
            labels = ("other",) * len(labels)
        return self._series.setdefault(labels, [0.0] * (len(self.bounds) + 2 if self.bounds else 1))

    def read(self) -> Reading:
        series = {labels: list(values) for labels, values in list(self._series.items())}
        return Reading(self.name, self.kind, self._help, self.labels, series, self.bounds)


class Counter(Instrument):
    kind: ClassVar[Kind] = "counter"

    def add(self, *labels: str, by: float = 1) -> None:
        (self._series.get(labels) or self.expect(*labels))[0] += by


class Gauge(Counter):
    kind = "gauge"

    def set(self, value: float, *labels: str) -> None:
        (self._series.get(labels) or self.expect(*labels))[0] = value


class Histogram(Instrument):
    kind = "histogram"

    def __init__(self, name: str, help: str, *labels: str, bounds: Sequence[float] = SECONDS) -> None:
        super().__init__(name, help, *labels, bounds=bounds)

    def observe(self, value: float, *labels: str) -> None:
        counts = self._series.get(labels) or self.expect(*labels)
        counts[bisect_left(self.bounds, value)] += 1
        counts[-1] += value


_all: list[Instrument] = []


def readings() -> list[Reading]:
    return [reading for instrument in _all if (reading := instrument.read()).series]


def quantile(share: float, bounds: Sequence[float], counts: Sequence[float]) -> float:
    """As Prometheus estimates it: evenly spread within a bucket, and no higher than the last bound."""
    wanted, below = share * sum(counts), 0.0
    for low, high, count in zip((0.0, *bounds), bounds, counts, strict=False):
        if count and below + count >= wanted:
            return low + (high - low) * (wanted - below) / count
        below += count
    return bounds[-1] if wanted else 0.0
