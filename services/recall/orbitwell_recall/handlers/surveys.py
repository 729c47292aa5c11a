"""Answers about a whole space, for someone who wants to look it over."""

import asyncio
from collections import Counter
from functools import cached_property

import numpy as np

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.ids import PARTITIONS
from orbitwell_common.messages import surveys
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.projection.entries import Entry, layer_of
from orbitwell_recall.projection.times import DAY, date_of, on_the_clock
from orbitwell_recall.views.filters import Selection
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
        memories, turns = Selection(state, "memory"), Selection(state, "turn")
        memories.in_force(self._host.clock())
        remembered, said = await _by_day(memories), await _by_day(turns)
        [(conversations,)] = await turns.query("count(DISTINCT conversation)").fetch()
        return surveys.Census(
            memories=remembered.total(),
            turns=said.total(),
            conversations=conversations,
            tags=await _commonest(memories, "tags"),
            sources=await _commonest(memories, "[source]"),
            days=tuple(surveys.DayCount(date_of(day), remembered[day], said[day]) for day in sorted(remembered + said)),
        )

    async def peek(self, space: str, request: surveys.Peek) -> dict[str, surveys.Peeked]:
        state = await self.node.view(space)

        def peeked(id: str) -> surveys.Peeked:
            item, live = state.item(id), state.live(id)
            text = item.text[:_PEEK] + "…" * (len(item.text) > _PEEK) if live else ""
            return surveys.Peeked(layer=layer_of(item), text=text, at=item.at, forgotten=not live, project=item.project)

        await state.fetch_ids(request.ids)
        return {id: peeked(id) for id in request.ids if id in state.entries}

    async def map(self, space: str, request: surveys.GetFieldMap) -> surveys.FieldMap:
        return await self._mapper.map(await self.node.view(space), self._store.vectors(space), turns=request.turns)

    @cached_property
    def _mapper(self) -> Mapper:
        return Mapper(self._host)


async def _by_day(selection: Selection) -> Counter[int]:
    [times] = await selection.columns("time")
    days, counts = np.unique(on_the_clock(times, selection.state.settings.zone) // DAY, return_counts=True)
    return Counter(dict(zip(days.tolist(), counts.tolist(), strict=True)))


async def _commonest(selection: Selection, names: str) -> dict[str, int]:
    counted = f"SELECT name, count(*) AS n FROM ({selection.sql(f'unnest({names}) AS name')}) GROUP BY name"
    query = selection.state.tables.query(f"{counted} ORDER BY n DESC, name LIMIT {_COMMONEST}", selection.value)
    return dict(await query.fetch())
