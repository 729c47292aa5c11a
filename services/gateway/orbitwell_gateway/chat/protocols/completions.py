"""OpenAI's Chat Completions, with the reasoning fields that compatible providers have added."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from orbitwell_gateway.chat.protocols import sse
from orbitwell_gateway.chat.protocols.base import (
    Assembler,
    Call,
    Json,
    Message,
    Protocol,
    Reply,
    joined,
    require_history,
    shaped,
)

DONE = sse.event(b"[DONE]")
SIGNED_FORMAT = "anthropic-claude-v1"
"""The `format` of reasoning details that came from Anthropic's thinking blocks."""


class Part(Struct):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    image_url: Any = None
    file: Any = None
    cache_control: Any = None


class Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class ToolCall(Struct):
    index: int | None = None
    id: str | None = None
    function: Function = msgspec.field(default_factory=Function)
    extra_content: Any = None
    """Where Gemini puts the signature of its thoughts."""


class Said(Struct):
    """A message, or a streamed piece of one."""

    content: str | list[Part] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    reasoning_details: list[Json] | None = None

    @property
    def text(self) -> str:
        return joined(part.text for part in self.content) if isinstance(self.content, list) else self.content or ""

    @property
    def thought(self) -> tuple[str, str] | None:
        """The field that holds reasoning in plain text, and that text."""
        if self.reasoning_content is not None:
            return "reasoning_content", self.reasoning_content
        return ("reasoning", self.reasoning) if isinstance(self.reasoning, str) else None

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(
            Call(call.id or "", call.function.name or "", call.function.arguments) for call in self.tool_calls or ()
        )


class Item(Said, kw_only=True):
    role: str
    tool_call_id: str | None = None


class _Request(Struct):
    messages: list[Item]
    stream_options: Json | None = None


class Choice(Struct):
    index: int = 0
    delta: Said | None = None
    message: Said | None = None
    finish_reason: str | None = None


class Completion(Struct):
    """A whole reply, or one chunk."""

    id: str | None = None
    model: str | None = None
    choices: list[Choice] | None = None
    usage: Json | None = None
    error: Any = None

    @property
    def first(self) -> Choice | None:
        return next((choice for choice in self.choices or () if choice.index == 0), None)


read_chunk = msgspec.json.Decoder(Completion).decode


def is_done(event: sse.Event) -> bool:
    return event.data.strip() == DONE.data


def whole(body: Json) -> tuple[Completion, Choice, Said]:
    completion = msgspec.convert(body, Completion)
    if (choice := completion.first) is None or choice.message is None:
        raise msgspec.ValidationError("The reply has no message")
    return completion, choice, choice.message


class Completions(Protocol):
    name, provider, path = "openai", "openai", "chat/completions"

    def read(self, body: Json) -> list[Message]:
        items = shaped(body, _Request).messages
        require_history(items, "messages")
        return [_message(item) for item in items]

    def reply(self, body: Json) -> Reply:
        completion, _, said = whole(body)
        return _reply(completion.id or "", said, completion.usage)

    def assembler(self) -> "ChunkAssembler":
        return ChunkAssembler()

    def error(self, kind: str, message: str) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": kind}}

    def error_event(self, kind: str, message: str) -> sse.Event:
        return sse.event(self.error(kind, message))

    def refill(self, item: Json, reasoning: Json | None) -> bool:
        # Providers that insist on the field accept it empty.
        reasoning = dict(reasoning or {"reasoning_content": ""})
        missing = [
            (call, "extra_content", extra)
            for call, extra in zip(item.get("tool_calls") or (), reasoning.pop("extra_content", ()), strict=False)
            if extra and not call.get("extra_content")
        ]
        missing += [(item, name, value) for name, value in reasoning.items() if not item.get(name)]
        for holder, name, value in missing:
            holder[name] = value
        return bool(missing)

    def lacks(self, item: Json, fields: Iterable[str]) -> bool:
        holders = [item, *(item.get("tool_calls") or ())]
        return not all(any(holder.get(name) for holder in holders) for name in fields)

    def is_signed(self, item: Json) -> bool:
        return any(
            detail.get("format", SIGNED_FORMAT if detail.get("signature") else None) == SIGNED_FORMAT
            for detail in item.get("reasoning_details") or ()
        )

    def unsign(self, item: Json) -> bool:
        if signed := self.is_signed(item):
            del item["reasoning_details"]
        return signed


def _message(item: Item) -> Message:
    if item.role == "assistant":
        return Message("assistant", item.text, item.calls)
    if item.role == "user":
        plain = not isinstance(item.content, list) or all(part.type == "text" for part in item.content)
        return Message("user", item.text, plain=plain)
    return (
        Message("tool", "", attached=item.text) if item.role in ("tool", "function") else Message("system", item.text)
    )


def _reply(id: str, said: Said, usage: Json | None) -> Reply:
    reasoning: Json = dict([said.thought]) if said.thought else {}
    if said.reasoning_details:
        reasoning["reasoning_details"] = said.reasoning_details
    if any(extras := [call.extra_content for call in said.tool_calls or ()]):
        reasoning["extra_content"] = extras
    return Reply(id, said.text or said.refusal or "", said.calls, reasoning or None, usage)


@dataclass
class GrowingCall:
    index: int | None
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    extra_content: object = None


class ChunkAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self.id = ""
        self.calls: list[GrowingCall] = []
        self.details: list[Json] = []
        self.thought_field: str | None = None
        self.finish_reason: str | None = None
        self.usage: Json | None = None
        self.chunk = Completion()
        """The latest."""
        self._text: list[str] = []
        self._thought: list[str] = []

    def feed(self, event: sse.Event) -> None:
        self.chunk = Completion()
        if is_done(event):
            self.finished = self.ended = True
        elif event.data:
            self.chunk = chunk = read_chunk(event.data)
            self.id, self.usage = chunk.id or self.id, chunk.usage or self.usage
            if chunk.error:
                self.error = {"error": chunk.error}
            if choice := chunk.first:
                self._add(choice.delta or Said())
                if choice.finish_reason:
                    self.finished, self.finish_reason = True, choice.finish_reason

    def _add(self, delta: Said) -> None:
        self._text.append(delta.text or delta.refusal or "")
        if thought := delta.thought:
            self.thought_field = thought[0]
            self._thought.append(thought[1])
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        for piece in delta.tool_calls or ():
            call, (name, arguments) = self._call_of(piece), (piece.function.name or "", piece.function.arguments)
            call.id, call.extra_content = call.id or piece.id or "", piece.extra_content or call.extra_content
            # Some providers cut the name in pieces, and others repeat it whole.
            call.name += "" if name == call.name else name
            if arguments or isinstance(arguments, dict):
                call.fragments.append(arguments if isinstance(arguments, str) else json_text(arguments))

    def _call_of(self, piece: ToolCall) -> GrowingCall:
        """By index; but some providers give none, or the same to every call, and then a new id starts a new call."""
        for call in reversed(self.calls):
            if piece.index in (None, call.index):
                if not (piece.id and call.id and piece.id != call.id and piece.function.name):
                    return call
                break
        self.calls.append(call := GrowingCall(piece.index))
        return call

    def _add_detail(self, piece: Json) -> None:
        last = self.details[-1] if self.details else {}
        same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if not last or not same or "data" in piece or last.get("signature"):
            self.details.append(dict(piece))
            return
        for name, value in piece.items():
            grows = name in ("text", "summary") and isinstance(value, str) and isinstance(last.get(name), str)
            last[name] = last[name] + value if grows else value or last.get(name, value)

    def reply(self) -> Reply:
        calls = [
            ToolCall(
                id=call.id, function=Function(call.name, "".join(call.fragments)), extra_content=call.extra_content
            )
            for call in self.calls
        ]
        said = Said("".join(self._text), tool_calls=calls, reasoning_details=self.details)
        if self.thought_field:
            setattr(said, self.thought_field, "".join(self._thought))
        return _reply(self.id, said, self.usage)


def json_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


COMPLETIONS = Completions()
