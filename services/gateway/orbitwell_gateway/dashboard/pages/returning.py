"""The way from an item back to its list, as that was searched, filtered and paged."""

from urllib.parse import parse_qsl, urlencode

from orbitwell_gateway.dashboard.visit import Visit


def way_back(visit: Visit) -> str:
    """What a list gives the links to its items as `back`."""
    return urlencode([(name, value) for name, value in visit.http.query_params.items() if name != "space"])


def back_to(visit: Visit, page: str) -> str:
    return visit.url(page, **{name: value for name, value in parse_qsl(visit.param("back")) if name != "space"})
