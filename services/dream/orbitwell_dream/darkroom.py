"""The darkroom: private drafts. A note leaves it only by `read`, and only once its lock has run out."""

from datetime import datetime, timedelta
from typing import Any

from orbitwell_common.domain.continuity import Draft
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.ids import new_id
from orbitwell_common.domain.patches import shared_fields
from orbitwell_common.events.dreams import DraftWritten
from orbitwell_common.folds.erased import Erased
from orbitwell_common.messages import dreams as messages
from orbitwell_common.messages.base import Done, page_of
from orbitwell_common.messages.writes import EraseContent
from orbitwell_common.runtime.node import Node
from orbitwell_dream.state import DreamState

_LATEST = "latest"
_RETRY = timedelta(minutes=2)


def _view(draft: Draft, now: datetime, *, with_note: bool = False) -> messages.DraftView:
    locked = draft.locked_until is not None and now < draft.locked_until
    fields: dict[str, Any] = shared_fields(draft, messages.DraftView) | {
        "note": draft.note if with_note and not locked else None
    }
    return messages.DraftView(**fields, locked=locked)


def _as_asked(draft: Draft) -> object:
    lock = draft.locked_until and draft.locked_until - draft.created
    return draft.note, draft.visibility, draft.mood, draft.tags, lock


def _rooms(state: DreamState) -> list[Draft]:
    """The latest revision of each, newest first."""
    latest = {draft.room_id: draft for draft in sorted(state.drafts, key=lambda draft: draft.number)}
    return sorted(latest.values(), key=lambda draft: (draft.created, draft.id), reverse=True)


def _find(state: DreamState, id: str) -> Draft:
    rooms = (each for each in _rooms(state) if each.room_id == id or (id == _LATEST and each.visibility == "active"))
    if (draft := state.drafts.get(id) or next(rooms, None)) is None:
        raise NotFound(
            "The darkroom has no active room." if id == _LATEST else f"The darkroom has nothing under {id!r}."
        )
    return draft


class Darkroom:
    def __init__(self, node: Node[DreamState]) -> None:
        self._node = node
        self._clock = node.host.clock

    async def write(self, space: str, request: messages.WriteDraft) -> messages.DraftView:
        def decide(state: DreamState) -> tuple[list[DraftWritten], messages.DraftView]:
            now, lock = self._clock(), request.lock_for
            before = _find(state, _find(state, request.room_id).room_id) if request.room_id else None
            fields: dict[str, Any] = shared_fields(request, Draft) | {"room_id": before.room_id if before else new_id()}
            until = now + timedelta(hours=int(lock[:-1]) * (24 if lock[-1] == "d" else 1)) if lock else None
            draft = Draft(
                **fields, id=new_id(), number=before.number + 1 if before else 1, created=now, locked_until=until
            )
            # Only a quick retry is told that it is one, or guessing a locked note would confirm it.
            for last in [before] if before else _rooms(state)[:1]:
                if _as_asked(last) == _as_asked(draft) and now - last.created < _RETRY:
                    return [], _view(last, now)
            return [DraftWritten(draft)], _view(draft, now)

        return await self._node.commit(space, decide)

    async def rooms(self, space: str, request: messages.ListRooms) -> messages.Rooms:
        found = [
            each for each in _rooms(await self._node.view(space)) if request.visibility in ("all", each.visibility)
        ]
        return messages.Rooms(tuple(_view(draft, self._clock()) for draft in page_of(found, request)), len(found))

    async def read(self, space: str, request: messages.ReadDraft) -> messages.DraftView:
        return _view(_find(await self._node.view(space), request.id), self._clock(), with_note=True)

    async def erase(self, space: str, request: messages.EraseRoom) -> Done:
        state = await self._node.view(space)
        if request.id not in state.tables[Erased] and all(draft.room_id != request.id for draft in state.drafts):
            raise NotFound(f"The darkroom has no room {request.id!r}.")
        return await self._node.host.bus.ask(space, EraseContent(request.id))
