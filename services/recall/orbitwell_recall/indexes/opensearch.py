"""The text index on an OpenSearch server: one index for all spaces, one document for each moment.

Terms are weighted by the caller and scored as constants, since OpenSearch's own statistics would mix the spaces.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from opensearchpy import NotFoundError, OpenSearch, OpenSearchException

from orbitwell_common.errors import Unavailable
from orbitwell_recall.indexes.ports import Terms

_LAYOUT = {
    "settings": {"index": {"max_terms_count": 1_000_000, "auto_expand_replicas": "0-1"}},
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


class OpenSearchIndex:
    def __init__(self, url: str, name: str) -> None:
        self.identity = ""
        self.name = name
        self._client = OpenSearch(url, timeout=10, max_retries=0)

    @classmethod
    async def open(cls, url: str, name: str) -> "OpenSearchIndex":
        index = cls(url, name)
        await index._ensure()
        return index

    async def _ensure(self) -> None:
        await self.call(lambda client: client.indices.create(index=self.name, body=_LAYOUT, params={"ignore": 400}))
        found = await self.call(lambda client: client.indices.get_settings(index=self.name))
        self.identity = found[self.name]["settings"]["index"]["uuid"]

    async def call(self, work: Callable[[OpenSearch], Any]) -> Any:
        try:
            return await asyncio.to_thread(work, self._client)
        except NotFoundError as error:
            raise Unavailable(f"OpenSearch has lost the index {self.name}. Restart recall to rebuild it.") from error
        except OpenSearchException as error:
            raise Unavailable(
                f"OpenSearch failed ({type(error).__name__}). Check the server and ORBITWELL_OPENSEARCH_URL."
            ) from error

    def space(self, name: str, moments: Mapping[int, Terms]) -> "OpenSearchSpace":
        return OpenSearchSpace(self, name)

    async def clear(self) -> None:
        await self.call(lambda client: client.indices.delete(index=self.name))
        await self._ensure()

    async def aclose(self) -> None:
        await self.call(lambda client: client.close())


class OpenSearchSpace:
    def __init__(self, index: OpenSearchIndex, space: str) -> None:
        self._index = index
        self._space = space

    async def put(self, moments: Mapping[int, Terms]) -> None:
        lines: list[object] = []
        for key, terms in moments.items():
            lines += [{"index": {"_id": key}}, {"space": self._space, "key": key, "terms": list(map(str, set(terms)))}]
        await self._bulk(lines)

    async def delete(self, keys: Sequence[int]) -> None:
        await self._bulk([{"delete": {"_id": key}} for key in keys])

    async def _bulk(self, lines: list[object]) -> None:
        if lines:
            reply = await self._index.call(
                lambda client: client.bulk(body=lines, index=self._index.name, params={"refresh": "true"})
            )
            if reply["errors"]:
                raise Unavailable("OpenSearch refused a write. Check its disk and its log.")

    async def _search(self, body: dict[str, Any]) -> Any:
        params = {"allow_partial_search_results": "false"}
        return await self._index.call(lambda client: client.search(index=self._index.name, body=body, params=params))

    async def frequencies(self, terms: Sequence[int]) -> list[int]:
        counts: list[int] = []
        for start in range(0, len(terms), _CLAUSES):
            filters = [{"term": {"terms": str(term)}} for term in terms[start : start + _CLAUSES]]
            reply = await self._search(
                {
                    "size": 0,
                    "query": {"term": {"space": self._space}},
                    "aggs": {"each": {"filters": {"filters": filters}}},
                }
            )
            counts += [bucket["doc_count"] for bucket in reply["aggregations"]["each"]["buckets"]]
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
        reply = await self._search(
            {
                "size": limit,
                "track_total_hits": False,
                "stored_fields": "_none_",
                "sort": ["_score", "key"],
                "query": {"bool": {"filter": required, "should": wanted, "minimum_should_match": 1}},
            }
        )
        return [hit["sort"][1] for hit in reply["hits"]["hits"]]
