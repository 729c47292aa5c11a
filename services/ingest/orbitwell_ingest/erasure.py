"""Erasing: a tombstone first, then the reactor that destroys what it names. A crash in between only delays it."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.events import Event
from orbitwell_common.events.memories import ContentErased, ErasureCompleted, TurnsWithheld
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.kv.content import erase_content, erase_space_keys
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.upkeep import Scrub
from orbitwell_common.runtime import replicas
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.runtime.waiting_writes import flush_waiting
from orbitwell_ingest import decisions
from orbitwell_ingest.planning import Plan, plan
from orbitwell_ingest.queries import revealing_queries
from orbitwell_ingest.state import ERASE, IngestState, turn_origin

# It keeps a tombstone well within a broker's message.
_IDS_IN_A_TOMBSTONE = 20_000
# Erasures that wait together share one rewriting of the files.
_TOGETHER = 64


def tombstones(state: IngestState, going: set[str], last: Sequence[str] = ()) -> list[Event]:
    """For these, for their copies, and for the queries that returned any of them."""
    going = going | {copy.id for copy in state.copies if copy.memory_id in going}
    returning = {each.query for each in state.content_of(going) if each.query}
    ids = [*sorted((going | returning) - {*last}), *last]
    starts = range(0, len(ids), _IDS_IN_A_TOMBSTONE)
    return [ContentErased(tuple(ids[start : start + _IDS_IN_A_TOMBSTONE])) for start in starts]


class Eraser:
    def __init__(self, node: Node[IngestState]) -> None:
        self._node = node
        self._host = node.host
        self.reactor = Reactor(ERASE, node.store, self._destroy, _TOGETHER)

    async def erase(self, space: str, id: str, require: Callable[[IngestState], object]) -> None:
        """Return once `id` is destroyed. `require` raises unless it exists and is what the caller means."""
        if id not in (state := await self._node.view(space)).tombstones:
            require(state)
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
        state, made = await self._node.view(space), Plan({})
        named = [id for id in ids if id not in state.tombstones]
        try:
            if named:
                await flush_waiting(self._host, space)
                made = await plan(self._node, space, named, with_turns=with_turns, also=also)
            queries = await revealing_queries(self._node, space, set(made.goes)) if named else set()
        except Unavailable as error:
            raise type(error)(f"Nothing has been erased. {error}") from error

        def bury(state: IngestState) -> tuple[list[Event], None]:
            if not (first := [id for id in named if id not in state.tombstones]):
                return [*state.origins.erasing(origins)], None
            going = state.with_derived(made.goes, made.spares)
            items = list(filter(None, map(state.items.get, going)))
            # An export names each memory's id as its origin.
            marked = [item.origin for item in items if item.origin]
            marked += [derived_id(item.id) for item in items if item.layer == "memory"]
            marked += [turn_origin(item.ref_hash) for item in items if item.layer == "turn" and item.ref_hash]
            return [
                *state.origins.erasing([*origins, *marked]),
                *([TurnsWithheld(tuple(sorted(made.withheld)))] if made.withheld else []),
                *decisions.relink_chains(state, going, self._host.clock()),
                # What was named goes last: if only the first tombstones are logged, a retry still finds the rest.
                *tombstones(state, going | queries, last=first),
            ], None

        await self._node.commit(space, bury)
        await self.finish(space)
        return made

    async def erase_space(self, space: str) -> None:
        """The tombstones are for work in progress, which must not bring back what it has drawn on."""

        def bury(state: IngestState) -> tuple[list[Event], None]:
            return [SpaceErased(), *tombstones(state, {id for each in state.contents for id in each.of})], None

        await flush_waiting(self._host, space)
        await (await self._node.view(space)).contents.fetch_all()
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
        stores = [replica for service in STORES for replica in await replicas.each(self._host, service)]
        await asyncio.gather(*(self._host.bus.ask_at(replica, space, Scrub()) for replica in stores))
        if self._host.settings.vault:
            await self._host.bus.ask_at("vault", space, Scrub())
        state = await self._node.view(space)
        erased = {tombstone.id for tombstone in state.tombstones}
        deleting = {content.id for content in state.content_to_delete(erasures)}
        places = set(map(int, deleting))
        if whole := next((cause for cause in causes if cause.id in state.wipes), None):
            places |= {seq async for seq, _ in events_of(log, "facts", space) if seq < whole.seq}
        await log.destroy("facts", sorted(places))
        observations = events_of(log, "observations", space)
        await log.destroy(
            "observations",
            [seq async for seq, each in observations if whole or not erased.isdisjoint(each.event.content_of())],
        )
        await (erase_space_keys(self._host.kv, space) if whole else erase_content(self._host.kv, space, erased))
        await asyncio.to_thread(_discard_save_candidates, self._host.settings.data)

        def complete(state: IngestState) -> tuple[list[Caused], None]:
            more = any(content.id not in deleting for content in state.content_to_delete(erasures))
            return [Caused(ErasureCompleted(), id) for id in sorted(erasures) if id in state.owed and not more], None

        await self._node.commit(space, complete)


def _discard_save_candidates(data: Path) -> None:
    """Those that hooks have left in the data folder quote a conversation and name no source, so all of them go."""
    for home in (data, *data.glob("clients/*")):
        for file in home.glob("hooks/sessions/*.waiting*"):
            file.unlink(missing_ok=True)
