"""What continuity needs of recall."""

import asyncio
from datetime import timedelta

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.messages import briefs
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.search import similar
from orbitwell_recall.views import briefing, flash, highlights


class Briefs(BaseHandlers):
    def handlers(self) -> Handlers:
        return {
            briefs.GetFlash: self.flash,
            briefs.Brief: self.brief,
            briefs.RecentDays: self.recent_days,
            briefs.Alike: self.alike,
            briefs.Compare: self.compare,
        }

    async def flash(self, space: str, request: briefs.GetFlash) -> briefs.Flash:
        state = await self.node.view(space)
        start = read_time(request.since, state.settings.zone, "since") if request.since else highlights.EARLIEST
        end = read_end(request.until, state.settings.zone, "until") if request.until else highlights.LATEST
        return await flash.flash(state, request.max_tokens, start, end, self._now(state, request.now))

    async def brief(self, space: str, request: briefs.Brief) -> briefs.Briefing:
        return await briefing.briefing(await self.node.view(space), request.now)

    async def recent_days(self, space: str, request: briefs.RecentDays) -> tuple[briefs.Day, ...]:
        state = await self.node.view(space)
        turns = await highlights.latest_turns(state, request.now - timedelta(hours=72), request.now)
        turns = [turn for turn in turns if turn.conversation_id != request.exclude_conversation]
        return await asyncio.to_thread(highlights.recent_days, turns, state.settings)

    async def alike(self, space: str, request: briefs.Alike) -> tuple[tuple[briefs.Likeness, ...], ...]:
        return await similar.alike(await self._search(space), request.texts, self._host.clock())

    async def compare(self, space: str, request: briefs.Compare) -> tuple[float, ...]:
        return await similar.compare(await self._search(space), request.query, request.texts)
