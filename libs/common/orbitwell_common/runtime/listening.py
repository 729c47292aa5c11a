"""The addresses at which a node takes requests, and those that it has in progress."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from orbitwell_common.bus.port import Responder, Stop, Transport


class Listening:
    def __init__(self, transport: Transport, respond: Responder) -> None:
        self.in_progress = Counter[int | None]()
        """By partition."""
        self._transport = transport
        self._respond = respond
        self._stops: dict[str, Stop] = {}
        self._changing = asyncio.Lock()

    async def at(self, addresses: Mapping[str, int | None]) -> None:
        """These and no others, each with the partition that it is for."""

        async def begin(address: str) -> None:
            self._stops[address] = await self._transport.respond(address, partial(self._answer, addresses[address]))

        async with self._changing:
            for new in addresses.keys() - self._stops.keys():
                await begin(new)
            await asyncio.gather(*(self._stops.pop(old)() for old in self._stops.keys() - addresses.keys()))

    async def _answer(self, partition: int | None, body: bytes) -> bytes:
        self.in_progress[partition] += 1
        try:
            return await self._respond(body)
        finally:
            self.in_progress[partition] -= 1

    async def finish(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.in_progress.total():  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
