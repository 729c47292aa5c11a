import itertools
import secrets
from contextlib import aclosing

import numpy as np
import pytest
from onnx import TensorProto, helper, load_from_string
from qdrant_client import AsyncQdrantClient

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.models.port import unit
from orbitwell_common.runtime.tables import Tables
from orbitwell_instance.nats_server import free_port
from orbitwell_recall.indexes import edge, sketch
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.edge import EdgeIndex
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.indexes.opensearch import OpenSearchIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.indexes.qdrant import QdrantIndex
from orbitwell_recall.projection.columns import ENTRIES
from orbitwell_recall.projection.entries import Entry, first_key
from orbitwell_recall.projection.owners import StoredTerms

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")

AXES = np.eye(4, dtype=np.float32)
QUERY = np.array([0.8, 0.5, 0.3, 0.1], np.float32)
BIG = 2**62 - 1
STORED = ["edge", "qdrant-client"]


class Committing:
    """Commits each write to a shared index, at the next place of an imagined log."""

    places = itertools.count(1)

    def __init__(self, target, index=None):
        self._target, self._index = target, index or target

    def space(self, *arguments):
        return Committing(self._target.space(*arguments), self._index)

    def __getattr__(self, name):
        async def write(*arguments):
            await getattr(self._target, name)(*arguments)
            await self._index.commit(next(self.places))

        return write if name in ("put", "regroup", "delete") else getattr(self._target, name)


async def open_vectors(kind, folder):
    if kind == "edge":
        return aclosing(await EdgeIndex.open(folder / "vectors"))
    return aclosing(
        ArrayIndex()
        if kind == "arrays"
        else Committing(await QdrantIndex.open(AsyncQdrantClient(path=str(folder)), "test"))
    )


@pytest.fixture(params=[*STORED, "arrays"])
async def vectors(request, tmp_path):
    async with await open_vectors(request.param, tmp_path) as index:
        yield index


@pytest.fixture(params=["postings", "opensearch"])
async def texts(request):
    if request.param == "postings":
        index = PostingsIndex()
    else:
        index = await OpenSearchIndex.open(request.getfixturevalue("opensearch_url"), f"t{secrets.token_hex(6)}")
        index = Committing(index)
    async with aclosing(index):
        yield index


def moments(by_key):
    return {key: np.array(terms, np.int64) for key, terms in by_key.items()}


async def test_an_empty_vector_index_accepts_everything_and_finds_nothing(vectors):
    await vectors.delete([1])
    await vectors.regroup([1], "b")
    await vectors.flush()
    assert await vectors.search("a", QUERY, 5) == await vectors.fetch([1]) == {}


async def test_vectors_come_back_nearest_first_from_their_own_group(vectors):
    await vectors.put("a", [3, BIG, 1], AXES[[2, 0, 1]])
    await vectors.put("a b", [9], AXES[:1])
    found = await vectors.search("a", QUERY, 2)
    assert list(found) == [BIG, 1]
    assert found[BIG] == pytest.approx(0.8, abs=0.01)
    assert list(await vectors.search("a", QUERY, 5, among=[3, 9, 77])) == [3]
    assert await vectors.search("a", QUERY, 5, among=[]) == {}


async def test_a_vector_can_be_replaced_regrouped_and_deleted(vectors):
    await vectors.put("a", [1, 2, 3], AXES[:3])
    await vectors.put("a", [1], AXES[3:])
    await vectors.regroup([2, 77], "hidden")
    await vectors.delete([3, 78])
    assert list(await vectors.search("a", QUERY, 5)) == [1]
    assert list(await vectors.search("hidden", QUERY, 5)) == [2]
    assert {key: list(row) for key, row in (await vectors.fetch([1, 3])).items()} == {1: [0, 0, 0, 1]}


@pytest.mark.parametrize("kind", STORED)
async def test_vectors_outlast_reopening_and_clearing_changes_the_identity(kind, tmp_path):
    async with await open_vectors(kind, tmp_path) as index:
        identity = index.identity
        await index.put("a", [1], AXES[:1])
        await index.flush()
    async with await open_vectors(kind, tmp_path) as index:
        assert (index.identity, list(await index.search("a", QUERY, 5))) == (identity, [1])
        await index.clear()
        assert index.identity != identity or kind != "edge"  # a shared index shows a loss by its mark
        assert await index.search("a", QUERY, 5) == {}


async def test_a_deleted_vector_leaves_no_bytes_in_the_embedded_index(tmp_path):
    vector = np.random.default_rng(1).normal(size=(1, 64)).astype(np.float32)

    def on_disk():
        files = (file for file in tmp_path.rglob("*") if file.is_file())
        return any(vector.astype("<f2").tobytes() in file.read_bytes() for file in files)

    async with aclosing(await EdgeIndex.open(tmp_path / "vectors")) as index:
        await index.put("a", [1], vector)
        await index.flush()
        assert on_disk()
        await index.delete([1])
        await index.flush()
        assert not on_disk()


async def test_moments_are_found_by_the_weight_of_their_terms(texts):
    space = texts.space("a")
    await space.put(moments({1: [10, 10, 10], 2: [10, BIG], BIG: [BIG], 4: [12], 5: []}))
    assert await space.search({10: 1.0, BIG: 2.0}, 10) == [2, BIG, 1]
    assert await space.search({10: 1.0}, 1) == [1]
    assert await space.search({10: 1.0, BIG: 2.0}, 10, among=[1, 4, 77]) == [1]
    assert await space.search({}, 10) == await space.search({10: 1.0}, 10, among=[]) == []
    assert await space.frequencies([10, 99, 12]) == [2, 0, 1]
    assert await space.frequencies([]) == []


async def test_a_moment_can_be_replaced_and_deleted(texts):
    space = texts.space("a")
    await space.put(moments({1: [10], 2: [10]}))
    await space.put(moments({1: [11]}))
    await space.delete([2, 77])
    assert await space.frequencies([10, 11]) == [0, 1]
    assert await space.search({10: 1.0, 11: 1.0}, 10) == [1]


async def test_spaces_share_neither_hits_nor_statistics(texts):
    ours, theirs = texts.space("a"), texts.space('a" OR *')
    await ours.put(moments({1: [10]}))
    await theirs.put(moments({2: [10], 3: [10]}))
    assert (await ours.search({10: 1.0}, 10), await ours.frequencies([10])) == ([1], [1])


async def test_a_space_that_is_opened_again_has_what_it_was_given(texts):
    given, tables = moments({1: [10], 2: [10, 11], 3: [11]}), Tables(space="a")
    keys = {key: first_key("a", str(key)) for key in given}
    await texts.space("a").put({keys[key]: terms for key, terms in given.items()})
    for key, terms in given.items():
        entry = Entry(id=str(key), key=keys[key], seq=key, moments=((0, 1),), terms=(terms.tobytes(),))
        tables.stored(ENTRIES).put(entry)
    space = texts.space("a", StoredTerms(tables, Keys(keys.values())))
    assert await space.search({10: 1.0, 11: 2.0}, 10) == [keys[2], keys[3], keys[1]]
    await space.put(moments({keys[2]: [10]}))
    await space.delete([keys[3]])
    assert await space.frequencies([10, 11]) == [2, 0]


async def test_a_server_that_is_down_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match="OpenSearch"):
        await OpenSearchIndex.open(url, "test")
    with pytest.raises(Unavailable, match="Qdrant"):
        await QdrantIndex.open(AsyncQdrantClient(url, check_compatibility=False), "test")


@pytest.mark.parametrize("scored", [2000, 20_000])
async def test_a_large_group_is_sketched_while_it_changes_and_still_gives_the_exact_nearest(
    tmp_path, monkeypatch, scored
):
    monkeypatch.setattr(sketch, "_SCORED_UP_TO", scored)
    monkeypatch.setattr(edge, "SETTLING_SECONDS", 0)
    monkeypatch.setattr(edge, "SKETCHED_FROM", 1000)
    monkeypatch.setattr(sketch, "_BLOCK", 3000)
    chance = np.random.default_rng(5)

    def some(count):
        # All near one direction, as with many real models, which leaves the least room for rounding.
        return unit(chance.standard_normal((count, 96)).astype(np.float32) + 1).astype(np.float16).astype(np.float32)

    async def change(keys):
        for index in (sketched, exact):
            await index.put("a", keys[:40], replacing)
            await index.regroup(keys[40:80], "hidden")
            await index.regroup(keys[60:80], "a")
            await index.delete(keys[80:])

    keys, replacing, exact = chance.choice(BIG, 9000, replace=False).tolist(), some(40), ArrayIndex()
    async with aclosing(await EdgeIndex.open(tmp_path / "vectors")) as sketched:
        for index, vectors in itertools.product((sketched, exact), [some(9000)]):
            await index.put("a", keys[:8000], vectors[:8000])
            await index.put("b", keys[8000:], vectors[8000:])
        queries = [*some(20), *replacing[:3]]
        unrounded = unit(chance.standard_normal(96).astype(np.float32))
        by_the_shard = await sketched.search("a", unrounded, 10)
        await change(list(await exact.search("a", queries[0], 200)))
        await sketched.sketched()
        await change(list(await exact.search("a", queries[1], 200)))
        assert 0 < sketched._sketches["a"].holes < 1000
        assert await sketched.search("a", unrounded, 10, by_the_shard) == pytest.approx(by_the_shard, abs=1e-6)
        fetched, stored = await sketched.fetch(keys), await exact.fetch(keys)
        assert fetched.keys() == stored.keys()
        assert all(np.array_equal(fetched[key], stored[key]) for key in stored)
        for query in queries:
            found, nearest = await sketched.search("a", query, 30), await exact.search("a", query, 30)
            assert sorted(found.values()) == pytest.approx(sorted(nearest.values()), abs=1e-3)
            assert set(list(nearest)[:10]) <= set(found)
            for among in (keys[::50], keys[::3]):
                found, nearest = [await index.search("a", query, 30, among) for index in (sketched, exact)]
                assert found == pytest.approx(nearest, abs=1e-5)


async def test_the_sketch_that_makes_room_is_the_one_least_lately_searched_whatever_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(edge, "SKETCHED_FROM", 1)
    monkeypatch.setattr(edge, "_SKETCHES", 2)
    vectors = np.eye(4, dtype=np.float32)
    async with aclosing(await EdgeIndex.open(tmp_path / "vectors")) as index:
        for key, group in enumerate(["busy", "idle", "busy", "new"]):
            await index.put(group, [key], vectors[[key]])
            assert key in await index.search(group, vectors[key], 1)
            await index.sketched()
        assert set(index._sketches) == {"busy", "new"}
        assert await index.search("idle", vectors[1], 5) == {1: 1.0}


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert sketch.widened(halves).tobytes() == halves.astype(np.float32).tobytes()


def test_a_key_given_twice_at_once_is_sketched_once_and_leaves_whole():
    drawn, vectors = sketch.Sketch(), np.eye(3, dtype=np.float32)
    drawn.add([7, 8, 7], vectors)
    assert drawn.search(vectors[2], 5, None) == {7: 1.0, 8: 0.0}
    drawn.remove([7])
    assert drawn.search(vectors[0], 5, None) == {8: 0.0}


def test_the_graph_that_scans_a_sketch_is_one_product():
    kinds = {"query": TensorProto.UINT8, "columns": TensorProto.INT8, "sums": TensorProto.INT32}
    query, columns, sums = (helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items())
    product = helper.make_node("MatMulInteger", ["query", "columns"], ["sums"])
    graph = helper.make_graph([product], "scan", [query, columns], [sums])
    assert helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8) == load_from_string(
        sketch.GRAPH
    )
