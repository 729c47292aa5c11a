"""Every replica runs the same weights of a hub model, and all of them."""

import shutil

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from onnx import TensorProto, helper, numpy_helper

from orbitwell_common.domain.errors import CannotStart
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.prepare import card_of, prepared
from orbitwell_common.settings import DEFAULT_EMBEDDER, DEFAULT_REVISION
from orbitwell_instance import service_runner
from orbitwell_instance.rebuilds import generations
from tests.small_model import WIDTH, WORDS, write_model

NAME, FIRST, LATER = "makers/small", "a" * 40, "b" * 40


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Into a cache of the hub, which is all that its client reads when it is offline."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def publishing(commit, pooling="mean", name=NAME):
        model = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        write_model(model / "snapshots" / commit, {"pooling_mode": pooling})
        (model / "refs").mkdir(exist_ok=True)
        (model / "refs/main").write_text(commit)
        return model / "snapshots" / commit

    return publishing


async def test_a_replica_that_starts_after_the_model_has_changed_runs_the_commit_in_the_log(
    open_host, publish, tmp_path
):
    for replica, published in enumerate([(FIRST, "mean"), (LATER, "max")]):
        publish(*published)
        cache = tmp_path / f"cache{replica}"
        prepared(NAME, cache)
        async with open_host(embedder=NAME, model_cache=cache) as host, service_runner.running(host, ("recall",)):
            settings, (place, _) = host.nodes["recall"][0].host.settings, await generations.active(host)
            assert (settings.generation, settings.embedder_revision, place) == (NAME, FIRST, 1)
        assert card_of(prepared(NAME, cache, revision=FIRST)).pooling == "mean"
    async with open_host(embedder=NAME, model_cache=cache, embedder_revision=LATER) as host:
        with pytest.raises(CannotStart, match=f"commit {FIRST}"):
            await generations.require(host)


async def test_a_log_without_a_commit_gains_one_and_keeps_its_vectors(open_host, publish, tmp_path):
    publish(FIRST)
    async with open_host(embedder=NAME, model_cache=tmp_path / "cache") as host:
        await generations.activate(host, host.settings)
        async with service_runner.running(host, ("recall",)):
            _, active = await generations.active(host)
    assert (active.generation, active.model.embedder_revision, active.earlier) == (NAME, FIRST, ())


def test_the_default_is_fetched_at_its_own_commit(publish, tmp_path):
    publish(DEFAULT_REVISION, name=DEFAULT_EMBEDDER)
    publish(LATER, name=DEFAULT_EMBEDDER)
    assert card_of(prepared(DEFAULT_EMBEDDER, tmp_path / "cache")).revision == DEFAULT_REVISION


def write_graph(folder, locations):
    """The sum of two tables' rows. One table is an initializer, and the other a node's constant."""
    (folder / "model.safetensors").unlink()
    (folder / "onnx/parts").mkdir(parents=True)
    tables = [numpy_helper.from_array(np.full((len(WORDS), WIDTH), n, np.float32), f"table{n}") for n in (1, 2)]
    for table, location in zip(tables, locations, strict=True):
        (folder / "onnx" / location).write_bytes(table.raw_data)
        table.ClearField("raw_data")
        table.data_location = TensorProto.EXTERNAL
        table.external_data.add(key="location", value=location)
    nodes = [
        helper.make_node("Constant", [], ["table2"], value=tables[1]),
        helper.make_node("Add", ["table1", "table2"], ["both"]),
        helper.make_node("Gather", ["both", "input_ids"], ["hidden"]),
    ]
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["b", "t"])
    hidden = helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["b", "t", WIDTH])
    graph = helper.make_graph(nodes, "sum", [ids], [hidden], tables[:1])
    model = helper.make_model(graph, ir_version=9, opset_imports=[onnx.OperatorSetIdProto(version=17)])
    (folder / "onnx/model.onnx").write_bytes(model.SerializeToString())


def test_every_file_of_a_graphs_weights_is_copied(publish, tmp_path):
    write_graph(publish(FIRST), ["parts/words.bin", "Constant_7_attr__value"])
    folder = prepared(NAME, tmp_path / "cache")
    shutil.rmtree(tmp_path / "hub")
    assert Encoder(folder).encode(["rye"]).tolist() == [[3] * WIDTH]


def test_weights_that_are_missing_or_outside_the_graphs_folder_are_named(publish, tmp_path):
    write_graph(folder := publish(FIRST), ["one.bin", "two.bin"])
    (folder / "onnx/two.bin").unlink()
    with pytest.raises(CannotStart, match=r"lacks onnx/two\.bin"):
        prepared(NAME, tmp_path / "cache")
    write_graph(publish(LATER), ["one.bin", "../two.bin"])
    with pytest.raises(CannotStart, match="outside its folder"):
        prepared(NAME, tmp_path / "cache")
