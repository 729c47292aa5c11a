"""Letting a person's request go before the bulk work in the same process, such as another space's import."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from orbitwell_common.domain.ids import PARTITIONS

T = TypeVar("T")

SLICE_SECONDS = 0.002
"""How long bulk work may keep the event loop."""

# Bulk work takes its next step after this, however busy the process is.
_LONGEST_WAIT_SECONDS = 0.1
_LOOK_SECONDS = 0.003

_awaited = [0] * PARTITIONS

unhurried: ContextVar[int | None] = ContextVar("unhurried", default=None)
"""In a reactor's step that nobody has asked for, its partition."""


@contextmanager
def serving(partition: int) -> Iterator[None]:
    _awaited[partition] += 1
    try:
        yield
    finally:
        _awaited[partition] -= 1


def _is_in_the_way(partition: int | None, since: float) -> bool:
    """Work on a partition goes on if a request is for that very one, since the request may be waiting for it."""
    awaited = partition is not None and _awaited[partition]
    return any(_awaited) and not awaited and time.monotonic() - since < _LONGEST_WAIT_SECONDS


async def give_way(partition: int) -> None:
    since = time.monotonic()
    await asyncio.sleep(0)
    while _is_in_the_way(partition, since):  # noqa: ASYNC110
        await asyncio.sleep(_LOOK_SECONDS)


async def pause() -> None:
    """Between the parts of a reactor's step. One that was asked for only lets the event loop turn."""
    await (asyncio.sleep(0) if (partition := unhurried.get()) is None else give_way(partition))


def paced(items: Iterable[T]) -> Iterator[T]:
    """For a thread. While it runs Python, the event loop waits 5 ms for the interpreter after each call that blocks."""
    began = time.monotonic()
    for item in items:
        if (since := time.monotonic()) - began > SLICE_SECONDS:
            while _is_in_the_way(unhurried.get(), since):
                time.sleep(_LOOK_SECONDS)
            began = time.monotonic()
        yield item
