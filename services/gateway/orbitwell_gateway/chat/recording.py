"""What a round leaves behind: its step, its turns, its reasoning, its records, and a hint for the field."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
import structlog

from orbitwell_common import limits
from orbitwell_common.errors import NotFound, Unavailable
from orbitwell_common.events import Event
from orbitwell_common.events.chat import ContextInjected
from orbitwell_common.ids import derived_id
from orbitwell_common.messages.field import Feedback
from orbitwell_common.messages.reminders import CompleteRound
from orbitwell_common.messages.writes import NewTurn, RecordTurns
from orbitwell_common.records import Role
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.moments import clip, reduce_query
from orbitwell_common.worker import spawn
from orbitwell_gateway.chat import reasoning, reports
from orbitwell_gateway.chat.exchange import DEFAULT_SESSION, Exchange, Prepared
from orbitwell_gateway.chat.keeping import SERVICE, Keeper, reasoning_key
from orbitwell_gateway.chat.patience import Outbox
from orbitwell_gateway.conversation.drawing import drawn_on
from orbitwell_gateway.conversation.history import answer_mark
from orbitwell_gateway.conversation.speech import answered
from orbitwell_gateway.conversation.steps import Steps
from orbitwell_gateway.protocols.base import Json, Reply
from orbitwell_gateway.protocols.responses import RESPONSES

logger = structlog.get_logger()

# A broker's message holds 1 MB.
_REASONING_BYTES = 900 * 1024
_PROMPTS, _COUNTED_TURNS = 4, 6


@dataclass(frozen=True)
class Recorder:
    """Where a recording goes."""

    host: Host
    steps: Steps
    thoughts: reasoning.Thoughts
    keeper: Keeper
    outbox: Outbox


class Recording:
    """Of one call to a provider."""

    def __init__(self, recorder: Recorder, exchange: Exchange, prepared: Prepared) -> None:
        self._to = recorder
        self._exchange = exchange
        self._prepared = prepared
        self._place = exchange.space, exchange.session, prepared.step
        self._begun: asyncio.Task[None] | None = None
        self._ended: asyncio.Task[None] | None = None
        if omitted := exchange.budget.omitted:
            recorder.outbox.omissions.update(omitted)
            logger.warning("a chat went on without part of its memory", omitted=omitted)

    def begin(self) -> asyncio.Task[None]:
        """The provider has taken the request, so what it saw must be put back from now on."""
        self._begun = self._begun or self._to.outbox.send(self._keep_step())
        return self._begun

    def end(self, outcome: str, usage: Json | None = None, reply: Reply | None = None) -> asyncio.Task[None]:
        """Only the first call counts. A `reply` is one that came whole."""
        if self._ended is None:
            work = [self._observe(reports.answered(self._exchange, self._prepared, outcome, usage))]
            if reply and (reply.text.strip() or reply.calls):
                work += [self._complete(reply), self._keep_thought(reply), self._report(), self._record(reply)]
            self._ended = self._to.outbox.send(_all(work))
        return self._ended

    async def _insist(self, work: Callable[..., Awaitable[object]], *arguments: object) -> None:
        await self._to.outbox.insist(partial(work, *arguments))

    async def _observe(self, event: Event) -> None:
        await self._insist(self._to.host.observe, SERVICE, self._exchange.space, event)

    async def _keep_step(self) -> None:
        if (turn := self._exchange.history.current) is None:
            return
        step, earlier = self._prepared.step, self._prepared.lineage.steps
        work = [self._insist(self._to.steps.begin, *self._place, turn, earlier[-1] if earlier else None)]
        if step.injection:
            injection = msgspec.json.encode(self._prepared.injections[step.id])
            work.append(self._to.keeper.store(self._exchange.space, step.injection, injection, step.sources))
        await _all(work)

    async def _complete(self, reply: Reply) -> None:
        await self.begin()
        exchange = self._exchange
        if turn := exchange.history.current:
            await self._insist(self._to.steps.complete, *self._place, turn, answer_mark(reply.text, reply.calls))
        if exchange.protocol is RESPONSES:
            conversation = exchange.held if exchange.body.get("conversation") else None
            await self._insist(self._to.steps.hold, *self._place, [id for id in (reply.id, conversation) if id])

    async def _keep_thought(self, reply: Reply) -> None:
        exchange, prepared, space = self._exchange, self._prepared, self._exchange.space
        tools = bool(reply.calls or exchange.body.get("tools"))
        if not exchange.history.turns or not (tools or reply.reasoning):
            return
        turn, key, value = exchange.history.turns[-1], None, msgspec.json.encode(reply.reasoning)
        # Providers want reasoning back only where tools are in play.
        if tools and reply.reasoning and len(value) <= _REASONING_BYTES:
            key = reasoning_key(space, self._to.host.clock())
        thought = reasoning.Thought(
            view=prepared.view, model=exchange.model_mark, key=key, fields=tuple(reply.reasoning or ())
        )
        step = prepared.step if exchange.history.current else prepared.lineage.by_index.get(turn.index)
        mark = answer_mark(reply.text, reply.calls)
        names = reasoning.names_of(reasoning.base_of(turn, step), len(turn.answers), mark, reply.calls)
        work = [self._insist(self._to.thoughts.records.put, space, dict.fromkeys(names, thought))]
        if key:
            shown = [each for each in (*prepared.lineage.steps, prepared.step) if each.id in prepared.injections]
            work.append(self._to.keeper.store(space, key, value, {id for each in shown for id in each.sources}))
        await _all(work)

    async def _report(self) -> None:
        if self._exchange.history.current:
            if injected := reports.injected(self._exchange, self._prepared):
                await self._to.keeper.observe(self._exchange.space, injected)
            await self._observe(reports.completed(self._exchange, self._prepared))

    async def _record(self, reply: Reply) -> None:
        exchange, step, current = self._exchange, self._prepared.step, self._exchange.history.current
        if not exchange.records:
            return
        # What a model says on its way to a tool is not its answer.
        answer = "" if reply.calls else answered(reply.text)
        prompts = [reduce_query(turn.text) for turn in exchange.history.turns[-_PROMPTS:]]
        cards = {id: text for each in self._prepared.injections.values() for id, text in each.cards.items()}
        used = await asyncio.to_thread(drawn_on, cards, "\n".join(prompts), answer) if cards and answer else ()
        if prompts and exchange.config.learn_from_replies and not step.again:
            spawn(self._hint(prompts[-1], tuple(id for id in used if id in step.cards)))
        turns = list(self._turns("user", current.text, step.turn, step.at)) if current else []
        ref = f"{step.turn}-{derived_id(answer)}"
        turns += self._turns("assistant", answer, ref, self._to.host.clock(), used[-limits.HITS :])
        if not turns:
            return
        request = RecordTurns(conversation_id=step.conversation, turns=tuple(turns), source="chat")
        written = await self._to.outbox.insist(lambda: self._to.host.bus.ask(exchange.space, request))
        if current:
            await self._count(tuple(item.id for item in written.items))
        unpacked = self._prepared.unpacked
        if current and unpacked.report.applied:
            # The phone's state is as private as the turn that it came with, and is erased with it.
            activity, turn = unpacked.activity[current.index], written.items[0].id
            state = ContextInjected(step=step.id, sources=(turn,), stable=unpacked.stable, dynamic=activity)
            await self._to.keeper.observe(exchange.space, state)

    async def _count(self, turns: tuple[str, ...]) -> None:
        aside, exchange = self._prepared.aside, self._exchange
        request = CompleteRound(
            ref=self._prepared.step.turn,
            session_id=exchange.session,
            turns=turns[:_COUNTED_TURNS],
            reminders=aside.reminders,
            parts=aside.parts,
            dream=aside.dream,
        )
        # The end of the reply does not wait for this.
        self._to.outbox.send(self._insist(self._to.host.bus.ask, exchange.space, request))

    def _turns(self, role: Role, text: str, ref: str, at: datetime, sources: tuple[str, ...] = ()) -> Iterator[NewTurn]:
        """A text over the limit of one turn becomes several."""
        session, part = self._exchange.session or DEFAULT_SESSION, 0
        while text:
            piece, own_ref = clip(text[: limits.TEXT_BYTES], limits.TEXT_BYTES), f"{ref}.{part}" if part else ref
            yield NewTurn(role=role, text=piece, at=at.isoformat(), ref=own_ref, session_id=session, sources=sources)
            text, part = text[len(piece) :].lstrip(), part + 1

    async def _hint(self, prompt: str, used: tuple[str, ...]) -> None:
        if used:
            with suppress(Unavailable, NotFound):  # a hint is not worth a retry, and its memory may have gone
                await self._to.host.bus.ask(self._exchange.space, Feedback(query=prompt, used=used, weak=True))


async def _all(work: list[Coroutine[Any, Any, None]]) -> None:
    """Each runs to its end whatever becomes of the others."""
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, Exception):
            raise result
