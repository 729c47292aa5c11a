"""The reader's time zone: an empty space takes it, one that is on UTC is offered it, and other zones are named."""

import hashlib
from contextlib import suppress
from datetime import datetime
from functools import cache
from urllib.parse import unquote
from zoneinfo import ZoneInfo, available_timezones

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages.writes import ChangeSettings, IsNew
from orbitwell_gateway.dashboard.visit import Visit


@cache
def names() -> list[str]:
    return sorted(available_timezones())


def of_reader(visit: Visit) -> ZoneInfo | None:
    """Every page's script leaves the browser's zone in this cookie."""
    name = unquote(visit.http.cookies.get("orbitwell_zone", ""))
    return ZoneInfo(name) if name in names() else None


async def is_empty(visit: Visit) -> bool:
    """A space with no memory may still have a zone that someone chose."""
    return await visit.host.bus.ask(visit.space, IsNew())


async def adopt(visit: Visit) -> None:
    """Called before a write, which may be to another service than ingest."""
    with suppress(Unavailable):
        if (zone := of_reader(visit)) and await is_empty(visit):
            await visit.ask(ChangeSettings(time_zone=zone.key))


def refusal_cookie(space: str) -> str:
    return f"orbitwell_utc_{hashlib.sha256(space.encode()).hexdigest()[:8]}"


def offer(visit: Visit) -> str | None:
    zone, refused = of_reader(visit), refusal_cookie(visit.space) in visit.http.cookies
    return (
        zone.key if zone and visit.settings.time_zone == "UTC" and not (refused or zone.tzname(None) == "UTC") else None
    )


def mark(visit: Visit, time: datetime | None = None) -> str:
    """What follows a time, unless the reader's clock would show the same."""
    time, zone = time or visit.host.clock(), of_reader(visit)
    if zone and time.astimezone(zone).utcoffset() == visit.local(time).utcoffset():
        return ""
    return f" ({visit.settings.time_zone})"
