"""A Messages reply, whole or streamed, rewritten for a client of Chat Completions."""

import msgspec

from orbitwell_gateway.chat.protocols import sse, usage
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.protocols.completions import DONE, json_text
from orbitwell_gateway.chat.protocols.messages import THINKING, Block, BlockAssembler, Whole
from orbitwell_gateway.chat.translation.thoughts import as_detail

_FINISH_REASONS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


def to_completions_reply(body: Json, created: int) -> Json:
    whole = msgspec.convert(body, Whole)
    text = "".join(block.text or "" for block in whole.content if block.type == "text")
    calls = [_call(block, json_text(block.input or {})) for block in whole.content if block.type == "tool_use"]
    message: Json = {"role": "assistant", "content": text or (None if calls else "")}
    if calls:
        message["tool_calls"] = calls
    if thinking := [block for block in whole.content if block.type in THINKING]:
        message["reasoning_content"] = "".join(block.thinking or "" for block in thinking)
        message["reasoning_details"] = [as_detail(block, index) for index, block in enumerate(thinking)]
    return {
        "id": whole.id,
        "object": "chat.completion",
        "created": created,
        "model": whole.model,
        "choices": [{"index": 0, "message": message, "finish_reason": _finish_reason(whole.stop_reason)}],
        "usage": usage.for_completions(whole.usage),
    }


def _finish_reason(stop_reason: str | None) -> str:
    return _FINISH_REASONS.get(stop_reason or "", "stop")


def _call(block: Block, arguments: str) -> Json:
    return {"id": block.id, "type": "function", "function": {"name": block.name, "arguments": arguments}}


class ChunkWriter:
    def __init__(self, source: BlockAssembler, created: int, *, with_usage: bool) -> None:
        self._source = source
        self._with_usage = with_usage
        self._head: Json = {"id": "", "object": "chat.completion.chunk", "created": created, "model": ""}
        self._calls: dict[int, int] = {}
        """From the index of a block to that of its call."""
        self._thoughts = 0

    def write(self, _event: sse.Event) -> list[sse.Event]:
        piece = self._source.piece
        match piece.type:
            case "message_start":
                self._head |= {"id": piece.message.id, "model": piece.message.model}
                return [self._chunk({"role": "assistant", "content": ""})]
            case "content_block_start" if block := piece.content_block:
                if block.type == "tool_use":
                    self._calls[piece.index] = len(self._calls)
                    return [self._chunk({"tool_calls": [{"index": self._calls[piece.index]} | _call(block, "")]})]
                return self._words(block.text, block.thinking)
            case "content_block_delta":
                arguments = self._arguments(piece.index, piece.delta.partial_json)
                return arguments or self._words(piece.delta.text, piece.delta.thinking)
            case "content_block_stop":
                return self._close_block(piece.index)
            case "message_stop":
                return []
        # Pings, and whatever else shows that the provider is at work.
        return [sse.Event(b": ping\n\n", b"")]

    def close(self) -> list[sse.Event]:
        counted = self._head | {"choices": [], "usage": usage.for_completions(self._source.usage)}
        last = self._chunk({}, _finish_reason(self._source.stop_reason))
        return [last, sse.event(counted), DONE] if self._with_usage else [last, DONE]

    def _close_block(self, index: int) -> list[sse.Event]:
        block = self._source.block(index)
        if block.type in THINKING:
            self._thoughts += 1
            return [self._chunk({"reasoning_details": [as_detail(block, self._thoughts - 1)]})]
        # A call without arguments streams none, and clients parse them all the same.
        return [] if isinstance(block.input, str) else self._arguments(index, json_text(block.input or {}))

    def _arguments(self, index: int, text: str) -> list[sse.Event]:
        if not text or index not in self._calls:
            return []
        return [self._chunk({"tool_calls": [{"index": self._calls[index], "function": {"arguments": text}}]})]

    def _words(self, text: str | None, thinking: str | None) -> list[sse.Event]:
        delta = {name: value for name, value in (("content", text), ("reasoning_content", thinking)) if value}
        return [self._chunk(delta)] if delta else []

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> sse.Event:
        return sse.event(self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
