"""Timing one stage of a request."""

from time import perf_counter

from orbitwell_common.telemetry import traces
from orbitwell_common.telemetry.metrics import STAGE_SECONDS


class stage:
    """A block whose time goes into a histogram, and which is a span if its request's trace is recorded."""

    __slots__ = ("_labels", "_span", "_started")

    def __init__(self, service: str, name: str) -> None:
        self._labels = service, name
        self._span = traces.span(f"{service} {name}") if traces.recorder and traces.current_trace() else None

    def __enter__(self) -> None:
        if self._span:
            self._span.__enter__()
        self._started = perf_counter()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        STAGE_SECONDS.labels(*self._labels).observe(perf_counter() - self._started)
        if self._span:
            self._span.__exit__(kind, error, traceback)
