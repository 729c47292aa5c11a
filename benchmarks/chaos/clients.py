"""Clients that write, read and give feedback through any gateway, and repeat a request until it is answered."""

import random
import threading
import time
from collections.abc import Sequence
from typing import Any

import httpx

from benchmarks.chaos.history import History, Written, mark
from benchmarks.instance import Space

_TOPICS = ("ferry", "garden", "piano", "dentist", "sourdough", "bicycle", "杭州", "猫")
_TRY_AGAIN = (429, 503)
_STEPS = 20_000
_PAUSE_SECONDS = 0.15
_SHUNNED_SECONDS = 30
PATIENCE_SECONDS = 240


class Client:
    def __init__(self, name: str, space: str, gateways: Sequence[httpx.Client], history: History, seed: int) -> None:
        self.steps = 0
        self._name = name
        self._space = space
        self._ways = {Space(http, space): 0.0 for http in gateways}
        self._history = history
        self._dice = random.Random(f"{seed} {name}")
        self._number = 0
        self._repeated = False

    def work(self, stopping: threading.Event) -> None:
        weighted = {self.remember: 4, self.remember_many: 1, self.converse: 2, self.read: 4, self.give_feedback: 2}
        weighted |= {self.edit: 1, self.forget: 1, self.erase: 1}
        while self.steps < _STEPS and not stopping.wait(_PAUSE_SECONDS):
            self._dice.choices(list(weighted), list(weighted.values()))[0]()
            self.steps += 1

    def ask(self, method: str, path: str, expected: int = 200, **fields: Any) -> Any:
        deadline, self._repeated = time.monotonic() + PATIENCE_SECONDS, False
        while time.monotonic() < deadline:
            response = self._attempt(method, path, fields)
            if response is not None and response.status_code == expected:
                return response.json()
            if response is not None and response.status_code not in _TRY_AGAIN:
                status = response.status_code
                self._history.surprises.append(f"{method} {path} in {self._space} answered {status}: {response.text}")
                if status < 500:
                    return None
            self._repeated = True
            time.sleep(0.2)
        raise RuntimeError(f"{method} {path} in {self._space} was not answered in {PATIENCE_SECONDS} s.")

    def _attempt(self, method: str, path: str, fields: dict[str, Any]) -> httpx.Response | None:
        """Like a load balancer, it leaves a gateway that gave no reply alone for a while."""
        now = time.monotonic()
        way = random.choice([way for way, until in self._ways.items() if until < now] or list(self._ways))
        try:
            response = way.attempt(method, path, **fields)
        except httpx.TransportError:
            self._ways[way] = time.monotonic() + _SHUNNED_SECONDS
            self._history.replies["no reply"] += 1
            return None
        self._history.replies[str(response.status_code)] += 1
        return response

    def _text(self) -> str:
        self._number += 1
        return f"{mark(self._space)} {self._name}x{self._number} is about the {self._dice.choice(_TOPICS)}."

    def remember(self) -> Written | None:
        """Returns the memory if it is safe to change: a request that was never answered may still land, at any time."""
        text = self._text()
        written = Written(self._space, self.ask("POST", "memories", text=text)["id"], text)
        self._history.written.append(written)
        settled = not self._repeated
        self._read_back(written)
        return written if settled else None

    def _read_back(self, written: Written) -> None:
        """A write is visible to the next read, whichever replicas answer."""
        kept = written.fate == "kept"
        shown = self.ask("GET", f"memories/{written.id}", 200 if kept else 404)
        if kept and shown and shown["text"] != written.text:
            self._history.surprises.append(f"{written} was read back as {shown['text']!r}")

    def remember_many(self) -> None:
        texts = [self._text() for _ in range(self._dice.randint(2, 8))]
        items = self.ask("POST", "memories/batch", memories=[{"text": text} for text in texts])["items"]
        self._history.written += [
            Written(self._space, item["id"], text) for item, text in zip(items, texts, strict=True)
        ]

    def converse(self) -> None:
        turns = [{"role": role, "text": self._text()} for role in ("user", "assistant")]
        items = self.ask("POST", "turns", conversation_id=f"{self._name}-{self._number}", turns=turns)["items"]
        for item, turn in zip(items, turns, strict=True):
            self._history.written.append(Written(self._space, item["id"], turn["text"], "turn"))

    def edit(self) -> None:
        if written := self.remember():
            written.text = self._text()
            self.ask("PATCH", f"memories/{written.id}", text=written.text)
            self._read_back(written)

    def forget(self, erase: bool = False) -> None:
        if written := self.remember():
            self.ask("DELETE", f"memories/{written.id}", erase=erase)
            written.fate = "erased" if erase else "forgotten"
            self._read_back(written)

    def erase(self) -> None:
        self.forget(erase=True)

    def read(self) -> None:
        topic = self._dice.choice(_TOPICS)
        self._recall(f"what about the {topic}?", passive=self._dice.random() < 0.5)
        self.ask("POST", "ambient", prompt=f"Tell me about the {topic}.", session_id=self._name)

    def give_feedback(self) -> None:
        if written := self.remember():
            query = written.text.removeprefix(mark(self._space)).strip()
            recall_id = self._recall(query, passive=False)
            self.ask("POST", "feedback", recall_id=recall_id, query=query, used=[written.id])
            self._history.feedback.append((self._space, query))

    def finds(self, written: Written) -> bool:
        """Through both indexes: by its one word of its own, which has no meaning to go by, and with a vector."""
        word = written.text.removeprefix(mark(self._space)).split()[0]
        hits = self.ask("POST", "recall", query=word, passive=True, explain=True, k=20)["hits"]
        parts: dict[str, float] = next((hit["explanation"] for hit in hits if hit["id"] == written.id), {})
        return bool(parts.get("words") and parts.get("meaning"))

    def _recall(self, query: str, passive: bool) -> str:
        found = self.ask("POST", "recall", query=query, passive=passive, k=10)
        self._history.seen.update((self._space, hit["text"]) for hit in found["hits"])
        return str(found["recall_id"])
