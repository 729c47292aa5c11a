"""Sending items to an instance, and counting what became of them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Sequence
from itertools import count, groupby
from typing import Any, TypeVar

from msgspec.structs import replace

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Invalid, OrbitwellError
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.domain.kinds import KINDS
from orbitwell_common.domain.records import MERGED_INTO
from orbitwell_common.messages import writes
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.reminders import ChangeReminder, ListReminders
from orbitwell_common.text import secrets
from orbitwell_importing.asking import REFUSALS, Ask, ask_with_retries, each_of, together
from orbitwell_importing.items import Item, LeftOut, LinkItem, MemoryItem, ReminderItem, Skip, TurnItem
from orbitwell_importing.namesakes import Namesakes
from orbitwell_importing.reading import Reading
from orbitwell_importing.report import LISTED_SKIPS, Report
from orbitwell_importing.screening import PRIVATE
from orbitwell_importing.unlabelled import Unlabelled

R = TypeVar("R")

# Each conversation is a request of its own, and most are so short that they mostly wait for the disk and for recall.
REQUESTS_AT_ONCE = 32
_MOST_LINKS, _CHANGES_AT_ONCE = 64, 16
ERASED = "memories and turns that were erased here"
PRIVATE_MEMORIES = "memories that are private from start to end"
_SECRET = "This memory holds a secret. It is kept, and is masked wherever it has not been asked for."
_NOT_REVISED = {
    "older": "notes that are older than their last import",
    "forgotten": "changes to notes that are forgotten here",
}
_APART = "This note and its memory have both been changed, so the note is stored as a second memory."
_NAMESAKE = "A memory from a note of this name says something else, so this one is stored beside it."


class Loader:
    def __init__(self, ask: Ask, space: str, reading: Reading, report: Report, on_skip: Callable[[Skip], None]) -> None:
        self._ask = ask
        self._space = space
        self._reading = reading
        self._report = report
        self._on_skip = on_skip
        self._unlabelled = Unlabelled(ask, space)
        self._namesakes = Namesakes(ask, space)
        self._offline = report.dry_run and not reading.options.compare
        self._named: Counter[str] = Counter()
        self._tried: set[str] = set()
        self._changed: list[MemoryItem] = []
        self._room = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._ids: dict[str, str] = {}
        self._erased: set[str] = set()
        self._profiles: list[MemoryItem] = []
        self._links: list[LinkItem] = []
        self._reminders: list[ReminderItem] = []
        self._latest: dict[str, tuple[str | None, asyncio.Event]] = {}

    def skip(self, place: str, cause: object) -> None:
        skip = Skip(place, str(cause))
        self._report.skipped += 1
        self._report.skips += [skip] if len(self._report.skips) < LISTED_SKIPS else []
        self._on_skip(skip)

    def _leave_out(self, cause: str, place: str | None) -> None:
        self._report.left_out[cause] = self._report.left_out.get(cause, 0) + 1
        self._report.erased += cause == ERASED
        self._report.private += cause in (PRIVATE, PRIVATE_MEMORIES)
        if (
            place
            and (named := Skip(place, cause)) not in self._report.withheld[-1:]
            and self._named[cause] < LISTED_SKIPS
        ):
            self._report.withheld.append(named)
            self._named[cause] += 1

    def _is_repeated(self, *what: object) -> bool:
        """A dry run stores nothing, so it has to note for itself what comes twice."""
        if not self._report.dry_run:
            return False
        repeated = (key := derived_id(*what)) in self._tried
        self._tried.add(key)
        return repeated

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
                case LeftOut(cause, where):
                    self._leave_out(cause, where)
        earlier, self._latest = self._latest, {}
        await together(
            [self._remember_all(memories), *(self._in_order(turns, earlier) for turns in conversations.values())]
        )

    async def finish(self) -> None:
        changed = await asyncio.to_thread(self._namesakes.paired, self._changed)
        for start in range(0, len(changed), _CHANGES_AT_ONCE):
            await self._remember(changed[start : start + _CHANGES_AT_ONCE], namesakes=True)
        for item in self._profiles:
            await self._remember_all([self._with_evidence(item)])
        await self._set_reminders()
        waiting = iter(self._links)

        async def relate() -> None:
            for link in waiting:
                await self._relate(link)

        await together(relate() for _ in range(REQUESTS_AT_ONCE))

    async def _send(self, request: Request[R]) -> R:
        async with self._room:
            return await ask_with_retries(self._ask, self._space, request)

    async def _remember_all(self, items: Sequence[MemoryItem]) -> None:
        """A changed note waits until it is known which memories the other notes have."""
        ready: list[MemoryItem] = []
        for item in [await self._labelled(item) for item in items]:
            waits = not self._offline and not item.evidence and await self._namesakes.has_changed(item)
            (self._changed if waits else ready).append(item)
        await self._remember(ready)

    async def _remember(self, items: Sequence[MemoryItem], *, namesakes: bool = False) -> None:
        async def send(some: Sequence[MemoryItem]) -> writes.WrittenItems:
            if self._offline:
                return writes.WrittenItems(tuple(_as_if(at, item.request.text) for at, item in enumerate(some)))
            return await self._send(
                writes.RememberMany(tuple(item.request for item in some), embed="later", trial=self._report.dry_run)
            )

        for item, outcome in zip(items, await each_of(items, send), strict=True):
            if isinstance(outcome, writes.Written) and outcome.left_out:
                # Only these are told to `restore`, which would also bring back those that are forgotten.
                if self._reading.options.restore_erased and not item.request.restore:
                    await self._remember([replace(item, request=replace(item.request, restore=True))])
                else:
                    self._leave_out(ERASED if outcome.left_out == "erased" else PRIVATE_MEMORIES, item.place)
                    self._erased.update(item.keys)
            elif isinstance(outcome, writes.Written):
                self._count(item, outcome, namesakes=namesakes)
                if outcome.secret:
                    self._report.secrets += 1
                    self._reading.notice(_SECRET, item.place)
                self._ids |= {key: outcome.id for key in item.keys if key not in self._ids}
            elif item.request.anchor:
                await self._remember([replace(item, request=replace(item.request, anchor=False, protected=True))])
                self._reading.notice(f"A space holds {limits.ANCHORS} anchors. More are protected instead.", item.place)
            else:
                self.skip(item.place, outcome)

    def _count(self, item: MemoryItem, outcome: writes.Written, *, namesakes: bool) -> None:
        report, request = self._report, item.request
        if outcome.revision == "stored":
            report.revised += 1
            self._reading.notice("A note that has changed is now the latest version of its memory.", item.place)
        elif outcome.revision in _NOT_REVISED:
            self._leave_out(_NOT_REVISED[outcome.revision], item.place)
        else:
            report.memories.count(outcome.duplicate or self._is_repeated(request.text, request.ref, request.project))
            if namesakes and not outcome.duplicate:
                self._reading.notice(_APART if outcome.revision else _NAMESAKE, item.place)
        if not (report.dry_run or outcome.duplicate):
            report.source = request.source if report.last_memory is None or report.source == request.source else None
            report.last_memory = outcome.id

    async def _labelled(self, item: MemoryItem) -> MemoryItem:
        if item.request.project is None:
            return replace(item, request=replace(item.request, project=self._reading.options.project))
        return item if self._offline else await self._unlabelled.as_stored(item)

    def _with_evidence(self, item: MemoryItem) -> MemoryItem:
        shown = [writes.NewLink(self._ids[key], "evidenced_by") for key in item.evidence if key in self._ids]
        if not shown:
            self._reading.notice("A profile fact whose evidence is missing is kept as a plain fact.", item.place)
        changes: dict[str, Any] = {"links": tuple(shown[:_MOST_LINKS])} if shown else {"kind": "fact"}
        return replace(item, request=replace(item.request, **changes))

    def _in_order(
        self, turns: list[TurnItem], earlier: dict[str, tuple[str | None, asyncio.Event]]
    ) -> Coroutine[Any, Any, None]:
        """These wait for the last window's if they name one of those, or have its time and so go by the log's order."""
        at, before = earlier.get(turns[0].conversation, (None, None))
        self._latest[turns[0].conversation] = turns[-1].turn.at, (done := asyncio.Event())
        tied = at == turns[0].turn.at or turns[0].prompt or turns[0].turn.follows
        return self._record(turns, before if tied else None, done)

    async def _record(self, turns: list[TurnItem], before: asyncio.Event | None, done: asyncio.Event) -> None:
        async def send(some: Sequence[TurnItem]) -> writes.WrittenItems:
            if self._offline:
                return writes.WrittenItems(tuple(_as_if(at, "") for at in range(len(some))))
            # The instance keeps out of a reply what it repeats of an erased prompt, if it is shown that prompt.
            earlier = (some[0].prompt,) if some[0].prompt else ()
            request = writes.RecordTurns(
                conversation_id=some[0].conversation,
                source=some[0].source,
                turns=(*earlier, *(item.turn for item in some)),
                restore=self._reading.options.restore_erased,
                project=some[0].project or self._reading.options.project,
                unnamed=some[0].unnamed,
                embed="later",
                relink=True,
                trial=self._report.dry_run,
            )
            return writes.WrittenItems((await self._send(request)).items[len(earlier) :])

        if before:
            await before.wait()
        # A request has one project, and a session may move to another.
        runs = [list(run) for _, run in groupby(turns, lambda item: (item.project, item.unnamed))]
        outcomes = [outcome for run in runs for outcome in await each_of(run, send)]
        for item, outcome in zip(turns, outcomes, strict=True):
            if isinstance(outcome, OrbitwellError):
                self.skip(item.place, outcome)
            elif outcome.left_out:
                self._leave_out(ERASED if outcome.left_out == "erased" else PRIVATE, item.place)
            else:
                anywhere = item.unnamed and item.turn.at
                repeated = self._is_repeated(None if anywhere else item.conversation, item.turn.ref)
                self._report.turns.count(outcome.duplicate or repeated)
                if not (self._report.dry_run or outcome.duplicate):
                    self._report.last_turn = outcome.id
        done.set()

    async def _relate(self, link: LinkItem) -> None:
        source, target = self._ids.get(link.source), self._ids.get(link.target)
        if link.source in self._erased or link.target in self._erased:
            return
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
        for offset in count(0, limits.PAGE) if self._reminders and not self._offline else ():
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


def _as_if(place: int, text: str) -> writes.Written:
    """What a dry run takes for the instance's answer."""
    return writes.Written(str(place), False, False, secret=bool(secrets.find(secrets.without_private(text))))


def _joining(link: LinkItem, source: str, target: str) -> Request[Any]:
    if link.type == MERGED_INTO:
        return writes.Merge((source, target), keep=target, restore=False)
    return writes.Relate(
        id=source, target=target, type=link.type, confidence=link.confidence, reason=link.reason, restore=False
    )
