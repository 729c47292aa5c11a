"""What else has to be hidden or erased with something."""

from contextlib import suppress
from functools import cached_property

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events.recalls import ParaphrasesFound
from orbitwell_common.messages.base import Done
from orbitwell_common.messages.erasing import Echoes, FindEchoes
from orbitwell_common.messages.reads import NoteParaphrases
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.privacy.hidden import PARAPHRASES
from orbitwell_recall.privacy.paraphrases import paraphrases
from orbitwell_recall.privacy.repetitions import find_echoes
from orbitwell_recall.projection.state import RecallState


class Hiding(BaseHandlers):
    def handlers(self) -> Handlers:
        return {FindEchoes: self.echoes, NoteParaphrases: self.note}

    @cached_property
    def reactor(self) -> Reactor:
        return Reactor(PARAPHRASES, self._store, self._find)

    async def echoes(self, space: str, request: FindEchoes) -> Echoes:
        search, reworded = await self._search(space), set[str]()
        with suppress(Unavailable):  # an erasure does not wait for an embedder that is down
            reworded = await paraphrases(
                search, "\n".join(filter(None, map(search.state.hidden.wordings, request.ids)))
            )
        return await find_echoes(search.state, request, reworded)

    async def note(self, space: str, request: NoteParaphrases) -> Done:
        await self.node.view(space)
        await self.reactor.drain(space, [request.id])
        return Done()

    async def _find(self, space: str, owed: list[Owed]) -> None:
        (cause,), search = owed, await self._search(space)
        found = ParaphrasesFound(tuple(sorted(await paraphrases(search, search.state.hidden.wordings(cause.id)))))

        def decide(state: RecallState) -> tuple[list[Caused], None]:
            return [Caused(found, cause.id, cause.seq)] if cause.id in state.tables[Owed] else [], None

        await self.node.commit(space, decide)
