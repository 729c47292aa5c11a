"""OpenAI's Responses. It is relayed to providers that speak it, and never translated."""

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
    text_within,
)
from orbitwell_gateway.chat.protocols.completions import COMPLETIONS

_ANSWERED = ("completed", "incomplete")


class _Part(Struct):
    type: str = ""
    text: str | None = None


class _Item(Struct):
    type: str | None = None
    role: str | None = None
    content: str | list[_Part] | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    output: Any = None


class _Request(Struct):
    input: str | list[_Item] | None = None
    previous_response_id: str | None = None
    conversation: str | Json | None = None
    prompt: Any = None


class _Response(Struct):
    id: str = ""
    status: str | None = None
    output: list[_Item] | None = None
    usage: Json | None = None
    error: Any = None


class _Event(Struct):
    type: str = ""
    response: _Response | None = None
    item: _Item | None = None
    message: Any = None
    error: Any = None


class Responses(Protocol):
    name, provider, path = "responses", "openai", "responses"
    history_field, text_part = "input", "input_text"

    def read(self, body: Json) -> list[Message]:
        request = shaped(body, _Request)
        require_history(request.input or request.prompt or held_history(body), "input")
        items = [_Item(role="user", content=request.input)] if isinstance(request.input, str) else request.input
        return [_message(item) for item in items or ()]

    def instructions(self, body: Json) -> str:
        return text_within(body.get("instructions"))

    def items(self, body: Json) -> list[Json]:
        if isinstance(body.get("input"), str):
            body["input"] = [{"role": "user", "content": body["input"]}]
        return body.get("input") or []

    def reply(self, body: Json) -> Reply:
        response = msgspec.convert(body, _Response)
        if response.output is None:
            raise msgspec.ValidationError("The reply has no output")
        return _reply(response, response.output if response.status in (None, *_ANSWERED) else [])

    def assembler(self) -> Assembler:
        return _ResponseAssembler()

    def error(self, kind: str, message: str) -> Json:
        return COMPLETIONS.error(kind, message)

    def error_event(self, kind: str, message: str) -> sse.Event:
        # The fields are the event's own; `error` beside them is what makes the SDKs raise.
        return sse.event({"type": "error", "code": kind, "message": message} | self.error(kind, message), "error")


def held_history(body: Json) -> str | None:
    """The id of the response or conversation that this request goes on from, which the provider keeps."""
    held = body.get("previous_response_id") or body.get("conversation")
    held = held.get("id") if isinstance(held, dict) else held
    return held if isinstance(held, str) else None


def _message(item: _Item) -> Message:
    parts = [_Part("input_text", item.content)] if isinstance(item.content, str) else item.content or []
    text, kind = joined(part.text for part in parts), item.type or ""
    if item.role == "user":
        return Message("user", text, plain=all(part.type == "input_text" for part in parts))
    if item.role:
        return Message("assistant" if item.role == "assistant" else "system", text)
    if kind.endswith(("_output", "_response")):
        return Message("tool", "", attached=text_within(item.output))
    calls = (Call(item.call_id, item.name or kind, item.arguments or item.input),) if item.call_id else ()
    return Message("assistant", "", calls)


def _reply(response: _Response, output: list[_Item]) -> Reply:
    said = [_message(item) for item in output]
    calls = tuple(call for message in said for call in message.calls)
    return Reply(response.id, joined(message.text for message in said), calls, None, response.usage)


class _ResponseAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._response = _Response()
        self._output: list[_Item] = []

    def feed(self, event: sse.Event) -> None:
        piece = msgspec.json.decode(event.data or b"{}", type=_Event)
        self._response = piece.response or self._response
        if piece.type == "response.output_item.done" and piece.item:
            self._output.append(piece.item)
        elif piece.type.removeprefix("response.") in _ANSWERED:
            self.finished = self.ended = True
        elif piece.type in ("error", "response.failed") or piece.error:
            self.error = {"error": piece.error or piece.message or self._response.error}

    def reply(self) -> Reply:
        return _reply(self._response, self._response.output or self._output)


RESPONSES = Responses()
