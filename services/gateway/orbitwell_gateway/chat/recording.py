"""What a round leaves behind: its step, its turns, its reasoning, its records, and a hint for the field."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import structlog
from msgspec.structs import replace

from orbitwell_common.domain.errors import NotFound, Unavailable
from orbitwell_common.events.chat import ContextInjected
from orbitwell_common.messages.field import Feedback
from orbitwell_common.messages.reminders import CompleteRound
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.worker import spawn
from orbitwell_gateway.chat import reasoning, reports, size
from orbitwell_gateway.chat.conversation.history import answer_mark
from orbitwell_gateway.chat.conversation.records import Keys
from orbitwell_gateway.chat.conversation.steps import Steps
from orbitwell_gateway.chat.exchange import Exchange, Prepared
from orbitwell_gateway.chat.outbox import Entry, Outbox
from orbitwell_gateway.chat.protocols.base import Json, Reply
from orbitwell_gateway.chat.protocols.responses import RESPONSES
from orbitwell_gateway.chat.stored_content import reasoning_key
from orbitwell_gateway.chat.turns import Turns
from orbitwell_gateway.chat.window import by_conversation
from orbitwell_gateway.chat.writes import KeepContent, KeepContext, KeepTurns, PutKeys, Report, Write
from orbitwell_gateway.http.parsing import off_the_loop
from orbitwell_speech import answered

logger = structlog.get_logger()

# A broker's message holds 1 MB.
_REASONING_BYTES = 900 * 1024


@dataclass(frozen=True)
class Recorder:
    """Where a recording goes."""

    host: Host
    steps: Steps
    thoughts: reasoning.Thoughts
    outbox: Outbox


@dataclass(frozen=True)
class _Screened:
    """What may be kept of a reply."""

    mark: str
    concludes: bool
    turns: KeepTurns | None
    reasoning: Json | None


class Recording:
    """Of one call to a provider."""

    def __init__(self, recorder: Recorder, exchange: Exchange, prepared: Prepared) -> None:
        self._to = recorder
        self._exchange = exchange
        self._prepared = prepared
        self._place = exchange.space, exchange.scope, prepared.step
        self._posted: list[Entry] = []
        self._begun: asyncio.Task[None] | None = None
        self._ended: asyncio.Task[None] | None = None
        self._opened: Keys = {}
        if turn := exchange.history.current:
            self._opened = recorder.steps.begin(*self._place, turn, prepared.lineage)
        if omitted := exchange.budget.omitted:
            recorder.outbox.omissions.update(omitted)
            logger.warning("a chat went on without part of its memory", omitted=omitted)

    @property
    def step(self) -> str:
        return self._prepared.step.id

    def begin(self) -> asyncio.Task[None]:
        """Keep the user's turn and what was added to it, whatever becomes of the reply."""
        self._begun = self._begun or self._to.outbox.send(self._begin())
        return self._begun

    def end(self, outcome: str, usage: Json | None = None, reply: Reply | None = None) -> None:
        """Only the first call counts. A `reply` is one that came whole."""
        self._ended = self._ended or self._to.outbox.send(self._end(outcome, usage, reply))

    async def secure(self) -> None:
        """Return when all is written, or else is on disk after what is left of the deadline."""
        await asyncio.wait([self._ended or self.begin()])
        await self._to.outbox.secure(self._posted, self._exchange.budget.left)

    def _post(self, writes: Iterable[Write | None]) -> None:
        conversation = self._prepared.step.conversation
        self._posted += self._to.outbox.post(self._exchange.space, conversation, filter(None, writes))

    async def _begin(self) -> None:
        if self._exchange.history.current is None:
            return
        step, turns = self._prepared.step, Turns(self._exchange, self._prepared)
        self._post([PutKeys(self._opened)])
        if step.injection:
            injection = msgspec.json.encode(self._prepared.injections[step.id])
            self._post([KeepContent(step.injection, injection, step.sources)])
        self._post([await off_the_loop(self._exchange.size, turns.opening)])
        self._note_size(turns)

    async def _end(self, outcome: str, usage: Json | None, reply: Reply | None) -> None:
        await asyncio.wait([self.begin()])
        exchange, prepared, completed = self._exchange, self._prepared, None
        if reply and (reply.text.strip() or reply.calls):
            await self._complete(reply)
            if exchange.history.current:
                completed = reports.completed(exchange, prepared)
                self._post([KeepContext(injected)] if (injected := reports.injected(exchange, prepared)) else [])
        self._post([Report(reports.answered(exchange, prepared, outcome, usage), completed)])

    async def _complete(self, reply: Reply) -> None:
        exchange, step, turns = self._exchange, self._prepared.step, Turns(self._exchange, self._prepared)
        thought = msgspec.json.encode(reply.reasoning)
        # Providers want reasoning back only where tools are in play.
        wanted = bool((reply.calls or exchange.body.get("tools")) and reply.reasoning)
        wanted &= len(thought) <= _REASONING_BYTES
        weight = exchange.size + len(reply.text) + len(thought)
        screened = await off_the_loop(weight, lambda: self._screen(turns, reply, with_reasoning=wanted))
        self._note_size(turns)
        key = reasoning_key(exchange.space, self._to.host.clock()) if wanted else None
        keys = self._point(reply, screened) | self._note_thought(reply, screened.mark, key)
        self._post([PutKeys(keys) if keys else None, screened.turns])
        if key and screened.reasoning != reply.reasoning:
            self._to.thoughts.hold(key, thought)
        if key and screened.reasoning:
            shown = [each for each in (*self._prepared.lineage.steps, step) if each.id in self._prepared.injections]
            sources = tuple({id for each in shown for id in each.sources})
            value = msgspec.json.encode(screened.reasoning)
            self._post([KeepContent(key, value, sources, by_conversation(turns.shown))])
        if exchange.config.learn_from_replies and turns.certain and not step.again:
            spawn(self._hint(tuple(id for id in turns.used if id in step.cards and id not in step.opened)))

    def _screen(self, turns: Turns, reply: Reply, *, with_reasoning: bool) -> _Screened:
        history = self._exchange.history
        answer = "" if reply.calls else answered(history.completed(reply.text)[: size.TEXT_BYTES])
        mark = answer_mark(answer, reply.calls, history.screens)
        write = turns.closing(answer, mark, self._to.host.clock())
        if write and history.current:
            write = replace(write, count=self._count(), state=self._state(turns, history.current.index))
        stores = with_reasoning and turns.keeps_reply and turns.certain
        kept = reasoning.storable(reply.reasoning, turns.screens) if stores and reply.reasoning else None
        return _Screened(mark, bool(answer), write, kept)

    def _point(self, reply: Reply, screened: _Screened) -> Keys:
        exchange, steps, keys = self._exchange, self._to.steps, Keys()
        current, turn = exchange.history.current, exchange.history.turns[-1] if exchange.history.turns else None
        step = self._prepared.step
        if current:
            step = replace(step, answer=screened.mark)
            keys |= steps.complete(exchange.space, exchange.scope, step, current)
        if turn and screened.concludes and (current or turn.index in self._prepared.lineage.by_index):
            keys |= steps.conclude(exchange.space, exchange.scope, step, turn, screened.mark)
        if exchange.protocol is RESPONSES:
            conversation = exchange.held if exchange.body.get("conversation") else None
            keys |= steps.hold(*self._place, [id for id in (reply.id, conversation) if id])
        return keys

    def _note_thought(self, reply: Reply, mark: str, key: str | None) -> Keys:
        exchange, prepared = self._exchange, self._prepared
        if not exchange.history.turns or not (reply.calls or exchange.body.get("tools") or reply.reasoning):
            return {}
        turn = exchange.history.turns[-1]
        thought = reasoning.Thought(
            view=prepared.view,
            model=exchange.model_mark,
            key=key,
            fields=tuple(reply.reasoning or ()),
            step=prepared.step.id,
            at=prepared.heard,
        )
        step = prepared.step if exchange.history.current else prepared.lineage.by_index.get(turn.index)
        position = len(turn.answers) - bool(exchange.history.begun and not reply.calls)
        names = reasoning.names_of(reasoning.base_of(turn, step), position, mark, reply.calls)
        return self._to.thoughts.records.note(exchange.space, dict.fromkeys(names, thought))

    def _count(self) -> CompleteRound:
        aside = self._prepared.aside
        return CompleteRound(
            ref=self._prepared.step.turn,
            session_id=self._exchange.session,
            reminders=aside.reminders,
            parts=aside.parts,
            dream=aside.dream,
        )

    def _state(self, turns: Turns, index: int) -> ContextInjected | None:
        unpacked, step = self._prepared.unpacked, self._prepared.step
        if not unpacked.report.applied:
            return None
        stable, activity = map(turns.screens.replied, (unpacked.stable, unpacked.activity[index]))
        return ContextInjected(step=step.id, sources=(), stable=stable, dynamic=activity)

    def _note_size(self, turns: Turns) -> None:
        if turns.shortened and "turn: shortened" not in self._exchange.budget.omitted:
            self._exchange.budget.omit("turn", "shortened")
            self._to.outbox.omissions["turn: shortened"] += 1
            logger.warning("only the start and the end of a long message were recorded")

    async def _hint(self, used: tuple[str, ...]) -> None:
        if used and (prompts := self._prepared.prompts):
            with suppress(Unavailable, NotFound):  # a hint is not worth a retry, and its memory may have gone
                await self._to.host.bus.ask(self._exchange.space, Feedback(query=prompts[-1], used=used, weak=True))
