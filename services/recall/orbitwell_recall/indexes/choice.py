"""Opening the indexes that the settings ask for."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orbitwell_common.runtime.host import Host
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.indexes.ports import TOKENISER, TextIndex, VectorIndex
from orbitwell_recall.indexes.postings import PostingsIndex

# The server clients are imported only when asked for: each costs a second at start.
if TYPE_CHECKING:
    from orbitwell_recall.indexes.opensearch import OpenSearchIndex
    from orbitwell_recall.indexes.qdrant import QdrantIndex

Indexes = Callable[[int, Path], AbstractAsyncContextManager[tuple[VectorIndex, TextIndex]]]
"""Opens those of one partition, given its number and its folder."""


@asynccontextmanager
async def _servers(host: Host, copy: str) -> AsyncIterator[tuple["QdrantIndex | None", "OpenSearchIndex | None"]]:
    """Their names hold the log's identity, so instances that share a server never share an index."""
    settings, name = host.settings, f"orbitwell-{host.log.identity}-{copy}"
    vectors, texts = None, None
    async with AsyncExitStack() as stack:
        if settings.qdrant_url:
            from orbitwell_recall.indexes.qdrant import QdrantIndex, connect

            vectors = await QdrantIndex.open(connect(settings.qdrant_url, settings), name)
            stack.push_async_callback(vectors.aclose)
        if settings.opensearch_url:
            from orbitwell_recall.indexes.opensearch import OpenSearchIndex

            texts = await OpenSearchIndex.open(settings.opensearch_url, f"{name}-{TOKENISER}", settings)
            stack.push_async_callback(texts.aclose)
        yield vectors, texts


@asynccontextmanager
async def open_indexes(host: Host, copy: str) -> AsyncIterator[Indexes]:
    async with _servers(host, copy) as (qdrant, opensearch):

        @asynccontextmanager
        async def of_partition(number: int, folder: Path) -> AsyncIterator[tuple[VectorIndex, TextIndex]]:
            texts: TextIndex = await opensearch.part(number) if opensearch else PostingsIndex()
            if qdrant:
                yield await qdrant.part(number), texts
            else:
                async with aclosing(await EdgeIndex.open(folder / "vectors")) as vectors:
                    yield vectors, texts

        yield of_partition


async def drop_shared_indexes(host: Host, copy: str) -> None:
    async with _servers(host, copy) as servers:
        for index in filter(None, servers):
            await index.drop()
