"""An index server that is busy or failing for a while, played on loopback. Recall waits, and loses nothing."""

import asyncio
import json
import socket
import threading
from contextlib import aclosing, asynccontextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pytest
from qdrant_client import AsyncQdrantClient

from orbitwell_cli import embedded, wiring
from orbitwell_cli.broker import free_port
from orbitwell_common.errors import Unavailable
from orbitwell_common.events.memories import MemoryRemembered, TextEmbedded
from orbitwell_common.log.port import Subject
from orbitwell_common.models.port import pack
from orbitwell_common.records import Memory
from orbitwell_common.runtime import follower
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.store import opened
from orbitwell_common.settings import Settings
from orbitwell_common.worker import background
from orbitwell_recall.entries import first_key
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.opensearch import OpenSearchIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.indexes.qdrant import QdrantIndex
from orbitwell_recall.store import Catalogue

JSON = {"Content-Type": "application/json"}
LIMITED = b'{"status": {"error": "Rate limit exceeded"}}'
COLLECTION = {
    "status": "green",
    "optimizer_status": "ok",
    "segments_count": 1,
    "payload_schema": {},
    "config": {
        "params": {"vectors": {"size": 4, "distance": "Dot"}},
        "hnsw_config": {"m": 0, "ef_construct": 100, "full_scan_threshold": 10_000},
        "optimizer_config": {"default_segment_number": 0, "flush_interval_sec": 5},
    },
}
FAULTS = {
    "429 with a time": (429, JSON | {"Retry-After": "0"}, LIMITED),
    "429 with a date": (429, JSON | {"Retry-After": "Wed, 04 Mar 2026 07:28:00 GMT"}, LIMITED),
    "429": (429, JSON, LIMITED),
    "500": (500, JSON, b"{}"),
    "a proxy's 503": (503, {"Content-Type": "text/html"}, b"<html>"),
    "a proxy's 404": (404, JSON, b'{"error": "no route"}'),
    "a proxy's 200": (200, {"Content-Type": "text/plain"}, b"Back soon"),
    "an empty 200": (200, JSON, b"{}"),
    "hanging up": None,
}


class Server(ThreadingHTTPServer):
    """`faults` are the next replies. `held` has the keys whose writes it has accepted."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults, self.held, self.refused_items, self.collection = [], set(), 0, False

    def answer(self, path, body):
        if path.endswith("/exists"):
            return {"result": {"exists": self.collection}}
        if path == "/collections/test":
            made, self.collection = not self.collection, True
            return {"result": True if made else COLLECTION}
        if path.endswith("/points"):
            self.held.update(json.loads(body)["batch"]["ids"])
        if path.endswith(("/points", "/index")):
            return {"result": {"status": "completed"}}
        if path.endswith("/_bulk"):
            return {"items": [self.store(json.loads(line)["index"]["_id"]) for line in body.splitlines()[::2]]}
        return {"result": True, "acknowledged": True, "found": False}

    def store(self, key):
        if self.refused_items:
            self.refused_items -= 1
            return {"index": {"status": 429}}
        self.held.add(key)
        return {"index": {"status": 201}}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.faults:
            reply = 200, JSON, json.dumps(self.server.answer(self.path.partition("?")[0], body)).encode()
        elif (reply := self.server.faults.pop()) is None:
            return
        self.send_response_only(reply[0])
        for name, value in (reply[1] | {"Content-Length": len(reply[2])}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply[2])

    do_GET = do_PUT = do_POST = respond


@pytest.fixture(scope="module")
def running_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server(running_server, monkeypatch):
    monkeypatch.setattr(follower, "_RETRY_SECONDS", 0.01)
    running_server.faults, running_server.held, running_server.collection = [], set(), False
    return running_server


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
        async with opened(Catalogue(host, *indexes)) as catalogue:
            reader = follower.Follower("recall", host.log, catalogue)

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
        server.faults = [(429, JSON | {"Retry-After": "7"}, LIMITED)]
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
