"""Feeding one partition's facts to a store, and the barrier that makes a read wait for them."""

import asyncio
import time
from contextlib import aclosing, suppress
from typing import Any

import structlog

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.log.port import Record
from orbitwell_common.runtime.database import Moved
from orbitwell_common.runtime.leases import LagCheck
from orbitwell_common.runtime.partition import Partition
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.worker import Signal

logger = structlog.get_logger()

_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 60.0
# Most events concern one or two services. The others let a few gather, and so stay out of the way of the reply.
_FEW, _LINGER_SECONDS = 32, 0.1
# A partition that was read this lately will be read again, and folds at once.
_IN_USE_SECONDS = 1.0


class Busy(Unavailable):
    """A server has said how long it wants to be left alone."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Follower:
    def __init__(self, store: Store[Any], partition: Partition[Any], on_advance: Signal | None = None) -> None:
        self.partition = partition
        self.position = partition.position
        """The last event that reads can see."""
        self.past = 0
        """The partition's head when it began. Folding up to there is a replay."""
        self.problem: str | None = None
        self.begun = asyncio.Event()
        self._store = store
        self._log = store.host.log
        self._advanced = Signal()
        self._awaited = Signal()
        self._in_use_until = 0.0
        self._on_advance = on_advance or Signal()
        self._stopped = False
        self._lag_check = LagCheck(store.host.settings.catch_up_seconds)
        self._heads = (0, 0)

    @property
    def stopped(self) -> str | None:
        """Why it will fold no more."""
        return self.problem if self._stopped else None

    def stop(self, problem: str) -> None:
        self._stopped, self.problem = True, problem
        self._advanced.fire()

    async def head(self, of_the_log: int) -> int:
        """The partition's, which need not be asked for again while the whole log's stands still."""
        if of_the_log != self._heads[0]:
            self._heads = of_the_log, await self._log.head("facts", self.partition.number)
        return self._heads[1]

    async def keeps_up(self, of_the_log: int) -> bool:
        head = await self.head(of_the_log)
        return self._lag_check.keeps_up(self.position, head) and not self._stopped

    async def follow(self, *, forever: bool = True) -> None:
        """An outage is waited out. Any other failure stops the partition where it is: no event is ever skipped."""
        if forever:
            await self.begun.wait()
        name, number = self._store.name, self.partition.number
        try:
            async with aclosing(self._log.read("facts", self.position, partition=number, follow=forever)) as batches:
                async for batch in batches:
                    if forever and len(batch) < _FEW and self.position >= self.past:
                        await self._linger()
                    await self._apply(batch, patient=forever)
        except Exception as error:
            after = self.partition.position
            self.stop(f"The {name} service stopped after event {after}: {telemetry.describe(error)}")
            if not forever:
                raise
            telemetry.log_fault("projection stopped", error, service=name, partition=number, after=after)

    async def _linger(self) -> None:
        if time.monotonic() >= self._in_use_until:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    await self._awaited.next().wait()

    async def _apply(self, batch: list[Record], patient: bool) -> None:
        while True:
            try:
                with self._store.effects.folding(batch, self.past):
                    await self.partition.apply(batch)
                if self._store.crowded:
                    with suppress(Moved):
                        await self._store.close_idle_spaces()
                break
            except Unavailable as error:
                if not patient:
                    raise
                if self.problem != str(error):
                    logger.warning("projection waiting", service=self._store.name, cause=str(error))
                self.problem = str(error)
                asked = error.seconds if isinstance(error, Busy) else 0
                await asyncio.sleep(min(max(asked, _RETRY_SECONDS), _LONGEST_RETRY_SECONDS))
        self.position, self.problem = batch[-1].seq, None
        self._advanced.fire()
        self._on_advance.fire()

    async def reach(self, seq: int, seconds: float | None) -> None:
        self._in_use_until = time.monotonic() + _IN_USE_SECONDS
        if self.position >= seq and not self._stopped:
            return
        self._awaited.fire()
        try:
            async with asyncio.timeout(seconds):
                while self.position < seq and not self._stopped:
                    await self._advanced.next().wait()
        except TimeoutError:
            late = f"The {self._store.name} service is catching up. Try again shortly."
            raise Unavailable(self.problem or late) from None
        if self._stopped:
            raise Unavailable(self.problem)
