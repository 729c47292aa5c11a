"""The gateway's bounded queues. Each kind of route has its own, so that a crowd in one leaves the others free."""

from typing import Literal, get_args

from starlette.requests import Request as HttpRequest

from orbitwell_common.runtime.disk import MIB
from orbitwell_common.runtime.overload import Queue

Lane = Literal["api", "chat", "feed", "pages", "upkeep"]
Lanes = dict[Lane, Queue]

_PAGES = ("/auth/", "/oauth/", "/.well-known/", "/mcp/oauth/", "/mcp/.well-known/", "/dashboard")
_MOST_PLACES = 32


def open_lanes(limit: int) -> Lanes:
    return {lane: Queue("gateway", lane, limit, "gateway_queue") for lane in get_args(Lane)}


def lane_of(route: str) -> Lane:
    """Chats and the feed are held open for long, and pages need no token. Upkeep is erasure and the owner's routes."""
    method, _, path = route.partition(" ")
    if path.startswith("/api/v1/") and (method == "DELETE" or not path.startswith("/api/v1/spaces/")):
        return "upkeep"
    if path.startswith(_PAGES):
        return "pages"
    return "chat" if path.startswith("/v1/") else "feed" if path.endswith("/events") else "api"


def places_for(http: HttpRequest) -> int:
    """One more for each MiB that the body is said to hold, so that a queue bounds memory too."""
    return min(_MOST_PLACES, 1 + int(http.headers.get("content-length", 0)) // MIB)
