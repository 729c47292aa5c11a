"""Timing one request while someone else uses another space. Processor time is read from /proc, so it needs Linux."""

import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event

import httpx

from benchmarks.instance import Instance

_PAUSE_SECONDS = 0.03
_IDLE_ROUNDS = 30


@dataclass(frozen=True)
class Timing:
    status: int
    """0 if no answer came."""
    seconds: float
    loop_seconds: float
    """Processor time of the event loops, the bystander's share included. A busy machine changes it least."""
    slowest: float
    """The bystander's slowest answer, as a ratio to the median of its kind on an idle instance."""
    refused: int
    """How many of the bystander's requests failed."""


class Bystander:
    """It takes turns to prompt and to store."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._space = instance.space("bystander")
        self._numbers = count()
        self._space.remember("The spare key is under the blue pot.")
        rounds = [[seconds for seconds, _ in self._round()] for _ in range(_IDLE_ROUNDS)]
        self.idle = [statistics.median(kind) for kind in zip(*rounds, strict=True)]
        """Seconds for a prompt and for a write."""

    def watch(self, request: Callable[[], httpx.Response]) -> Timing:
        done = Event()

        def keep_asking() -> list[tuple[float, bool]]:
            answers = []
            while True:
                answers += [(seconds / idle, ok) for (seconds, ok), idle in zip(self._round(), self.idle, strict=True)]
                if done.wait(_PAUSE_SECONDS):
                    return answers

        with ThreadPoolExecutor(1) as pool:
            before, asking = self._loop_seconds(), pool.submit(keep_asking)
            try:
                seconds, status = _timed(request)
            finally:
                done.set()
            answers = asking.result()
        slowest, refused = max(ratio for ratio, _ in answers), sum(not ok for _, ok in answers)
        return Timing(status, seconds, self._loop_seconds() - before, slowest, refused)

    def _round(self) -> list[tuple[float, bool]]:
        number = next(self._numbers)
        answers = (
            _timed(lambda: self._space.attempt("POST", "ambient", prompt=f"Where is spare key {number}?")),
            _timed(lambda: self._space.attempt("POST", "turns", conversation_id=f"c{number}", turns=[_turn(number)])),
        )
        return [(seconds, status == 200) for seconds, status in answers]

    def _loop_seconds(self) -> float:
        assert self._instance.process
        top = str(self._instance.process.pid)
        pids = [top, *Path("/proc", top, "task", top, "children").read_text().split()]
        rows = (Path("/proc", pid, "task", pid, "stat").read_text().rpartition(")")[2].split() for pid in pids)
        return sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")


def _turn(number: int) -> dict[str, str]:
    return {"role": "user", "text": f"Parcel {number} came today."}


def _timed(request: Callable[[], httpx.Response]) -> tuple[float, int]:
    start = time.perf_counter()
    try:
        status = request().status_code
    except httpx.TransportError:
        status = 0
    return time.perf_counter() - start, status
