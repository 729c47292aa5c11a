"""Erasing: a tombstone first, then the reactor that destroys what it names. A crash in between only delays it."""

import asyncio
from collections.abc import Callable

from orbitwell_common.errors import Unavailable
from orbitwell_common.events import Event
from orbitwell_common.events.memories import (
    CommentAdded,
    ContentErased,
    ErasureCompleted,
    MemoryEdited,
    MemoryRemembered,
    TurnRecorded,
    TurnsWithheld,
)
from orbitwell_common.events.recalls import Query
from orbitwell_common.kv.content import erase_content
from orbitwell_common.log.port import Stream
from orbitwell_common.log.reading import events_of, fact_at
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.reads import OwnTerms
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.text.terms import term_ids
from orbitwell_ingest import decisions
from orbitwell_ingest.store import ERASE, Ledger


def _text_of(event: Event) -> str:
    match event:
        case MemoryRemembered(item) | TurnRecorded(item) | CommentAdded(item):
            return f"{getattr(item, 'title', None) or ''} {item.text}"
        case MemoryEdited(changes=changes):
            return f"{changes.title or ''} {changes.text or ''}"
    return ""


class Eraser:
    def __init__(self, node: Node[Ledger]) -> None:
        self._node = node
        self._log = node.host.log
        self.reactor = Reactor(ERASE, node.store, self._destroy)

    async def erase(self, space: str, id: str, require: Callable[[Ledger], object]) -> None:
        """Return once `id` is destroyed. `require` raises unless it exists and is what the caller means."""
        ledger = await self._node.view(space)
        if id not in ledger.tombstones:
            require(ledger)
            echoes = await self._echoes(space, id)

            def bury(ledger: Ledger) -> tuple[list[Event], None]:
                if id in ledger.tombstones:
                    return [], None
                going = ledger.with_derived(id)
                going |= {copy.id for copy in ledger.copies if copy.memory_id in going}
                returning = {each.query for each in ledger.contents if each.query and not going.isdisjoint(each.of)}
                memories = [item for item in map(ledger.items.get, going) if item and item.layer == "memory"]
                told_in = {source for memory in memories for source in memory.sources} - going
                withheld: list[Event] = [TurnsWithheld(tuple(sorted(told_in)))] if told_in else []
                bridges = decisions.bridges(ledger, id, self._node.host.clock())
                return [*withheld, *bridges, ContentErased((id, *sorted(echoes | returning | going - {id})))], None

            await self._node.commit(space, bury)
        erasure = (await self._node.store.space(space)).tombstones[id].erasure
        try:
            while await self.reactor.step(space, [erasure]):
                pass
        except Unavailable as error:
            raise type(error)(f"It is hidden, and erasing will finish by itself, but has not yet. {error}") from error

    async def _echoes(self, space: str, id: str) -> set[str]:
        """Logged queries that use a word found only in `id`, in any of its versions.

        They give it away even if they did not return it.
        """
        ledger = await self._node.view(space)
        going, written = ledger.with_derived(id), set[int]()
        for content in [each for each in ledger.contents if each.query is None and not going.isdisjoint(each.of)]:
            if fact := await fact_at(self._log, int(content.id)):
                written.update(await asyncio.to_thread(term_ids, _text_of(fact.event)))
        own = set(await self._node.host.bus.ask(space, OwnTerms(tuple(going), tuple(written))))
        streams: tuple[Stream, ...] = ("facts", "observations") if own else ()
        return {
            envelope.event.id
            for stream in streams
            async for _, envelope in events_of(self._log, stream, space)
            if isinstance(envelope.event, Query) and not own.isdisjoint(term_ids(envelope.event.query))
        }

    async def _destroy(self, space: str, causes: list[Owed]) -> None:
        (erasure,) = (cause.id for cause in causes)
        # Stores first: once they have dropped it, no new event can name it.
        for service in STORES:
            await self._node.host.bus.ask(space, Scrub(), service)
        ledger = await self._node.view(space)
        erased = {tombstone.id for tombstone in ledger.tombstones}
        doomed = {content.id for content in ledger.doomed(erasure)}
        await self._log.destroy("facts", sorted(map(int, doomed)))
        observations = events_of(self._log, "observations", space)
        await self._log.destroy(
            "observations", [seq async for seq, each in observations if not erased.isdisjoint(each.event.content_of())]
        )
        await erase_content(self._node.host.kv, space, erased)

        def complete(ledger: Ledger) -> tuple[list[Caused], None]:
            more = any(content.id not in doomed for content in ledger.doomed(erasure))
            return [Caused(ErasureCompleted(), erasure)] if erasure in ledger.owed and not more else [], None

        await self._node.commit(space, complete)
