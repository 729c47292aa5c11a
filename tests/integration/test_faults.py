import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from benchmarks.instance import Instance
from benchmarks.provider import provider
from tests.support import child_processes, eventually, files_holding

pytestmark = pytest.mark.slow


class Writers:
    """Clients that write without a pause until told to ease off, and repeat a write until it is acknowledged."""

    def __init__(self, instance):
        self.spaces = [instance.space(name) for name in ("one", "two")]
        self.acknowledged = {}
        self.stopping = threading.Event()
        self.pause = 0

    def write(self, client):
        space = self.spaces[client % 2]
        for number in itertools.takewhile(lambda _: not self.stopping.wait(self.pause), range(5000)):
            texts = [f"Client {client} wrote note {number}{part}." for part in "abc"[: 1 + number % 3]]
            items = eventually(lambda: self.attempt(space, texts))  # noqa: B023
            self.acknowledged |= {(space.name, text): item["id"] for text, item in zip(texts, items, strict=True)}

    def attempt(self, space, texts):
        with suppress(httpx.TransportError):
            response = space.attempt("POST", "memories/batch", memories=[{"text": text} for text in texts])
            assert response.status_code in (200, 503), response.text
            return response.json().get("items")
        return None

    def progress(self):
        count, self.pause = len(self.acknowledged), 0
        eventually(lambda: len(self.acknowledged) > count + 30)

    def stored(self):
        return [
            ((space.name, memory["text"]), memory["id"])
            for space in self.spaces
            for offset in range(0, space.state()["memories"], 500)
            for memory in space.call("GET", "memories", limit=500, offset=offset)["items"]
        ]


def test_killing_any_process_during_writes_loses_nothing_and_doubles_nothing(own_instance):
    writers = Writers(own_instance)
    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(writers.write, client) for client in range(4)]
        try:
            for victim in child_processes(own_instance):
                writers.progress()
                os.kill(child_processes(own_instance)[victim], signal.SIGKILL)
                time.sleep(0.1)
                writers.pause = 0.5  # or they take the processor from what is starting
                own_instance.wait_until_ready()
            for _ in range(1 if own_instance.mode == "up" else 3):
                writers.progress()
                own_instance.process.kill()
                own_instance.process.wait()
                time.sleep(0.2)
                writers.pause = 0.5
                own_instance.start()
            writers.progress()
        finally:
            writers.stopping.set()
        for client in clients:
            client.result()
    assert sorted(writers.stored()) == sorted(writers.acknowledged.items())
    for (name, text), id in list(writers.acknowledged.items())[::5]:
        [hit] = [hit for hit in own_instance.space(name).recall(text, k=100, explain=True) if hit["id"] == id]
        assert hit["explanation"]["meaning"] > 0
    states = [space.state() for space in writers.spaces]
    own_instance.stop()
    assert own_instance.run("replay").returncode == 0
    own_instance.start()
    assert [space.state() for space in writers.spaces] == states


def test_while_recall_is_down_writes_are_logged_and_an_erasure_is_not_pretended(tmp_path):
    with Instance(tmp_path / "data", "up") as instance:
        space, processes = instance.space("s"), child_processes(instance)
        assert {"nats-server", "gateway", "ingest", "recall"} <= processes.keys()
        secret = space.remember("A zqxsecret.")
        os.kill(instance.process.pid, signal.SIGSTOP)
        try:
            os.kill(processes["recall"], signal.SIGKILL)
            written = space.call("POST", "memories", text="Written in the dark.")
            assert not written["indexed"]
            assert instance.http.get("/readyz").status_code == 503
            assert "recall service" in space.attempt("POST", "recall", query="dark").json()["error"]["message"]
            assert space.attempt("DELETE", f"memories/{secret}", erase=True).status_code == 503
        finally:
            os.kill(instance.process.pid, signal.SIGCONT)
        instance.wait_until_ready()
        assert space.found("dark")[0] == written["id"]
        space.call("DELETE", f"memories/{secret}", erase=True)
        assert files_holding(instance.data, "zqxsecret") == []

        processes = child_processes(instance)
        assert instance.stop() == 0
        for pid in processes.values():
            with pytest.raises(ProcessLookupError):
                os.kill(pid, 0)


def test_a_write_while_the_embedder_fails_is_found_by_its_words_and_enriched_later(topology, tmp_path):
    healthy = threading.Event()

    def answer(_path, _headers, body):
        rows = [{"embedding": [float("boat" in text or "ferry" in text), 0.1]} for text in body["input"]]
        return (200, {"data": rows}) if healthy.is_set() else (500, {"error": body})

    with (
        provider(answer) as url,
        Instance(tmp_path / "data", topology, {"embedder": "m", "embedder_url": url}) as instance,
    ):
        space = instance.space("s")
        written = space.call("POST", "memories", text="The ferry leaves at noon.")
        assert not written["indexed"]
        found = space.call("POST", "recall", query="ferry")
        assert ([hit["id"] for hit in found["hits"]], found["degraded"]) == ([written["id"]], ["meaning"])
        assert space.found("boat") == []
        healthy.set()
        assert eventually(lambda: space.found("boat")) == [written["id"]]
        assert "ferry" not in instance.output.read_text()
