"""An import of long chats: how soon it is findable, and what it costs a chat in another space."""

import json
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import cycle
from pathlib import Path

from benchmarks.instance import Instance
from benchmarks.provider import provider
from benchmarks.retrieval import Figures
from benchmarks.speed import owning
from benchmarks.speed.texts import Texts
from benchmarks.speed.timing import seconds

_CHARACTERS_TO_A_TOKEN = 4
_IMPORTED, _BESIDE_A_CHAT = "imported", 4_000_000
_ROUNDS, _PAUSE_SECONDS = 60, 0.2
_REPLY = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Noted."}, "finish_reason": "stop"}]}


def write_chats(source: Path, file: Path, tokens: int) -> Path:
    """The source's chats again and again, each turn with a number of its own, so that no cache knows it."""
    chats = [
        chat["turns"] for line in source.read_text("utf-8").splitlines() for chat in json.loads(line)["conversations"]
    ]
    turns = ((place, turn) for place, chat in enumerate(cycle(chats)) for turn in chat)
    left, start = tokens * _CHARACTERS_TO_A_TOKEN, datetime(2020, 1, 1, tzinfo=UTC)
    with file.open("w") as out:
        for number, (chat, turn) in enumerate(turns):
            text, at = f"({number}) {turn['text']}", (start + timedelta(hours=number)).isoformat()
            print(json.dumps({"conversation_id": f"c{chat}", "role": turn["role"], "text": text, "at": at}), file=out)
            if (left := left - len(text)) <= 0:
                break
    return file


def findable(scratch: Path, topology: str, chats: Path, tokens: int) -> Figures:
    file = write_chats(chats, scratch / "chats.jsonl", tokens)
    with Instance(scratch / "data", topology) as instance:
        space, started = instance.space(_IMPORTED), time.perf_counter()
        by_words = owning.run(instance, "import", str(file), "--space", _IMPORTED, "--no-wait")
        while space.call("GET", "indexing")["unembedded"]:
            time.sleep(1)
        by_meaning = time.perf_counter() - started
    return {
        f"{tokens:,} tokens of chats, findable by words, seconds": by_words,
        "  by meaning, seconds": by_meaning,
        "  the first against the second": by_words / by_meaning,
    }


def chat_beside(scratch: Path, topology: str, chats: Path, texts: Texts) -> Figures:
    """A whole reply from a provider that answers at once, while the import is logged and then while it is embedded."""
    file, prompts = write_chats(chats, scratch / "chats.jsonl", _BESIDE_A_CHAT), cycle(texts.queries)
    with (
        provider(lambda *_: (200, _REPLY)) as url,
        Instance(scratch / "data", topology, {"upstream_url": url}) as instance,
    ):
        instance.space("default").remember_all([{"text": text} for text in texts.memories(1000)])
        instance.space("default").state()

        def chat() -> None:
            body = {"model": "any", "messages": [{"role": "user", "content": next(prompts)}]}
            instance.http.post("/v1/chat/completions", json=body).raise_for_status()

        def median_while(goes_on: Callable[[int], bool]) -> float:
            times: list[float] = []
            while goes_on(len(times)):
                times.append(seconds(chat))
                time.sleep(_PAUSE_SECONDS)
            return statistics.median(times)

        idle = median_while(lambda rounds: rounds < _ROUNDS)
        with owning.command(instance, "import", str(file), "--space", _IMPORTED, "--no-wait") as importing:
            while not instance.space(_IMPORTED).call("GET", "indexing")["unembedded"]:
                time.sleep(0.1)
            logging = median_while(lambda _: importing.poll() is None)
        embedding = median_while(lambda rounds: rounds < _ROUNDS)
        if importing.returncode or not instance.space(_IMPORTED).call("GET", "indexing")["unembedded"]:
            raise RuntimeError("The import failed, or was over before the chats were.")
        omitted = sum(instance.http.get("/health").json()["omissions"].values())
    return {
        "a chat on an idle instance, median ms": 1000 * idle,
        "  while another space's import is logged, against that": logging / idle,
        "  while it is embedded": embedding / idle,
        "  steps of memory that any of them went without": omitted,
    }
