"""What a model's folder says besides its weights is followed, or refused by name."""

import os

import numpy as np
import pytest

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.local import LocalEmbedder
from orbitwell_common.models.prepare import prepared
from orbitwell_common.settings import Settings
from tests.small_model import STEPS, modules, write_model

USAGE = "config_sentence_transformers.json"
PROMPTS = {USAGE: {"prompts": {"query": "query ", "passage": "passage "}}}


@pytest.fixture
def embedder_of(tmp_path_factory):
    def make(pooling, files=None, **settings):
        folder = tmp_path_factory.mktemp("model")
        name = write_model(folder / "model", pooling, files)
        return LocalEmbedder(Settings(data=folder, embedder=name, model_cache=folder / "cache", **settings))

    return make


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({"pooling_mode": "cls"}, lambda rows: rows[0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode": "lasttoken"}, lambda rows: rows[3]),
        ({"pooling_mode_lasttoken": True}, lambda rows: rows[3]),
        ({"pooling_mode": ["max"]}, lambda rows: np.maximum.reduce(rows)),
        ({"pooling_mode_weightedmean_tokens": True}, lambda rows: [1, 2, 3, 4] @ rows),
        ({"pooling_mode": "mean", "pooling_mode_cls_token": True}, sum),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}, lambda rows: [*rows[0], *sum(rows) / 4]),
        ({"pooling_mode": ["mean_sqrt_len_tokens", "cls"]}, lambda rows: [*sum(rows) / 2, *rows[0]]),
    ],
)
def test_a_text_is_pooled_as_the_folder_says_without_its_padding(tmp_path, pooling, expected):
    encoder = Encoder(prepared(write_model(tmp_path / "model", pooling), tmp_path / "cache", "float32"))
    tokens = encoder._tokenizer.encode("rye starter", encode_special_tokens=True)
    wanted = np.array(expected(encoder._session.run(None, encoder._inputs([tokens]))[0][0]))
    got = encoder.encode(["rye starter", "ferry leaves nine cat"])[0]
    assert got / np.linalg.norm(got) == pytest.approx(wanted / np.linalg.norm(wanted), abs=1e-4)


async def test_the_pooling_is_read_where_the_modules_put_it(embedder_of):
    files = {
        "modules.json": modules(STEPS | {"Pooling": "2_Pooling"}),
        "2_Pooling/config.json": {"pooling_mode": "max"},
    }
    moved, usual = embedder_of({}, files), embedder_of({"pooling_mode": "max"})
    assert await moved.embed_query("rye") == pytest.approx(await usual.embed_query("rye"))
    assert await moved.embed_query("rye") != pytest.approx(await embedder_of({}).embed_query("rye"))


async def test_the_folders_prompts_are_used_unless_the_settings_give_prefixes(embedder_of):
    plain, prompted, stated = embedder_of({}), embedder_of({}, PROMPTS), embedder_of({}, PROMPTS, query_prefix="cat ")
    assert await prompted.embed_query("rye") == pytest.approx(await plain.embed_query("query rye"))
    assert await prompted.embed_passages(["rye"]) == pytest.approx(await plain.embed_passages(["passage rye"]))
    assert await stated.embed_query("rye") == pytest.approx(await plain.embed_query("cat rye"))


async def test_case_and_dimensions_follow_the_folder(embedder_of):
    cut = embedder_of({}, {USAGE: {"truncate_dim": 4}, "sentence_bert_config.json": {"do_lower_case": True}})
    start = (await embedder_of({}).embed_query("rye"))[:4]
    assert await cut.embed_query("RYE") == pytest.approx(start / np.linalg.norm(start))


@pytest.mark.parametrize(
    ("pooling", "files", "named"),
    [
        ({"pooling_mode": "attention"}, {}, "pools by attention"),
        ({"pooling_mode_median_tokens": True}, {}, "pooling_mode_median_tokens"),
        ({"pooling_mode": 3}, {}, "pooling_mode"),
        ({"include_prompt": False}, PROMPTS, "include_prompt"),
        ({}, {"modules.json": modules(STEPS | {"Dense": "2_Dense"})}, "dense layer"),
        ({}, {"modules.json": modules(STEPS | {"LayerNorm": "2_LayerNorm"})}, "LayerNorm"),
        ({}, {"modules.json": [{"type": "custom.Transformer"}]}, "custom.Transformer"),
        ({}, {"modules.json": modules({"Pooling": "gone"})}, "gone/config.json"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(embedder_of, pooling, files, named):
    with pytest.raises(CannotStart, match=named):
        embedder_of(pooling, files)


def test_a_pooling_that_is_edited_in_place_is_read_again(tmp_path):
    name, file = write_model(tmp_path / "model", {}), tmp_path / "model/1_Pooling/config.json"
    before = Encoder(prepared(name, tmp_path / "cache")).encode(["rye"])
    file.write_text('{"pooling_mode": "cls"}')
    os.utime(file, (1, 1))
    assert not np.allclose(Encoder(prepared(name, tmp_path / "cache")).encode(["rye"]), before)
