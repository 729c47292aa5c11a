"""How long memory may keep a chat waiting, and what goes on after that."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import structlog

from orbitwell_common import telemetry
from orbitwell_common.abandoning import wait_or_abandon
from orbitwell_common.errors import OrbitwellError, Unavailable
from orbitwell_common.telemetry import metrics
from orbitwell_common.worker import spawn

T = TypeVar("T")

logger = structlog.get_logger()

# Of the deadline, for before the provider is called. The rest is kept so that an omission can still be recorded.
_PREPARING_SHARE = 0.85
_RETRY_SECONDS, _LONGEST_PAUSE = 900.0, 5.0
_MOST_WAITING = 2000
_FAREWELL_SECONDS = 2.0
_EXPECTED = (("recall", "timeout"), ("recall", "unavailable"), ("recall", "overloaded"), ("record", "abandoned"))


class Budget:
    """One request's deadline. Only the time spent waiting for memory counts against it."""

    def __init__(self, seconds: float, spent: float = 0.0) -> None:
        self._seconds = seconds
        self._spent = spent
        self.steps_ms: dict[str, float] = {}
        self.omitted: list[str] = []

    async def attempt(self, name: str, work: Coroutine[Any, Any, T]) -> T | None:
        """The result, or None if it fails or is late; `omitted` then says which."""
        left = self._seconds * _PREPARING_SHARE - self._spent
        if left <= 0:
            work.close()
            self.omit(name, "timeout")
            return None
        with telemetry.stage("gateway", name):
            started, task = time.monotonic(), asyncio.create_task(work)
            await wait_or_abandon(task, left)
        self._spent += (taken := time.monotonic() - started)
        self.steps_ms[name] = round(taken * 1000, 2)
        if not task.done():
            self.omit(name, "timeout")
        elif error := task.exception():
            self.omit(name, error.code if isinstance(error, OrbitwellError) else "internal")
            if not isinstance(error, Unavailable):
                telemetry.log_fault("memory failed during a chat", error, step=name)
        else:
            return task.result()
        return None

    def omit(self, step: str, cause: str) -> None:
        self.omitted.append(f"{step}: {cause}")
        metrics.OMISSIONS.add(step, cause)

    async def wait_for(self, task: asyncio.Task[None]) -> None:
        """For what is left of the deadline. The task goes on regardless."""
        await asyncio.wait([task], timeout=max(0.0, self._seconds - self._spent))


class Outbox:
    """Writes that nobody waits for. They are held in memory, and outlast an outage but not the process."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self.omissions: Counter[str] = Counter()
        metrics.WAITING_WRITES.set(0)
        for omission in _EXPECTED:
            metrics.OMISSIONS.expect(*omission)

    @property
    def waiting(self) -> int:
        return len(self._tasks)

    def send(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._sent)
        metrics.WAITING_WRITES.set(self.waiting)
        return task

    def _sent(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        metrics.WAITING_WRITES.set(self.waiting)

    async def insist(self, work: Callable[[], Awaitable[T]]) -> T:
        """Repeat something that is safe to repeat, for as long as a service is down."""
        give_up, pause = time.monotonic() + _RETRY_SECONDS, 0.1
        while True:
            try:
                return await work()
            except Unavailable:
                if time.monotonic() > give_up or self.waiting > _MOST_WAITING:
                    self.omissions["record: abandoned"] += 1
                    metrics.OMISSIONS.add("record", "abandoned")
                    raise
            await asyncio.sleep(pause := min(2 * pause, _LONGEST_PAUSE))

    async def aclose(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_FAREWELL_SECONDS)
        if self._tasks:
            logger.warning("stopping before some chat records were written", waiting=self.waiting)
        for task in self._tasks:
            task.cancel()
