"""Carrying a trace on from its events, to the folds and the reactors that they cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

import msgspec
from cachetools import LRUCache, TTLCache

from orbitwell_common.domain.errors import code_of
from orbitwell_common.events.envelope import Wire
from orbitwell_common.log.port import Record
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.telemetry import metrics, traces

_REMEMBERED_EVENTS, _REMEMBERED_SECONDS = 4096, 600
FOLD_SPANS = 8
"""For each span that logged events. Those of a large batch trickle in, and would crowd out all other spans."""


class Effects:
    """Of events on one service."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._traces: TTLCache[int, str] = TTLCache(_REMEMBERED_EVENTS, _REMEMBERED_SECONDS)
        self._spans: LRUCache[str, int] = LRUCache(_REMEMBERED_EVENTS)

    @contextmanager
    def folding(self, batch: Sequence[Record], past: int) -> Iterator[None]:
        """One span for each trace in the batch, however many events it has there. Those up to `past` make none."""
        recordings = list(self._start_folds(traces.recorder, batch, past)) if traces.recorder else ()
        started, failure = perf_counter(), None
        try:
            yield
            metrics.FOLDED.labels(self._service).inc(len(batch))
            metrics.STAGE_SECONDS.labels(self._service, "fold").observe(perf_counter() - started)
        except BaseException as error:
            failure = code_of(error)
            raise
        finally:
            for recording in recordings:
                recording.end(failure)

    def _start_folds(self, recorder: traces.Recorder, batch: Sequence[Record], past: int) -> Iterator[traces.Recording]:
        types: defaultdict[str, list[str]] = defaultdict(list)
        for seq, body in batch:
            if body and seq > past and (wire := msgspec.msgpack.decode(body, type=Wire)).trace:
                self._traces[seq] = wire.trace
                types[wire.trace].append(wire.type)
        for trace in filter(traces.is_sampled, types):
            self._spans[trace] = self._spans.get(trace, 0) + 1
            if self._spans[trace] > FOLD_SPANS:
                continue
            recording = recorder.start(f"{self._service} fold", trace, "consumer", ())
            recording.note("orbitwell.events", len(types[trace]))
            recording.note("orbitwell.event_types", sorted(set(types[trace])))
            yield recording

    @contextmanager
    def reacting(self, job: str, causes: Sequence[Owed]) -> Iterator[None]:
        """In the trace of the first cause, and linked to the others'. Long after them, it starts its own."""
        known = (self._traces.get(cause.seq) for cause in causes) if traces.recorder else ()
        parent, *others = dict.fromkeys(filter(None, known)) or (None,)
        started, outcome = perf_counter(), "ok"
        try:
            with traces.span(f"{self._service} react {job}", parent, "consumer", list(filter(None, others))) as span:
                span.note("orbitwell.causes", len(causes))
                yield
        except BaseException as error:
            outcome = code_of(error)
            raise
        finally:
            metrics.REACTIONS.labels(self._service, job, outcome).inc()
            metrics.REACTION_SECONDS.labels(self._service, job).observe(perf_counter() - started)
