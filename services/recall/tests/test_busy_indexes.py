"""An index server that is busy or failing for a while, played on loopback. Recall waits, and loses nothing."""

import asyncio
import socket
from contextlib import aclosing, asynccontextmanager, nullcontext
from functools import partial

import httpx
import numpy as np
import pytest
from qdrant_client import AsyncQdrantClient

from benchmarks.index_server import JSON, index_server, rate_limited
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.records import Memory
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded
from orbitwell_common.log.port import Subject
from orbitwell_common.models.port import pack
from orbitwell_common.runtime import follower
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.store import opened
from orbitwell_common.runtime.worker import background
from orbitwell_common.settings import Settings
from orbitwell_instance import embedded, wiring
from orbitwell_instance.nats_server import free_port
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.opensearch import OpenSearchIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.indexes.qdrant import QdrantIndex
from orbitwell_recall.projection.entries import first_key
from orbitwell_recall.projection.store import RecallStore

FAULTS = {
    "429 with a time": rate_limited("0"),
    "429 with a date": rate_limited("Wed, 04 Mar 2026 07:28:00 GMT"),
    "429": rate_limited(None),
    "500": (500, JSON, b"{}"),
    "a proxy's 503": (503, {"Content-Type": "text/html"}, b"<html>"),
    "a proxy's 404": (404, JSON, b'{"error": "no route"}'),
    "a proxy's 200": (200, {"Content-Type": "text/plain"}, b"Back soon"),
    "an empty 200": (200, JSON, b"{}"),
    "hanging up": None,
}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(follower, "_RETRY_SECONDS", 0.01)
    with index_server() as server:
        yield server


@pytest.fixture
async def host(tmp_path):
    async with wiring.embedded_host(Settings(data=tmp_path)) as host:
        yield host


async def open_index(kind, server):
    if kind == "opensearch":
        return await OpenSearchIndex.open(server.url, "test")
    return await QdrantIndex.open(AsyncQdrantClient(server.url, check_compatibility=False), "test")


@asynccontextmanager
async def following(host, kind, server):
    """Gives a function that stores a memory, and returns its key once it can be read."""
    async with aclosing(await open_index(kind, server)) as index:
        indexes = (index, PostingsIndex()) if kind == "qdrant" else (ArrayIndex(), index)
        async with opened(RecallStore(host, lambda *_: nullcontext(indexes))) as catalogue:
            reader = follower.Follower(catalogue, await catalogue.hold(0))
            reader.begun.set()

            async def store(id):
                now = host.clock()
                events = (
                    MemoryRemembered(Memory(id=id, text="rye", at=now, created=now, updated=now), ((0, 3),)),
                    TextEmbedded(id, host.settings.generation, 0, 1, pack(np.ones((1, 4)))),
                )
                seq = await host.log.append(Subject("facts", 0, "test"), [host.seal("s", each) for each in events])
                await reader.reach(seq, 30)
                return first_key("s", id)

            async with background(reader.follow()):
                yield store


@pytest.mark.parametrize("kind", ["qdrant", "opensearch"])
async def test_recall_waits_for_a_server_that_fails_for_a_while_and_goes_on(host, server, kind):
    async with following(host, kind, server) as store:
        for name, fault in FAULTS.items():
            server.faults = [fault] * 2
            assert await store(name) in server.held, name
            assert not server.faults


async def test_documents_that_opensearch_turns_away_from_a_bulk_are_sent_again(host, server):
    async with following(host, "opensearch", server) as store:
        server.refused_items = 3
        assert await store("m") in server.held


async def test_qdrant_is_left_alone_for_as_long_as_it_asks(host, server, monkeypatch):
    pauses, sleep = [], asyncio.sleep
    async with following(host, "qdrant", server) as store:
        monkeypatch.setattr(asyncio, "sleep", lambda seconds: pauses.append(seconds) or sleep(0))
        server.faults = [rate_limited("7")]
        assert await store("m") in server.held
    assert 7 in pauses


async def test_a_server_that_does_not_answer_in_time_is_an_outage():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = AsyncQdrantClient(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=1, check_compatibility=False)
        async with aclosing(QdrantIndex(client, "test")) as index:
            with pytest.raises(Unavailable):
                await index.audit()


@pytest.mark.parametrize("kind", ["qdrant", "opensearch"])
async def test_a_failing_server_makes_a_read_unavailable_and_is_not_taken_for_one_that_has_lost_data(server, kind):
    async with aclosing(await open_index(kind, server)) as index:
        search = partial(index.fetch, [1]) if kind == "qdrant" else partial(index.space("s", {}).frequencies, [1])
        for name, fault in FAULTS.items():
            for ask in (search, index.audit):
                server.faults = [fault]
                with pytest.raises(Unavailable) as raised:
                    await ask()
                assert not isinstance(raised.value, Damaged), name


async def test_an_instance_starts_although_its_index_is_busy_at_first(server, tmp_path):
    server.faults = [FAULTS["429 with a time"]]
    settings = Settings(data=tmp_path, port=free_port(), qdrant_url=server.url, embedder_url=server.url)
    async with embedded.running(settings), httpx.AsyncClient(trust_env=False) as http:
        assert (await http.get(f"http://127.0.0.1:{settings.port}/readyz")).status_code == 200
    assert not server.faults
