"""The darkroom: private drafts, which may be locked for a time."""

from typing import Literal

from orbitwell_common.domain.continuity import Visibility
from orbitwell_common.domain.errors import Invalid
from orbitwell_common.messages import dreams
from orbitwell_common.messages.base import PageSize
from orbitwell_gateway.compat.companion_tools.arguments import Commas, given
from orbitwell_gateway.mcp.space import Space
from orbitwell_gateway.mcp.tool import Tool, labels


class DarkroomEnter(Tool, frozen=True):
    """Write a private note, which is never searched or echoed. Call it for a thought that is not ready to be shared.
    `new_room=false` revises the latest room, unless `mode` is single. `lock_for` is like 6h or 3d."""

    effect = "adds"

    note: str
    mode: Literal["continue", "single"] = "continue"
    mood: str = ""
    tags: Commas = ""
    source: str = "mcp"
    visibility: Visibility = "active"
    lock_for: str = ""
    new_room: bool = True

    async def run(self, space: Space) -> object:
        room = None if self.new_room or self.mode == "single" else "latest"
        fields = given(mood=self.mood, tags=labels(self.tags), source=self.source, lock_for=self.lock_for)
        return await space.ask(dreams.WriteDraft(note=self.note, room_id=room, visibility=self.visibility, **fields))


class DarkroomRooms(Tool, frozen=True):
    """List the rooms, without their notes. Call it to find one to return to."""

    effect = "reads"

    limit: PageSize = 20
    visibility: Literal["active", "archived", "retracted", "all"] = "active"

    async def run(self, space: Space) -> object:
        return await space.ask(dreams.ListRooms(limit=self.limit, visibility=self.visibility))


class DarkroomView(Tool, frozen=True):
    """Read a note, or learn when its lock runs out. Call it to pick a thought up again."""

    effect = "reads"

    entry_id: str = "latest"

    async def run(self, space: Space) -> object:
        return await space.ask(dreams.ReadDraft(self.entry_id or "latest"))


class DarkroomDelete(Tool, frozen=True):
    """Destroy a room with all its revisions. Call it only when sure, with `confirm="DELETE"`."""

    effect = "destroys"

    room_id: str
    confirm: str = ""

    async def run(self, space: Space) -> object:
        if self.confirm != "DELETE":
            raise Invalid('Nothing was deleted. To destroy the room for good, call again with `confirm="DELETE"`.')
        return await space.ask(dreams.EraseRoom(self.room_id))


TOOLS = (DarkroomEnter, DarkroomRooms, DarkroomView, DarkroomDelete)
