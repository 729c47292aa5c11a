"""Delivery within one process, of the same bytes that would cross NATS."""

import asyncio

from orbitwell_common.bus.port import NoResponder, Responder, Stop


class LocalTransport:
    def __init__(self) -> None:
        self._responders: dict[str, list[Responder]] = {}
        self._running: set[asyncio.Future[bytes]] = set()

    async def request(self, address: str, body: bytes, seconds: float) -> bytes:
        if not (responders := self._responders.get(address)):
            raise NoResponder
        answer = asyncio.ensure_future(responders[0](body))
        self._running.add(answer)
        answer.add_done_callback(self._running.discard)
        async with asyncio.timeout(seconds):
            return await asyncio.shield(answer)

    async def respond(self, address: str, responder: Responder) -> Stop:
        self._responders.setdefault(address, []).append(responder)

        async def stop() -> None:
            self._responders[address].remove(responder)

        return stop
