"""Embedders that differ from OpenAI's, and what is read from a provider's error."""

from contextlib import aclosing

import pytest

from benchmarks.provider import provider
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models import remedies
from orbitwell_common.models.refusals import Fitting
from orbitwell_common.models.remote import Endpoint, RemoteEmbedder
from orbitwell_common.settings import Settings

VECTOR = 200, {"data": [{"embedding": [3, 4], "index": 0}]}


def voyage(body):
    taken = body.get("encoding_format") in (None, "base64")
    return VECTOR if taken else (400, {"detail": "Value 'float' supplied for argument 'encoding_format' is not valid"})


def insisting(body):
    taken = body.get("encoding_format") == "float"
    return VECTOR if taken else (400, {"errors": {"message": "encoding_format must be 'float' or 'base64'"}})


@pytest.mark.parametrize(("answer", "calls"), [(voyage, 2), (insisting, 3)])
async def test_the_format_of_vectors_is_stated_only_to_a_provider_that_insists(tmp_path, answer, calls):
    seen = []
    with provider(lambda _path, _headers, body: seen.append(body) or answer(body)) as url:
        async with aclosing(Endpoint("embedder", url, None)) as endpoint:
            embedder = RemoteEmbedder(endpoint, Settings(data=tmp_path))
            for text in ("one", "two"):
                assert await embedder.embed_query(text) == pytest.approx([0.6, 0.8])
    assert len(seen) == calls


async def test_an_embedder_that_asks_for_a_pause_is_left_alone(tmp_path):
    seen = []
    with provider(lambda *call: seen.append(call) or (429, {"error": {"details": [{"retryDelay": "50s"}]}})) as url:
        async with aclosing(Endpoint("embedder", url, None)) as endpoint:
            for said in ("answered 429", "asked for a pause"):
                with pytest.raises(Unavailable, match=said):
                    await RemoteEmbedder(endpoint, Settings(data=tmp_path)).embed_query("one")
    assert len(seen) == 1


@pytest.mark.parametrize(
    ("said", "after"),
    [
        ("`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens`", {"max_tokens": 8192}),
        ("InvalidParameter: Range of max_tokens should be [1, 8192]", {"max_tokens": 8192}),
        ("This model's maximum context length is 4096 tokens. However, you requested 32100 tokens", {}),
        ("Model grok does not support parameter maxTokens.", {"max_completion_tokens": 32_000}),
        ("Field required {'loc': ('body', 'user'), 'input': {'max_tokens': 32000}}", {"max_tokens": 32_000}),
    ],
)
def test_a_refused_limit_is_met_as_the_refusal_says(said, after):
    fitting = Fitting({"max_tokens": 32_000}, remedies.COMPLETIONS, {})
    assert not fitting.mend(500, said.encode())
    fitting.mend(400, said.encode())
    assert fitting.body == after
