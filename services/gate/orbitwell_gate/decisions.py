"""The gate's past decisions, pieced together from the observations: why it spoke, or stayed silent."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from typing import get_args

from orbitwell_common.bus.typed import Handlers
from orbitwell_common.domain.errors import NotFound
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events import Envelope, Event, decode
from orbitwell_common.events.chat import ContextInjected, RoundCompleted
from orbitwell_common.events.gate import BlockWritten, ContextAdmitted, GateDecision
from orbitwell_common.log.reading import logged_recall, newest_first
from orbitwell_common.messages.ambient import Slot
from orbitwell_common.messages.decisions import Account, Considered, Decision, Decisions, GetDecision, ListDecisions
from orbitwell_common.messages.reads import showable
from orbitwell_common.messages.surveys import Peek
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.secrets import mask

# A chat round is logged when its reply has come.
_LONGEST_ROUND = timedelta(minutes=15)


class PastDecisions:
    def __init__(self, host: Host) -> None:
        self._log, self._ask = host.log, host.bus.ask

    def handlers(self) -> Handlers:
        return {ListDecisions: self.list, GetDecision: self.get}

    async def list(self, space: str, request: ListDecisions) -> Decisions:
        items: list[Decision] = []
        async with aclosing(newest_first(self._log, "observations", space, request.before)) as events:
            async for seq, envelope in events:
                event = envelope.event
                if isinstance(event, GateDecision) and request.spoke in (None, isinstance(event, ContextAdmitted)):
                    if len(items) == request.limit:
                        return Decisions(tuple(items), items[-1].seq)
                    items.append(await self._decision(seq, envelope, event))
        return Decisions(tuple(items), None)

    async def get(self, space: str, request: GetDecision) -> Account:
        body = await self._log.get("observations", request.seq)
        envelope = decode(body) if body else None
        if not (envelope and envelope.space == space and isinstance(event := envelope.event, GateDecision)):
            raise NotFound(f"This space has no decision {request.seq}. Observations are kept only for a time.")
        items = await self._ask(space, Peek(tuple(each.id for each in event.judgements)))
        shown = await showable(partial(self._ask, space), items)
        candidates = tuple(
            Considered(
                id=each.id,
                reason=each.reason,
                layer=item.layer if (item := items.get(each.id)) else None,
                text=item.text if item and each.id in shown else None,
                confidence=each.confidence,
                score=each.score,
                signals=each.signals,
            )
            for each in event.judgements
        )
        block, model = await self._block(request.seq, envelope, event)
        decision = await self._decision(request.seq, envelope, event)
        return Account(decision=decision, threshold=event.threshold, candidates=candidates, block=block, model=model)

    async def _decision(self, seq: int, envelope: Envelope, event: GateDecision) -> Decision:
        recall = await logged_recall(self._log, envelope.space, event.recall_id)
        return Decision(
            seq=seq,
            time=envelope.time,
            recall_id=event.recall_id,
            prompt=await _masked(recall.query) or None if recall else None,
            route=event.route,
            reason=event.reason,
            cards=dict(Counter(each.reason for each in event.judgements if each.reason in get_args(Slot))),
        )

    async def _block(self, seq: int, envelope: Envelope, decision: GateDecision) -> tuple[str | None, str | None]:
        """The block, and the chat's model."""
        block: str | None = None if isinstance(decision, ContextAdmitted) else ""
        model, step, sources, injected = None, "", tuple[str, ...](), dict[str, ContextInjected]()
        async with aclosing(self._following(seq, envelope)) as events:
            async for event in events:
                if isinstance(event, BlockWritten) and event.recall_id == decision.recall_id:
                    block, sources = event.text, event.sources
                elif isinstance(event, ContextInjected):
                    injected[event.step] = event
                elif isinstance(event, RoundCompleted) and event.recall_id == decision.recall_id:
                    model, step = event.model, event.step
                # A round's report and its text are written apart, in either order.
                if whole := injected.get(step):
                    block, sources = whole.dynamic, whole.sources
                    break
        shown = await showable(partial(self._ask, envelope.space), sources)
        return await _masked(block) if shown.issuperset(sources) else None, model

    async def _following(self, seq: int, start: Envelope) -> AsyncGenerator[Event, None]:
        async with aclosing(self._log.read("observations", seq, partition=partition_of(start.space))) as batches:
            async for batch in batches:
                for envelope in (decode(body) for _, body in batch if body):
                    if envelope.time > start.time + _LONGEST_ROUND:
                        return
                    if envelope.space == start.space:
                        yield envelope.event


async def _masked(text: str | None) -> str | None:
    return text and await asyncio.to_thread(mask, text)
