"""Asking the provider to cache the prompt. The client's own markers are kept, and count against its limits."""

from collections.abc import Iterator

from orbitwell_common.domain.ids import derived_id
from orbitwell_gateway.chat.config import Upstream
from orbitwell_gateway.chat.protocols.base import Added, Json
from orbitwell_gateway.chat.protocols.completions import json_text
from orbitwell_gateway.chat.protocols.messages import THINKING, as_blocks
from orbitwell_gateway.chat.protocols.usage import estimate_tokens

_MARKERS = 4
_KEY_CHARACTERS = 64
_TAIL_TOKENS = 4000
_PREFIX_TOKENS, _SONNET_PREFIX_TOKENS = 4096, 2048
_PICTURE_TOKENS = 1500


def ask_to_cache(body: Json, upstream: Upstream, session: str) -> Added:
    if upstream.prompt_cache == "openai":
        fits = len(session.encode()) <= _KEY_CHARACTERS
        wanted = {
            "prompt_cache_key": session if fits else derived_id(session),
            "prompt_cache_retention": upstream.prompt_cache_retention,
        }
        body.update(added := {name: value for name, value in wanted.items() if value and name not in body})
        return [(body, name) for name in added]
    if not upstream.prompt_cache:
        return []
    own = {id(place) for place, _ in markers(body)}
    mark = _mark_whole if upstream.prompt_cache == "anthropic" else _mark_explicitly
    mark(body, upstream.prompt_cache_retention)
    return [(place, name) for place, name in markers(body) if id(place) not in own]


def markers(body: Json) -> Added:
    return [(place, "cache_control") for place in _places(body) if place.get("cache_control")]


def _mark_whole(body: Json, retention: str) -> None:
    places = list(_places(body))
    # This marker lands on the last block, which must not have one of its own.
    if len(places) < 2 or not places[-2].get("cache_control"):
        _mark(places, body, retention)


def _mark_explicitly(body: Json, retention: str) -> None:
    # Every reply becomes blocks, marked or not, so that it keeps its shape when the marker moves on.
    for message in body["messages"]:
        if message["role"] == "assistant" and message["content"]:
            message["content"] = as_blocks(message["content"])
    if body.get("system"):
        body["system"] = as_blocks(body["system"])
    places = list(_places(body))
    tools = [tool for tool in body.get("tools") or () if not tool.get("defer_loading")]
    for blocks in (body.get("system") or [], tools, _settled_reply(body)):
        if markable := [block for block in blocks if block.get("type") not in THINKING and block.get("text") != ""]:
            _mark(places, markable[-1], retention)


def _settled_reply(body: Json) -> list[Json]:
    """The latest reply with enough before it to be cached, and enough after it that it is unlikely to be redone."""
    least = _SONNET_PREFIX_TOKENS if "sonnet" in body["model"].lower() else _PREFIX_TOKENS
    sizes = [_tokens(message["content"]) for message in body["messages"]]
    after, up_to = 0, sum(sizes) + _tokens(body.get("system")) + _tokens(body.get("tools"))
    for message, size in zip(reversed(body["messages"]), reversed(sizes), strict=True):
        if message["role"] == "assistant" and after >= _TAIL_TOKENS and up_to >= least:
            return as_blocks(message["content"])
        after, up_to = after + size, up_to - size
    return []


def _tokens(content: object) -> int:
    if isinstance(content, list):
        return sum(map(_tokens, content))
    if not isinstance(content, dict):
        return estimate_tokens(content) if isinstance(content, str) else 0
    if content.get("type") in ("image", "document"):
        return _PICTURE_TOKENS
    return _tokens(content.get("text") or content.get("thinking") or content.get("content") or json_text(content))


def _places(body: Json) -> Iterator[Json]:
    """All that can carry a marker, in the order in which the provider reads it. The body itself is the last."""

    def within(content: object) -> Iterator[Json]:
        for block in content if isinstance(content, list) else [{}] if content else ():
            if isinstance(block, dict):
                yield from within(block.get("content"))
                yield block

    yield from within(body.get("tools"))
    yield from within(body.get("system"))
    for message in body.get("messages") or ():
        yield from within(message.get("content"))
    yield body


def _mark(places: list[Json], target: Json, retention: str) -> None:
    marked = [(index, place["cache_control"]) for index, place in enumerate(places) if place.get("cache_control")]
    if len(marked) >= _MARKERS or target.get("cache_control"):
        return
    here = next(index for index, place in enumerate(places) if place is target)
    lasting = [(index, isinstance(marker, dict) and marker.get("ttl") == "1h") for index, marker in marked]
    # A marker for an hour may not follow one for five minutes.
    must = any(hour for index, hour in lasting if index > here)
    may = all(hour for index, hour in lasting if index < here)
    target["cache_control"] = {"type": "ephemeral"} | ({"ttl": "1h"} if must or (may and retention == "1h") else {})
