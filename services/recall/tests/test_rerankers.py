import pytest

from benchmarks.provider import provider
from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.settings import DEFAULT_EMBEDDER, Settings
from orbitwell_recall.search.rerankers import LocalReranker, open_reranker

pytestmark = pytest.mark.slow


async def test_a_local_cross_encoder_prefers_the_answer_to_the_echo(tmp_path):
    reranker = LocalReranker("cross-encoder/mmarco-mMiniLMv2-L12-H384-v1", Settings(data=tmp_path))
    query = "When does the bakery open?"
    answer, echo = await reranker.score([(query, "The bakery opens at six."), (query, "I wish I could open a bakery.")])
    assert answer > 0 > echo


def test_an_embedder_is_refused_as_a_reranker(tmp_path):
    with pytest.raises(CannotStart, match="not a cross-encoder"):
        LocalReranker(DEFAULT_EMBEDDER, Settings(data=tmp_path))


async def test_a_remote_reranker_that_skips_a_text_is_not_believed(tmp_path):
    with provider(lambda *_: (200, {"results": [{"index": 1, "relevance_score": 0.9}]})) as url:
        async with open_reranker(Settings(data=tmp_path, reranker_url=url)) as reranker:
            with pytest.raises(Unavailable, match="one score for each"):
                await reranker.score([("query", "one"), ("query", "two")])
