"""The text index on an OpenSearch server: one index for all spaces, one document for each moment.

Terms are weighted by the caller and scored as constants, since OpenSearch's own statistics would mix the spaces.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar

from opensearchpy import (
    AuthenticationException,
    AuthorizationException,
    NotFoundError,
    OpenSearch,
    OpenSearchException,
    SSLError,
)

from orbitwell_common.connections.tls import client_context
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.settings import Settings
from orbitwell_recall.indexes.ports import Catalogue, Terms
from orbitwell_recall.indexes.shared import SharedIndex, in_groups

T = TypeVar("T")

_LAYOUT = {
    # The version of a document that someone else has deleted must not be remembered, or it could not be put back.
    "settings": {"index": {"max_terms_count": 1_000_000, "auto_expand_replicas": "0-1", "gc_deletes": "0s"}},
    "mappings": {
        "dynamic": "strict",
        "_source": {"enabled": False},
        "properties": {
            "space": {"type": "keyword", "doc_values": False},
            "key": {"type": "long"},
            "terms": {"type": "keyword", "doc_values": False},
        },
    },
}
_CLAUSES = 500
_DOCUMENTS = 2000
_OUTDATED = 409


class OpenSearchIndex(SharedIndex):
    """It is written through an alias, so that a write to an index that has gone fails rather than makes a new one."""

    identity = "opensearch"

    def __init__(self, url: str, name: str, settings: Settings | None = None) -> None:
        super().__init__(f"The OpenSearch index {name}")
        self.name = f"{name}-terms"
        self.waiting: dict[int, dict[str, object]] = {}
        """The document to store for each key. An empty one is a tombstone."""
        self._index = f"{self.name}-0"
        self._client = OpenSearch(url, timeout=10, max_retries=0, **(_access(url, settings) if settings else {}))

    @classmethod
    async def open(cls, url: str, name: str, settings: Settings | None = None) -> "OpenSearchIndex":
        index = cls(url, name, settings)
        await index._prepare()
        return index

    async def _prepare(self) -> None:
        self.waiting = {}
        body = {**_LAYOUT, "aliases": {self.name: {}}}
        refusal = await self.call(
            lambda client: _refusal(client.indices.create(index=self._index, body=body, params={"ignore": 400}))
        )
        if refusal not in (None, "resource_already_exists_exception"):
            raise Unavailable(f"OpenSearch would not make the index {self._index} ({refusal}). Check its log.")

    async def call(self, work: Callable[[OpenSearch], T]) -> T:
        """`work` also reads the reply, so that one of another shape, such as a proxy's page, counts as an outage."""
        try:
            return await asyncio.to_thread(work, self._client)
        except NotFoundError as error:
            raise Unavailable(f"OpenSearch has lost the index {self.name}, which is being rebuilt.") from error
        except (AuthenticationException, AuthorizationException) as error:
            raise Unavailable(
                "OpenSearch refused the credentials. Check ORBITWELL_OPENSEARCH_USER and ORBITWELL_OPENSEARCH_PASSWORD."
            ) from error
        except SSLError as error:
            raise Unavailable(
                "OpenSearch has no certificate that is trusted. Check ORBITWELL_OPENSEARCH_CA."
            ) from error
        except (OpenSearchException, LookupError, TypeError, AttributeError) as error:
            raise Unavailable(
                f"OpenSearch failed ({type(error).__name__}). Check the server and ORBITWELL_OPENSEARCH_URL."
            ) from error

    def space(self, name: str, catalogue: Catalogue | None = None) -> "OpenSearchSpace":
        return OpenSearchSpace(self, name)

    async def commit(self, position: int) -> None:
        for documents in in_groups(list(self.waiting.items()), _DOCUMENTS):
            await self._store(documents, position, refresh=True)
        self.waiting = {}

    async def _store(self, documents: Sequence[tuple[int, object]], position: int, *, refresh: bool) -> None:
        lines: list[object] = []
        for key, document in documents:
            lines += [{"index": {"_id": key, "version": position, "version_type": "external_gte"}}, document]
        params = {"refresh": str(refresh).lower(), "require_alias": "true"}
        statuses = await self.call(
            lambda client: {
                item["index"]["status"] for item in client.bulk(body=lines, index=self.name, params=params)["items"]
            }
        )
        if any(status >= 300 and status != _OUTDATED for status in statuses):
            raise Unavailable("OpenSearch refused a write. Check its disk and its log.")
        # Another replica's write may have won, and not be searchable yet.
        if refresh and _OUTDATED in statuses:
            await self.call(lambda client: client.indices.refresh(index=self.name))

    async def _read_mark(self) -> int | None:
        return await self.call(
            lambda client: _mark(client.get(index=self.name, id=self._mark_key, params={"ignore": 404}))
        )

    async def _write_mark(self, position: int) -> bool:
        await self._store([(self._mark_key, {})], position, refresh=False)
        return True

    async def drop(self) -> None:
        await self.call(lambda client: client.indices.delete(index=self._index, params={"ignore": 404}))

    async def aclose(self) -> None:
        await self.call(lambda client: client.close())


def _refusal(reply: Any) -> str | None:
    return None if reply.get("acknowledged") is not None else str(reply["error"]["type"])


def _mark(reply: Any) -> int | None:
    """Only OpenSearch's own word says that data is gone, since that has the projection folded again."""
    if "error" in reply and reply["error"]["type"] == "index_not_found_exception":
        return None
    return int(reply["_version"]) if reply["found"] else 0


def _access(url: str, settings: Settings) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if settings.opensearch_user:
        options["http_auth"] = (settings.opensearch_user, settings.opensearch_password or "")
    if url.startswith("https"):
        options["ssl_context"] = client_context(settings.opensearch_ca)
    return options


class OpenSearchSpace:
    def __init__(self, index: OpenSearchIndex, space: str) -> None:
        self._index = index
        self._space = space

    async def put(self, moments: Mapping[int, Terms]) -> None:
        for key, terms in moments.items():
            self._index.waiting[key] = {"space": self._space, "key": key, "terms": list(map(str, set(terms)))}

    async def delete(self, keys: Sequence[int]) -> None:
        self._index.waiting.update((key, {}) for key in keys)

    async def _search(self, body: dict[str, Any], read: Callable[[Any], list[int]]) -> list[int]:
        params = {"allow_partial_search_results": "false"}
        return await self._index.call(
            lambda client: read(client.search(index=self._index.name, body=body, params=params))
        )

    async def frequencies(self, terms: Sequence[int]) -> list[int]:
        counts: list[int] = []
        for start in range(0, len(terms), _CLAUSES):
            filters = [{"term": {"terms": str(term)}} for term in terms[start : start + _CLAUSES]]
            counts += await self._search(
                {
                    "size": 0,
                    "query": {"term": {"space": self._space}},
                    "aggs": {"each": {"filters": {"filters": filters}}},
                },
                lambda reply: [bucket["doc_count"] for bucket in reply["aggregations"]["each"]["buckets"]],
            )
        return counts

    async def search(self, weights: Mapping[int, float], limit: int, among: Collection[int] | None = None) -> list[int]:
        if not weights:
            return []
        required: list[object] = [{"term": {"space": self._space}}]
        if among is not None:
            required.append({"terms": {"key": list(among)}})
        wanted = [
            {"constant_score": {"filter": {"term": {"terms": str(term)}}, "boost": weight}}
            for term, weight in weights.items()
        ]
        return await self._search(
            {
                "size": limit,
                "track_total_hits": False,
                "stored_fields": "_none_",
                "sort": ["_score", "key"],
                "query": {"bool": {"filter": required, "should": wanted, "minimum_should_match": 1}},
            },
            lambda reply: [hit["sort"][1] for hit in reply["hits"]["hits"]],
        )
