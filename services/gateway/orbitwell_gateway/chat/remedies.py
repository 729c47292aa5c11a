"""What may be changed in a request that a provider refuses: only what the gateway added or translated."""

from collections.abc import Callable
from functools import partial

from orbitwell_common.models.refusals import ALWAYS, Remedy
from orbitwell_common.models.remedies import named
from orbitwell_gateway.chat import caching, reasoning
from orbitwell_gateway.chat.exchange import Exchange
from orbitwell_gateway.chat.protocols.base import Added, Json
from orbitwell_gateway.chat.protocols.messages import MESSAGES
from orbitwell_gateway.chat.translation import remedies as translated
from orbitwell_gateway.chat.translation.translator import Translator

_BAD_SIGNATURE = r"signature.*thinking|thinking.*signature"
_WANTS_REASONING = (
    r"^(?!.*(?:unsupported|unrecogni[sz]ed|unknown|not (?:supported|permitted|allowed))).*reasoning_content"
)
_REASONING_FIELDS = ("reasoning_content", "reasoning_details", "reasoning", "extra_content")
_OF_THE_MARKERS = r"maximum of|ttl=|cannot be set"


def remedies_for(exchange: Exchange, translator: Translator, outgoing: Json, added: Added) -> list[Remedy]:
    """`added` is what the gateway put into the request. In a translation, that is everything."""
    provider = translator.provider

    def losing_reasoning(mend: Callable[..., bool], body: Json) -> bool:
        if mended := mend(provider, body):
            exchange.budget.omit("reasoning", "refused")
        return mended

    def withdrawing(field: str, cue: str | None = None, once_if: str | None = None) -> Remedy:
        return Remedy(f"{field}: left out", cue or named(field), partial(_withdraw, added, field), once_if)

    remedies = [
        Remedy("signed thinking: left out", _BAD_SIGNATURE, partial(losing_reasoning, reasoning.unsign_all), ALWAYS),
        Remedy("reasoning_content: empty", _WANTS_REASONING, partial(losing_reasoning, reasoning.fill_empty), ALWAYS),
        withdrawing("prompt_cache_retention"),
        withdrawing("prompt_cache_key"),
        withdrawing("cache_control", r"cache_?control|prompt caching", _OF_THE_MARKERS),
        *(withdrawing(field, once_if=r"passed back|missing|invalid signature") for field in _REASONING_FIELDS),
    ]
    if translator.adds_usage:
        own = None if translator.translates else exchange.body.get("stream_options")
        remedies.append(Remedy("stream_options: left out", r"stream_?options|include_?usage", partial(_unasked, own)))
    if translator.translates:
        added += caching.markers(outgoing) if provider is MESSAGES else _reasoning_in(outgoing)
        remedies += (translated.for_messages if provider is MESSAGES else translated.for_completions)(outgoing)
    return remedies


def _withdraw(added: Added, field: str, _body: Json) -> bool:
    return sum(holder.pop(name, None) is not None for holder, name in added if name == field) > 0


def _unasked(own: Json | None, body: Json) -> bool:
    """Back to the client's own options, if it sent any."""
    if body.get("stream_options") == own:
        return False
    if own is None:
        del body["stream_options"]
    else:
        body["stream_options"] = own
    return True


def _reasoning_in(body: Json) -> Added:
    holders = [holder for message in body["messages"] for holder in (message, *message.get("tool_calls", ()))]
    return [(holder, name) for holder in holders for name in _REASONING_FIELDS if name in holder]
