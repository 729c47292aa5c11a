"""Whether spans are exported, by the standard `OTEL_*` variables."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import structlog

from orbitwell_common.domain.errors import Invalid
from orbitwell_common.telemetry import traces
from orbitwell_common.telemetry.logs import describe

_TRANSPORTS = {"http/protobuf": "http", "grpc": "grpc"}


def transport(environment: Mapping[str, str]) -> str | None:
    """None unless the variables ask for export. The SDK's own default would call localhost for ever."""

    def value(*names: str) -> str:
        return next(filter(None, (environment.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")

    endpoint = value("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    exporters = value("TRACES_EXPORTER") or ("otlp" if endpoint else "none")
    if value("SDK_DISABLED") == "true" or exporters == "none":
        return None
    if "otlp" not in map(str.strip, exporters.split(",")):
        raise Invalid("OTEL_TRACES_EXPORTER takes `otlp` or `none`.")
    protocol = value("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    if protocol not in _TRANSPORTS:
        raise Invalid("OTEL_EXPORTER_OTLP_PROTOCOL takes `http/protobuf` or `grpc`.")
    return _TRANSPORTS[protocol]


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """Export for as long as the block runs. The variables may be meant for another program, so none stops a start."""
    recorder = None
    try:
        if chosen := transport(os.environ):
            from orbitwell_common.telemetry.otlp import OtlpRecorder

            recorder = OtlpRecorder(service, chosen)
    except (ValueError, OSError, RuntimeError) as error:
        structlog.get_logger().warning("traces are not exported; check the OTEL_* variables", cause=describe(error))
    traces.recorder = recorder
    try:
        yield
    finally:
        traces.recorder = None
        if recorder:
            recorder.close()
