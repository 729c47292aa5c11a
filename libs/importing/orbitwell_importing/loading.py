"""Sending items to an instance, and counting what became of them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from itertools import count
from typing import Any, TypeVar

from msgspec.structs import replace

from orbitwell_common import limits
from orbitwell_common.errors import Invalid, OrbitwellError
from orbitwell_common.kinds import KINDS
from orbitwell_common.messages import writes
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.reminders import ChangeReminder, ListReminders
from orbitwell_common.records import MERGED_INTO
from orbitwell_importing.asking import REFUSALS, Ask, each_of, patiently, together
from orbitwell_importing.items import Item, LeftOut, LinkItem, MemoryItem, ReminderItem, Skip, TurnItem
from orbitwell_importing.reading import Reading
from orbitwell_importing.report import LISTED_SKIPS, Report

R = TypeVar("R")

# Each conversation is a request of its own, and most are too short to keep the embedder busy.
# So many two-turn conversations fill one of its steps.
REQUESTS_AT_ONCE = 32
_MOST_LINKS = 64


class Loader:
    def __init__(self, ask: Ask, space: str, reading: Reading, report: Report, on_skip: Callable[[Skip], None]) -> None:
        self._ask = ask
        self._space = space
        self._reading = reading
        self._report = report
        self._on_skip = on_skip
        self._room = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._ids: dict[str, str] = {}
        self._profiles: list[MemoryItem] = []
        self._links: list[LinkItem] = []
        self._reminders: list[ReminderItem] = []
        self._latest: dict[str, tuple[str | None, asyncio.Event]] = {}

    def skip(self, place: str, cause: object) -> None:
        skip = Skip(place, str(cause))
        self._report.skipped += 1
        self._report.skips += [skip] if len(self._report.skips) < LISTED_SKIPS else []
        self._on_skip(skip)

    async def store(self, window: Sequence[Item]) -> None:
        """Windows are given in order, and two may be under way. What needs others' ids waits for `finish`."""
        memories: list[MemoryItem] = []
        conversations: defaultdict[tuple[str, str], list[TurnItem]] = defaultdict(list)
        for item in window:
            match item:
                case MemoryItem():
                    (self._profiles if KINDS[item.request.kind or "note"].needs_evidence else memories).append(item)
                case TurnItem():
                    conversations[item.conversation, item.source].append(item)
                case LinkItem():
                    self._links.append(item)
                case ReminderItem():
                    self._reminders.append(item)
                case Skip(place, cause):
                    self.skip(place, cause)
                case LeftOut(cause):
                    self._report.left_out[cause] = self._report.left_out.get(cause, 0) + 1
        earlier, self._latest = self._latest, {}
        await together(
            [self._remember(memories), *(self._in_order(turns, earlier) for turns in conversations.values())]
        )

    async def finish(self) -> None:
        for item in self._profiles:
            await self._remember([self._with_evidence(item)])
        await self._set_reminders()
        waiting = iter(self._links)

        async def relate() -> None:
            for link in waiting:
                await self._relate(link)

        await together(relate() for _ in range(REQUESTS_AT_ONCE))

    async def _send(self, request: Request[R]) -> R:
        async with self._room:
            return await patiently(self._ask, self._space, request)

    async def _write(self, request: writes.RememberMany | writes.RecordTurns, size: int) -> writes.WrittenItems:
        if self._report.dry_run:
            return writes.WrittenItems(tuple(writes.Written(str(at), False, False) for at in range(size)))
        return await self._send(request)

    async def _remember(self, items: Sequence[MemoryItem]) -> None:
        async def send(some: Sequence[MemoryItem]) -> writes.WrittenItems:
            return await self._write(writes.RememberMany(tuple(item.request for item in some)), len(some))

        for item, outcome in zip(items, await each_of(items, send), strict=True):
            if isinstance(outcome, writes.Written):
                self._report.memories.count(outcome.duplicate)
                self._ids |= {key: outcome.id for key in item.keys if key not in self._ids}
            elif item.request.anchor:
                await self._remember([replace(item, request=replace(item.request, anchor=False, protected=True))])
                self._reading.notice(f"A space holds {limits.ANCHORS} anchors. More are protected instead.", item.place)
            else:
                self.skip(item.place, outcome)

    def _with_evidence(self, item: MemoryItem) -> MemoryItem:
        shown = [writes.NewLink(self._ids[key], "evidenced_by") for key in item.evidence if key in self._ids]
        if not shown:
            self._reading.notice("A profile fact whose evidence is missing is kept as a plain fact.", item.place)
        changes: dict[str, Any] = {"links": tuple(shown[:_MOST_LINKS])} if shown else {"kind": "fact"}
        return replace(item, request=replace(item.request, **changes))

    def _in_order(
        self, turns: list[TurnItem], earlier: dict[str, tuple[str | None, asyncio.Event]]
    ) -> Coroutine[Any, Any, None]:
        """Turns of the same time keep the order of the log, so these may have to wait for the last window's."""
        at, before = earlier.get(turns[0].conversation, (None, None))
        self._latest[turns[0].conversation] = turns[-1].turn.at, (done := asyncio.Event())
        return self._record(turns, before if at == turns[0].turn.at else None, done)

    async def _record(self, turns: list[TurnItem], before: asyncio.Event | None, done: asyncio.Event) -> None:
        async def send(some: Sequence[TurnItem]) -> writes.WrittenItems:
            said = tuple(item.turn for item in some)
            request = writes.RecordTurns(conversation_id=some[0].conversation, source=some[0].source, turns=said)
            return await self._write(request, len(some))

        if before:
            await before.wait()
        for item, outcome in zip(turns, await each_of(turns, send), strict=True):
            if isinstance(outcome, OrbitwellError):
                self.skip(item.place, outcome)
            else:
                self._report.turns.count(outcome.duplicate)
        done.set()

    async def _relate(self, link: LinkItem) -> None:
        source, target = self._ids.get(link.source), self._ids.get(link.target)
        try:
            if source is None or target is None or link.source == link.target:
                raise Invalid("This relation does not join two memories that were imported.")
            if not self._report.dry_run:
                await self._send(_joining(link, source, target))
        except REFUSALS as error:
            if not link.optional:
                self.skip(link.place, error)
        else:
            self._report.relations += 1

    async def _set_reminders(self) -> None:
        """The instance would set again one that is done by now, so those that it has are looked up first."""
        known: Counter[tuple[str, str]] = Counter()
        for offset in count(0, limits.PAGE) if self._reminders and not self._report.dry_run else ():
            page = await self._send(ListReminders(status="all", limit=limits.PAGE, offset=offset))
            known.update((each.title, each.content) for each in page.items)
            if offset + limits.PAGE >= page.total:
                break
        # Those that are over go first, or an active twin would be taken for them.
        for item in sorted(self._reminders, key=lambda item: item.status == "active"):
            known[wording := (item.request.title, item.request.content or "")] -= 1
            try:
                if known[wording] < 0 and not self._report.dry_run:
                    reminder = await self._send(item.request)
                    if item.status != "active":
                        await self._send(ChangeReminder(id=reminder.id, status=item.status))
            except REFUSALS as error:
                self.skip(item.place, error)
            else:
                self._report.reminders.count(known[wording] >= 0)


def _joining(link: LinkItem, source: str, target: str) -> Request[Any]:
    if link.type == MERGED_INTO:
        return writes.Merge((source, target), keep=target)
    return writes.Relate(id=source, target=target, type=link.type, confidence=link.confidence, reason=link.reason)
