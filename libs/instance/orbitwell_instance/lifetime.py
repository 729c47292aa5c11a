"""Running something on an event loop until it ends or the process is told to stop."""

import asyncio
import ctypes
import platform
import signal
import sys
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from orbitwell_common.runtime.worker import background

T = TypeVar("T")

# Each service has two files open for each partition, and macOS starts a process with room for 256 in all.
_OPEN_FILES = 4096
# glibc gives each thread a heap of its own, and keeps what is freed there. Every partition has threads.
_M_ARENA_MAX, _HEAPS, _TRIM_SECONDS = -8, 2, 10


def run(work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(work)
    import resource

    import uvloop

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES), hard))
    return uvloop.run(work)


async def _keep_heaps_small() -> None:
    if platform.libc_ver()[0] == "glibc":
        (libc := ctypes.CDLL(None)).mallopt(_M_ARENA_MAX, _HEAPS)
        while True:
            await asyncio.sleep(_TRIM_SECONDS)
            await asyncio.to_thread(libc.malloc_trim, 0)


def run_until_signalled(running: AbstractAsyncContextManager[object]) -> None:
    async def main() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        # While starting, a signal ends the process at once. That is as safe as any other crash.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        async with background(_keep_heaps_small()), running:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            await stop.wait()

    run(main())
