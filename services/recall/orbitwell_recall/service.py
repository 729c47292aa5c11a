"""Which requests recall answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orbitwell_common.models.port import Embedder
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import opened
from orbitwell_recall.answers.briefs import Briefs
from orbitwell_recall.answers.field import Field
from orbitwell_recall.answers.hiding import Hiding
from orbitwell_recall.answers.lookups import Lookups
from orbitwell_recall.answers.searches import Searches
from orbitwell_recall.answers.surveys import Surveys
from orbitwell_recall.asking import Models
from orbitwell_recall.indexes.choice import open_indexes
from orbitwell_recall.learned import EMBED
from orbitwell_recall.rerankers import open_reranker
from orbitwell_recall.store import NAME, Catalogue


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[Catalogue]:
    async with open_indexes(host, host.copy(NAME)) as indexes, opened(Catalogue(host, *indexes)) as catalogue:
        yield catalogue


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as catalogue, open_reranker(host.settings) as reranker:
        node = Node(NAME, host, catalogue)
        desk = node, catalogue, Models(embedder, reranker, host.settings.query_embedding_seconds)
        field, hiding = Field(*desk), Hiding(*desk)
        groups = Searches(*desk), Lookups(*desk), Briefs(*desk), Surveys(*desk), field, hiding
        handlers = {request: answer for group in groups for request, answer in group.handlers().items()}
        async with node.running(handlers, [Reactor(EMBED, catalogue, field.embed_query, embeds=True), hiding.reactor]):
            yield
