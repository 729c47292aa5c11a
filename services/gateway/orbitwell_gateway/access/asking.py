"""What the rules of access work with."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from orbitwell_common.clock import Clock
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.reads import Live

R = TypeVar("R")


@dataclass(frozen=True)
class Asking:
    """One space, with every right. `token` is the id of the token on whose behalf it is asked."""

    answer: Callable[[Request[Any]], Awaitable[object]]
    clock: Clock
    token: str

    async def ask(self, request: Request[R]) -> R:
        return cast(R, await self.answer(request))

    async def showable(self, ids: Iterable[str]) -> set[str]:
        return await showable(self.ask, ids)


async def showable(ask: Callable[[Live], Awaitable[tuple[str, ...]]], ids: Iterable[str]) -> set[str]:
    """Those that recall's rule lets be shown unasked. A memory that has been superseded is old, and not hidden."""
    wanted = tuple(set(ids))
    return set(await ask(Live(wanted, others=True, quoting=True, outdated=True))) if wanted else set()


Rule = Callable[[Asking, Any], Awaitable[object]]
"""Answers one kind of request for a token, or raises Forbidden."""
