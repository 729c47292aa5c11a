"""Projections that exist only in memory, for one request."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.events import Envelope, Event
from orbitwell_common.events.facts import FactsEmbedded, FactsFound
from orbitwell_common.events.memories import ContentErased, MemoryEdited, TextEmbedded
from orbitwell_common.log.reading import events_of
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.projection.index_changes import IndexChanges
from orbitwell_recall.projection.state import RecallState

_BATCH = 2000


class TemporaryStore:
    """A space's state with indexes of its own."""

    def __init__(self, space: str, generation: str) -> None:
        self.index = ArrayIndex()
        self._index_changes = IndexChanges(self.index)
        self.state = RecallState(space, Tables(space=space), generation, PostingsIndex(), self._index_changes)

    async def play(self, events: Sequence[tuple[int, Envelope]]) -> None:
        def fold() -> None:
            for seq, envelope in events:
                self.state.apply(seq, envelope)

        await asyncio.to_thread(fold)
        await self._index_changes.send()


def _derived(event: Event, changed_since: set[str]) -> bool:
    """It was made later, of a text as that stood."""
    return isinstance(event, FactsFound | FactsEmbedded) or (
        isinstance(event, TextEmbedded) and event.id not in changed_since
    )


async def as_of(host: Host, present: RecallState, time: datetime) -> TemporaryStore:
    """The space as the log had it then, less what has been forgotten or erased since.

    A vector made later counts, if the text that it is of was there by then.
    """
    store, batch = TemporaryStore(present.space, host.settings.generation), []
    changed_since: set[str] = set()
    async for seq, envelope in events_of(host.log, "facts", present.space):
        event = envelope.event
        if envelope.time <= time or _derived(event, changed_since):
            batch.append((seq, envelope))
        elif isinstance(event, MemoryEdited) and event.moments is not None:
            changed_since.add(event.id)
        if len(batch) == _BATCH:
            await store.play(batch)
            batch = []
    await store.play(batch)
    ids = (entry.id for entry in store.state.entries)
    gone = tuple(id for id in ids if not (present.live(id) and present.live(present.links.survivor(id))))
    await store.play([(0, Envelope(id="", space=present.space, time=time, event=ContentErased(gone)))])
    return store
