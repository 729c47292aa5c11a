"""The tree of errors. Each has a code and an HTTP status, and keeps both when it crosses the bus.

A message says what happened and what to do next. It may be logged, so it never quotes memory text or a secret.
"""

from typing import ClassVar


class OrbitwellError(Exception):
    code: ClassVar[str] = "internal"
    status: ClassVar[int] = 500


class Malformed(OrbitwellError):
    """The request could not be parsed at all."""

    code, status = "malformed", 400


class Unauthorised(OrbitwellError):
    code, status = "unauthorised", 401


class Forbidden(OrbitwellError):
    code, status = "forbidden", 403


class NotFound(OrbitwellError):
    code, status = "not_found", 404


class Conflict(OrbitwellError):
    code, status = "conflict", 409


class TooLarge(OrbitwellError, ValueError):
    """Also a ValueError, so that msgspec adds the place when a struct raises it."""

    code, status = "too_large", 413


class Invalid(OrbitwellError, ValueError):
    code, status = "invalid", 422


class Unavailable(OrbitwellError):
    """Something is down or behind. The same request may succeed later, and is safe to repeat."""

    code, status = "unavailable", 503


class DiskFull(Unavailable):
    code, status = "disk_full", 507


class Overloaded(Unavailable):
    """A queue is full. The request was refused before anything was done."""

    code, status = "overloaded", 429


class CannotStart(OrbitwellError):
    """Starting again will not help until a person changes something."""

    code, status = "cannot_start", 500


def from_code(code: str, message: str) -> OrbitwellError:
    refusals = (Malformed, Unauthorised, Forbidden, NotFound, Conflict, TooLarge, Invalid)
    known = (*refusals, Unavailable, DiskFull, Overloaded)
    return next((kind for kind in known if kind.code == code), OrbitwellError)(message)


def code_of(error: BaseException) -> str:
    """One of a few words, fit for a label."""
    if isinstance(error, OrbitwellError):
        return error.code
    return "timeout" if isinstance(error, TimeoutError) else "internal" if isinstance(error, Exception) else "cancelled"
