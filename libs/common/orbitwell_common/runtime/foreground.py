"""Letting a person's request go before the bulk work in the same process, such as another space's import."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

SLICE_SECONDS = 0.002
"""How long bulk work may keep the event loop."""

# Bulk work takes its next step after this, however busy the process is.
_LONGEST_WAIT_SECONDS = 0.1
_LOOK_SECONDS = 0.003

_awaited = Counter[int]()


@contextmanager
def serving(partition: int) -> Iterator[None]:
    _awaited[partition] += 1
    try:
        yield
    finally:
        _awaited[partition] -= 1


async def give_way(partition: int | None = None) -> None:
    """Work on a partition goes on if a request is for that very one, since the request may be waiting for it."""
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    await asyncio.sleep(0)
    while _awaited.total() and (partition is None or not _awaited[partition]) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_LOOK_SECONDS)
