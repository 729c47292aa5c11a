"""Timing requests through HTTP, turn and turn about with the floor."""

import http.client
import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.instance import Instance
from orbitwell_common.models.encoder import Encoder
from orbitwell_common.models.port import Vectors

SPACE = "speed"

Step = Callable[[str], object]
Trials = Mapping[str, tuple[Step, Sequence[str]]]

# Long enough for the processor's caches to be warm, and short enough for a busy moment to fall on all alike.
_TURN = 25


class Caller:
    """One kept connection, with as little of a client as there can be."""

    def __init__(self, instance: Instance) -> None:
        self._http = http.client.HTTPConnection("127.0.0.1", instance.port, timeout=300)
        self._headers = {"Authorization": instance.http.headers["Authorization"]}

    def post(self, path: str, **fields: object) -> Any:
        self._http.request("POST", f"/api/v1/spaces/{SPACE}/{path}", json.dumps(fields).encode(), self._headers)
        with closing(self._http.getresponse()) as response:
            if response.status != 200:
                raise RuntimeError(f"{path} answered {response.status}: {response.read().decode()}")
            return json.load(response)

    def recall(self, query: str) -> None:
        if len((found := self.post("recall", query=query))["hits"]) < 5 or found["degraded"]:
            raise RuntimeError(f"A recall was quick by doing less: {found['degraded']}")

    def ambient(self, prompt: str) -> None:
        self.post("ambient", prompt=prompt)

    def remember(self, text: str) -> None:
        if (written := self.post("memories", text=text))["duplicate"] or not written["indexed"]:
            raise RuntimeError("A write was quick by doing less.")


@dataclass(frozen=True)
class Floor:
    """Embed the query, and take the top 50 of a product with every stored vector.

    The halves are also timed apart, since in a row each finds the other's threads still spinning and its caches cold.
    """

    encoder: Encoder
    vectors: Vectors

    def embed(self, query: str) -> Vectors:
        return np.asarray(self.encoder.encode([query])[0])

    def scan(self, _query: str) -> object:
        return self._top(self.vectors[0])

    def in_a_row(self, query: str) -> object:
        return self._top(self.embed(query))

    def _top(self, vector: Vectors) -> object:
        return np.argpartition(self.vectors @ vector, -50)[-50:]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def each(step: Step, inputs: Iterable[str]) -> list[float]:
    """In milliseconds."""
    return [1000 * seconds(lambda text=text: step(text)) for text in inputs]  # type: ignore[misc]


def in_turns(trials: Trials) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in trials}
    for start in range(0, max(len(inputs) for _, inputs in trials.values()), _TURN):
        for name, (step, inputs) in trials.items():
            times[name] += each(step, inputs[start : start + _TURN])
            time.sleep(0.2)  # NumPy's threads spin for a while after a product
    return times


def bytes_in(folder: Path) -> int:
    """On the disk, where a sparse file takes less than its length."""
    return sum(512 * file.stat().st_blocks for file in folder.rglob("*") if file.is_file())


def resident_mib(pid: int) -> float:
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS")) / 1024
