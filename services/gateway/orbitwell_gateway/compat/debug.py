"""`/api/debug/injections` and `/api/debug/upstream-usage`, read from the observations."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing
from datetime import timedelta
from typing import Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from orbitwell_common.events import Envelope
from orbitwell_common.events.chat import ContextInjected, ProviderAnswered, RoundCompleted
from orbitwell_common.log.port import Log
from orbitwell_common.log.reading import newest_first
from orbitwell_common.messages.ambient import LEADING_SLOTS
from orbitwell_common.runtime.host import Host
from orbitwell_common.text.tokens import estimate_tokens
from orbitwell_gateway.auth.access.masking import masked
from orbitwell_gateway.auth.access.space import Space
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.protocols.usage import counts
from orbitwell_gateway.compat.reading import clamped, loosely
from orbitwell_gateway.http.callers import Visit

E = TypeVar("E", RoundCompleted, ProviderAnswered)

# A round's texts are written side by side with its report, and may get there first.
_TEXTS_AHEAD = timedelta(minutes=15)


class _Asked(Struct):
    session_id: str = ""
    limit: int = 20
    include_context: bool = True


class _Found(NamedTuple, Generic[E]):
    head: Json
    event: E


async def injections(host: Host, visit: Visit, fields: Json) -> Json:
    """A read-only token gets no context: it has the wording of its day, and quotes the prompts of others."""
    asked = loosely(fields, _Asked)
    rounds, texts = await _latest(host.log, visit, asked, RoundCompleted)
    quoted = (id for _, event in rounds for text in texts[event.step] for id in text.sources)
    shown = await Space.of(host, visit).unchecked.showable(quoted)
    with_context = asked.include_context and visit.caller.may("write")

    def item(head: Json, event: RoundCompleted) -> Json:
        added = [text for text in texts[event.step] if shown.issuperset(text.sources)]
        return head | {"payload": _payload(event, added, with_context)}

    return {"items": await asyncio.to_thread(lambda: [item(*each) for each in rounds])}


async def usage(log: Log, visit: Visit, fields: Json) -> Json:
    calls, _ = await _latest(log, visit, loosely(fields, _Asked), ProviderAnswered)
    return {"items": [head | _counted(event) for head, event in calls]}


async def _latest(
    log: Log, visit: Visit, asked: _Asked, kind: type[E]
) -> tuple[list[_Found[E]], dict[str, list[ContextInjected]]]:
    """Newest first, and the texts of each step."""
    visit.caller.require("read")
    found, limit = list[_Found[E]](), clamped(asked.limit, 1, 100)
    texts: defaultdict[str, list[ContextInjected]] = defaultdict(list)
    async with aclosing(newest_first(log, "observations", visit.space)) as events:
        async for _, envelope in events:
            event = envelope.event
            if len(found) == limit and envelope.time < found[-1].head["created_at"] - _TEXTS_AHEAD:
                break
            if isinstance(event, kind) and asked.session_id in ("", event.session_id, event.conversation_id):
                found += [_Found(_head(envelope, event), event)] if len(found) < limit else []
            elif isinstance(event, ContextInjected) and kind is RoundCompleted and event not in texts[event.step]:
                texts[event.step].insert(0, event)
    return found, texts


def _head(envelope: Envelope, event: RoundCompleted | ProviderAnswered) -> Json:
    return {
        "id": envelope.id,
        "session_id": event.session_id,
        "conversation_id": event.conversation_id,
        "round_id": event.round,
        "created_at": envelope.time,
    }


def _payload(event: RoundCompleted, texts: Sequence[ContextInjected], with_context: bool) -> Json:
    stable = "".join(text.stable for text in texts)
    dynamic = "\n\n".join(text.dynamic for text in texts if text.dynamic)
    context = {"stable_context": stable, "dynamic_context": dynamic}
    context |= {name: value for text in texts for name, value in (text.detail or {}).items()}
    shown: Json = masked(context) if with_context else {}
    return shown | {
        "model": event.model,
        "route": event.route,
        "reason": event.reason,
        "recall_id": event.recall_id,
        "stable_tokens": estimate_tokens(stable),
        "dynamic_tokens": estimate_tokens(dynamic),
        "injected_bucket_ids": [card.id for card in event.cards],
        "recalled_bucket_ids": [card.id for card in event.cards if card.reason in LEADING_SLOTS],
        "diffused_bucket_ids": [card.id for card in event.cards if card.reason not in LEADING_SLOTS],
        "reapplied_ids": event.reapplied,
        "withdrawn_ids": event.withdrawn,
        "suppressed_candidates": msgspec.to_builtins(event.suppressed),
        "omitted": event.omitted,
        "adapted": event.adapted,
        "recorded": event.recorded,
        "operit_context_rewrite": event.unpacking,
        "prepare_timing_debug": {"steps_ms": event.steps_ms},
    }


def _counted(event: ProviderAnswered) -> Json:
    prompt, completion, cached, written = counts(event.usage)
    return {
        "model": event.model,
        "route": event.route,
        "upstream": event.upstream,
        "outcome": event.outcome,
        "omitted": event.omitted,
        "adapted": event.adapted,
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "cached_tokens": cached,
        "prompt_cache_hit_tokens": cached,
        "prompt_cache_miss_tokens": max(0, prompt - cached),
        "cache_read_input_tokens": cached,
        "cache_creation_input_tokens": written,
        "usage": event.usage,
    }
