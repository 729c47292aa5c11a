"""Logs. A line written during a request carries its trace id."""

import logging
import re
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor

from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.telemetry.metrics import FAULTS
from orbitwell_common.telemetry.traces import current_trace, trace_id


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
    logging.basicConfig(level=logging.ERROR, handlers=[_FromLibraries()])


class _FromLibraries(logging.Handler):
    """Their errors in our format. The message is cut where asyncio goes on to quote arguments and exceptions."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        details = {"cause": describe(error), "at": _places(error)} if error else {}
        what = re.split(r"[\n(<]", record.getMessage())[0].strip()
        structlog.get_logger().error(what, library=record.name, **details)


class _Stderr:
    """Drops a line that cannot be written, since a full disk under the logs must not fail a request."""

    def msg(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError:
            return

    debug = info = warning = error = critical = msg


def _add_trace_id(_logger: object, _method: str, line: EventDict) -> EventDict:
    if trace := current_trace():
        line["trace_id"] = trace_id(trace)
    return line


def describe(error: BaseException) -> str:
    """Our own errors are written to be shown. Others may quote the data that they choked on, so give their type."""
    return str(error) if isinstance(error, OrbitwellError) else type(error).__name__


def _places(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    return " > ".join(f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in frames)


def log_fault(what: str, error: BaseException, **details: object) -> None:
    if not isinstance(error, OrbitwellError):
        FAULTS.inc()
        details["stack"] = _places(error)
    structlog.get_logger().error(what, cause=describe(error), **details)
