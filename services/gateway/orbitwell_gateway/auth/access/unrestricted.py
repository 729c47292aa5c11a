"""What the rules of access work with."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from orbitwell_common.domain.clock import Clock
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.reads import showable

R = TypeVar("R")


@dataclass(frozen=True)
class UnrestrictedSpace:
    """One space, with every right. `token` is the id of the token on whose behalf it is asked."""

    answer: Callable[[Request[Any]], Awaitable[object]]
    clock: Clock
    token: str

    async def ask(self, request: Request[R]) -> R:
        return cast(R, await self.answer(request))

    async def showable(self, ids: Iterable[str]) -> set[str]:
        return await showable(self.ask, ids)


Rule = Callable[[UnrestrictedSpace, Any], Awaitable[object]]
"""Answers one kind of request for a token, or raises Forbidden."""
