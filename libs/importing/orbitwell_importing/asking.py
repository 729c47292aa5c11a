"""Asking an instance, over the bus or over HTTP."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Conflict, DiskFull, Invalid, NotFound, OrbitwellError, TooLarge, Unavailable
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.reads import ListMemories, MemoryView
from orbitwell_common.messages.writes import Written, WrittenItems

R = TypeVar("R")
T = TypeVar("T")

REFUSALS = (Invalid, TooLarge, NotFound, Conflict)
"""What is wrong with an item, and not with the instance or the token."""
# Long enough in all for an instance to be restarted.
_PAUSES = (0.5, 1, 2, 4, 8, 15)


class Ask(Protocol):
    """`Bus.ask` is one."""

    async def __call__(self, space: str, request: Request[R], /) -> R: ...


async def ask_with_retries(ask: Ask, space: str, request: Request[R]) -> R:
    """Every write of an import is safe to repeat."""
    for pause in _PAUSES:
        try:
            return await ask(space, request)
        except DiskFull:
            raise
        except Unavailable:
            await asyncio.sleep(pause)
    return await ask(space, request)


async def stored_memories(ask: Ask, space: str, ref: str | None = None) -> AsyncIterator[tuple[MemoryView, ...]]:
    """In whichever state, a page at a time."""
    for state in ("live", "expired", "merged", "forgotten"):
        offset: int | None = 0
        while offset is not None:
            request = ListMemories(state=state, ref=ref, limit=limits.PAGE, offset=offset, reveal=True)
            page = await ask_with_retries(ask, space, request)
            yield page.items
            offset = page.next_offset


async def each_of(
    some: Sequence[T], send: Callable[[Sequence[T]], Awaitable[WrittenItems]]
) -> list[Written | OrbitwellError]:
    """A batch is refused whole, so one that is refused is halved until the items at fault stand alone."""
    try:
        return list((await send(some)).items) if some else []
    except REFUSALS as error:
        if len(some) == 1:
            return [error]
    half = len(some) // 2
    return await each_of(some[:half], send) + await each_of(some[half:], send)


async def together(work: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """As `asyncio.gather`, but the first failure ends the rest."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await ended(tasks)


async def ended(tasks: Iterable[asyncio.Task[Any]]) -> None:
    for task in (tasks := list(tasks)):
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
