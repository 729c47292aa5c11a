"""Reads that are no recall: lists, single items and counts."""

import asyncio

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.records import Turn
from orbitwell_common.folds.erased import Erased
from orbitwell_common.messages import reads
from orbitwell_common.messages.indexing import CountUnread
from orbitwell_common.runtime.queries import Parameters
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.columns import FORGOTTEN
from orbitwell_recall.projection.owners import TERMS
from orbitwell_recall.views import browsing, nearest, word_map
from orbitwell_recall.views.digest import digest


class Lookups(BaseHandlers):
    def handlers(self) -> Handlers:
        return {
            reads.Live: self.live,
            reads.MaySay: self.may_say,
            reads.GetWordMap: self.word_map,
            reads.GetMemory: self.get_memory,
            reads.ListMemories: self.list_memories,
            reads.GetTurn: self.get_turn,
            reads.SearchTurns: self.search_turns,
            reads.GetState: self.state,
            reads.OwnTerms: self.own_terms,
            CountUnread: self.unread,
        }

    async def unread(self, space: str, _request: CountUnread) -> int:
        return (await self.node.view(space)).known.unread

    async def live(self, space: str, request: reads.Live) -> tuple[str, ...]:
        state = await self.node.view(space)

        def live(id: str) -> bool:
            other = request.others and id not in state.entries and id not in state.tables[Erased]
            return other or state.live(id) or id in state.comments

        await state.fetch_ids(request.ids)
        ids = list(filter(live, request.ids))
        return tuple(
            await (await Visibility.of(state)).among(ids, outdated=request.outdated) if request.quoting else ids
        )

    async def may_say(self, space: str, request: reads.MaySay) -> tuple[bool, ...]:
        visibility, verdicts = await Visibility.of(await self.node.view(space)), []
        for text in request.texts:
            verdicts.append(visibility.may_say(text))
            await asyncio.sleep(0)
        return tuple(verdicts)

    async def word_map(self, space: str, request: reads.GetWordMap) -> reads.WordMap:
        return reads.WordMap(tuple(await word_map.neighbours(await self.node.view(space), request.q, request.limit)))

    async def get_memory(self, space: str, request: reads.GetMemory) -> reads.MemoryView:
        state = await self.node.view(space)
        return browsing.get_memory(state, request.id, self._now(state, request.now))

    async def list_memories(self, space: str, request: reads.ListMemories) -> reads.MemoryPage:
        if request.by == "meaning" and request.q and request.q.strip():
            search = await self._search(space)
            return await nearest.list_by_meaning(search, request, request.q, self._now(search.state, request.now))
        state = await self.node.view(space)
        return await browsing.list_memories(state, request, self._now(state, request.now))

    async def get_turn(self, space: str, request: reads.GetTurn) -> Turn:
        return browsing.get_turn(await self.node.view(space), request.id)

    async def search_turns(self, space: str, request: reads.SearchTurns) -> reads.TurnPage:
        return await browsing.search_turns(await self.node.view(space), request)

    async def state(self, space: str, _request: reads.GetState) -> reads.State:
        state = await self.node.view(space)
        memories = len(state.memories) - len(state.entries.codes_having(FORGOTTEN))
        return reads.State(memories, len(state.turns), await digest(state))

    async def own_terms(self, space: str, request: reads.OwnTerms) -> tuple[int, ...]:
        state = await self.node.view(space)
        value = Parameters()
        others = f"code NOT IN {value.numbers(map(state.entries.code, request.ids))}"
        sql = f"SELECT DISTINCT term FROM {TERMS} WHERE term IN {value.numbers(request.terms)} AND {others}"
        elsewhere = {term for (term,) in await state.tables.query(sql, value).fetch()}
        return tuple(sorted(set(request.terms) - elsewhere))
