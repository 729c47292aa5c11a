"""What the chat gateway adds to the time to first token, and whether it relays many streams at once intact."""

import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Route

from benchmarks.corpora import Dialogue
from benchmarks.instance import Instance
from benchmarks.retrieval import Figures
from orbitwell_common.text.sentences import sentences

MEMORIES, ROUNDS, TRIALS, STREAMS, TOKENS = 30_000, 50, 200, 100, 200
ROUTE = "/v1/chat/completions"

Messages = list[dict[str, str]]


def measure(data: Path, topology: str, dialogues: Sequence[Dialogue]) -> Figures:
    chance = random.Random(1)
    said = [turn for file in dialogues for turns in file.sessions.values() for turn in turns]
    questions = list(dict.fromkeys(question.text for file in dialogues for question in file.questions))
    chance.shuffle(questions)
    with (
        _provider() as url,
        Instance(data, topology, {"upstream_url": f"{url}/v1"}) as instance,
        httpx.Client(base_url=url, trust_env=False) as direct,
    ):
        space = instance.space("default")
        parts = [(turn["speaker"], sentence) for turn in said for sentence in sentences(turn["text"])]
        memories = ["{}: {} ".format(*chance.choice(parts)) + chance.choice(parts)[1] for _ in range(MEMORIES)]
        space.remember_all([{"text": text, "ref": str(number)} for number, text in enumerate(memories)])
        history: Messages = []
        # Prompts that are sure to get a block, so that every later request has many to put back.
        for memory in chance.sample(memories, ROUNDS):
            history.append({"role": "user", "content": f"Do you remember this? {memory}"})
            _first_token(instance.http, history, reply := chance.choice(said)["text"])
            history.append({"role": "assistant", "content": reply})
        replayed = instance.http.get("/api/debug/injections").json()["items"][0]["payload"]["reapplied_ids"]

        times: dict[str, list[float]] = {"direct": [], "ambient": [], "gateway": []}
        asked = questions[:TRIALS]
        # Both ways get every question, far apart: recall keeps the vectors of its latest queries.
        for question, other in zip(asked, asked[TRIALS // 2 :] + asked[: TRIALS // 2], strict=True):
            messages = [*history, {"role": "user", "content": question}]
            trials: list[tuple[str, Callable[[], float]]] = [
                ("direct", partial(_first_token, direct, messages, "Noted.")),
                ("ambient", partial(_timed, partial(space.ambient, other))),
                ("gateway", partial(_first_token, instance.http, messages, "Noted.")),
            ]
            for name, trial in chance.sample(trials, len(trials)):
                times[name].append(1000 * trial())
        rounds = instance.http.get("/api/debug/injections", params={"limit": 100}).json()["items"]
        injected = statistics.mean(bool(each["payload"]["injected_bucket_ids"]) for each in rounds)
        omissions = sum(instance.http.get("/health").json()["omissions"].values())
        intact = asyncio.run(_streams(instance, questions[-STREAMS:]))
        crowded = sum(instance.http.get("/health").json()["omissions"].values()) - omissions
    direct_ms, ambient_ms, gateway_ms = map(statistics.median, times.values())
    return {
        "chat: ms to first token, straight from the provider": direct_ms,
        "chat: ms to first token, through the gateway": gateway_ms,
        "chat: ms for one ambient recall": ambient_ms,
        "chat: time added to first token, in ambient recalls": (gateway_ms - direct_ms) / ambient_ms,
        "chat: earlier cards put back in each request": len(replayed),
        "chat: share of the last 100 requests that got a new block": injected,
        "chat: omissions in those requests": omissions,
        f"chat: streams intact, of {STREAMS} at once": intact,
        "chat: omissions in those streams": crowded,
    }


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _body(messages: Messages, tokens: Sequence[str], together: int = 1) -> dict[str, Any]:
    """The gateway passes fields that it does not know, so the script travels in the request."""
    return {"model": "m", "stream": True, "messages": messages, "tokens": tokens, "together": together}


def _token(line: str) -> str:
    return str(json.loads(line[5:])["choices"][0]["delta"].get("content", "")) if line.startswith("data: {") else ""


def _first_token(http: httpx.Client, messages: Messages, reply: str) -> float:
    started = time.perf_counter()
    with http.stream("POST", ROUTE, json=_body(messages, [reply])) as response:
        arrivals = [time.perf_counter() for line in response.raise_for_status().iter_lines() if _token(line)]
    return arrivals[0] - started


async def _streams(instance: Instance, prompts: Sequence[str]) -> int:
    limits = httpx.Limits(max_connections=None)
    async with httpx.AsyncClient(
        base_url=instance.http.base_url, headers=instance.http.headers, limits=limits, timeout=120, trust_env=False
    ) as http:

        async def intact(number: int, prompt: str) -> bool:
            tokens = [f"{number}の{place}🐈 " for place in range(TOKENS)]
            response = await http.post(ROUTE, json=_body([{"role": "user", "content": prompt}], tokens, len(prompts)))
            lines = response.text.strip().split("\n\n")
            return lines[-1] == "data: [DONE]" and list(filter(None, map(_token, lines))) == tokens

        return sum(await asyncio.gather(*(intact(*each) for each in enumerate(prompts))))


@contextmanager
def _provider() -> Iterator[str]:
    """In a process of its own, on loopback. It answers at once, so that nothing hides the gateway's share."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,), daemon=True)
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


def _serve(listener: socket.socket) -> None:
    barriers: dict[int, asyncio.Barrier] = {}

    def chunk(delta: dict[str, str], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return f"data: {json.dumps({'id': 'c', 'choices': [choice]}, ensure_ascii=False)}\n\n"

    async def events(tokens: list[str], together: int) -> AsyncIterator[str]:
        """No stream gets past its first token until all that are `together` are open."""
        yield chunk({"content": tokens[0]})
        await barriers.setdefault(together, asyncio.Barrier(together)).wait()
        for token in tokens[1:]:
            await asyncio.sleep(0.01)
            yield chunk({"content": token})
        yield chunk({}, "stop") + "data: [DONE]\n\n"

    async def answer(request: Request) -> StreamingResponse:
        body = await request.json()
        return StreamingResponse(events(body["tokens"], body["together"]), media_type="text/event-stream")

    app = Starlette(routes=[Route(ROUTE, answer, methods=["POST"])])
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).run([listener])
