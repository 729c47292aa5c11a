"""Opening the indexes that the settings ask for."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

from orbitwell_common.runtime.host import Host
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.indexes.ports import TextIndex, VectorIndex
from orbitwell_recall.indexes.postings import PostingsIndex

# The server clients are imported only when asked for: each costs a second at start.


async def _vectors(host: Host, name: str, copy: str) -> VectorIndex:
    settings = host.settings
    if settings.qdrant_url is None:
        return await EdgeIndex.open(settings.projections / "recall" / copy / "vectors")
    from qdrant_client import AsyncQdrantClient

    from orbitwell_recall.indexes.qdrant import QdrantIndex

    client = AsyncQdrantClient(settings.qdrant_url, api_key=settings.qdrant_key, timeout=10, check_compatibility=False)
    return await QdrantIndex.open(client, name)


async def _texts(host: Host, name: str) -> TextIndex:
    if host.settings.opensearch_url is None:
        return PostingsIndex()
    from orbitwell_recall.indexes.opensearch import OpenSearchIndex

    return await OpenSearchIndex.open(host.settings.opensearch_url, name)


@asynccontextmanager
async def open_indexes(host: Host, copy: str) -> AsyncIterator[tuple[VectorIndex, TextIndex]]:
    """Their names hold the log's identity, so instances that share a server never share an index."""
    name = f"orbitwell-{host.log.identity}-{copy}"
    async with aclosing(await _vectors(host, name, copy)) as vectors, aclosing(await _texts(host, name)) as texts:
        yield vectors, texts


async def clear_indexes(host: Host, copy: str) -> None:
    async with open_indexes(host, copy) as (vectors, texts):
        await vectors.clear()
        await texts.clear()
