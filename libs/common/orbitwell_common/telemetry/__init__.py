"""Logs, traces and metrics. None of them ever holds memory text, a query, a space's name or a secret."""

from orbitwell_common.telemetry.logs import configure_logging, describe, log_fault
from orbitwell_common.telemetry.stages import stage
from orbitwell_common.telemetry.traces import current_trace, span

__all__ = ["configure_logging", "current_trace", "describe", "log_fault", "span", "stage"]
