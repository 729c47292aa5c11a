"""How long memory may keep a chat waiting."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError, Unavailable
from orbitwell_common.runtime.deadlines import wait_or_abandon
from orbitwell_common.telemetry import metrics

T = TypeVar("T")

# Of the deadline, for before the provider is called. The rest is kept so that an omission can still be recorded.
_PREPARING_SHARE = 0.85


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
        metrics.OMISSIONS.labels(step, cause).inc()

    @property
    def left(self) -> float:
        return max(0.0, self._seconds - self._spent)
