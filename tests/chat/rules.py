"""What real providers refuse. The fields that each takes are read from its official SDK."""

import hashlib
import json
import re

from anthropic.types import message_create_params
from openai.types.chat import completion_create_params
from openai.types.responses import response_create_params

COMPLETION_FIELDS = set(completion_create_params.CompletionCreateParamsStreaming.__annotations__)
RESPONSE_FIELDS = set(response_create_params.ResponseCreateParamsStreaming.__annotations__)
# Older models still take the sampling fields.
MESSAGE_FIELDS = {*message_create_params.MessageCreateParamsStreaming.__annotations__, "temperature", "top_p", "top_k"}
THINKING = ("thinking", "redacted_thinking")
BLOCK_FIELDS = {
    "text": {"text", "citations"},
    "image": {"source"},
    "document": {"source", "title"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def only(fields, known):
    require(not (extra := set(fields) - set(known)), f"Unrecognized request arguments: {sorted(extra)}")


def check_completions(body, reasons):
    """`reasons` is a model that, like DeepSeek's, wants its reasoning back with each tool call."""
    only(body, COMPLETION_FIELDS)
    require(body["messages"], "messages: empty array")
    require(body.get("stream") or "stream_options" not in body, "stream_options is only allowed when stream is enabled")
    require(body.get("tools") or "tool_choice" not in body, "tool_choice is only allowed when tools are specified")
    require(len(body.get("prompt_cache_key", "")) <= 64, "prompt_cache_key: string too long")
    for tool in body.get("tools", ()):
        require(tool["type"] == "function" and tool["function"]["name"], "tools: missing function")
    waiting = set()
    for message in body["messages"]:
        role, content = message["role"], message.get("content")
        require(role in ("system", "developer", "user", "assistant", "tool"), f"Invalid role {role}")
        require(content is not None or message.get("tool_calls"), "content: expected a string, got null")
        for part in content if isinstance(content, list) else ():
            require(
                part["type"] == "text" or (role == "user" and part["type"] in ("image_url", "file")), "Invalid part"
            )
        if role == "tool":
            require(
                message["tool_call_id"] in waiting, "a tool message must answer a preceding message with tool_calls"
            )
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages responding to each tool_call_id")
        require(message.get("tool_calls") != [], "tool_calls: empty array")
        for call in message.get("tool_calls") or ():
            require(isinstance(call["function"]["arguments"], str), "arguments: expected a string")
            require(not reasons or "reasoning_content" in message, "The reasoning_content must be passed back")
            waiting.add(call["id"])
    require(not waiting, "tool_calls must be followed by tool messages responding to each tool_call_id")


def check_responses(body):
    only(body, RESPONSE_FIELDS)
    for item in body["input"] if isinstance(body["input"], list) else ():
        if item.get("role") == "user" and isinstance(item["content"], list):
            require(all(part["type"].startswith("input_") for part in item["content"]), "Invalid part")


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def unmarked(value):
    if isinstance(value, dict):
        return {name: unmarked(inner) for name, inner in value.items() if name != "cache_control"}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def signature(body, before, thought):
    """Thinking is bound to the system prompt, the tools and the messages before it, cache markers aside."""
    messages = [
        (message["role"], [block for block in blocks(message["content"]) if block["type"] not in THINKING])
        for message in body["messages"][:before]
    ]
    prefix = unmarked([blocks(body.get("system")), body.get("tools"), [list(each) for each in messages], thought])
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def check_messages(body, *, counting=False):
    only(body, MESSAGE_FIELDS)
    require(counting or isinstance(body.get("max_tokens"), int), "max_tokens: Field required")
    require(0 <= body.get("temperature", 0) <= 1, "temperature: range is 0 to 1")
    if (thinking := body.get("thinking", {})).get("type") == "enabled":
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens: from 1024 to below max_tokens")
        require(body.get("temperature", 1) == 1, "temperature may only be 1 when thinking is enabled")
        require(body.get("tool_choice", {}).get("type") not in ("any", "tool"), "thinking may not force a tool")
    for tool in body.get("tools", ()):
        require(tool["input_schema"]["type"] == "object", "input_schema.type: must be object")
        require(not {"oneOf", "allOf", "anyOf"} & set(tool["input_schema"]), "input_schema: no anyOf at the top level")
    require(not {"temperature", "top_p"} <= set(body), "`temperature` and `top_p` cannot both be specified")
    if wanted := body.get("output_config", {}).get("format"):
        _check_schema(wanted["schema"])
    require(body["messages"] and body["messages"][0]["role"] == "user", "the first message must be the user's")
    waiting, seen = set(), set()
    for index, message in enumerate(body["messages"]):
        only(message, ("role", "content"))
        require(message["role"] in ("user", "assistant"), f"Unexpected role {message['role']}")
        require(content := blocks(message["content"]), "all messages must have non-empty content")
        answered = {block.get("tool_use_id") for block in content[: len(waiting)]}
        require(answered == waiting, "tool_use ids were found without tool_result blocks immediately after")
        require(all(block["type"] != "tool_result" for block in content[len(waiting) :]), "unexpected tool_use_id")
        for block in content:
            _check_block(block, body, index, seen)
        waiting = {block["id"] for block in content if block["type"] == "tool_use"}
    _check_markers(body)


def _check_schema(schema):
    """Structured output takes part of JSON Schema."""
    limits = {"minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf"} & set(schema)
    require(not limits, f"output_config.format.schema: {limits} is not supported")
    require(schema.get("minItems", 0) <= 1, "'minItems' values other than 0 or 1 are not supported")
    closed = schema.get("type") != "object" or schema.get("additionalProperties") is False
    require(closed, "For 'object' type, 'additionalProperties' must be explicitly set to false")
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for inner in (*named, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        _check_schema(inner)


def _check_block(block, body, index, seen):
    kind = block["type"]
    require(kind in BLOCK_FIELDS, f"Unknown block type {kind}")
    only(block, {"type", *BLOCK_FIELDS[kind], *(() if kind in THINKING else ["cache_control"])})
    if kind == "text":
        require(block["text"].strip(), "text content blocks must contain non-whitespace text")
    elif kind == "image":
        source = block["source"]
        require(
            source["type"] == "url" or re.fullmatch("image/(jpeg|png|gif|webp)", source["media_type"]), "media_type"
        )
    elif kind == "tool_use":
        require(re.fullmatch("[a-zA-Z0-9_-]+", block["id"]) and block["id"] not in seen, "tool_use.id: bad or repeated")
        require(isinstance(block["input"], dict), "tool_use.input: must be a dictionary")
        seen.add(block["id"])
    elif kind == "thinking":
        bound = block["signature"] == signature(body, index, block["thinking"])
        require(bound, "Invalid `signature` in `thinking` block. The block is bound to a different conversation.")


def markers(body):
    content = [block for message in body["messages"] for block in blocks(message["content"])]
    places = [*body.get("tools", ()), *blocks(body.get("system")), *content, body]
    return [place["cache_control"] for place in places if place.get("cache_control")]


def _check_markers(body):
    hours = [marker.get("ttl") == "1h" for marker in markers(body)]
    require(len(hours) <= 4, "A maximum of 4 blocks with cache_control may be provided")
    require(hours == sorted(hours, reverse=True), "a ttl='1h' block must not come after a ttl='5m' block")
