"""Requests that every service with a projection answers. The sender names the service."""

from msgspec import Struct

from orbitwell_common.messages.base import Done, Request


class Readiness(Struct, frozen=True):
    ready: bool
    position: int = 0
    head: int = 0
    problem: str | None = None


class AreYouReady(Request[Readiness], frozen=True):
    patience = 2.0


class CatchUp(Request[Done], frozen=True):
    """Reply once the projection shows all that the space's partition holds."""

    patience = 5.0


class Settle(Request[Done], frozen=True):
    """Reply once the service has reacted to all that the space holds, or has found that it cannot yet."""

    patience = 120.0

    def needs_writer(self) -> bool:
        return True


class Scrub(Request[Done], frozen=True):
    """Reply once what the space has erased is gone from this service's files."""

    patience = 120.0
