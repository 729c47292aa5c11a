"""Times as numbers, for DuckDB and for arrays: microseconds since the epoch."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Times = NDArray[np.int64]

HOUR = 3_600_000_000
DAY = 24 * HOUR

_EPOCH, _UNIT = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def micros(time: datetime) -> int:
    return (time - _EPOCH) // _UNIT


def time_of(micros: int) -> datetime:
    return _EPOCH + micros * _UNIT


def date_of(day: int) -> date:
    """Counted from the epoch."""
    return _EPOCH.date() + timedelta(days=day)


def on_the_clock(times: Times, zone: ZoneInfo) -> Times:
    """As the zone's clocks showed them. It is asked about each day, and about each time on a day of change."""

    def offsets(some: Times) -> Times:
        found = (time_of(time).astimezone(zone).utcoffset() or timedelta() for time in some.tolist())
        return np.array([offset // _UNIT for offset in found], np.int64)

    days, day_of = np.unique(times // DAY * DAY, return_inverse=True)
    shifts = offsets(days)[day_of]
    changed = shifts != offsets(days + DAY - 1)[day_of]
    shifts[changed] = offsets(times[changed])
    return times + shifts
