"""A Chat Completions request, rewritten for a provider of Messages."""

import re
from collections import Counter, deque
from typing import Any

import msgspec
from msgspec import Struct

from orbitwell_common.domain.errors import Malformed
from orbitwell_common.models.remedies import ONE_OBJECT, schema_in_words
from orbitwell_gateway.chat.protocols.base import Json, shaped
from orbitwell_gateway.chat.protocols.completions import Item, Part
from orbitwell_gateway.chat.translation import schemas
from orbitwell_gateway.chat.translation.efforts import LEAST_BUDGET, budget_of
from orbitwell_gateway.chat.translation.thoughts import as_thinking

_DATA_URL = re.compile(r"data:([^;,]{1,255}+)[^,]{0,1000};base64,", re.IGNORECASE)
_CHOICES = {"auto": "auto", "required": "any", "none": "none"}


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None


class _Tool(Struct):
    function: _Function
    cache_control: Any = None


class _Reasoning(Struct):
    max_tokens: int | None = None
    effort: str | None = None


class _Thinking(Struct, omit_defaults=True):
    type: str
    budget_tokens: int | None = None
    display: str | None = None


class _Schema(Struct):
    schema: Json


class _Format(Struct):
    type: str
    json_schema: _Schema | None = None


class _Image(Struct):
    url: str


class _File(Struct):
    file_data: str


class _Request(Struct):
    messages: list[Item]
    model: str
    stream: bool | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: str | list[str] | None = None
    n: int | None = None
    user: str | None = None
    tools: list[_Tool] | None = None
    functions: Any = None
    tool_choice: str | _Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: _Format | None = None
    reasoning: _Reasoning | None = None
    reasoning_effort: str | None = None
    thinking: _Thinking | None = None
    cache_control: Any = None


def to_messages_request(body: Json, default_max_tokens: int) -> Json:
    request = shaped(body, _Request)
    if (request.n or 1) > 1:
        raise Malformed("This model's provider gives one choice at a time. Leave out `n`.")
    if request.functions:
        raise Malformed("`functions` cannot be translated for this model's provider. Send them as `tools`.")
    system, messages = _history(request.messages)
    wanted = request.response_format or _Format("text")
    if wanted.type == "json_object":
        system.append({"type": "text", "text": ONE_OBJECT})
    stops = [request.stop] if isinstance(request.stop, str) else request.stop or []
    out: Json = {
        "model": request.model,
        "max_tokens": request.max_completion_tokens or request.max_tokens or default_max_tokens,
        "system": system,
        "messages": messages,
        "stream": request.stream,
        "stop_sequences": [stop for stop in stops if stop.strip()],
        "tools": [_tool(tool) for tool in request.tools or ()],
        "tool_choice": _tool_choice(request),
        "metadata": request.user and {"user_id": request.user},
        "cache_control": request.cache_control,
        "output_config": {},
    }
    if wanted.json_schema and (schema := schemas.closed(wanted.json_schema.schema)):
        out["output_config"]["format"] = {"type": "json_schema", "schema": schema}
    elif wanted.json_schema:
        system.append({"type": "text", "text": schema_in_words(wanted.json_schema.schema)})
    _add_thinking(request, out)
    out = {name: value for name, value in out.items() if value}
    # Thinking allows neither, and recent models refuse the two together.
    if out.get("thinking", {}).get("type") in (None, "disabled"):
        if request.temperature is not None:
            out["temperature"] = min(request.temperature, 1.0)
        elif request.top_p is not None:
            out["top_p"] = request.top_p
    return out


def _add_thinking(request: _Request, out: Json) -> None:
    reasoning = request.reasoning or _Reasoning()
    effort = request.reasoning_effort or reasoning.effort
    if out["tool_choice"] and out["tool_choice"]["type"] in ("any", "tool"):
        return  # the provider refuses to think when a call is forced
    thinking = request.thinking
    if thinking and thinking.type != "enabled":
        out["thinking"] = msgspec.to_builtins(thinking)
    elif thinking or reasoning.max_tokens:
        # DeepSeek's clients switch thinking on without a budget.
        budget = max((thinking and thinking.budget_tokens) or reasoning.max_tokens or budget_of(effort), LEAST_BUDGET)
        out["thinking"] = msgspec.to_builtins(thinking or _Thinking("enabled")) | {"budget_tokens": budget}
        # The budget is part of the limit, and our own default is for the reply alone.
        if out["max_tokens"] <= budget or not (request.max_completion_tokens or request.max_tokens):
            out["max_tokens"] += budget
    elif effort not in (None, "none"):
        out["thinking"] = {"type": "adaptive"}
    if out.get("thinking", {}).get("type") == "adaptive" and effort not in (None, "none"):
        out["output_config"]["effort"] = "low" if effort == "minimal" else effort


def _tool(tool: _Tool) -> Json:
    function = tool.function
    schema = schemas.one_object(function.parameters or {"properties": {}})
    optional = {"description": function.description, "cache_control": tool.cache_control}
    return {"name": function.name, "input_schema": schema} | {name: value for name, value in optional.items() if value}


def _tool_choice(request: _Request) -> Json | None:
    wanted, single = request.tool_choice, request.parallel_tool_calls is False
    if not request.tools or (wanted is None and not single):
        return None
    if isinstance(wanted, _Tool):
        choice: Json = {"type": "tool", "name": wanted.function.name}
    elif kind := _CHOICES.get(wanted or "auto"):
        choice = {"type": kind}
    else:
        raise Malformed("`tool_choice` must be auto, required, none or a function.")
    return choice | {"disable_parallel_tool_use": True} if single and wanted != "none" else choice


class _CallIds:
    """The provider wants ids of letters, digits, `_` and `-`, and none twice. Other providers promise neither."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._open: dict[str | None, deque[str]] = {}

    def start_message(self) -> None:
        self._open = {}

    def of_call(self, id: str | None) -> str:
        safe = re.sub(r"[^A-Za-z0-9_-]", "_", id or "call")
        self._uses[safe] += 1
        unique = safe if self._uses[safe] == 1 else f"{safe}-again{self._uses[safe]}"
        self._open.setdefault(id, deque()).append(unique)
        return unique

    def of_result(self, id: str | None) -> str:
        return waiting.popleft() if (waiting := self._open.get(id)) else id or ""


def _history(items: list[Item]) -> tuple[list[Json], list[Json]]:
    system: list[Json] = []
    messages: list[Json] = []
    ids = _CallIds()
    for index, item in enumerate(items):
        blocks = _blocks(item, f"messages[{index}]")
        if item.role in ("system", "developer"):
            system += blocks
            continue
        if item.role == "assistant":
            ids.start_message()
            blocks += [
                {"type": "tool_use", "id": ids.of_call(call.id), "name": call.name, "input": as_input(call.arguments)}
                for call in item.calls
            ]
            blocks = blocks and as_thinking(item.reasoning_details or []) + blocks
        elif item.role == "tool":
            result = {"type": "tool_result", "tool_use_id": ids.of_result(item.tool_call_id)}
            blocks = [result | {"content": item.content if isinstance(item.content, str) else blocks}]
        elif item.role != "user":
            raise Malformed(f"`messages[{index}].role` must be system, developer, user, assistant or tool.")
        role = "assistant" if item.role == "assistant" else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, {"role": "user", "content": [{"type": "text", "text": "(The conversation begins.)"}]})
    if messages[-1]["role"] == "assistant" and (last := messages[-1]["content"][-1])["type"] == "text":
        last["text"] = last["text"].rstrip()
    return system, messages


def _blocks(item: Item, place: str) -> list[Json]:
    parts = item.content if isinstance(item.content, list) else [Part(text=item.content or item.refusal)]
    blocks = []
    for index, part in enumerate(parts):
        if block := _block(part, f"{place}.content[{index}]"):
            blocks.append(block | {"cache_control": part.cache_control} if part.cache_control else block)
    return blocks


def _block(part: Part, place: str) -> Json | None:
    match part.type:
        case "text" | "refusal":
            text = part.text or part.refusal or ""
            return {"type": "text", "text": text} if text.strip() else None
        case "image_url":
            image = part.image_url
            url = image if isinstance(image, str) else shaped(image, _Image, f"{place}.image_url").url
            return {"type": "image", "source": _source(url)}
        case "file":
            return {"type": "document", "source": _source(shaped(part.file, _File, f"{place}.file").file_data)}
    raise Malformed(f"`{place}` is of a type that this model's provider does not take. Send text, images or PDF files.")


def _source(url: str) -> Json:
    if inline := _DATA_URL.match(url):
        media_type = inline[1].lower().replace("image/jpg", "image/jpeg")
        return {"type": "base64", "media_type": media_type, "data": url[inline.end() :]}
    return {"type": "url", "url": url}


def as_input(arguments: object) -> Json:
    """Arguments that are not a JSON object, as when a reply was cut off, are kept as the text that they are."""
    try:
        value = msgspec.json.decode(arguments.strip() or "{}") if isinstance(arguments, str) else arguments or {}
    except (msgspec.DecodeError, RecursionError):
        value = None
    return value if isinstance(value, dict) else {"unparsed_arguments": arguments}
