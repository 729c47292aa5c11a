"""Asking whether kept words may still be shown, and naming the keys of reasoning."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

from orbitwell_common.domain.ids import new_id
from orbitwell_common.kv.content import content_key, read_key
from orbitwell_common.messages.reads import Live, showable
from orbitwell_common.messages.writes import GetSettings
from orbitwell_common.runtime.host import Host

REASONING = "reasoning"


class StoredContent:
    def __init__(self, host: Host) -> None:
        self._host = host

    async def live(self, space: str, ids: Iterable[str]) -> set[str]:
        return await showable(partial(self._host.bus.ask, space), ids)

    async def live_memories(self, space: str, ids: Iterable[str]) -> set[str]:
        """As much as ingest can vouch for while recall is down. It knows what is forgotten, and nothing of tags."""
        bus, request = self._host.bus, Live(tuple(set(ids)))
        if not request.ids or (await bus.ask(space, GetSettings(), "ingest")).excluded_tags:
            return set()
        return set(await bus.ask(space, request, "ingest"))


def reasoning_key(space: str, now: datetime) -> str:
    """It names no source: a model may think aloud about anything, so this goes with any erasure in the space."""
    return content_key(space, REASONING, f"{int(now.timestamp())}-{new_id()}")


def reasoned_at(key: str) -> float:
    return int(read_key(key).name.partition("-")[0])
