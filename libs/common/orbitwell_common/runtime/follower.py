"""Feeding the facts to a store, and the barrier that makes a read wait for them."""

import asyncio
from contextlib import aclosing
from typing import Any

import structlog

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.log.port import Log, Record
from orbitwell_common.runtime.store import Store
from orbitwell_common.runtime.worker import Signal

logger = structlog.get_logger()

# Saving takes a core for some tens of milliseconds, and only spares the next start some folding.
SAVE_SECONDS, _LOOK_SECONDS = 15.0, 1.0
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 60.0


class Busy(Unavailable):
    """A server has said how long it wants to be left alone."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Follower:
    def __init__(self, name: str, log: Log, store: Store[Any]) -> None:
        self.position = store.position
        """The last event that reads can see."""
        self.problem: str | None = None
        self.advanced = Signal()
        self._name = name
        self._log = log
        self._store = store
        self._stopped = False

    @property
    def stopped(self) -> str | None:
        """Why it will fold no more."""
        return self.problem if self._stopped else None

    async def follow(self, *, forever: bool = True) -> None:
        """An outage is waited out. Any other failure stops the projection where it is: no event is ever skipped."""
        try:
            async with aclosing(self._log.read("facts", self.position, follow=forever)) as batches:
                async for batch in batches:
                    await self._apply(batch, patient=forever)
        except Exception as error:
            self._stopped = True
            self.problem = (
                f"The {self._name} service stopped after event {self._store.position}: {telemetry.describe(error)}"
            )
            self.advanced.fire()
            if not forever:
                raise
            telemetry.log_fault("projection stopped", error, service=self._name, after=self._store.position)

    async def _apply(self, batch: list[Record], patient: bool) -> None:
        while True:
            try:
                with self._store.effects.folding(batch):
                    await self._store.apply(batch)
                if self._store.crowded:
                    await self._store.save()
                break
            except Unavailable as error:
                if not patient:
                    raise
                if self.problem != str(error):
                    logger.warning("projection waiting", service=self._name, cause=str(error))
                self.problem = str(error)
                asked = error.seconds if isinstance(error, Busy) else 0
                await asyncio.sleep(min(max(asked, _RETRY_SECONDS), _LONGEST_RETRY_SECONDS))
        self.position, self.problem = batch[-1].seq, None
        self.advanced.fire()

    async def keep_saving(self, seconds: float = SAVE_SECONDS) -> None:
        trouble = None
        while True:
            for _ in range(int(seconds / _LOOK_SECONDS)):
                await asyncio.sleep(_LOOK_SECONDS)
                if self._store.pressing:
                    break
            previous, trouble = trouble, await self.save()
            if trouble and trouble != previous:
                logger.warning("projection not saved; the log still holds it all", service=self._name, cause=trouble)

    async def save(self) -> str | None:
        """Returns what went wrong, if anything. A fold that failed halfway through an event is never saved."""
        try:
            if not self._stopped:
                await self._store.save()
        except Exception as error:
            return telemetry.describe(error)
        return None

    async def reach(self, seq: int, seconds: float) -> None:
        if self.position >= seq and not self._stopped:
            return
        try:
            async with asyncio.timeout(seconds):
                while self.position < seq and not self._stopped:
                    await self.advanced.next().wait()
        except TimeoutError:
            raise Unavailable(self.problem or f"The {self._name} service is catching up. Try again shortly.") from None
        if self._stopped:
            raise Unavailable(self.problem)
