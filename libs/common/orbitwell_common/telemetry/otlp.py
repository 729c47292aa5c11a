"""Recording spans with the OpenTelemetry SDK, which reads the standard `OTEL_*` variables for itself."""

import threading
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from opentelemetry import trace as api
from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from orbitwell_common.telemetry.traces import Attribute, Kind

_FAREWELL_SECONDS = 3.0

_propagator = TraceContextTextMapPropagator()


class OtlpRecorder:
    """Its provider is not made the global one: FastAPI and the MCP SDK would then export paths and error texts."""

    def __init__(self, service: str, transport: str) -> None:
        named = Resource.create({"service.name": service, "service.version": version("orbitwell")})
        exporter = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter").OTLPSpanExporter()
        self._provider = TracerProvider(resource=named.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("orbitwell")

    def start(self, name: str, parent: str | None, kind: Kind, links: Sequence[str]) -> "_Recording":
        linked = [api.Link(api.get_current_span(_context(link)).get_span_context()) for link in links]
        return _Recording(self._tracer.start_span(name, _context(parent), api.SpanKind[kind.upper()], links=linked))

    def close(self) -> None:
        """Send what is left. A collector that is down must not keep the process from stopping."""
        closing = threading.Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(_FAREWELL_SECONDS)


class _Recording:
    def __init__(self, span: api.Span) -> None:
        self._span = span
        context = span.get_span_context()
        self.trace = f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"

    def note(self, name: str, value: Attribute) -> None:
        self._span.set_attribute(name, value)

    def end(self, failure: str | None) -> None:
        if failure:
            self._span.set_attribute("error.type", failure)
            self._span.set_status(api.StatusCode.ERROR)
        self._span.end()


def _context(trace: str | None) -> Context:
    return _propagator.extract({"traceparent": trace}, Context()) if trace else Context()
