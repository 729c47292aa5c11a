"""Shelves that exist only in memory, for one request."""

import asyncio
from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import ContentErased, MemoryEdited, TextEmbedded
from orbitwell_common.log.reading import events_of
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.tables import Tables
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.outbox import Outbox
from orbitwell_recall.shelf import Shelf

_BATCH = 2000


class Stage:
    """A shelf with indexes of its own."""

    def __init__(self, space: str, generation: str) -> None:
        self.index = ArrayIndex()
        self._outbox = Outbox(self.index)
        self.shelf = Shelf(space, Tables(), generation, PostingsIndex(), self._outbox)

    async def play(self, events: Sequence[tuple[int, Envelope]]) -> None:
        def fold() -> None:
            for seq, envelope in events:
                self.shelf.apply(seq, envelope)

        await asyncio.to_thread(fold)
        await self._outbox.send()


async def as_of(host: Host, present: Shelf, time: datetime) -> Stage:
    """The space as the log had it then, less what has been forgotten or erased since.

    A vector made later counts, if the text that it is of was there by then.
    """
    stage, batch = Stage(present.space, host.settings.generation), []
    changed_since: set[str] = set()
    async for seq, envelope in events_of(host.log, "facts", present.space):
        event = envelope.event
        if envelope.time <= time or (isinstance(event, TextEmbedded) and event.id not in changed_since):
            batch.append((seq, envelope))
        elif isinstance(event, MemoryEdited) and event.moments is not None:
            changed_since.add(event.id)
        if len(batch) == _BATCH:
            await stage.play(batch)
            batch = []
    await stage.play(batch)
    ids = (entry.id for entry in stage.shelf.entries)
    gone = tuple(id for id in ids if not (present.live(id) and present.live(present.links.survivor(id))))
    await stage.play([(0, Envelope(id="", space=present.space, time=time, event=ContentErased(gone)))])
    return stage
