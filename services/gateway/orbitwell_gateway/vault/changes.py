"""Which memories there are, and when each last changed. It is folded from the log at each start, and holds no words."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import msgspec

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events import Envelope, decode
from orbitwell_common.events import memories as events
from orbitwell_common.events.envelope import Wire
from orbitwell_common.events.spaces import SpaceErased
from orbitwell_common.log.port import Log
from orbitwell_common.runtime.worker import Signal

_FOLLOWED = {
    kind.__name__
    for kind in (
        events.MemoryRemembered,
        events.MemoryEdited,
        events.MemoryForgotten,
        events.MemoryRestored,
        events.ContentErased,
        SpaceErased,
    )
}
_RETRY_SECONDS, _CATCH_UP_SECONDS = 1.0, 60.0


@dataclass
class Known:
    """Of one space. `latest` gives for each memory the id of its last event, and `events` has the earlier too."""

    latest: dict[str, str] = field(default_factory=dict)
    events: set[str] = field(default_factory=set)
    forgotten: set[str] = field(default_factory=set)

    def note(self, id: str, event: str) -> None:
        self.latest[id] = event
        self.events.add(event)


class Changes:
    def __init__(self, log: Log, on_change: Callable[[str], None]) -> None:
        self.spaces: defaultdict[str, Known] = defaultdict(Known)
        self.erased: set[str] = set()
        self._log = log
        self._on_change = on_change
        self._position = 0
        self._advanced = Signal()

    async def follow(self) -> None:
        while True:
            with suppress(Unavailable):  # the connection reports a broker that is down
                async with aclosing(self._log.read("facts", self._position, follow=True)) as batches:
                    async for batch in batches:
                        for _, body in batch:
                            if body and msgspec.msgpack.decode(body, type=Wire).type in _FOLLOWED:
                                self._apply(decode(body))
                        self._position = batch[-1].seq
                        self._advanced.fire()
            await asyncio.sleep(_RETRY_SECONDS)

    def _apply(self, envelope: Envelope) -> None:
        match envelope.event:
            case events.MemoryRemembered(memory):
                self.spaces[envelope.space].note(memory.id, envelope.id)
            case SpaceErased():  # a crash may have kept the tombstones that follow it out of the log
                self.erased.update(self.spaces[envelope.space].latest)
                self.spaces[envelope.space] = Known()
            case events.ContentErased(ids):
                self.erased.update(ids)
                for id in ids if envelope.space in self.spaces else ():
                    self.spaces[envelope.space].latest.pop(id, None)
            case events.MemoryEdited(id) | events.MemoryForgotten(id) | events.MemoryRestored(id):
                if (known := self.spaces.get(envelope.space)) is None or id not in known.latest:
                    return
                known.note(id, envelope.id)
                if isinstance(envelope.event, events.MemoryForgotten):
                    known.forgotten.add(id)
                elif isinstance(envelope.event, events.MemoryRestored):
                    known.forgotten.discard(id)
        if envelope.space in self.spaces:
            self._on_change(envelope.space)

    async def catch_up(self) -> None:
        head = await self._log.head("facts")
        try:
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                while self._position < head:
                    await self._advanced.next().wait()
        except TimeoutError:
            raise Unavailable("The vault is still reading the log. Try again shortly.") from None
