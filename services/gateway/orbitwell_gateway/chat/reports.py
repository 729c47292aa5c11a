"""The observations that say what was sent to a provider, and why."""

from typing import Any

import msgspec

from orbitwell_common.events.chat import ContextInjected, ProviderAnswered, RoundCompleted, Weighed
from orbitwell_common.telemetry import metrics
from orbitwell_gateway.chat.exchange import DEFAULT_SESSION, Exchange, Prepared
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.protocols.usage import Counts, counts

_COUNTS, _NAME = 32, 64


def answered(exchange: Exchange, prepared: Prepared, outcome: str, usage: Json | None) -> ProviderAnswered:
    """The call is counted too."""
    _count(exchange.upstream.name, outcome, counts(usage))
    return ProviderAnswered(
        **_shared(exchange, prepared), upstream=exchange.upstream.name, outcome=outcome, usage=_numbers(usage or {}, 2)
    )


def completed(exchange: Exchange, prepared: Prepared) -> RoundCompleted:
    reminded, earlier = prepared.reminded, prepared.lineage.by_index.values()
    cards = reminded.cards if reminded else ()
    candidates = reminded.explanation.candidates if reminded and reminded.explanation else ()
    return RoundCompleted(
        **_shared(exchange, prepared),
        reason=prepared.reason,
        recall_id=reminded.recall_id if reminded else None,
        cards=tuple(Weighed(card.id, card.slot, card.confidence) for card in cards),
        suppressed=tuple(
            Weighed(each.id, each.reason, each.confidence) for each in candidates if each.id not in prepared.step.cards
        ),
        reapplied=tuple(id for step in earlier if step.id in prepared.injections for id in step.cards),
        withdrawn=tuple(id for step in earlier if step.id not in prepared.injections for id in step.cards),
        recorded=exchange.records,
        unpacking=prepared.unpacked.report,
        steps_ms=exchange.budget.steps_ms,
    )


def injected(exchange: Exchange, prepared: Prepared) -> ContextInjected | None:
    reminded, injection = prepared.reminded, prepared.injections.get(prepared.step.id)
    candidates = reminded.explanation.candidates if exchange.explain and reminded and reminded.explanation else ()
    if not (injection or candidates):
        return None
    sources = tuple(dict.fromkeys([*prepared.step.sources, *(each.id for each in candidates)]))
    detail = {"candidates": msgspec.to_builtins(candidates)} if candidates else None
    return ContextInjected(
        step=prepared.step.id, sources=sources, stable="", dynamic=injection.block if injection else "", detail=detail
    )


def _count(upstream: str, outcome: str, tokens: Counts) -> None:
    metrics.PROVIDER_CALLS.labels(upstream, outcome).inc()
    for kind, count in tokens._asdict().items():
        metrics.PROVIDER_TOKENS.labels(upstream, kind).inc(count)
    metrics.CACHE_LOOKUPS.labels("provider_prompt", "hit").inc(tokens.cached)
    metrics.CACHE_LOOKUPS.labels("provider_prompt", "miss").inc(max(0, tokens.prompt - tokens.cached))


def _shared(exchange: Exchange, prepared: Prepared) -> dict[str, Any]:
    return {
        "step": prepared.step.id,
        "session_id": exchange.session or DEFAULT_SESSION,
        "conversation_id": prepared.step.conversation,
        "round": prepared.step.round,
        "model": exchange.public_model,
        "route": exchange.route,
        "omitted": tuple(exchange.budget.omitted),
        "adapted": tuple(exchange.adapted),
    }


def _numbers(usage: Json, depth: int) -> Json:
    """Nothing but numbers: this event is never erased, and a provider may put anything beside its counts."""
    kept: Json = {}
    for name, value in list(usage.items())[:_COUNTS]:
        if isinstance(value, dict) and depth:
            kept[name[:_NAME]] = _numbers(value, depth - 1)
        elif isinstance(value, int | float) and abs(value) < 2**53:
            kept[name[:_NAME]] = value
    return kept
