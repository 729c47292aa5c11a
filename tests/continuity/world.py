"""A whole instance in this process, with a clock that the test moves and a scripted provider."""

import json
import re
import shutil
import threading
import time
from collections import Counter, deque
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from datetime import datetime

import httpx
from anyio.from_thread import start_blocking_portal

from benchmarks.instance import Space
from benchmarks.provider import provider
from orbitwell_common.messages.base import STORES
from orbitwell_common.settings import Settings
from orbitwell_gateway import service as gateway
from orbitwell_gateway.http.listening import listen
from orbitwell_instance import wiring
from orbitwell_instance.nats_server import free_port
from orbitwell_instance.rebuilds import generations
from tests.support import eventually

LLM_SECONDS = 4.0


class Script:
    """The chat's model, and a background model that answers each task plausibly unless it is given `mishaps`."""

    def __init__(self):
        self.chats, self.tasks, self.mishaps = [], Counter(), deque()
        self.lock = threading.Lock()
        self.given = []
        self.say = lambda messages: "I see."

    def __call__(self, _path, _headers, body):
        if body["model"] == "chat":
            self.chats.append(body["messages"])
            return 200, self.reply(self.say(body["messages"]))
        schema, data = body["messages"][0]["content"].splitlines()[-1], json.loads(body["messages"][1]["content"])
        task = next(iter(json.loads(schema)["properties"])) + ("+cues" if '"cues"' in schema else "")
        with self.lock:
            self.tasks[task] += 1
            self.given.append(data)
            # Facts are worded a minute after they are said, which would use up what was meant for a nightly job.
            mishap = self.mishaps.popleft() if self.mishaps and task not in ("wording", "earlier_is") else None
        if mishap == "hang":
            time.sleep(LLM_SECONDS + 0.5)
        if mishap:
            return (500, {"error": data}) if mishap == "error" else (200, self.reply("Sure! Here are my thoughts {"))
        return 200, self.reply(f"```json\n{json.dumps(self.answer(task, data))}\n```")

    def reply(self, text):
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return {
            "id": "r",
            "object": "chat.completion",
            "choices": [choice],
            "usage": {"prompt_tokens": 90, "completion_tokens": 10},
        }

    def answer(self, task, data):
        if task == "summary":
            own = [turn for turn in data["turns"] if turn["from"] == "user"]
            facts = [turn for turn in own if re.search("work at|allergic|sister", turn["text"])]
            # Like a real small model, it miscounts the later turns.
            memories = [
                {"turns": [turn["n"] + turn["n"] // 5], "text": turn["text"], "confidence": 0.9} for turn in facts
            ]
            memories.append({"turns": [1], "text": "The user owns a yacht in Monaco.", "confidence": 1})
            return {"summary": f"They talked: {own[0]['text']}", "memories": memories}
        if task == "pairs":
            kinds = ["supersedes" if "left" in each["new"] and "work at" in each["old"] else "none" for each in data]
            return {"pairs": [{"pair": n, "relation": kind} for n, kind in enumerate(kinds, 1)]}
        if task == "lines":
            return {
                "lines": [
                    {"evidence": [each["n"]], "text": f"In short: {each['text'][:200]}"}
                    for each in data["evidence"][:5]
                ]
            }
        if task == "valence":
            return dict.fromkeys(data["feelings"], 1.0) | {
                "mood_label": "sunny",
                "residue": "warmth",
                "inner_thought": "Oh.",
            }
        if task == "title":
            parts = data["text"].split(". ")
            return {
                "title": "Titled",
                "tags": ["scripted"],
                "domain": "life",
                "valence": 0.9,
                "arousal": 0.4,
                "parts": parts,
            }
        if task == "wording":
            return {"wording": re.sub(r"^I am\b", "The user is", data["fact"]), "requests": []}
        if task == "earlier_is":
            return {"earlier_is": "still true"}
        if task == "text+cues":
            return {"text": "I drift through a zeppelin full of plum trees.", "cues": ["plum", "zeppelin"]}
        return {"text": "I felt an easy, velvet sort of closeness."}


class World:
    def __init__(self, open_host, embedder, now, script, url, portal):
        self.now, self.script, self.url = datetime.fromisoformat(now), script, url
        self._open_host, self._embedder, self._portal = open_host, embedder, portal
        self.port = free_port()
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}",
            headers={"Authorization": "Bearer owner"},
            timeout=60,
            trust_env=False,
        )
        self.space = Space(self.http, "default")

    @asynccontextmanager
    async def _running(self, settings, replicas):
        async with AsyncExitStack() as stack:
            for name, services in {"": STORES, **replicas}.items():
                opening = self._open_host(*filter(None, [name]), port=self.port, upstream_url=self.url, **settings)
                host = replace(await stack.enter_async_context(opening), clock=lambda: self.now)
                await generations.begin(host)
                for service in services:
                    await stack.enter_async_context(wiring.store_running(service, host, self._embedder))
                if not name:
                    self.data = host.settings.data
                    listener = stack.enter_context(listen(host.settings))
                    await stack.enter_async_context(gateway.running(host, listener, "owner"))
            yield

    @contextmanager
    def running(self, *, model=False, replicas={}, **settings):  # noqa: B006
        settings |= {"llm_url": self.url, "llm_model": "background", "llm_seconds": LLM_SECONDS} if model else {}
        # What a chat is told must not depend on how busy the machine is. `tests/chat` tests the deadline itself.
        settings.setdefault("gateway", {"deadline_seconds": 30})
        with self._portal.wrap_async_context_manager(self._running(settings, replicas)):
            eventually(lambda: self.http.get("/readyz").is_success)
            yield self.space

    def lose_projections(self):
        shutil.rmtree(self.data / "projections")

    def at(self, time):
        """Let it be that time, and wait for whatever is then due."""
        self.now = datetime.fromisoformat(time)
        self.space.state()

    def chat(self, *prompts, **headers):
        """A new window. Gives each prompt as the provider received it."""
        messages, seen = [], []
        for prompt in prompts:
            messages.append({"role": "user", "content": prompt})
            reply = self.http.post(
                "/v1/chat/completions", json={"model": "chat", "messages": messages}, headers=headers
            )
            messages.append(reply.raise_for_status().json()["choices"][0]["message"])
            seen.append(self.script.chats[-1][-1]["content"])
            eventually(lambda: self.http.get("/health").json()["waiting_writes"] == 0)
        self.space.state()  # the reactions belong to this time, and not to the next that the test sets
        return seen

    def items(self, path, **fields):
        return self.space.call("GET", path, **fields)["items"]

    def texts(self, path, **fields):
        return [item["text"] for item in self.items(path, **fields)]


def embedded(data):
    return lambda **overrides: wiring.embedded_host(Settings(data=data, **overrides))


@contextmanager
def world(open_host, embedder, now):
    with ExitStack() as stack:
        url = stack.enter_context(provider(script := Script()))
        yield World(open_host, embedder, now, script, url, stack.enter_context(start_blocking_portal()))


def handoff(life, **fields):
    return life.space.call("GET", "handoff", **fields)["text"]


def refusal(life, method, path, **fields):
    response = life.space.attempt(method, path, **fields)
    return response.status_code, response.json()["error"]["message"]
