"""Rerankers and Qdrant servers are reached as their makers expect."""

import httpx
import pytest

from benchmarks.provider import provider
from orbitwell_common.settings import Settings
from orbitwell_recall.indexes import qdrant
from orbitwell_recall.search.rerankers import open_reranker

RESULTS = [{"index": 1, "relevance_score": 0.9}, {"index": 0, "relevance_score": 0.1}]


def tei(body):
    if "texts" not in body:
        return 422, b"Failed to deserialize the JSON body into the target type: missing field `texts` at line 1"
    if not body.get("truncate"):
        return 413, {"error": "Input validation error: `inputs` must have less than 512 tokens"}
    return 200, [{"index": row["index"], "score": row["relevance_score"]} for row in RESULTS]


def cohere(body):
    return (200, {"results": RESULTS}) if set(body) == {"model", "query", "documents"} else (400, {})


def voyage(body):
    return (200, {"object": "list", "data": RESULTS}) if set(body) == {"model", "query", "documents"} else (400, {})


@pytest.mark.parametrize(("answer", "calls"), [(tei, 3), (cohere, 2), (voyage, 2)])
async def test_each_kind_of_rerank_route_gives_scores_in_the_order_of_the_texts(tmp_path, answer, calls):
    seen = []
    with provider(lambda _path, _headers, body: seen.append(body) or answer(body)) as url:
        async with open_reranker(Settings(data=tmp_path, reranker="m", reranker_url=url)) as reranker:
            for _ in range(2):
                scores = await reranker.score([("query", "echo"), ("query", "answer")])
                assert scores == pytest.approx([-2.2, 2.2], abs=0.01)
    assert len(seen) == calls


@pytest.mark.parametrize(
    ("url", "called"),
    [
        ("https://qdrant.test", "https://qdrant.test/collections"),
        ("https://qdrant.test/under", "https://qdrant.test/under/collections"),
        ("https://qdrant.test:6333", "https://qdrant.test:6333/collections"),
        ("http://qdrant.test", "http://qdrant.test:6333/collections"),
    ],
)
async def test_a_qdrant_url_without_a_port_means_443_for_https(tmp_path, monkeypatch, url, called):
    seen = []

    async def answer(_transport, request):
        seen.append(request.url)
        return httpx.Response(200, json={"result": {"collections": []}})

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", answer)
    client = qdrant.connect(url, Settings(data=tmp_path))
    await client.get_collections()
    await client.close()
    assert seen == [httpx.URL(called)]
