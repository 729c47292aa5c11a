"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from orbitwell_gateway.chat.protocols import sse
from orbitwell_gateway.chat.protocols.base import (
    OWN_SIGNATURE,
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

THINKING = ("thinking", "redacted_thinking")


class Block(Struct):
    type: str
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None
    tool_use_id: str | None = None
    is_error: bool | None = None
    content: Any = None
    source: Any = None


class Item(Struct):
    role: str
    content: str | list[Block]


class _Request(Struct):
    messages: list[Item]
    system: str | list[Block] | None = None
    tools: list[Json] | None = None


class Whole(Struct):
    content: list[Block]
    id: str = ""
    model: str = ""
    stop_reason: str | None = None
    usage: Json | None = None


class Delta(Struct):
    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None


class _Opening(Struct):
    id: str = ""
    model: str = ""
    usage: Json | None = None


class Piece(Struct):
    """One event of a stream."""

    type: str = ""
    index: int = 0
    message: _Opening = msgspec.field(default_factory=_Opening)
    content_block: Block | None = None
    delta: Delta = msgspec.field(default_factory=Delta)
    usage: Json | None = None
    error: Any = None


_read_piece = msgspec.json.Decoder(Piece).decode


def blocks_of(content: str | list[Block] | None) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content or []


def text_of(blocks: list[Block]) -> str:
    return joined(block.text for block in blocks if block.type == "text")


def as_blocks(content: str | list[Json] | None) -> list[Json]:
    return ([{"type": "text", "text": content}] if content else []) if isinstance(content, str) else content or []


def thinking_block(block: Block) -> Json:
    if block.type == "redacted_thinking":
        return {"type": block.type, "data": block.data}
    return {"type": block.type, "thinking": block.thinking or "", "signature": block.signature or ""}


def named_event(kind: str, **fields: object) -> sse.Event:
    return sse.event({"type": kind, **fields}, kind)


class Messages(Protocol):
    name, provider, path = "anthropic", "anthropic", "messages"

    def read(self, body: Json) -> list[Message]:
        items = shaped(body, _Request).messages
        require_history(items, "messages")
        return [_message(item) for item in items]

    def instructions(self, body: Json) -> str:
        return text_within(body.get("system"))

    def reply(self, body: Json) -> Reply:
        whole = msgspec.convert(body, Whole)
        return _reply(whole.id, whole.content, whole.usage)

    def assembler(self) -> "BlockAssembler":
        return BlockAssembler()

    def error(self, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_event(self, kind: str, message: str) -> sse.Event:
        return sse.event(self.error(kind, message), "error")

    def add_system(self, body: Json, text: str) -> None:
        body["system"] = [*as_blocks(body.get("system")), {"type": "text", "text": text}]

    def refill(self, item: Json, reasoning: Json | None) -> bool:
        # A block that has lost its signature is as good as missing.
        if not reasoning or self.is_signed(item):
            return False
        blocks = [block for block in as_blocks(item["content"]) if block["type"] not in THINKING]
        for place, block in reasoning["blocks"]:
            blocks.insert(place, block)
        item["content"] = blocks
        return True

    def lacks(self, item: Json, fields: Iterable[str]) -> bool:
        return not self.is_signed(item)

    def is_signed(self, item: Json) -> bool:
        blocks = as_blocks(item["content"])
        return any(block.get("signature") or block["type"] == "redacted_thinking" for block in blocks)

    def unsign(self, item: Json) -> bool:
        return _drop_thinking(item, own=False)


def drop_own_thinking(body: Json) -> None:
    """Anthropic would refuse the thinking of another provider's model, which the client got from a translation."""
    for item in body["messages"]:
        _drop_thinking(item, own=True)


def _drop_thinking(item: Json, *, own: bool) -> bool:
    if isinstance(blocks := item["content"], str):
        return False
    kept = [
        block
        for block in blocks
        if block["type"] not in THINKING or (block.get("signature") or "").startswith(OWN_SIGNATURE) != own
    ]
    if len(kept) == len(blocks):
        return False
    item["content"] = kept or [{"type": "text", "text": "…"}]
    return True


def _calls(blocks: list[Block]) -> tuple[Call, ...]:
    return tuple(Call(block.id or "", block.name or "", block.input) for block in blocks if block.type == "tool_use")


def _message(item: Item) -> Message:
    blocks = blocks_of(item.content)
    if item.role == "assistant":
        return Message("assistant", text_of(blocks), _calls(blocks))
    plain = all(block.type == "text" for block in blocks)
    attached = joined(map(_attached, blocks))
    return Message("user" if item.role == "user" else "system", text_of(blocks), (), plain, attached)


def _attached(block: Block) -> str:
    if isinstance(source := block.source, dict) and source.get("type") == "text":
        return text_within(source.get("data"))
    return text_within(block.content)


def _reply(id: str, blocks: list[Block], usage: Json | None) -> Reply:
    thinking = [(place, thinking_block(block)) for place, block in enumerate(blocks) if block.type in THINKING]
    # Citations cut a sentence into several blocks.
    text = "".join(block.text or "" for block in blocks if block.type == "text")
    return Reply(id, text, _calls(blocks), {"blocks": thinking} if thinking else None, usage)


class BlockAssembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self.id = ""
        self.usage: Json = {}
        self.stop_reason: str | None = None
        self.piece = Piece()
        """The latest."""
        self._blocks: dict[int, Block] = {}
        self._deltas: defaultdict[int, list[Delta]] = defaultdict(list)

    def feed(self, event: sse.Event) -> None:
        self.piece = Piece()
        self.piece = piece = _read_piece(event.data or b"{}")
        counts = piece.usage or piece.message.usage or {}
        self.usage |= {name: count for name, count in counts.items() if count is not None}
        match piece.type:
            case "message_start":
                self.id = piece.message.id
            case "content_block_start" if piece.content_block:
                self._blocks[piece.index] = piece.content_block
            case "content_block_delta":
                self._deltas[piece.index].append(piece.delta)
            case "message_delta" if piece.delta.stop_reason:
                self.finished, self.stop_reason = True, piece.delta.stop_reason
            case "message_stop":
                self.finished = self.ended = True
            case "error":
                self.error = {"error": piece.error}

    def block(self, index: int) -> Block:
        """As far as it has come. The input of a tool call is JSON text once any of it has been streamed."""
        start, deltas = self._blocks.get(index, Block("text")), self._deltas[index]
        return msgspec.structs.replace(
            start,
            text=(start.text or "") + "".join(delta.text for delta in deltas),
            thinking=(start.thinking or "") + "".join(delta.thinking for delta in deltas),
            signature=(start.signature or "") + "".join(delta.signature for delta in deltas),
            input="".join(delta.partial_json for delta in deltas) or start.input,
        )

    def reply(self) -> Reply:
        return _reply(self.id, [self.block(index) for index in sorted(self._blocks)], self.usage or None)


class TokenCount(Messages):
    path = "messages/count_tokens"


MESSAGES = Messages()
TOKEN_COUNT = TokenCount()
