"""Writing a space's memories to a folder once, in the form that an import reads back."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Conflict
from orbitwell_common.messages.reads import ListMemories, MemoryView
from orbitwell_common.messages.writes import GetSettings, PastComment
from orbitwell_importing.asking import Ask
from orbitwell_importing.markdown import RELATIONS, file_name, spelled, write_note


async def run_export(folder: Path, space: str, ask: Ask) -> int:
    """All but the forgotten. Returns how many were written."""
    zone = (await ask(space, GetSettings())).zone
    await asyncio.to_thread(_make_room, folder)
    written: set[str] = set()
    for state in ("live", "expired", "merged"):
        offset: int | None = 0
        while offset is not None:
            page = await ask(space, ListMemories(state=state, limit=limits.PAGE, offset=offset, reveal=True))
            await asyncio.to_thread(_write, folder, page.items, zone)
            written |= {memory.id for memory in page.items}
            offset = page.next_offset
    return len(written)


def _make_room(folder: Path) -> None:
    """An old export would keep the files of what has been erased since."""
    if folder.exists() and (not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir())):
        raise Conflict(f"{folder} is not an empty folder. Name a new one, so that nothing is overwritten.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def _write(folder: Path, memories: Sequence[MemoryView], zone: ZoneInfo) -> None:
    for memory in memories:
        comments = [
            {
                name: spelled(value, zone)
                for name in PastComment.__struct_fields__
                if (value := getattr(each, name)) is not None
            }
            for each in memory.comments
        ]
        relations = [
            {"type": each.type, "target": each.target, "confidence": each.confidence}
            | ({"reason": each.reason} if each.reason else {})
            for each in memory.relations
            if each.source == memory.id
        ]
        more = {name: listed for name, listed in (("comments", comments), (RELATIONS, relations)) if listed}
        (folder / file_name(memory)).write_bytes(write_note(memory, zone, more).encode())
