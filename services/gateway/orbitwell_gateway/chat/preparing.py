"""Adding memory to a request: each earlier injection where it was, and a new one if the gate has any."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from msgspec.structs import replace

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.kv.content import content_key
from orbitwell_common.messages.ambient import Ambient, Card
from orbitwell_common.messages.reminders import Aside, BeginRound
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.secrets import mask
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_gateway.chat import reasoning
from orbitwell_gateway.chat.conversation import operit
from orbitwell_gateway.chat.conversation.history import History, UserTurn
from orbitwell_gateway.chat.conversation.steps import Lineage, Step, Steps
from orbitwell_gateway.chat.exchange import CHANNEL, Exchange, Injection, Prepared
from orbitwell_gateway.chat.replaying import Blocks
from orbitwell_gateway.chat.stored_content import StoredContent
from orbitwell_gateway.chat.window import Window
from orbitwell_gateway.http.parsing import off_the_loop
from orbitwell_speech import USER_LABEL

# The same opening words within this time are a retry or a regenerate. Later, they open another conversation.
_RETRY = timedelta(hours=12)
# Ingest is not needed to answer a chat, so a busy one gets little of the deadline.
_ERASED_SECONDS = 0.2
_PROMPTS, _EXCLUDED_IDS, _SMALLEST_BLOCK = 4, 2000, 120


class Preparer:
    def __init__(self, host: Host, steps: Steps, thoughts: reasoning.Thoughts, stored: StoredContent) -> None:
        self._host = host
        self._steps = steps
        self._thoughts = thoughts
        self._blocks = Blocks(host.kv, stored)

    async def prepare(self, exchange: Exchange) -> tuple[Exchange, Prepared]:
        """Edit the body in place. Whatever fails or is late is left out."""
        lineage, now = await self._trace(exchange), self._host.clock()
        if _is_prefilled(history := exchange.history, lineage):
            history = dataclasses.replace(history, current=history.turns[-1])
            lineage = await self._trace(exchange := dataclasses.replace(exchange, history=history))
        before = [index for index, step in lineage.by_index.items() if step.unpacked]
        unpacking = partial(operit.unpack, history, before, enabled=exchange.config.operit_context_rewrite_enabled)
        unpacked = await off_the_loop(exchange.size, unpacking)
        step = step_for(history, lineage, now)
        if turn := history.current:
            recorded = exchange.records and bool(turn.text)
            step = replace(step, unpacked=unpacked.report.applied, recorded=recorded, tainted=history.screens.tainted)
        window = Window(history, lineage, step)
        prepared = Prepared(lineage=lineage, step=step, unpacked=unpacked, window=window, heard=now)
        if exchange.records:
            window.ask(self._host.bus, exchange.space)
        recollections: dict[int, reasoning.RestoredReasoning] = {}
        if not await exchange.budget.attempt("replay", self._replay(exchange, prepared, recollections)):
            # What this replica remembers still tells which signatures have lost their block.
            recollections = recollections or await self._recollect(exchange, lineage, offline=True)
        prepared.prompts_checked = window.erased is not None
        prepared.prompts = await off_the_loop(exchange.size, partial(_prompts, history, window.withheld))
        if turn:
            await self._remind(exchange, prepared, turn)
        await off_the_loop(exchange.size, partial(_rewrite, exchange, prepared, recollections))
        return exchange, prepared

    async def _trace(self, exchange: Exchange) -> Lineage:
        tracing = partial(self._steps.trace, exchange.space, exchange.scope, exchange.history, exchange.held)
        return await exchange.budget.attempt("history", tracing()) or await tracing(offline=True)

    async def _replay(
        self, exchange: Exchange, prepared: Prepared, recollections: dict[int, reasoning.RestoredReasoning]
    ) -> bool:
        """Each part is filled in as it comes, so that one may be late without the other."""
        space, lineage = exchange.space, prepared.lineage
        recollections |= await self._recollect(exchange, lineage)
        # The blocks in a history that the provider holds are needed too, to see what the reply draws on.
        if exchange.may_read:
            await self._blocks.fill(space, lineage.steps, prepared.injections)
        await prepared.window.answer(_ERASED_SECONDS)
        return True

    async def _recollect(
        self, exchange: Exchange, lineage: Lineage, *, offline: bool = False
    ) -> dict[int, reasoning.RestoredReasoning]:
        asked = exchange.space, exchange.protocol, exchange.body, exchange.history, lineage, exchange.model_mark
        return await self._thoughts.recollect(*asked, offline=offline) if exchange.history.earlier else {}

    async def _remind(self, exchange: Exchange, prepared: Prepared, turn: UserTurn) -> None:
        config, step, lineage, unpacked = exchange.config, prepared.step, prepared.lineage, prepared.unpacked
        room = config.total_tokens - estimate_tokens(unpacked.stable + unpacked.activity.get(turn.index, ""))
        if exchange.silence or not turn.text or room < _SMALLEST_BLOCK:
            prepared.reason = exchange.silence or ("no_room" if turn.text else "private")
            return
        shown = [*lineage.held, *(each for each in lineage.by_index.values() if each.id in prepared.injections)]
        visible = [id for each in shown for id in each.cards if id not in each.opened]
        window = prepared.window
        kept = exchange.records and turn.index not in window.withheld
        request = Ambient(
            prompt=prepared.prompts[-1],
            history=tuple(prepared.prompts[:-1]),
            max_cards=config.max_cards,
            max_tokens=min(config.memory_tokens, room),
            exclude_ids=(*exchange.history.shown, *visible)[-_EXCLUDED_IDS:],
            opening=True,
            opened=tuple(id for each in shown for id in each.opened)[-_EXCLUDED_IDS:],
            acts=kept,
            exclude_conversation=step.conversation,
            exclude_since=min(each.at for each in (*lineage.steps, step)),
            explain=True,
            record=kept and prepared.prompts_checked,
            project=exchange.project,
        )
        reminded = prepared.reminded = await exchange.budget.attempt(
            "recall", self._host.bus.ask(exchange.space, request)
        )
        prepared.reason = reminded.reason if reminded else Unavailable.code
        block, cards, sources = (reminded.block, reminded.cards, reminded.sources) if reminded else ("", (), ())
        begin = BeginRound(
            prompt=request.prompt,
            session_id=exchange.session,
            channel=CHANNEL,
            conversation_id=step.conversation,
            has_hit=bool(block),
            favourite=exchange.favourite,
            project=exchange.project,
            max_tokens=max(0, room - estimate_tokens(block)),
        )
        # A round that is not recorded is never counted, so its reminders would come every time.
        if kept:
            asking = self._host.bus.ask(exchange.space, begin)
            prepared.aside = await exchange.budget.attempt("continuity", asking) or Aside()
        if text := "\n\n".join(filter(None, (block, prepared.aside.block))):
            sources = tuple(dict.fromkeys((*sources, *prepared.aside.sources)))
            memories = {card.id for card in cards if card.layer == "memory"}
            prepared.injections[step.id] = Injection(mask(text), {card.id: card.text for card in cards})
            prepared.step = replace(
                step,
                injection=content_key(exchange.space, "injection", step.id, sources),
                cards=tuple(card.id for card in cards),
                opened=_opened(cards),
                sources=sources,
                memories_only=not prepared.aside.block and memories.issuperset(sources),
            )
            self._blocks.note(prepared.step, prepared.injections[step.id])


def _opened(cards: Sequence[Card]) -> tuple[str, ...]:
    """The opening is asked for in every round, and what the model still has of it is left out."""
    return tuple(id for card in cards if card.slot in ("opening", "profile") for id in (card.id, *card.facts))


def _is_prefilled(history: History, lineage: Lineage) -> bool:
    """Whether a request that ends with the start of a reply has a new turn, or else asks for a reply to go on."""
    if not history.begun:
        return False
    step = lineage.by_index.get(history.turns[-1].index)
    return step is None or (step.parent is None and lineage.altered)


def _prompts(history: History, withheld: Collection[int]) -> list[str]:
    turns = history.turns[-_PROMPTS - 1 :]
    return [
        reduce_query(each.text) for each in turns if each.text and (each is turns[-1] or each.index not in withheld)
    ]


def step_for(history: History, lineage: Lineage, now: datetime) -> Step:
    parent = steps[-1] if (steps := lineage.steps) else None
    last = history.turns[-1] if history.turns else None
    if history.current is None and parent and (last is None or last.index in lineage.by_index):
        return parent
    step = Step(
        id=new_id(),
        parent=parent.id if parent else None,
        said=last.said if last else "",
        conversation=parent.conversation if parent else f"chat-{new_id()}",
        turn=new_id(),
        round=max(parent.round if parent else 0, lineage.rounds) + 1,
        at=now,
        reach=steps[0].round if steps else 0,
    )
    if history.current is None:
        # It continues a turn that never came through here, and is not kept.
        chain = derived_id(last.chain) if last else step.id
        conversation = parent.conversation if parent else f"chat-{chain}"
        return replace(step, id=chain, turn=chain, conversation=conversation, round=step.round - 1)
    attempt = lineage.attempt
    if attempt and attempt.parent == step.parent and (parent or now - attempt.at < _RETRY):
        return replace(step, conversation=attempt.conversation, turn=attempt.turn, at=attempt.at, again=True)
    return step


def _rewrite(exchange: Exchange, prepared: Prepared, recollections: Mapping[int, reasoning.RestoredReasoning]) -> None:
    protocol, body, unpacked = exchange.protocol, exchange.body, prepared.unpacked
    steps = dict(prepared.lineage.by_index)
    if current := exchange.history.current:
        steps[current.index] = prepared.step
    injected = {index: step for index, step in steps.items() if step.id in prepared.injections}
    # A signature no longer holds after a block that has had to be masked.
    altered = {id for id, injection in prepared.injections.items() if injection.altered}
    views = reasoning.InjectionHashes({index: step.id + "*" * (step.id in altered) for index, step in injected.items()})
    prepared.view = views.at(len(exchange.history.messages))
    if not (injected or recollections or unpacked.cleaned):
        return
    items = protocol.items(body)
    prepared.refilled = reasoning.restore(protocol, items, recollections, views, exchange.model_mark)
    emptied = {index for index in unpacked.cleaned if not operit.clean(items[index])}
    for index, step in steps.items():
        block = prepared.injections[step.id].block if index in injected else ""
        if added := [part for part in (block, unpacked.activity.get(index)) if part]:
            protocol.prefix(items[index], "\n\n".join([*added, f"{USER_LABEL}\n"]))
    items[:] = [item for index, item in enumerate(items) if index not in emptied]
    if unpacked.stable:
        protocol.add_system(body, unpacked.stable)
