"""Bounded queues. Work waits inside the request that it belongs to, so bounding those in progress bounds it all.

A request is refused at the door or not at all. Once it may have written something, what it goes on to ask is let in.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from orbitwell_common.domain.errors import Overloaded
from orbitwell_common.telemetry import metrics


class Queue:
    def __init__(self, service: str, name: str, limit: int, setting: str) -> None:
        self._labels, self._limit, self._setting = (service, name), limit, setting
        self._taken = 0
        metrics.QUEUE_LIMIT.labels(service, name).set(limit)
        metrics.QUEUED.labels(service, name)
        metrics.REFUSALS.labels(service, name)

    def enter(self, places: int = 1, *, refusable: bool = True) -> None:
        """An empty queue takes a request of any size."""
        if refusable and self._taken and self._taken + places > self._limit:
            metrics.REFUSALS.labels(*self._labels).inc()
            raise Overloaded(
                f"The {self._labels[0]} service is at its limit of {self._limit} requests in progress "
                f"(`{self._setting}`). Nothing was written. Try again shortly."
            )
        self._taken += places
        metrics.QUEUED.labels(*self._labels).inc(places)

    def leave(self, places: int = 1) -> None:
        self._taken -= places
        metrics.QUEUED.labels(*self._labels).inc(-places)


@dataclass
class OutsideRequest:
    """One request from outside. `writes` counts those that it has sent over the bus, and that were not refused."""

    writes: int = 0


outside_request: ContextVar[OutsideRequest | None] = ContextVar("outside_request", default=None)
"""None in work that is never refused: a reactor's, upkeep, erasure, and whatever one service asks of another."""


@contextmanager
def serving_request(*, refusable: bool) -> Iterator[None]:
    token = outside_request.set(OutsideRequest() if refusable else None)
    try:
        yield
    finally:
        outside_request.reset(token)
