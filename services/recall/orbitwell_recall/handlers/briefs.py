"""What continuity needs of recall."""

import asyncio
from datetime import datetime, timedelta

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.clock import read_end, read_time
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages import briefs
from orbitwell_recall.handlers.reading import AfterReading
from orbitwell_recall.heads.model import fitted
from orbitwell_recall.search import similar
from orbitwell_recall.views import briefing, flash, highlights, stated
from orbitwell_recall.views.truth import Truth

# How long a job waits for what has been written to be read.
_READING_SECONDS = 20


class Briefs(AfterReading):
    def handlers(self) -> Handlers:
        return {
            briefs.GetFlash: self.flash,
            briefs.Brief: self.brief,
            briefs.RecentDays: self.recent_days,
            briefs.StillTrue: self.still_true,
            briefs.ListStated: self.stated,
            briefs.WeighDangers: self.dangers,
            briefs.Alike: self.alike,
            briefs.Compare: self.compare,
        }

    async def _truth(self, space: str, now: datetime, project: str | None = None, *, wait: bool = False) -> Truth:
        await self._reading.catch_up(space, await self.node.view(space))
        if wait:
            await self._reading.wait(space, _READING_SECONDS)
        return await Truth.of(await self.node.view(space), now, project)

    async def flash(self, space: str, request: briefs.GetFlash) -> briefs.Flash:
        state = await self.node.view(space)
        start = read_time(request.since, state.settings.zone, "since") if request.since else highlights.EARLIEST
        end = read_end(request.until, state.settings.zone, "until") if request.until else highlights.LATEST
        return await flash.flash(
            await self._truth(space, self._now(state, request.now), request.project), request.max_tokens, start, end
        )

    async def brief(self, space: str, request: briefs.Brief) -> briefs.Briefing:
        return await briefing.briefing(await self._truth(space, request.now, wait=request.wait))

    async def recent_days(self, space: str, request: briefs.RecentDays) -> tuple[briefs.Day, ...]:
        truth = await self._truth(space, request.now, request.project)
        turns = await highlights.latest_turns(truth, request.now - timedelta(hours=72), request.now)
        turns = [turn for turn in turns if turn.conversation_id != request.exclude_conversation]
        return await highlights.recent_days(truth, turns)

    async def still_true(self, space: str, request: briefs.StillTrue) -> tuple[bool, ...]:
        truth, verdicts = await self._truth(space, self._host.clock()), []
        for retelling in request.retellings:
            verdicts.append(truth.bears_out(retelling))
            await asyncio.sleep(0)
        return tuple(verdicts)

    async def stated(self, space: str, request: briefs.ListStated) -> tuple[briefs.Stated, ...]:
        truth = await self._truth(space, self._host.clock(), wait=True)
        read = [entry.read for entry in map(truth.state.entries.get, request.turns) if entry]
        if 2 * sum(read) < len(read):
            raise Unavailable("These turns have not been read for facts yet. See GET /indexing for the backlog.")
        return tuple(stated.stated(truth, request.turns))

    async def dangers(self, _space: str, request: briefs.WeighDangers) -> tuple[float, ...]:
        def weigh(text: str) -> float:
            return fitted().odds("sort", fitted().by_words(text))["danger"]

        return await asyncio.to_thread(lambda: tuple(map(weigh, request.texts)))

    async def alike(self, space: str, request: briefs.Alike) -> tuple[tuple[briefs.Likeness, ...], ...]:
        return await similar.alike(await self._search(space), request.texts, request.project, self._host.clock())

    async def compare(self, space: str, request: briefs.Compare) -> tuple[float, ...]:
        return await similar.compare(await self._search(space), request.query, request.texts)
