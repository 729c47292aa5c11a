"""Replay and reindex on an instance that is running."""

import asyncio
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from benchmarks.instance import Instance
from benchmarks.provider import provider
from orbitwell_common.messages.base import STORES
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from tests.integration.test_replay import live_a_little, snapshot
from tests.support import embedded_once, eventually, files_holding

pytestmark = pytest.mark.slow


@contextmanager
def in_use(space):
    """Recalls and writes go on, and none may fail or miss."""
    id, stop = space.remember("The zeppelin is moored at the pier."), threading.Event()

    def use():
        rounds = 0
        while not stop.wait(0.25):
            recalled = space.call("POST", "recall", query="where is the zeppelin?")
            assert (recalled["hits"][0]["id"], recalled["degraded"]) == (id, [])
            rounds += 1
            assert space.call("POST", "memories", text=f"Note {rounds}.")["indexed"]
        return rounds

    with ThreadPoolExecutor() as pool:
        using = pool.submit(use)
        try:
            yield
        finally:
            stop.set()
        assert using.result() + 1 == space.state()["memories"] > 2


def copies(instance):
    return set((instance.data / "projections").glob("*/*/"))


def test_a_running_instance_replays_beside_its_projections_and_switches(instance, space):
    live_a_little(space)
    before, earlier = snapshot(space), copies(instance)
    with in_use(instance.space(f"{space.name}-busy")):
        assert instance.run("replay", *(f"--only={name}" for name in STORES)).returncode == 0
    assert snapshot(space) == before
    assert (len(copies(instance)), copies(instance) & earlier) == (len(STORES), set())
    assert b"no projection 'gateway'" in instance.run("replay", "--only", "gateway").stderr


@pytest.fixture
def models(embedder):
    """`turned` is the first model with its dimensions in another order. It can be made to fail on stored texts."""
    state = {"failing": False}

    def answer(_path, _headers, body):
        if body["model"] not in ("straight", "turned"):
            return 404, {}
        turned = body["model"] == "turned"
        if turned and state["failing"] and any("Orlo" in text for text in body["input"]):
            return 500, {}
        rows = embedded_once(embedder, body["input"])
        return 200, {"data": [{"embedding": row[:: -1 if turned else 1]} for row in rows]}

    with provider(answer) as url:
        yield state, {"embedder": "straight", "embedder_url": url}


@pytest.mark.timeout(600)  # two calibrations, beside whatever the other workers run
def test_a_reindex_answers_throughout_survives_a_crash_and_keeps_what_was_learned(topology, tmp_path, models):
    state, settings = models

    def rebuilding():
        return instance.http.get("/api/v1/rebuild").json()

    def waiting_for():
        return [each["building"]["unembedded"] for each in rebuilding()["replicas"] if each["building"]][:1]

    with Instance(tmp_path / "data", topology, settings) as instance:
        space = instance.space("life")
        live_a_little(space)
        odd, secret = space.remember("The attic ladder creaks."), space.remember("A zqxhidden thing.")
        space.call("POST", "feedback", query="moon", used=[odd])
        assert b"answered 404" in instance.run("reindex", "--model", "mistyped").stderr
        assert rebuilding()["done"]

        state["failing"] = True
        assert instance.run("reindex", "--model", "turned", "--no-wait").returncode == 0
        eventually(lambda: waiting_for() == [1])
        space.call("DELETE", f"memories/{secret}", erase=True)
        assert files_holding(instance.data, "zqxhidden") == []
        digest = space.state()
        instance.process.kill()
        instance.process.wait()
        instance.start()
        assert (rebuilding()["embedder"], rebuilding()["next_embedder"]) == ("straight", "turned")

        with in_use(instance.space("busy")):
            state["failing"] = False
            eventually(lambda: rebuilding()["done"], 400)

        for restarted in (False, True):
            if restarted:
                instance.stop()
                instance.start()
            assert (rebuilding()["embedder"], space.state(), len(copies(instance))) == ("turned", digest, len(STORES))
            assert space.recall("my kitten", explain=True)[0]["title"] == "Cat"
            first = space.recall("moon", explain=True)[0]
            assert (first["id"], first["explanation"]["pull"] > 0) == (odd, True)
            assert "こむぎ" in space.ambient("what is my cat called?")["block"]


def test_naming_the_present_model_calls_a_reindex_off(tmp_path, models):
    state, settings = models
    state["failing"] = True
    with Instance(tmp_path / "data", "serve", settings) as instance:
        id, earlier = instance.space("s").remember("I work at Orlo Labs."), copies(instance)
        instance.run("reindex", "--model", "turned", "--no-wait")
        eventually(lambda: "answered 500" in instance.http.get("/api/v1/rebuild").text)
        assert instance.run("reindex", "--model", "straight").returncode == 0
        assert (copies(instance), instance.space("s").found("my job")) == (earlier, [id])


def test_two_replicas_on_one_opensearch_both_replay_and_both_erase(tmp_path, nats_url, opensearch_url):
    def indexes():
        return {
            each["index"] for each in httpx.get(f"{opensearch_url}/_cat/indices?format=json", trust_env=False).json()
        }

    async def log_identity():
        async with wiring.nats_host(Settings(data=tmp_path, **settings), nats_url, "test") as host:
            return host.log.identity

    def recalls():
        return [each for each in instance.http.get("/api/v1/rebuild").json()["replicas"] if each["service"] == "recall"]

    settings = {"nats_url": nats_url, "nats_prefix": f"t{secrets.token_hex(6)}", "opensearch_url": opensearch_url}
    with Instance(tmp_path / "data", "up", settings) as instance:
        command = [*instance.command, "service", "recall", "--data", str(tmp_path / "second")]
        with subprocess.Popen(command, env=instance.environment) as second:
            try:
                eventually(lambda: [bool(each["copy"]) for each in recalls()] == [True, True])
                live_a_little(space := instance.space("life"))
                secret = space.remember("A zqxshared thing.")
                before, identity = snapshot(space), asyncio.run(log_identity())
                [earlier] = [name for name in indexes() if identity in name]
                elsewhere = Instance(tmp_path / "elsewhere", settings=settings | {"lease_seconds": 0.1})
                assert b"name each with --only" in elsewhere.run("replay").stderr
                assert b"recall: 2 of 2 ready" in instance.run("status").stdout

                with in_use(instance.space("busy")):
                    assert instance.run("replay", "--only", "recall").returncode == 0

                [later] = [name for name in indexes() if identity in name]
                assert later != earlier
                assert [snapshot(space) for _ in range(3)] == [before] * 3
                assert files_holding(tmp_path / "second", "zqxshared")
                space.call("DELETE", f"memories/{secret}", erase=True)
                assert files_holding(tmp_path, "zqxshared") == []
            finally:
                second.terminate()
