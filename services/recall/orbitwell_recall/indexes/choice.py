"""Opening the indexes that the settings ask for."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from orbitwell_common.runtime.host import Host
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.indexes.ports import TOKENISER, TextIndex, VectorIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.indexes.shared import SharedIndex

# The server clients are imported only when asked for: each costs a second at start.


async def _vectors(host: Host, name: str, copy: str) -> VectorIndex:
    settings = host.settings
    if settings.qdrant_url is None:
        return await EdgeIndex.open(settings.projections / "recall" / copy / "vectors")
    from orbitwell_recall.indexes.qdrant import QdrantIndex, connect

    return await QdrantIndex.open(connect(settings.qdrant_url, settings), name)


async def _texts(host: Host, name: str) -> TextIndex:
    if host.settings.opensearch_url is None:
        return PostingsIndex()
    from orbitwell_recall.indexes.opensearch import OpenSearchIndex

    return await OpenSearchIndex.open(host.settings.opensearch_url, f"{name}-{TOKENISER}", host.settings)


@asynccontextmanager
async def open_indexes(host: Host, copy: str) -> AsyncIterator[tuple[VectorIndex, TextIndex]]:
    """Their names hold the log's identity, so instances that share a server never share an index."""
    name = f"orbitwell-{host.log.identity}-{copy}"
    async with aclosing(await _vectors(host, name, copy)) as vectors, aclosing(await _texts(host, name)) as texts:
        yield vectors, texts


async def clear_indexes(host: Host, copy: str) -> None:
    async with open_indexes(host, copy) as indexes:
        for index in indexes:
            await (index.drop() if isinstance(index, SharedIndex) else index.clear())
