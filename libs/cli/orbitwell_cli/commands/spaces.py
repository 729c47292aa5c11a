"""What commands need to know about a space."""

from zoneinfo import ZoneInfo

from orbitwell_client.connection import Connection


def zone_of(instance: Connection) -> ZoneInfo:
    return ZoneInfo(instance.in_space("GET", "settings")["time_zone"])
