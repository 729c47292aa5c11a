"""A Messages request, rewritten for a provider of Chat Completions."""

from typing import Literal

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.chat.protocols.base import Json, joined, shaped
from orbitwell_gateway.chat.protocols.completions import json_text
from orbitwell_gateway.chat.protocols.messages import THINKING, Block, Item, blocks_of, text_of
from orbitwell_gateway.chat.translation.efforts import effort_of
from orbitwell_gateway.chat.translation.thoughts import Provenance, provenance_of

_OPENAI_STOPS = 4


class _Tool(Struct):
    name: str = ""
    description: str | None = None
    input_schema: Json | None = None


class _ToolChoice(Struct):
    type: Literal["auto", "any", "none", "tool"]
    name: str = ""
    disable_parallel_tool_use: bool = False


class _Thinking(Struct):
    type: str = "enabled"
    budget_tokens: int | None = None


class _Format(Struct):
    schema: Json


class _Output(Struct):
    effort: str | None = None
    format: _Format | None = None


class _Source(Struct):
    type: str
    media_type: str = ""
    data: str = ""
    url: str = ""


class _Result(Struct):
    content: str | list[Block] | None = None


class _Request(Struct):
    messages: list[Item]
    model: str
    max_tokens: int | None = None
    system: str | list[Block] | None = None
    stream: bool | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop_sequences: list[str] | None = None
    tools: list[_Tool] | None = None
    tool_choice: _ToolChoice | None = None
    thinking: _Thinking | None = None
    output_config: _Output = msgspec.field(default_factory=_Output)


def to_completions_request(body: Json, *, official: bool) -> Json:
    """`official` is OpenAI's own API, which refuses fields that compatible providers expect."""
    request = shaped(body, _Request)
    messages: list[Json] = []
    if system := text_of(blocks_of(request.system)):
        messages.append({"role": "system", "content": system})
    for index, item in enumerate(request.messages):
        blocks = blocks_of(item.content)
        if item.role == "assistant":
            messages.append(_assistant(blocks, with_reasoning=not official, with_tools=bool(request.tools)))
        elif item.role == "system":
            messages.append({"role": "system", "content": text_of(blocks)})
        elif item.role == "user":
            messages += _user(blocks, f"messages[{index}].content")
        else:
            raise Malformed(f"`messages[{index}].role` must be user, assistant or system.")
    out: Json = {
        "model": request.model,
        "messages": messages,
        "max_completion_tokens" if official else "max_tokens": request.max_tokens,
        "stream": request.stream,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "stop": (request.stop_sequences or [])[: _OPENAI_STOPS if official else None] or None,
        **_tools(request),
        "reasoning_effort": _effort(request),
    }
    if wanted := request.output_config.format:
        out["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": wanted.schema}}
    return {name: value for name, value in out.items() if value is not None}


def _effort(request: _Request) -> str | None:
    """Without thinking, Anthropic's effort is about the length of the reply, which nothing here stands for."""
    if request.thinking is None or request.thinking.type == "disabled":
        return None
    if budget := request.thinking.budget_tokens:
        return effort_of(budget)
    effort = request.output_config.effort
    return "high" if effort in ("xhigh", "max") else effort


def _tools(request: _Request) -> Json:
    tools = []
    for index, tool in enumerate(request.tools or ()):
        if tool.input_schema is None:
            raise Malformed(
                f"`tools[{index}]` has no `input_schema`. Anthropic's own tools need an Anthropic provider."
            )
        described = {"description": tool.description} if tool.description else {}
        tools.append(
            {"type": "function", "function": {"name": tool.name, **described, "parameters": tool.input_schema}}
        )
    if not tools or (choice := request.tool_choice) is None:
        return {"tools": tools or None}
    named = {"type": "function", "function": {"name": choice.name}}
    return {
        "tools": tools,
        "tool_choice": {"any": "required", "tool": named}.get(choice.type, choice.type),
        "parallel_tool_calls": False if choice.disable_parallel_tool_use else None,
    }


def _assistant(blocks: list[Block], *, with_reasoning: bool, with_tools: bool) -> Json:
    calls: list[Json] = [
        {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": json_text(use.input or {})}}
        for use in blocks
        if use.type == "tool_use"
    ]
    message: Json = {"role": "assistant", "content": text_of(blocks) or (None if calls else "")}
    if calls:
        message["tool_calls"] = calls
    # Providers want reasoning back only where tools are in play, and some refuse it elsewhere.
    thoughts: dict[str, list[str]] = {}
    for block in blocks if with_reasoning and (calls or with_tools) else ():
        if block.type in THINKING:
            provenance = provenance_of(block) or Provenance("reasoning_content" if calls and block.thinking else None)
            if provenance.field in ("reasoning_content", "reasoning"):
                thoughts.setdefault(provenance.field, []).append(block.thinking or "")
            if provenance.details:
                message["reasoning_details"] = provenance.details
            for call, extra in zip(calls, provenance.extras, strict=False):
                call |= {"extra_content": extra} if extra else {}
    return message | {field: "".join(pieces) for field, pieces in thoughts.items()}


def _user(blocks: list[Block], place: str) -> list[Json]:
    """Each tool result becomes a message. Those take text alone, so their images follow as the user's."""
    messages: list[Json] = []
    parts: list[Json] = []
    for index, block in enumerate(blocks):
        here = f"{place}[{index}]"
        if block.type != "tool_result":
            parts.append(_part(block, here))
            continue
        inner = blocks_of(shaped({"content": block.content}, _Result, here).content)
        pieces = [_part(piece, f"{here}.content[{number}]") for number, piece in enumerate(inner)]
        text = ("Error: " if block.is_error else "") + joined(piece.get("text") for piece in pieces)
        messages.append({"role": "tool", "tool_call_id": block.tool_use_id, "content": text})
        parts += [piece for piece in pieces if piece["type"] != "text"]
    if parts or not messages:
        plain = all(part["type"] == "text" for part in parts)
        messages.append({"role": "user", "content": joined(part["text"] for part in parts) if plain else parts})
    return messages


def _part(block: Block, place: str) -> Json:
    if block.type == "text":
        return {"type": "text", "text": block.text or ""}
    if block.type in ("image", "document"):
        source = shaped(block.source, _Source, f"{place}.source")
        url = source.url or f"data:{source.media_type};base64,{source.data}"
        match block.type, source.type:
            case "image", "base64" | "url":
                return {"type": "image_url", "image_url": {"url": url}}
            case "document", "base64":
                return {"type": "file", "file": {"filename": "document.pdf", "file_data": url}}
            case "document", "text":
                return {"type": "text", "text": source.data}
    raise Malformed(f"`{place}` is of a kind that this model's provider does not take. Send text, images or PDF data.")
