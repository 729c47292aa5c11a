"""Vectors that were pooled in one way are never searched together with those pooled in another."""

import numpy as np
import pytest

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.domain.records import Memory
from orbitwell_common.events import decode
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.log.port import Subject
from orbitwell_common.messages.rebuilding import Reindex
from orbitwell_common.messages.upkeep import CatchUp, Settle
from orbitwell_common.models.local import LocalEmbedder
from orbitwell_common.models.port import pack
from orbitwell_instance import service_runner
from orbitwell_instance.rebuilds import generations
from tests.small_model import write_model
from tests.support import soon

SERVICES = ("ingest", "recall")


async def stored_under_the_bare_name(host, vector):
    await generations.activate(host, host.settings)
    now = host.clock()
    for event in (
        MemoryRemembered(Memory(id="m", text="rye", at=now, created=now, updated=now), ((0, 3),)),
        TextEmbedded("m", host.settings.generation, 0, 1, pack(vector)),
    ):
        await host.log.append(Subject("facts", partition_of("s"), "ingest"), [host.seal("s", event)])


async def generations_embedded(host):
    events = [decode(body).event async for batch in host.log.read("facts") for _, body in batch]
    return [event.generation for event in events if isinstance(event, TextEmbedded)]


@pytest.fixture
def model(tmp_path):
    return lambda name, pooling: {"embedder": write_model(tmp_path / name, pooling), "model_cache": tmp_path / "cache"}


@pytest.mark.parametrize(
    ("pooling", "was_misread"), [({"pooling_mode": "cls"}, True), ({"pooling_mode_cls_token": True}, False)]
)
async def test_texts_are_embedded_again_once_if_their_model_was_misread(open_host, model, pooling, was_misread):
    settings = model("model", pooling)
    async with open_host(**settings) as host:
        right = await LocalEmbedder(host.settings).embed_query("rye")
        await stored_under_the_bare_name(host, np.roll(right, was_misread))
    for prefix in ("", "query "):
        async with open_host(**settings, query_prefix=prefix) as host, service_runner.running(host, SERVICES):
            await host.bus.ask("s", Settle(), "ingest")
            await host.bus.ask("s", CatchUp(), "recall")
            (recall,) = host.nodes["recall"]
            assert list((await recall.store.vectors("s").search("s", right, 5)).values()) == [
                pytest.approx(1, abs=0.02)
            ]
            assert len(await generations_embedded(host)) == 1 + was_misread
            assert recall.host.settings.query_prefix == prefix


async def test_a_reindex_embeds_under_the_full_name_and_the_settings_may_then_give_the_bare_one(open_host, model):
    other = model("other", {"pooling_mode": "lasttoken"})["embedder"]

    async def both_embedded():
        return len(await generations_embedded(host)) > 1

    async with open_host(**model("first", {})) as host:
        await stored_under_the_bare_name(host, await LocalEmbedder(host.settings).embed_query("rye"))
        async with service_runner.running(host, SERVICES):
            await host.bus.ask(INSTANCE, Reindex(model=other))
            await soon(both_embedded)
        assert (await generations_embedded(host))[1:] == [f"{other} (read with lasttoken pooling)"]
    async with open_host(**model("first", {}) | {"embedder": other}) as host:
        await generations.activate(host, generations.under(host.settings, (await generations.read_plan(host)).next))
        async with service_runner.running(host, SERVICES):
            assert host.nodes["recall"][0].host.settings.generation == f"{other} (read with lasttoken pooling)"
