"""What a transport must do."""

from collections.abc import Awaitable, Callable
from typing import Protocol

Responder = Callable[[bytes], Awaitable[bytes]]
Stop = Callable[[], Awaitable[None]]


class NoResponder(Exception):
    """Nobody listens at the address, so the request was certainly not handled."""


class Transport(Protocol):
    async def request(self, address: str, body: bytes, seconds: float) -> bytes:
        """Have one responder answer, whatever the sizes. Giving up with TimeoutError does not stop the responder."""

    async def respond(self, address: str, responder: Responder) -> Stop:
        """Answer requests, several at once, until stopped."""
