"""Running a reactor: the part of a service that answers events with events.

The fold keeps the causes that still lack an output, so a crash loses none and repeats none.
"""

import asyncio
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.tables import Owed, OwedTable

_LONGEST_REST = 8.0
# A longer backlog is looked through once for this many causes, rather than at every step.
_LINED_UP = 2000


@dataclass
class _Backlog:
    """How one space's work is going."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    line: list[Owed] = field(default_factory=list)
    rest: float = 0.0
    resting_until: float = 0.0


class Reactor:
    def __init__(
        self,
        job: str,
        store: Store[Any],
        react: Callable[[str, list[Owed]], Awaitable[None]],
        batch: int = 1,
        *,
        embeds: bool = False,
    ) -> None:
        """`react` commits the outputs of up to `batch` causes in one space, and returns once they are folded.

        One that `embeds` also runs on the standby of a reindex, which is not ready until it has finished.
        """
        self.embeds = embeds
        self.problem: str | None = None
        """Why the last step failed, if it did."""
        self.job = job
        self.steps = 0
        self._store = store
        self._react = react
        self._batch = batch
        self._backlogs: defaultdict[str, _Backlog] = defaultdict(_Backlog)
        self._held_until: dict[str, float] = {}

    def hold(self, space: str, seconds: float) -> None:
        """Leave a space's backlog for this long. What a request asks for is still done."""
        now = time.monotonic()
        self._held_until = {name: end for name, end in self._held_until.items() if end > now} | {space: now + seconds}

    async def step(self, space: str, ids: Collection[str] | None = None) -> bool:
        """Handle the next few causes, of `ids` if given, and say whether there were any."""
        async with self._turn(space) as backlog:
            causes = self._next((await self._store.space(space)).tables.owed, backlog, ids)
            if not causes:
                return False
            # What has failed goes in ever smaller groups, so that one bad cause cannot hold up the rest.
            failures = backlog.failures[causes[0].id]
            causes = [cause for cause in causes if backlog.failures[cause.id] == failures]
            causes = causes[: max(1, self._batch >> failures)]
            with self._store.effects.reacting(self.job, causes):
                try:
                    await self._react(space, causes)
                except Exception as error:
                    self.problem = telemetry.describe(error)
                    backlog.failures.update(cause.id for cause in causes)
                    backlog.line = []
                    # Services start in any order, so one that is missing for the first seconds is not news.
                    early = type(error) is Unavailable and backlog.rest < _LONGEST_REST / 2
                    if not early and backlog.rest < _LONGEST_REST:
                        telemetry.log_fault("work put off; it will be tried again", error, job=self.job)
                    backlog.rest = min(_LONGEST_REST, 2 * backlog.rest or 0.5)
                    backlog.resting_until = time.monotonic() + backlog.rest
                    raise
            for cause in causes:
                del backlog.failures[cause.id]
            backlog.rest, self.problem = 0.0, None
            self.steps += 1
            return True

    @asynccontextmanager
    async def _turn(self, space: str) -> AsyncIterator[_Backlog]:
        backlog = self._backlogs[space]
        backlog.users += 1
        try:
            async with backlog.turn:
                yield backlog
        finally:
            backlog.users -= 1
            if not (backlog.users or backlog.failures or backlog.line):
                del self._backlogs[space]

    async def has_work(self, space: str) -> bool:
        """Not while a request is doing some of it, which goes first."""
        if space in self._backlogs and self._backlogs[space].users:
            return False
        if time.monotonic() < self._held_until.get(space, 0.0):
            return False
        causes, now = (await self._store.space(space)).tables.owed.of(self.job), self._store.clock().timestamp()
        return any(cause.due <= now for cause in causes)

    def resting(self, space: str) -> bool:
        return space in self._backlogs and time.monotonic() < self._backlogs[space].resting_until

    async def drain(self, space: str, ids: Collection[str] | None = None) -> None:
        """Work until nothing is owed or something fails. A failure is logged, and tried again after a rest."""
        while await self.attempt(space, ids):
            pass

    async def attempt(self, space: str, ids: Collection[str] | None = None) -> bool:
        try:
            return not self.resting(space) and await self.step(space, ids)
        except Exception:
            return False  # `step` has logged it

    def _next(self, table: OwedTable, backlog: _Backlog, ids: Collection[str] | None) -> list[Owed]:
        """What has failed goes last."""
        now, failures = self._store.clock().timestamp(), backlog.failures

        def first(count: int, causes: Iterable[Owed | None]) -> list[Owed]:
            due = (cause for cause in causes if cause and cause.job == self.job and cause.due <= now)
            return heapq.nsmallest(count, due, key=lambda cause: (failures.get(cause.id, 0), cause.rank, cause.seq))

        if ids is not None:
            return first(self._batch, map(table.get, ids))
        if len(causes := table.of(self.job)) <= _LINED_UP:
            backlog.line = []
            return first(self._batch, causes)
        backlog.line = [cause for cause in backlog.line if table.get(cause.id) == cause] or first(_LINED_UP, causes)
        # The latest to arrive may belong before all that are lined up.
        return first(self._batch, {*backlog.line[: self._batch], *islice(reversed(causes), _LINED_UP // 10)})
