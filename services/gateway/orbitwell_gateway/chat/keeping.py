"""Keeping words that quote memories, in such a way that forgetting hides them and erasing destroys them."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from orbitwell_common.errors import Unavailable
from orbitwell_common.events.chat import ContextInjected
from orbitwell_common.ids import new_id
from orbitwell_common.kv.content import content_key, read_key
from orbitwell_common.kv.port import CONTENT
from orbitwell_common.messages.reads import Live
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.chat.patience import Outbox

T = TypeVar("T")

SERVICE = "gateway"

_SECOND_OPINION_SECONDS = 0.05
_REASONING = "reasoning"


class Keeper:
    def __init__(self, host: Host, outbox: Outbox) -> None:
        self._host = host
        self._insist = outbox.insist

    async def live(self, space: str, ids: Iterable[str]) -> set[str]:
        """Ingest and recall both know, so either may be down."""
        if not (request := Live(tuple(set(ids)), others=True)).ids:
            return set()

        async def ask(service: str, after: float) -> tuple[str, ...] | Unavailable:
            if after:
                await asyncio.sleep(after)
            try:
                return await self._host.bus.ask(space, request, service)
            except Unavailable as error:
                return error

        asking = [asyncio.create_task(ask("ingest", 0)), asyncio.create_task(ask("recall", _SECOND_OPINION_SECONDS))]
        try:
            for next_answer in asyncio.as_completed(asking):
                if not isinstance(answer := await next_answer, Unavailable):
                    return set(answer)
            raise Unavailable("Neither ingest nor recall says which memories are live. Try again shortly.")
        finally:
            for task in asking:
                task.cancel()

    async def store(self, space: str, key: str, value: bytes, sources: Collection[str]) -> None:
        kv = self._host.kv
        await self._guarded(space, sources, lambda: kv.swap(key, value, None), lambda _: kv.destroy([key]))

    async def observe(self, space: str, event: ContextInjected) -> None:
        host = self._host
        await self._guarded(
            space,
            event.sources,
            lambda: host.observe(SERVICE, space, event),
            lambda seq: host.log.destroy("observations", [seq]),
        )

    async def _guarded(
        self,
        space: str,
        sources: Collection[str],
        write: Callable[[], Awaitable[T]],
        undo: Callable[[T], Awaitable[None]],
    ) -> None:
        """A source may be erased while a reply streams. If it is live after the write, its eraser will find this."""

        async def all_live() -> bool:
            return await self.live(space, sources) >= set(sources)

        if await self._insist(all_live):
            written = await self._insist(write)
            if not await self._insist(all_live):
                await self._insist(lambda: undo(written))

    async def sweep(self, days: float) -> None:
        """Destroy reasoning that is older than this."""
        oldest = (self._host.clock() - timedelta(days=min(days, 10_000))).timestamp()
        with suppress(Unavailable):  # the next sweep will do
            keys = {key: read_key(key) for key in await self._host.kv.keys(CONTENT)}
            made = {key: int(read.name.partition("-")[0]) for key, read in keys.items() if read.kind == _REASONING}
            if stale := [key for key, time in made.items() if time < oldest]:
                await self._host.kv.destroy(stale)


def reasoning_key(space: str, now: datetime) -> str:
    """It names no source: a model may think aloud about anything, so this goes with any erasure in the space."""
    return content_key(space, _REASONING, f"{int(now.timestamp())}-{new_id()}")
