"""Logs and trace context. Neither ever holds memory text or a secret."""

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from structlog.typing import EventDict, Processor

from orbitwell_common.errors import OrbitwellError

_propagator = TraceContextTextMapPropagator()
_tracer = TracerProvider().get_tracer("orbitwell")


def configure_logging(level: str, *, as_json: bool) -> None:
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), pad_event_to=0)
    )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            _add_trace_id,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )
    # Libraries log URLs and bodies when they are talkative.
    logging.basicConfig(level=logging.ERROR)


class _Stderr:
    """Drops a line that cannot be written, since a full disk under the logs must not fail a request."""

    def msg(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError:
            return

    debug = info = warning = error = critical = msg


def _add_trace_id(_logger: object, _method: str, line: EventDict) -> EventDict:
    context = trace.get_current_span().get_span_context()
    if context.is_valid:
        line["trace_id"] = trace.format_trace_id(context.trace_id)
    return line


def describe(error: BaseException) -> str:
    """Our own errors are written to be shown. Others may quote the data that they choked on, so give their type."""
    return str(error) if isinstance(error, OrbitwellError) else type(error).__name__


def log_fault(what: str, error: BaseException, **details: object) -> None:
    if not isinstance(error, OrbitwellError):
        frames = traceback.extract_tb(error.__traceback__)
        details["stack"] = " > ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames)
    structlog.get_logger().error(what, cause=describe(error), **details)


@contextmanager
def span(name: str, parent: str | None = None) -> Iterator[None]:
    context = _propagator.extract({"traceparent": parent}) if parent else None
    with _tracer.start_as_current_span(name, context, record_exception=False, set_status_on_exception=False):
        yield


def current_trace() -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")
