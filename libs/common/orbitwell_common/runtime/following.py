"""The partitions that a node follows: taking them up, saving them, mending them and letting them go."""

import asyncio
import random
from collections import deque
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages.upkeep import Readiness
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.database import Moved
from orbitwell_common.runtime.follower import Follower
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.worker import Signal, background, cancel, spawn

logger = structlog.get_logger()

# Saving takes a core for some tens of milliseconds, and only spares the next start some folding.
SAVE_SECONDS = 15
_LOOK_SECONDS = 1.0
# An index on a server is asked about this many partitions at each look, and about all once one has lost data.
_AUDITED = 2
_READY_SECONDS = 0.5


class Following:
    def __init__(self, store: Store[Any]) -> None:
        self.advanced = Signal()
        self.followers: dict[int, Follower] = {}
        self._store = store
        self._log = store.host.log
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._unbuilt: deque[Follower] = deque()
        self._queued = asyncio.Event()
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with background(self._keep_saving(), self._keep_building(), self._keep_mending()):
                yield
        finally:
            await cancel(self._tasks.values())
            await self._save(everything=True)

    def __getitem__(self, number: int) -> Follower:
        """One that someone waits for does not wait for its turn to be built."""
        if (follower := self.followers.get(number)) is None:
            raise Moved
        follower.begun.set()
        return follower

    async def take_up(self, numbers: Collection[int]) -> None:
        for number in sorted(numbers, key=lambda number: (number not in self._store.everywhere, number)):
            async with self._changing:
                if number not in self.followers:
                    await self._take_up(number)

    async def _take_up(self, number: int) -> None:
        past = await self._log.head("facts", number)
        follower = self.followers[number] = Follower(self._store, await self._store.hold(number), self.advanced)
        follower.past, self._tasks[number] = past, spawn(follower.follow())
        if past and not follower.position:
            self._unbuilt.append(follower)
            self._queued.set()
        else:
            follower.begun.set()

    async def let_go(self, numbers: Collection[int]) -> None:
        """Their files are deleted, since they would miss the erasures to come."""
        for number in numbers:
            async with self._changing:
                await self._let_go(number)

    async def _let_go(self, number: int) -> None:
        if follower := self.followers.pop(number, None):
            await cancel([self._tasks.pop(number)])
            follower.stop(str(Moved()))
        await self._store.delete(number)

    async def _keep_building(self) -> None:
        """One at a time, so that the first can serve early and its spaces are opened once."""
        while await self._queued.wait():
            self._queued.clear()
            while self._unbuilt:
                (follower := self._unbuilt.popleft()).begun.set()
                with suppress(Unavailable):  # it has stopped, and has said why
                    await follower.reach(follower.past, None)

    async def _keep_mending(self) -> None:
        """A damaged partition is deleted and folded again from its start. The others go on."""
        damaged: set[int] = set()
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            try:
                filled = [number for number, follower in self.followers.items() if follower.position]
                some = random.sample(filled, min(len(filled), _AUDITED))
                if found := await self._damaged(some) and await self._damaged(filled):
                    cause = next(iter(found.values()))
                    logger.error("projection damaged", service=self._store.name, partitions=sorted(found), cause=cause)
                    damaged |= found.keys()
                    await self.let_go(found)
                await self.take_up(damaged)
                damaged.clear()
            except Exception as error:
                if not isinstance(error, Unavailable):  # an outage, which reads and folds report
                    telemetry.log_fault("mending put off; it will be tried again", error, service=self._store.name)

    async def _damaged(self, on_servers: Collection[int]) -> dict[int, str]:
        found = {}
        for number, follower in list(self.followers.items()):
            try:
                async with self._changing:
                    if self.followers.get(number) is follower:
                        await follower.partition.audit(servers_too=number in on_servers)
            except Damaged as error:
                found[number] = str(error)
        return found

    async def _keep_saving(self) -> None:
        trouble, looks = None, 0
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            looks = (looks + 1) % SAVE_SECONDS
            problem = await self._save(everything=not looks)
            if problem and problem != trouble:
                logger.warning(
                    "projection not saved; the log still holds it all", service=self._store.name, cause=problem
                )
            trouble = problem or (trouble if looks else None)

    async def _save(self, *, everything: bool) -> str | None:
        """Erased bytes, imports and idle spaces do not wait for their turn. Returns what went wrong, if anything."""
        saves = [each.save for each in self._store.partitions.values() if everything or each.save_is_urgent]
        problem = None
        for save in (*saves, self._store.close_idle_spaces):
            try:
                with suppress(Moved):
                    await save()
            except Exception as error:
                problem = telemetry.describe(error)
        return problem

    async def save_at(self, number: int, seq: int, seconds: float) -> None:
        """Return once its files show the partition at `seq` or later, or there are none."""
        while True:
            async with self._changing:
                if number not in self.followers and not self._store.folder(number).exists():
                    return None
                follower = self[number]
            try:
                await follower.reach(seq, seconds)
                return await follower.partition.save()
            except Unavailable:
                if self.followers.get(number) is follower:
                    raise

    async def keeping_up(self) -> frozenset[int]:
        head, followers = await self._log.head("facts"), dict(self.followers)
        answers = await asyncio.gather(*(follower.keeps_up(head) for follower in followers.values()))
        ready = frozenset(number for number, keeps_up in zip(followers, answers, strict=True) if keeps_up)
        return ready if self._store.everywhere <= ready else frozenset()

    async def readiness(self, numbers: Collection[int]) -> Readiness:
        """Its position is that of the partition which is furthest behind."""
        head = await self._log.head("facts")

        async def behind(follower: Follower | None) -> tuple[int, str] | None:
            if follower is None:
                return 0, str(Moved())
            goal = await follower.head(head)
            try:
                await follower.reach(goal, _READY_SECONDS)
            except Unavailable as error:
                return follower.position, follower.stopped or str(error)
            return None

        late = list(filter(None, await asyncio.gather(*(behind(self.followers.get(each)) for each in numbers))))
        position, problem = min(late, default=(head, None))
        return Readiness(not late, position, head, self.stopped or self.problem or problem if late else None)

    @property
    def stopped(self) -> str | None:
        return next(filter(None, (follower.stopped for follower in self.followers.values())), None)

    @property
    def problem(self) -> str | None:
        return next(filter(None, (follower.problem for follower in self.followers.values())), None)


async def fold_all(store: Store[Any], number: int) -> None:
    """One partition from where it stands to its head, with the instance stopped."""
    follower = Follower(store, partition := await store.hold(number))
    follower.past = await store.host.log.head("facts")

    async def keep_saving() -> None:
        """DuckDB writes without the interpreter's lock, and so while the fold goes on."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            await asyncio.shield(partition.save())

    async with background(keep_saving()):
        await follower.follow(forever=False)
    await partition.save()
    await store.release(number)
