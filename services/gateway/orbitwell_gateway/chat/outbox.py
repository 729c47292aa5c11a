"""Writes that a chat does not wait for. One that is not taken at once waits on disk, for as long as it takes."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any

import msgspec
import structlog

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError, Unavailable, code_of
from orbitwell_common.runtime.deadlines import wait_or_abandon
from orbitwell_common.runtime.waiting_writes import FLUSH_SECONDS
from orbitwell_common.runtime.worker import Signal, background, spawn
from orbitwell_common.telemetry import metrics
from orbitwell_gateway.chat import writes
from orbitwell_gateway.chat.spool import Place, Spool
from orbitwell_gateway.chat.writes import CountRound, Write

logger = structlog.get_logger()

# A write that is taken within this time never touches the disk.
_GRACE_SECONDS = 0.2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0
# After this, an attempt is given up and made again, and the writes of other conversations go past it.
_ATTEMPT_SECONDS = 30.0
_AT_ONCE = 32
_FAULTS = 3
_SCRUB_SECONDS = 5.0
_FAREWELL_SECONDS = 2.0
_EXPECTED = (("recall", "timeout"), ("recall", "unavailable"), ("recall", "overloaded"), ("record", "abandoned"))


@dataclass(eq=False)
class Entry:
    """`write` is None once it is on disk or done. `origin` is the id of the write that led to it, or its own."""

    place: Place
    origin: int
    write: Write | None = None
    saved: bool = False
    faults: int = 0
    last_chance: bool = False
    context: Context = field(default_factory=copy_context)
    done: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _Lane:
    """Each conversation's writes are in order. So are all those up to `backlog`, which met an outage."""

    entries: dict[int, Entry] = field(default_factory=dict)
    flying: dict[int, asyncio.Task[None]] = field(default_factory=dict)
    backlog: int = 0
    failures: int = 0
    pause: float = _FIRST_PAUSE

    def ready(self) -> list[Entry]:
        busy = {self.entries[id].place.conversation for id in self.flying}
        ready: list[Entry] = []
        for id, entry in self.entries.items():
            if id <= self.backlog:
                return [] if self.flying else [entry]
            if len(busy) >= _AT_ONCE:
                break
            if entry.place.conversation not in busy:
                busy.add(entry.place.conversation)
                ready.append(entry)
        return ready


class Outbox:
    def __init__(self, spool: Spool, write: Callable[[str, Write], Awaitable[Sequence[Write]]]) -> None:
        self._spool, self._write = spool, write
        self._lanes: dict[tuple[str, str], _Lane] = {}
        self._set_aside: list[Entry] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_id = self._queued = self._on_disk = 0
        self._saving = asyncio.Lock()
        self._hurry, self._changed = Signal(), Signal()
        self._stopped = False
        self.omissions: Counter[str] = Counter()
        metrics.WAITING_WRITES.set(0)
        for omission in _EXPECTED:
            metrics.OMISSIONS.labels(*omission)

    @property
    def waiting(self) -> int:
        return self._queued + len(self._tasks)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        places = await self._spool.open()
        self._last_id, self._on_disk = places[-1].id if places else 0, len(places)
        for place in places:
            self._lanes.setdefault((place.space, place.lane), _Lane()).backlog = place.id
            self._enqueue(Entry(place, place.id, saved=True))
        try:
            async with background(self._keep_scrubbing()):
                yield
        finally:
            await self._stop()

    def send(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run work that leads to writes. It counts as waiting, and the gateway does not stop before it has."""
        task = spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._note_change())
        return task

    def post(self, space: str, conversation: str, made: Iterable[Write], origin: int = 0) -> list[Entry]:
        entries = []
        for write in made:
            self._last_id = id = self._last_id + 1
            entries.append(entry := Entry(Place(id, space, write.lane, conversation), origin or id, write))
            self._enqueue(entry)
        if entries:
            self.send(self.secure(entries, _GRACE_SECONDS))
        return entries

    async def secure(self, entries: Sequence[Entry], seconds: float) -> None:
        """Give them this long to be written, and return when those that are not are on disk."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for entry in entries:
                    await entry.done.wait()
                return
        # In a task of its own, which a client that leaves does not cancel.
        await asyncio.wait([self.send(self._save(entries))])

    async def flush(self, space: str) -> None:
        """Write what now waits for the space and leave none of its bytes, or else raise Unavailable."""
        self._take_up(space)
        last, before = self._last_id, {key: lane.failures for key, lane in self._lanes.items()}
        try:
            async with asyncio.timeout(0.9 * FLUSH_SECONDS):
                while owing := self._owing(space, last):
                    # The first failure may be that of an attempt from before the service came back.
                    if any(lane.failures > before.get(key, 0) + 1 for key, lane in owing.items()):
                        raise Unavailable("A service that it needs is down. Try again shortly.")
                    self._hurry.fire()
                    await self._changed.next().wait()
                    self._take_up(space)
        except TimeoutError:
            raise Unavailable("It is still writing them. Try again shortly.") from None
        await self._spool.scrub()

    def omit(self, step: str, cause: str) -> None:
        self.omissions[f"{step}: {cause}"] += 1
        metrics.OMISSIONS.labels(step, cause).inc()

    def _take_up(self, space: str) -> None:
        """What was set aside is tried once more, and then goes: it may hold what is being erased."""
        for entry in [entry for entry in self._set_aside if entry.place.space == space]:
            self._set_aside.remove(entry)
            entry.last_chance = True
            entry.done.clear()
            self._enqueue(entry)

    def _owing(self, space: str, last: int) -> dict[tuple[str, str], _Lane]:
        """Counts hold no words, and an erasure need not wait for them."""
        lanes = {key: lane for key, lane in self._lanes.items() if key[0] == space and key[1] != CountRound.lane}
        return {key: lane for key, lane in lanes.items() if any(each.origin <= last for each in lane.entries.values())}

    def _enqueue(self, entry: Entry) -> None:
        lane = self._lanes.setdefault((entry.place.space, entry.place.lane), _Lane())
        lane.entries[entry.place.id] = entry
        self._queued += 1
        self._advance(lane)

    def _advance(self, lane: _Lane) -> None:
        for entry in () if self._stopped else lane.ready():
            lane.flying[entry.place.id] = entry.context.run(spawn, self._fly(lane, entry))
        self._note_change()

    def _note_change(self) -> None:
        metrics.WAITING_WRITES.set(self.waiting)
        self._changed.fire()

    async def _fly(self, lane: _Lane, entry: Entry) -> None:
        place = entry.place
        try:
            await self._attempt(entry)
        except TimeoutError:
            lane.backlog = 0
        except Unavailable:
            lane.backlog, lane.failures = self._last_id, lane.failures + 1
            await self._pause(lane)
        else:
            del lane.entries[place.id]
            self._queued, lane.pause = self._queued - 1, _FIRST_PAUSE
            entry.done.set()
        del lane.flying[place.id]
        if not lane.entries:
            del self._lanes[place.space, place.lane]
        self._advance(lane)

    async def _pause(self, lane: _Lane) -> None:
        self._note_change()
        with suppress(TimeoutError):
            async with asyncio.timeout(lane.pause):
                await self._hurry.next().wait()
        lane.pause = min(2 * lane.pause, _LONGEST_PAUSE)

    async def _attempt(self, entry: Entry) -> None:
        """Returns once the entry no longer holds up its lane."""
        place = entry.place
        task = asyncio.create_task(self._written(entry))
        await wait_or_abandon(task, _ATTEMPT_SECONDS)
        if not task.done():
            raise TimeoutError
        if isinstance(error := task.exception(), Unavailable):
            raise error
        if error is None:
            following = self.post(place.space, place.conversation, task.result(), entry.origin)
            if entry.saved:
                await self._save(following)
        elif _may_pass(error) and not entry.last_chance:
            entry.faults += 1
            if entry.faults < _FAULTS:
                await asyncio.sleep(_FIRST_PAUSE)
                await self._attempt(entry)
                return
            telemetry.log_fault("a chat's record is set aside until the gateway next starts", error, lane=place.lane)
            self.omit("record", "set_aside")
            await self._save([entry])
            if entry.saved:
                self._set_aside.append(entry)
                return
        else:
            logger.error("a chat's record was refused, and is dropped", lane=place.lane, cause=code_of(error))
            self.omit("record", "abandoned")
        await self._remove(entry)

    async def _written(self, entry: Entry) -> Sequence[Write]:
        write = entry.write or writes.decode(await self._spool.read(entry.place.id))
        return await self._write(entry.place.space, write)

    async def _save(self, entries: Iterable[Entry]) -> None:
        async with self._saving:
            if not (unsaved := {each: each.write for each in entries if each.write and each.write.durable}):
                return
            try:
                await self._spool.add([(each.place, writes.encode(write)) for each, write in unsaved.items()])
            except Unavailable as error:
                logger.error("a chat's record waits in memory alone", cause=str(error))
                self.omit("record", "unsaved")
                return
            self._on_disk += len(unsaved)
            for entry in unsaved:
                entry.write, entry.saved = None, True

    async def _remove(self, entry: Entry) -> None:
        async with self._saving:
            if entry.saved:
                await self._spool.remove(entry.place.id)
                self._on_disk -= 1
                if not self._on_disk:
                    await self._scrub()
            entry.write = None

    async def _scrub(self) -> None:
        with suppress(Unavailable):  # it is tried again, and an erasure that needs it says so
            await self._spool.scrub()

    async def _keep_scrubbing(self) -> None:
        while True:
            await self._scrub()
            await asyncio.sleep(_SCRUB_SECONDS)

    async def _stop(self) -> None:
        self._hurry.fire()
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                while self.waiting:
                    await self._changed.next().wait()
        self._stopped = True
        for task in (flying := [task for lane in self._lanes.values() for task in lane.flying.values()]):
            task.cancel()
        # Each write that is left has a task that saves it.
        while tasks := [task for task in (*flying, *self._tasks) if not task.done()]:
            await asyncio.wait(tasks)
        if self._queued:
            logger.info("chat records wait on disk for the next start", waiting=self._queued)
        await self._scrub()
        await self._spool.close()


def _may_pass(error: BaseException) -> bool:
    """A fault of ours may be mended, while a write that is refused or cannot be read stays so."""
    refused = isinstance(error, OrbitwellError) and error.status < 500
    return not refused and not isinstance(error, msgspec.DecodeError)
