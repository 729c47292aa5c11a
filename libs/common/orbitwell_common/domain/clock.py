"""The one clock, and the reading of times that people send."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from tzlocal import get_localzone_name

from orbitwell_common.domain.errors import Invalid

Clock = Callable[[], datetime]

_BARE_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
# An unescaped "+09:00" in a URL arrives as " 09:00".
_LOST_PLUS = re.compile(r"(?<=\d\d:\d\d)(\.\d+)? (?=\d\d:?\d\d$)")


def system_clock() -> datetime:
    return datetime.now(UTC)


@cache
def machine_zone() -> str:
    return get_localzone_name().removeprefix("Etc/") or "UTC"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def zone_named(typed: str) -> str | None:
    """The IANA name, which people type in any case, and with spaces for its underscores."""
    return _zones().get("_".join(typed.lower().split()))


def is_bare_date(text: str) -> bool:
    return bool(_BARE_DATE.fullmatch(text.strip()))


def is_midnight(time: datetime, zone: ZoneInfo) -> bool:
    """Which is how a date without a time is stored."""
    return time.astimezone(zone).time() == datetime.min.time()


def on_the_same_day(time: datetime, earlier: ZoneInfo, zone: ZoneInfo) -> datetime:
    """For a date without a time, when a space changes its zone."""
    day = time.astimezone(earlier).date()
    return time if time.astimezone(zone).date() == day else read_time(str(day), zone, "at")


def read_time(text: str, zone: ZoneInfo, field: str) -> datetime:
    """Read ISO 8601 as a UTC instant. Without an offset it is local to `zone`, and a bare date is its midnight."""
    return _read_local(text, zone, field).astimezone(UTC)


def read_now(stated: str | None, zone: ZoneInfo, clock: Clock) -> datetime:
    """A request's own `now`, or else the clock's."""
    return read_time(stated, zone, "now") if stated else clock()


def read_end(text: str, zone: ZoneInfo, field: str) -> datetime:
    """Read the inclusive end of a range: a bare date runs to the last instant of that local day."""
    start = _read_local(text, zone, field)
    if is_bare_date(text):
        start += timedelta(days=1, microseconds=-1)
    return start.astimezone(UTC)


def read_date(text: str, zone: ZoneInfo, field: str) -> date:
    return read_time(text, zone, field).astimezone(zone).date()


def _read_local(text: str, zone: ZoneInfo, field: str) -> datetime:
    try:
        time = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+", text.strip().upper()))
    except ValueError:
        raise Invalid(f"`{field}` is not an ISO 8601 time. Write 2026-03-14 or 2026-03-14T21:05:00+09:00.") from None
    if not 1000 <= time.year <= 9000:
        raise Invalid(f"`{field}` must lie between the years 1000 and 9000.")
    return time if time.tzinfo else time.replace(tzinfo=zone)
