"""Answers about a whole space, for someone who wants to look it over."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from zoneinfo import ZoneInfo

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.domain.records import Memory, Turn
from orbitwell_common.messages import surveys
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.projection.entries import Entry, layer_of
from orbitwell_recall.views.browsing import state_of
from orbitwell_recall.views.map.mapping import Mapper

_COMMONEST = 40
_PEEK = 600


class Surveys(BaseHandlers):
    def handlers(self) -> Handlers:
        return {
            surveys.ListSpaces: self.spaces,
            surveys.SpacesIn: self.spaces_in,
            surveys.GetCensus: self.census,
            surveys.Peek: self.peek,
            surveys.GetFieldMap: self.map,
        }

    async def spaces(self, space: str, _request: surveys.ListSpaces) -> surveys.Spaces:
        parts = await asyncio.gather(*(self._host.bus.ask(space, surveys.SpacesIn(each)) for each in range(PARTITIONS)))
        return surveys.Spaces(tuple(sorted(name for part in parts for name in part.items)))

    async def spaces_in(self, _space: str, request: surveys.SpacesIn) -> surveys.Spaces:
        await self.node.catch_up(request.partition)
        return surveys.Spaces(tuple(await self.node.following[request.partition].partition.spaces_with(Entry)))

    async def census(self, space: str, _request: surveys.GetCensus) -> surveys.Census:
        state = await self.node.view(space)
        now = self._host.clock()
        memories = [memory for memory in state.memories if state_of(state, memory, now) == "live"]
        return await asyncio.to_thread(_count, memories, list(state.turns), state.settings.zone)

    async def peek(self, space: str, request: surveys.Peek) -> dict[str, surveys.Peeked]:
        state = await self.node.view(space)

        def peeked(id: str) -> surveys.Peeked:
            item, live = state.item(id), state.live(id)
            text = item.text[:_PEEK] + "…" * (len(item.text) > _PEEK) if live else ""
            return surveys.Peeked(layer=layer_of(item), text=text, at=item.at, forgotten=not live, project=item.project)

        return {id: peeked(id) for id in request.ids if id in state.entries}

    async def map(self, space: str, request: surveys.GetFieldMap) -> surveys.FieldMap:
        return await self._mapper.map(await self.node.view(space), self._store.vectors(space), turns=request.turns)

    @cached_property
    def _mapper(self) -> Mapper:
        return Mapper(self._host)


def _count(memories: Sequence[Memory], turns: Sequence[Turn], zone: ZoneInfo) -> surveys.Census:
    remembered, said = (Counter(item.at.astimezone(zone).date() for item in items) for items in (memories, turns))
    return surveys.Census(
        memories=len(memories),
        turns=len(turns),
        conversations=len({turn.conversation_id for turn in turns}),
        tags=_commonest(Counter(tag for memory in memories for tag in memory.tags)),
        sources=_commonest(Counter(memory.source for memory in memories)),
        days=tuple(surveys.DayCount(day, remembered[day], said[day]) for day in sorted({*remembered, *said})),
    )


def _commonest(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:_COMMONEST])
