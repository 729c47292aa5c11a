"""The journal of days: diaries, summaries and impressions, and erasing what reflection has written."""

from orbitwell_common.domain.clock import read_date
from orbitwell_common.domain.continuity import Writing
from orbitwell_common.events.reflection import DaySummarised, DiaryPosted, ImpressionWritten, Wrote
from orbitwell_common.messages import reflection as messages
from orbitwell_common.messages.base import Done, page_of
from orbitwell_reflection.context import Context
from orbitwell_reflection.state import ReflectionState

_KINDS: dict[str, type[Wrote]] = {"impressions": ImpressionWritten, "summaries": DaySummarised, "diaries": DiaryPosted}


def _earlier_versions(state: ReflectionState, id: str) -> list[str]:
    """A day has one impression and one summary, so an earlier one would take the place of one that is erased."""
    page = state.pages.get(id)
    for kind in (ImpressionWritten, DaySummarised):
        if page and page.kind == kind.__name__:
            latest_first = [each.id for each in state.writings(kind, page.writing.about)]
            return latest_first[latest_first.index(id) + 1 :]
    return []


class Journal:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._node = context.node

    async def post_diary(self, space: str, request: messages.PostDiary) -> Writing:
        def decide(state: ReflectionState) -> tuple[list[DiaryPosted], Writing]:
            day = str(read_date(request.date, state.settings.zone, "date"))
            known = next((each for each in state.writings(DiaryPosted, day) if each.text == request.text), None)
            writing = known or self._context.writing(day, request.text, "person", ())
            return [] if known else [DiaryPosted(writing)], writing

        return await self._node.commit(space, decide)

    async def read(self, space: str, request: messages.ReadJournal) -> messages.Writings:
        state = await self._node.view(space)
        day = str(read_date(request.date, state.settings.zone, "date")) if request.date else None
        read = state.writings if request.kind == "diaries" else state.last_writings
        found = await self._context.standing(space, read(_KINDS[request.kind], day))
        return messages.Writings(page_of(found, request), len(found))

    async def erase(self, space: str, request: messages.EraseReflection) -> Done:
        state = await self._node.view(space)
        known = any(request.id in table for table in (state.pages, state.proposals, state.revisions))
        versions = _earlier_versions(state, request.id)
        return await self._context.erase(space, request.id, "proposal, writing or revision", versions, known=known)
