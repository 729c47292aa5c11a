"""Adding memory to a request: each earlier injection where it was, and a new one if the gate has any."""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

import msgspec
from cachetools import TTLCache
from msgspec.structs import replace

from orbitwell_common.errors import Unavailable
from orbitwell_common.ids import derived_id, new_id
from orbitwell_common.kv.content import content_key
from orbitwell_common.messages.ambient import Ambient
from orbitwell_common.messages.reminders import Aside, BeginRound
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_gateway.chat import reasoning
from orbitwell_gateway.chat.exchange import CHANNEL, Exchange, Injection, Prepared
from orbitwell_gateway.chat.keeping import Keeper
from orbitwell_gateway.conversation import operit
from orbitwell_gateway.conversation.history import History, UserTurn
from orbitwell_gateway.conversation.speech import USER_LABEL
from orbitwell_gateway.conversation.steps import Lineage, Step, Steps

# The same opening words within this time are a retry. Later, they open another conversation.
_RETRY = timedelta(seconds=120)
_RECENT_BLOCKS, _RECENT_SECONDS = 5000, 600
_PROMPTS, _EXCLUDED_IDS, _SMALLEST_BLOCK = 4, 2000, 120


class Preparer:
    def __init__(self, host: Host, steps: Steps, thoughts: reasoning.Thoughts, keeper: Keeper) -> None:
        self._host = host
        self._steps = steps
        self._thoughts = thoughts
        self._keeper = keeper
        self._recent: TTLCache[str, Injection] = TTLCache(_RECENT_BLOCKS, _RECENT_SECONDS)
        """Saves a request to the store for each block. Their sources are still checked every time."""

    async def prepare(self, exchange: Exchange) -> Prepared:
        """Edit the body in place. Whatever fails or is late is left out."""
        space, history, budget = exchange.space, exchange.history, exchange.budget
        tracing = self._steps.trace(space, exchange.session, history, exchange.held)
        lineage = await budget.attempt("history", tracing) or Lineage()
        before = [index for index, step in lineage.by_index.items() if step.unpacked]
        unpacked = operit.unpack(history, before, enabled=exchange.config.operit_context_rewrite_enabled)
        step = step_for(history, lineage, self._host.clock())
        if history.current:
            step = replace(step, unpacked=unpacked.report.applied)
        prepared = Prepared(lineage=lineage, step=step, unpacked=unpacked)
        recollections: dict[int, reasoning.Recollection] = {}
        await budget.attempt("replay", self._replay(exchange, prepared, recollections))
        if history.current:
            await self._remind(exchange, prepared, history.current)
        _rewrite(exchange, prepared, recollections)
        return prepared

    async def _replay(
        self, exchange: Exchange, prepared: Prepared, recollections: dict[int, reasoning.Recollection]
    ) -> None:
        """Each part is filled in as it comes, so that one may be late without the other."""
        space, lineage = exchange.space, prepared.lineage
        if exchange.history.earlier:
            recollections |= await self._thoughts.recollect(
                space, exchange.protocol, exchange.body, exchange.history, lineage, exchange.model_mark
            )
        # The blocks in a history that the provider holds are needed too, to see what the reply draws on.
        steps = lineage.steps
        if exchange.may_read and (keys := {step.injection: step for step in steps if step.injection}):
            found = {key: known for key in keys if (known := self._recent.get(key))}
            stored, live = await asyncio.gather(
                self._host.kv.get_many([key for key in keys if key not in found]),
                self._keeper.live(space, (id for step in keys.values() for id in step.sources)),
            )
            found |= {key: msgspec.json.decode(value, type=Injection) for key, value in stored.items()}
            for key, step in keys.items():
                if key in found and live.issuperset(step.sources):
                    prepared.injections[step.id] = found[key]
                    # One that names no source is known to be erased only by being gone from the store.
                    if step.sources:
                        self._recent[key] = found[key]
                else:
                    self._recent.pop(key, None)

    async def _remind(self, exchange: Exchange, prepared: Prepared, turn: UserTurn) -> None:
        config, step, lineage, unpacked = exchange.config, prepared.step, prepared.lineage, prepared.unpacked
        room = config.total_tokens - estimate_tokens(unpacked.stable + unpacked.activity.get(turn.index, ""))
        if exchange.silence or room < _SMALLEST_BLOCK:
            prepared.reason = exchange.silence or "no_room"
            return
        shown = [*lineage.held, *(each for each in lineage.by_index.values() if each.id in prepared.injections)]
        request = Ambient(
            prompt=reduce_query(turn.text),
            history=tuple(reduce_query(each.text) for each in exchange.history.earlier[-_PROMPTS:]),
            max_cards=config.max_cards,
            max_tokens=min(config.memory_tokens, room),
            exclude_ids=(*exchange.history.shown, *(id for each in shown for id in each.cards))[-_EXCLUDED_IDS:],
            exclude_conversation=step.conversation,
            exclude_since=min(each.at for each in (*lineage.steps, step)),
            explain=True,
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
            max_tokens=max(0, room - estimate_tokens(block)),
        )
        # A round that is not recorded is never counted, so its reminders would come every time.
        if exchange.records:
            asking = self._host.bus.ask(exchange.space, begin)
            prepared.aside = await exchange.budget.attempt("continuity", asking) or Aside()
        if text := "\n\n".join(filter(None, (block, prepared.aside.block))):
            sources = tuple(dict.fromkeys((*sources, *prepared.aside.sources)))
            prepared.injections[step.id] = Injection(text, {card.id: card.text for card in cards})
            prepared.step = replace(
                step,
                injection=content_key(exchange.space, "injection", step.id, sources),
                cards=tuple(card.id for card in cards),
                sources=sources,
            )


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


def _rewrite(exchange: Exchange, prepared: Prepared, recollections: Mapping[int, reasoning.Recollection]) -> None:
    protocol, body, unpacked = exchange.protocol, exchange.body, prepared.unpacked
    steps = dict(prepared.lineage.by_index)
    if current := exchange.history.current:
        steps[current.index] = prepared.step
    injected = {index: step for index, step in steps.items() if step.id in prepared.injections}
    prepared.view = reasoning.view_at(injected, len(exchange.history.messages))
    if not (injected or recollections or unpacked.cleaned):
        return
    items = protocol.items(body)
    reasoning.restore(protocol, items, recollections, injected, exchange.model_mark)
    emptied = {index for index in unpacked.cleaned if not operit.clean(items[index])}
    for index, step in steps.items():
        block = prepared.injections[step.id].block if index in injected else ""
        if added := [part for part in (block, unpacked.activity.get(index)) if part]:
            protocol.prefix(items[index], "\n\n".join([*added, f"{USER_LABEL}\n"]))
    items[:] = [item for index, item in enumerate(items) if index not in emptied]
    if unpacked.stable:
        protocol.add_system(body, unpacked.stable)
