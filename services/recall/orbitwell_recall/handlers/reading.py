"""The reactors that find standing facts in what is written, and that keep their vectors."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

from orbitwell_common.domain.records import Turn
from orbitwell_common.events.facts import FactRuled, FactsEmbedded, TextsRead
from orbitwell_common.messages.reminders import CreateReminder
from orbitwell_common.messages.writes import Remember
from orbitwell_common.models.port import pack
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.tables import Owed
from orbitwell_common.runtime.worker import spawn
from orbitwell_recall.facts.known import EMBED, PATIENCE, READ, cause_of, checksum, source_of
from orbitwell_recall.facts.reading import Outcome, Reader
from orbitwell_recall.handlers.base import BaseHandlers
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projection.store import RecallStore
from orbitwell_recall.search.models import Models

_BATCH = 96
# A read waits for the facts in the few texts written just before it, for a share of its time for the embedder.
_FEW, _SHARE_OF_THE_DEADLINE = 16, 0.15
_EMBEDDING_SECONDS = 0.4
_TITLE = 200


def _events(state: RecallState, outcome: Outcome, owed: list[Owed]) -> Iterator[Caused]:
    """A crash may have left the first few in the log, and the batch is then made up differently."""
    batch = [(cause.id, cause.seq, cause.due) for cause in owed]
    for found in outcome.found.values():
        if found.source in state.entries and found.checksum == checksum(state.item(found.source).text):
            read = state.known.readings.get(found.source)
            if not read or (read.checksum, read.facts, read.frame) != (found.checksum, found.facts, found.frame):
                yield Caused(found, found.source, batch)
    for hush in outcome.hushes:
        known = state.hidden.hushes.get(hush.id)
        if hush.id in state.turns and not (known and set(hush.hidden) <= set(known.hidden)):
            yield Caused(hush, hush.id, hush.hidden)
    for lift in outcome.lifts:
        if not ((known := state.hidden.hushes.get(lift.id)) and known.lifted):
            yield Caused(lift, lift.id)
    for id in sorted(outcome.finished):
        yield Caused(FactRuled(id, "ended"), id, batch)
    done, late = (tuple(source_of(cause) for cause in owed if bool(cause.due) == each) for each in (False, True))
    yield Caused(TextsRead(done, late), source_of(owed[0]), batch)


class Reading(BaseHandlers):
    @cached_property
    def finding(self) -> Reactor:
        return Reactor(READ, self._store, self._find, _BATCH)

    @cached_property
    def embedding(self) -> Reactor:
        return Reactor(EMBED, self._store, self._embed, _BATCH, embeds=True)

    async def catch_up(self, space: str, state: RecallState, seconds: float = 0.0) -> None:
        """So that "I have moved" holds for the very next prompt. An import is left to the background."""
        latest = [cause.id for cause in islice(reversed(state.tables.owed.of(READ)), _FEW + 1) if not cause.rank]
        if 0 < len(latest) <= _FEW:
            patience = seconds or _SHARE_OF_THE_DEADLINE * self._host.settings.query_embedding_seconds
            await self.wait(space, patience, latest)

    async def wait(self, space: str, seconds: float, causes: Sequence[str] | None = None) -> None:
        """For the space's unread texts, or these. The reading goes on after the wait is over."""
        if self.node.on_duty:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._await_vectors(space, causes or ())
                    await asyncio.shield(spawn(self.finding.drain(space, causes)))

    async def _await_vectors(self, space: str, causes: Sequence[str]) -> None:
        """A chat's turn is recorded before it is embedded. If that takes long, the embedder is down or busy."""
        while True:
            advanced, owed = self.node.following.advanced.next(), (await self._store.space(space)).tables.owed
            recently = (self._host.clock() + PATIENCE).timestamp() - _EMBEDDING_SECONDS
            if not any(cause.due > recently for cause in filter(None, map(owed.get, causes))):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout(_EMBEDDING_SECONDS / 4):
                    await advanced.wait()

    async def reader(self, space: str) -> tuple[RecallState, Reader]:
        search, generation = await self._search(space), self._host.settings.generation
        reader = Reader(search.state, search.index, self._models.embedder, search.heads, search.scale, generation)
        return search.state, reader

    async def _find(self, space: str, causes: list[Owed]) -> None:
        state, reader = await self.reader(space)
        known = [cause for cause in causes if source_of(cause) in state.entries]
        ready = [state.item(source_of(cause)) for cause in known if not cause.due]
        await reader.read(sorted(ready, key=lambda item: (item.at, state.entries[item.id].seq)))
        for cause in known:
            if cause.due and isinstance(turn := state.turns.get(source_of(cause)), Turn):
                await reader.read_without_vectors(turn)
        await self._remind(space, reader.outcome)
        for text, at in reader.outcome.spared:
            await self._host.bus.ask(space, Remember(text=text, at=at.isoformat(), restore=False))

        def decide(state: RecallState) -> tuple[list[Caused], None]:
            owed = [cause for cause in causes if state.tables[Owed].get(cause.id) == cause]
            return list(_events(state, reader.outcome, owed)) if owed else [], None

        await self.node.commit(space, decide)

    async def _remind(self, space: str, outcome: Outcome) -> None:
        """A reminder whose time has passed, as in an imported chat, is not set. Setting one twice has no effect."""
        for turn, text, due in outcome.reminders:
            today = self._host.clock().astimezone(due.tzinfo).date()
            if due > self._host.clock() or due.date() == today == turn.at.astimezone(due.tzinfo).date():
                reminder = CreateReminder(
                    title=text if len(text) <= _TITLE else f"{text[:_TITLE]}…",
                    content=None if len(text) <= _TITLE else text,
                    repeat_rule="once",
                    next_due_at=due.isoformat(),
                    sources=(turn.id,),
                )
                await self._host.bus.ask(space, reminder)

    async def _embed(self, space: str, causes: list[Owed]) -> None:
        state, generation = await self._store.space(space), self._host.settings.generation
        readings = [state.known.readings[source_of(cause)] for cause in causes]
        texts = [
            state.item(each.id).text[slice(*fact.condition or fact.span)] for each in readings for fact in each.facts
        ]
        vectors, events = await self._models.embedder.embed_passages(texts), []
        for cause, reading in zip(causes, readings, strict=True):
            own, vectors = vectors[: len(reading.facts)], vectors[len(reading.facts) :]
            event = FactsEmbedded(reading.id, reading.checksum, generation, pack(own))
            events.append((cause, Caused(event, reading.id, (generation, cause.seq))))

        def decide(state: RecallState) -> tuple[list[Caused], None]:
            return [event for cause, event in events if state.tables[Owed].get(cause.id) == cause], None

        await self.node.commit(space, decide)

    async def drain(self, space: str, source: str) -> None:
        await self.node.view(space)
        await self.finding.drain(space, [cause_of(READ, source)])


class AfterReading(BaseHandlers):
    """Handlers whose answers wait for the facts in what has just been written."""

    def __init__(self, node: Node[RecallState], store: RecallStore, models: Models, reading: Reading) -> None:
        super().__init__(node, store, models)
        self._reading = reading
