"""Running something on an event loop until it ends or the process is told to stop."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

T = TypeVar("T")

# Each service has two files open for each partition, and macOS starts a process with room for 256 in all.
_OPEN_FILES = 4096


def run(work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(work)
    import resource

    import uvloop

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES), hard))
    return uvloop.run(work)


def run_until_signalled(running: AbstractAsyncContextManager[object]) -> None:
    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        # While starting, a signal ends the process at once. That is as safe as any other crash.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        async with running:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            await stop.wait()

    run(main())
