"""An OTLP receiver on loopback, over HTTP or gRPC."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services

from tests.support import eventually


class Span(NamedTuple):
    process: str
    name: str
    trace: str
    id: str
    parent: str
    notes: dict
    links: list
    failed: bool


class Collector(services.TraceServiceServicer):
    def __init__(self):
        self.spans, self.bodies, self.keys = [], [], set()

    def Export(self, request, _context):
        self.bodies.append(request.SerializeToString())
        for group in request.resource_spans:
            process = _notes(group.resource)["service.name"]
            for span in (span for scope in group.scope_spans for span in scope.spans):
                ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
                links = [link.trace_id.hex() for link in span.links]
                self.spans.append(Span(process, span.name, *ids, _notes(span), links, span.status.code == 2))
        return messages.ExportTraceServiceResponse()

    def trace(self, id, *names):
        """Its spans by name, once these have come."""
        eventually(lambda: set(names) <= {span.name for span in self.of(id)}, 30)
        return {span.name: span for span in self.of(id)}

    def of(self, id):
        return [span for span in list(self.spans) if span.trace == id]

    @contextmanager
    def over_http(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                collector.keys.add(self.headers["X-Key"])
                if self.path == "/v1/traces":
                    collector.Export(messages.ExportTraceServiceRequest.FromString(body), None)
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"
            server.shutdown()

    @contextmanager
    def over_grpc(self):
        server = grpc.server(ThreadPoolExecutor(1))
        services.add_TraceServiceServicer_to_server(self, server)
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.stop(0)


def _notes(holder):
    def plain(value):
        inner = getattr(value, value.WhichOneof("value"))
        return list(map(plain, inner.values)) if value.HasField("array_value") else inner

    return {each.key: plain(each.value) for each in holder.attributes}
