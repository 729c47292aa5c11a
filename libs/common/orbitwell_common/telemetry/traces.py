"""The trace that work belongs to, as a W3C `traceparent`.

Without a recorder a span only passes that string on, to logs, requests and events, and OpenTelemetry is not imported.
"""

import random
import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Literal, Protocol, Self

from orbitwell_common.domain.errors import code_of

Kind = Literal["internal", "server", "client", "consumer"]
Attribute = str | int | float | bool | Sequence[str]

NEW = ""
"""As a parent: start a trace, whichever is current."""

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_ids = random.Random()
_current: ContextVar[str | None] = ContextVar("trace", default=None)


class Recording(Protocol):
    trace: str

    def note(self, name: str, value: Attribute) -> None: ...

    def end(self, failure: str | None) -> None: ...


class Recorder(Protocol):
    def start(self, name: str, parent: str | None, kind: Kind, links: Sequence[str]) -> Recording: ...


recorder: Recorder | None = None
"""Set for as long as spans are exported."""


class span:
    """A block of work. Its name and its notes are words of our own and numbers, never anything that a caller wrote."""

    __slots__ = ("_failure", "_kind", "_links", "_name", "_parent", "_recording", "_token")

    def __init__(
        self, name: str, parent: str | None = None, kind: Kind = "internal", links: Sequence[str] = ()
    ) -> None:
        self._name, self._parent, self._kind, self._links = name, parent, kind, links
        self._recording: Recording | None = None
        self._failure: str | None = None

    def __enter__(self) -> Self:
        trace = _current.get() if self._parent is None else self._parent
        if recorder:
            self._recording = recorder.start(self._name, trace, self._kind, self._links)
            trace = self._recording.trace
        self._token = _current.set(trace or f"00-{_ids.getrandbits(128):032x}-{_ids.getrandbits(64):016x}-00")
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        _current.reset(self._token)
        if self._recording:
            self._recording.end(self._failure or (code_of(error) if error else None))

    def note(self, name: str, value: Attribute) -> None:
        if self._recording:
            self._recording.note(name, value)

    def fail(self, code: str) -> None:
        """For a failure that is answered and not raised."""
        self._failure = code


def current_trace() -> str | None:
    return _current.get()


def offered(header: str | None) -> str:
    """The parent that a caller names, if it is well formed. Anything else would carry their text into the log."""
    return header if header and _TRACEPARENT.fullmatch(header) else NEW


def trace_id(trace: str) -> str:
    return trace[3:35]


def is_sampled(trace: str) -> bool:
    return bool(int(trace[-2:], 16) & 1)
