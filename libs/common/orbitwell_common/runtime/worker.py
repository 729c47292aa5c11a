"""Small tools for work beside the event loop: a thread, background tasks and a wake-up signal."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar, TypeVarTuple

from orbitwell_common import telemetry

T = TypeVar("T")
Ts = TypeVarTuple("Ts")


class Worker:
    """A thread of its own for something that blocks and must not be used from two threads at once."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix=name)
        self._unfinished: set[Future[Any]] = set()

    @property
    def idle(self) -> bool:
        """The loop's thread may then touch what is the worker's, until its next `await`."""
        return not self._unfinished

    async def run(self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        future = self._executor.submit(work, *arguments)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return await asyncio.wrap_future(future)

    async def close(self, last_work: Callable[[], object]) -> None:
        await self.run(last_work)
        self._executor.shutdown(wait=False)


class Signal:
    """Wakes everyone who waits, each time that it fires."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def fire(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def next(self) -> asyncio.Event:
        """Take this before looking at the state, and wait on it after, so that no change slips between the two."""
        return self._event


_detached: set[asyncio.Task[None]] = set()


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task that nobody has to wait for. If it fails, that is logged."""
    task = asyncio.create_task(work)
    _detached.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[None]) -> None:
    _detached.discard(task)
    if not task.cancelled() and (error := task.exception()):
        telemetry.log_fault("background work failed", error)


@asynccontextmanager
async def background(*work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run tasks for as long as the block does."""
    tasks = {spawn(coroutine) for coroutine in work}
    try:
        yield
    finally:
        await cancel(tasks)


async def cancel(tasks: Iterable[asyncio.Task[None]]) -> None:
    """Again and again, since the NATS client swallows a cancellation that lands inside a flush."""
    left = set(tasks)
    while left:
        for task in left:
            task.cancel()
        _, left = await asyncio.wait(left, timeout=0.2)
