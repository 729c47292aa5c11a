"""Which requests recall answers."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orbitwell_common.models.port import Embedder
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import opened
from orbitwell_recall.field.learned import EMBED
from orbitwell_recall.handlers.briefs import Briefs
from orbitwell_recall.handlers.facts import Facts
from orbitwell_recall.handlers.field import Field
from orbitwell_recall.handlers.hiding import Hiding
from orbitwell_recall.handlers.lookups import Lookups
from orbitwell_recall.handlers.projects import Projects
from orbitwell_recall.handlers.searches import Searches
from orbitwell_recall.handlers.surveys import Surveys
from orbitwell_recall.indexes.choice import open_indexes
from orbitwell_recall.projection.store import NAME, RecallStore
from orbitwell_recall.search.models import Models
from orbitwell_recall.search.rerankers import open_reranker


@asynccontextmanager
async def projection(host: Host) -> AsyncIterator[RecallStore]:
    async with open_indexes(host, host.copy(NAME)) as indexes, opened(RecallStore(host, indexes)) as store:
        yield store


@asynccontextmanager
async def running(host: Host, embedder: Embedder) -> AsyncIterator[None]:
    async with projection(host) as store, open_reranker(host.settings) as reranker:
        node = Node(NAME, host, store)
        shared = node, store, Models(embedder, reranker, host.settings.query_embedding_seconds)
        field, hiding, facts = Field(*shared), Hiding(*shared), Facts(*shared)
        searches, briefs = Searches(*shared, facts), Briefs(*shared, facts)
        groups = searches, Lookups(*shared), briefs, Surveys(*shared), Projects(*shared, facts), field, hiding, facts
        handlers = {request: answer for group in groups for request, answer in group.handlers().items()}
        queries = Reactor(EMBED, store, field.embed_query, embeds=True)
        async with node.running(handlers, [queries, hiding.reactor, facts.finding, facts.embedding]):
            yield
