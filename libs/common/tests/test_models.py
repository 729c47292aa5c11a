import os
import subprocess
import sys
from contextlib import aclosing

import numpy as np
import pytest

from benchmarks.provider import provider
from orbitwell_common.domain.errors import CannotStart, Unavailable
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import unit
from orbitwell_common.models.prepare import prepared
from orbitwell_common.models.remote import Endpoint, RemoteEmbedder
from orbitwell_common.settings import DEFAULT_EMBEDDER, Settings

TEXTS = ["The rye starter is fed on Sundays.", "ok", "Mika moved to Lisbon in March, with two cats. " * 6]


@pytest.mark.slow
def test_the_assembled_graph_agrees_with_the_published_one():
    published = unit(Encoder(prepared("Xenova/all-MiniLM-L6-v2", None)).encode(TEXTS))
    assembled = unit(Encoder(prepared("sentence-transformers/all-MiniLM-L6-v2", None, "float32")).encode(TEXTS))
    assert (published * assembled).sum(axis=1).min() > 0.9999


@pytest.mark.slow
async def test_the_default_embedder_in_int8_stays_close_to_float32(embedder):
    exact = unit(Encoder(prepared(DEFAULT_EMBEDDER, None, "float32")).encode(TEXTS))
    assert (exact * await embedder.embed_passages(TEXTS)).sum(axis=1).min() > 0.98


@pytest.mark.parametrize("query", ["What is my cat called?", "猫の名前は？", "我的猫叫什么？"])
async def test_the_default_embedder_matches_meaning_across_languages(embedder, query):
    passages = await embedder.embed_passages(
        ["The train leaves at nine.", "うちの猫はこむぎという。", "下周要去出差。"]
    )
    assert np.argmax(passages @ await embedder.embed_query(query)) == 1


def test_a_folder_that_is_no_model_says_what_it_lacks(tmp_path):
    with pytest.raises(CannotStart, match=r"config\.json"):
        prepared(str(tmp_path), tmp_path / "cache")


async def embed_through(answer, texts, tmp_path):
    with provider(answer) as url:
        async with aclosing(Endpoint("embedder", url, "sk-secret")) as endpoint:
            return await RemoteEmbedder(endpoint, Settings(data=tmp_path, embedder="small")).embed_passages(texts)


async def test_the_remote_embedder_speaks_the_openai_protocol(tmp_path):
    def answer(path, headers, body):
        assert (path, headers["Authorization"], body["model"]) == ("/v1/embeddings", "Bearer sk-secret", "small")
        rows = [{"index": index, "embedding": [float(text), 1]} for index, text in enumerate(body["input"])]
        return 200, {"data": rows[::-1]}

    vectors = await embed_through(answer, [str(number) for number in range(25)], tmp_path)
    assert vectors[:, 0] / vectors[:, 1] == pytest.approx(range(25))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "reply",
    [
        (401, {"error": "bad key sk-secret"}),
        (200, b"<html>"),
        (200, {"data": []}),
        (200, {"data": [{"embedding": [0]}]}),
    ],
)
async def test_a_failing_provider_is_reported_without_its_key(tmp_path, reply):
    with pytest.raises(Unavailable, match="The embedder at") as raised:
        await embed_through(lambda *_: reply, ["text"], tmp_path)
    assert "sk-secret" not in str(raised.value)


def test_running_a_model_leaves_no_telemetry_in_the_home_folder(tmp_path):
    program = (
        "import pathlib, sys; from orbitwell_common.models.encoder import Encoder as E; E(pathlib.Path(sys.argv[1]))"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "ORT_", "CI"))}
    model = str(prepared(DEFAULT_EMBEDDER, None))
    subprocess.run([sys.executable, "-c", program, model], env=environment | {"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
