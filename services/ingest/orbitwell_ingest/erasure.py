"""Erasing: a tombstone first, then the reactor that destroys what it names. A crash in between only delays it."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from orbitwell_client.hooks.notes import discard_waiting
from orbitwell_common.errors import Unavailable
from orbitwell_common.events import Event
from orbitwell_common.events.memories import ContentErased, ErasureCompleted, TurnsWithheld
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.ids import derived_id
from orbitwell_common.kv.content import erase_content, erase_space_keys
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.runtime.waiting import flush_waiting
from orbitwell_ingest import decisions
from orbitwell_ingest.planning import Plan, plan
from orbitwell_ingest.queries import revealing_queries
from orbitwell_ingest.store import ERASE, Ledger

# It keeps a tombstone well within a broker's message.
_IDS_IN_A_TOMBSTONE = 20_000
# Erasures that wait together share one rewriting of the files.
_TOGETHER = 64


def tombstones(ledger: Ledger, going: set[str], last: Sequence[str] = ()) -> list[Event]:
    """For these, for their copies, and for the queries that returned any of them."""
    going = going | {copy.id for copy in ledger.copies if copy.memory_id in going}
    returning = {each.query for each in ledger.contents if each.query and not going.isdisjoint(each.of)}
    ids = [*sorted((going | returning) - {*last}), *last]
    starts = range(0, len(ids), _IDS_IN_A_TOMBSTONE)
    return [ContentErased(tuple(ids[start : start + _IDS_IN_A_TOMBSTONE])) for start in starts]


class Eraser:
    def __init__(self, node: Node[Ledger]) -> None:
        self._node = node
        self._host = node.host
        self.reactor = Reactor(ERASE, node.store, self._destroy, _TOGETHER)

    async def erase(self, space: str, id: str, require: Callable[[Ledger], object]) -> None:
        """Return once `id` is destroyed. `require` raises unless it exists and is what the caller means."""
        if id not in (ledger := await self._node.view(space)).tombstones:
            require(ledger)
        await self.erase_all(space, [id])

    async def erase_all(
        self,
        space: str,
        ids: Collection[str],
        *,
        with_turns: bool = False,
        also: Collection[str] = (),
        origins: Collection[str] = (),
    ) -> Plan:
        """`origins` are to be marked as erased besides those of the things that go."""
        ledger, made = await self._node.view(space), Plan({})
        named = [id for id in ids if id not in ledger.tombstones]
        try:
            if named:
                await flush_waiting(self._host, space)
                made = await plan(self._node, space, named, with_turns=with_turns, also=also)
            queries = await revealing_queries(self._node, space, set(made.goes)) if named else set()
        except Unavailable as error:
            raise type(error)(f"Nothing has been erased. {error}") from error

        def bury(ledger: Ledger) -> tuple[list[Event], None]:
            if not (first := [id for id in named if id not in ledger.tombstones]):
                return [*ledger.origins.erasing(origins)], None
            going = ledger.with_derived(made.goes, made.spares)
            items = list(filter(None, map(ledger.items.get, going)))
            # An export names each memory's id as its origin.
            marked = [item.origin for item in items if item.origin]
            marked += [derived_id(item.id) for item in items if item.layer == "memory"]
            return [
                *ledger.origins.erasing([*origins, *marked]),
                *([TurnsWithheld(tuple(sorted(made.withheld)))] if made.withheld else []),
                *decisions.bridges(ledger, going, self._host.clock()),
                # What was named goes last: if only the first tombstones are logged, a retry still finds the rest.
                *tombstones(ledger, going | queries, last=first),
            ], None

        await self._node.commit(space, bury)
        await self.finish(space)
        return made

    async def erase_space(self, space: str) -> None:
        """The tombstones are for work in progress, which must not bring back what it has drawn on."""

        def bury(ledger: Ledger) -> tuple[list[Event], None]:
            return [SpaceErased(), *tombstones(ledger, {id for each in ledger.contents for id in each.of})], None

        await flush_waiting(self._host, space)
        await self._node.view(space)
        await self._node.commit(space, bury)
        await self.finish(space)

    async def finish(self, space: str) -> None:
        begun = [cause.id for cause in (await self._node.store.space(space)).owed if cause.job == ERASE]
        try:
            # An erasure of the whole space takes the place of those that it overtakes.
            while await self.reactor.step(
                space, [*begun, *(each.id for each in (await self._node.store.space(space)).wipes)]
            ):
                pass
        except Unavailable as error:
            raise type(error)(f"It is hidden, and erasing will finish by itself, but has not yet. {error}") from error

    async def _destroy(self, space: str, causes: list[Owed]) -> None:
        log, erasures = self._host.log, {cause.id for cause in causes}
        await flush_waiting(self._host, space)
        # Stores first: once they have dropped it, no new event can name it.
        for service in STORES:
            for replica in await replicas.each(self._host, service):
                await self._host.bus.ask(space, Scrub(), replica)
        if self._host.settings.vault:
            await self._host.bus.ask(space, Scrub(), "vault")
        ledger = await self._node.view(space)
        erased = {tombstone.id for tombstone in ledger.tombstones}
        doomed = {content.id for content in ledger.doomed(erasures)}
        places = set(map(int, doomed))
        if whole := next((cause for cause in causes if cause.id in ledger.wipes), None):
            places |= {seq async for seq, _ in events_of(log, "facts", space) if seq < whole.seq}
        await log.destroy("facts", sorted(places))
        observations = events_of(log, "observations", space)
        await log.destroy(
            "observations",
            [seq async for seq, each in observations if whole or not erased.isdisjoint(each.event.content_of())],
        )
        await (erase_space_keys(self._host.kv, space) if whole else erase_content(self._host.kv, space, erased))
        await asyncio.to_thread(discard_waiting, str(self._host.settings.data))

        def complete(ledger: Ledger) -> tuple[list[Caused], None]:
            more = any(content.id not in doomed for content in ledger.doomed(erasures))
            return [Caused(ErasureCompleted(), id) for id in sorted(erasures) if id in ledger.owed and not more], None

        await self._node.commit(space, complete)
