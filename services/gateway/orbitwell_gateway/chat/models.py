"""The list of models, in the shape of either protocol."""

import msgspec
from msgspec import Struct
from starlette.responses import Response

from orbitwell_gateway.chat.config import ChatConfig, Upstream
from orbitwell_gateway.chat.protocols.base import Json, Protocol
from orbitwell_gateway.chat.providers import Providers, UpstreamError, require_upstreams
from orbitwell_gateway.chat.relay import refusal
from orbitwell_gateway.http.replies import json_reply

UNLISTED = (404, 405, 501)
"""Not every provider has a list."""


class _Model(Struct):
    id: str


class _Listed(Struct):
    data: list[_Model] | None
    """Ollama gives null until a model is installed."""


async def listing(providers: Providers, config: ChatConfig, client: Protocol) -> Response:
    """The public names. A single upstream that lists none takes any, so the provider is asked for its own."""
    require_upstreams(config)
    names = list(dict.fromkeys(name for upstream in config.upstreams for name in upstream.model_map))
    if not names and len(config.upstreams) == 1:
        (upstream,) = config.upstreams
        async with providers.call(config, upstream, path_of(upstream), None, {}) as answer:
            raw = await answer.read()
        if answer.response.status_code not in UNLISTED:
            if not answer.response.is_success:
                return refusal(client, answer, raw, translated=True)
            if (listed := names_in(raw)) is None:
                raise UpstreamError("The provider's list of models cannot be read. Name them in `models`.")
            names = listed
    return json_reply(_for_messages(names) if client.provider == "anthropic" else _for_completions(names))


def path_of(upstream: Upstream) -> str:
    """Anthropic lists twenty unless asked for more."""
    return "models?limit=1000" if upstream.protocol == "anthropic" else "models"


def names_in(raw: bytes) -> list[str] | None:
    """None for what is no list of models."""
    try:
        return [model.id for model in msgspec.json.decode(raw, type=_Listed).data or ()]
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _for_completions(names: list[str]) -> Json:
    data = [{"id": name, "object": "model", "created": 0, "owned_by": "orbitwell"} for name in names]
    return {"object": "list", "data": data}


def _for_messages(names: list[str]) -> Json:
    data = [{"type": "model", "id": name, "display_name": name, "created_at": "1970-01-01T00:00:00Z"} for name in names]
    first, last = (names[0], names[-1]) if names else (None, None)
    return {"data": data, "has_more": False, "first_id": first, "last_id": last}
