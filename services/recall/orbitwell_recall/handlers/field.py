"""What the field needs of recall, and views of it."""

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import NotFound, Unavailable
from orbitwell_common.events.memories import TextEmbedded
from orbitwell_common.messages.field import Appraise, Appraised, Locate
from orbitwell_common.messages.views import GetView, View
from orbitwell_common.models.port import pack
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.text.block import without_blocks
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall.field.verdicts import Verdicts
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.search.steps import Question
from orbitwell_recall.views import overviews


class Field(BaseHandlers):
    def handlers(self) -> Handlers:
        return {
            GetView: self.view,
            Appraise: self.appraise,
            Locate: self.locate,
        }

    async def view(self, space: str, request: GetView) -> View:
        search = await self._search(space)
        return await overviews.view(search, request, self._now(search.state, request.now))

    async def appraise(self, space: str, request: Appraise) -> Appraised:
        search = await self._search(space)
        if unknown := [id for id in request.ids if not search.state.live(id)]:
            raise NotFound(f"This space has no memory or turn {unknown[0]!r}, or has forgotten it.")
        query = reduce_query(without_blocks(request.query))
        parsed = search.parsed_queries(Question(query, self._host.clock(), 0))[0]
        vector = await search.embed(parsed.text)
        verdicts, field = Verdicts(search.state, query, vector, search.scale), search.state.learned.field
        same = verdicts.same_among({each for id in request.ids for each in field.body(id).references})
        return Appraised(query, self._embedding(vector), verdicts.given, tuple(same))

    async def locate(self, space: str, request: Locate) -> dict[str, bytes]:
        vectors = await (await self.node.view(space)).learned.locate(self._store.vectors(space), request.ids)
        return {id: pack(vector) for id, vector in vectors.items()}

    async def embed_query(self, space: str, owed: list[Owed]) -> None:
        """For a query that the field refers to, if the embedder was down or another one when it was asked."""
        (id,) = (cause.id for cause in owed)
        pole = (await self._store.space(space)).learned.poles[id]
        if (embedding := (await self.appraise(space, Appraise(pole.query, ()))).embedding) is None:
            raise Unavailable("The embedder did not answer.")
        event = Caused(TextEmbedded(id, embedding.generation, 0, 1, embedding.vector), id, embedding.generation)
        await self.node.commit(space, lambda state: ([event] if id in state.tables[Owed] else [], None))
