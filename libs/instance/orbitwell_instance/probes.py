"""`/metrics`, `/healthz` and `/readyz` of one process, on a port of their own and without a token."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import msgspec

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.runtime import liveness
from orbitwell_common.telemetry import vitals
from orbitwell_common.telemetry.readings import CONTENT_TYPE, exposition

_PATIENCE_SECONDS = 8
_JSON = "application/json"


class Probes(ThreadingTCPServer):
    """It runs in threads, so that it can say that the event loop is stuck."""

    daemon_threads = allow_reuse_address = True

    def __init__(self, process: str, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.started = False
        """Between the end of start-up and the signal to stop."""
        self._process = process
        self._loop = asyncio.get_running_loop()
        super().__init__((host, port), _Handler)

    def answer(self, path: str) -> tuple[int, str, bytes]:
        if path == "/metrics":
            report = asyncio.run_coroutine_threadsafe(vitals.report(self._process), self._loop)
            return 200, CONTENT_TYPE, exposition([({}, report.result(_PATIENCE_SECONDS).readings)])
        if path == "/healthz":
            if cause := asyncio.run_coroutine_threadsafe(liveness.probe(), self._loop).result(_PATIENCE_SECONDS):
                return _failure(503, "unavailable", cause)
            return 200, _JSON, b'{"status":"ok"}'
        if path == "/readyz":
            services = asyncio.run_coroutine_threadsafe(vitals.examined(), self._loop).result(_PATIENCE_SECONDS)
            ready = self.started and all(each.readiness.ready for each in services.values())
            return 200 if ready else 503, _JSON, msgspec.json.encode({"ready": ready})
        return _failure(404, "not_found", "This port serves /metrics, /healthz and /readyz.")

    def handle_error(self, request: object, client_address: object) -> None:
        """A prober that hangs up is no news. `do_GET` logs what else can go wrong."""


class _Handler(BaseHTTPRequestHandler):
    server: Probes
    timeout = _PATIENCE_SECONDS

    def do_GET(self) -> None:
        try:
            status, kind, body = self.server.answer(self.path.partition("?")[0])
        except TimeoutError:
            status, kind, body = _failure(503, "unavailable", f"The process was busy for {_PATIENCE_SECONDS} s.")
        except Exception as error:
            telemetry.log_fault("probe failed", error)
            status, kind, body = _failure(500, "internal", "The probe failed. The log has the details.")
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """There is no access log."""


def _failure(status: int, code: str, message: str) -> tuple[int, str, bytes]:
    return status, _JSON, msgspec.json.encode({"error": {"code": code, "message": message}})


@contextmanager
def serving(process: str, host: str, port: int) -> Iterator[Probes]:
    try:
        probes = Probes(process, host, port)
    except OSError as error:
        raise CannotStart(
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. Choose another `metrics_port`."
        ) from None
    with probes:
        threading.Thread(target=probes.serve_forever, args=(0.1,), name="probes", daemon=True).start()
        try:
            yield probes
        finally:
            probes.shutdown()
