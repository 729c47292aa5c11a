"""A Chat Completions reply, whole or streamed, rewritten for a client of Messages."""

from collections.abc import Sequence

from orbitwell_common.domain.ids import new_id
from orbitwell_gateway.chat.protocols import sse, usage
from orbitwell_gateway.chat.protocols.base import Json
from orbitwell_gateway.chat.protocols.completions import ChunkAssembler, GrowingCall, Said, whole
from orbitwell_gateway.chat.protocols.messages import named_event
from orbitwell_gateway.chat.translation.messages_request import as_input
from orbitwell_gateway.chat.translation.thoughts import Provenance, sign

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


def to_messages_reply(body: Json) -> Json:
    completion, choice, said = whole(body)
    field, thought = said.thought or (None, "")
    provenance = _provenance(
        field, said.reasoning_details or [], [call.extra_content for call in said.tool_calls or ()]
    )
    content: list[Json] = []
    if provenance != Provenance():
        content.append({"type": "thinking", "thinking": thought, "signature": sign(provenance)})
    if text := said.text or said.refusal:
        content.append({"type": "text", "text": text})
    content += [_tool_use(call.id, call.name, as_input(call.arguments)) for call in said.calls]
    stop_reason = _stop_reason(choice.finish_reason, said.calls)
    return _message(completion.id, completion.model, content, stop_reason, completion.usage)


def _message(id: str | None, model: str | None, content: list[Json], stop: str | None, counts: Json | None) -> Json:
    return {
        "id": id or f"msg_{new_id()}",
        "type": "message",
        "role": "assistant",
        "model": model or "",
        "content": content,
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage.for_messages(counts),
    }


def _provenance(field: str | None, details: list[Json], extras: list[object]) -> Provenance:
    return Provenance(field, details, extras if any(extras) else [])


def _tool_use(id: str, name: str, input: Json) -> Json:
    return {"type": "tool_use", "id": id or f"toolu_{new_id()}", "name": name, "input": input}


def _stop_reason(finish_reason: str | None, calls: Sequence[object]) -> str:
    """Some providers say `stop` after calling a tool."""
    return _STOP_REASONS.get(finish_reason or "", "tool_use" if calls else "end_turn")


class BlockWriter:
    """Blocks come one after another, while chunks may mix them. So once a call is open, all else waits for its end."""

    def __init__(self, source: ChunkAssembler) -> None:
        self._source = source
        self._out: list[sse.Event] = []
        self._started = False
        self._index = -1
        self._open: str | None = None
        self._sent_fragments = 0
        self._late_text: list[str] = []
        self._signed = sign(Provenance())

    def write(self, _event: sse.Event) -> list[sse.Event]:
        if choice := self._source.chunk.first:
            self._start()
            self._add(choice.delta or Said())
        if self._started and not self._out and not self._source.finished:
            self._out.append(named_event("ping"))
        return self._take()

    def close(self) -> list[sse.Event]:
        self._start()
        calls = self._source.calls
        for call in calls[1:] if self._open == "tool_use" else calls:
            self._open_call(call)
            self._stream_arguments(call)
        if self._late_text:
            self._text("".join(self._late_text))
        self._sign_what_is_new()
        self._close_block()
        delta = {"stop_reason": _stop_reason(self._source.finish_reason, calls), "stop_sequence": None}
        self._out.append(named_event("message_delta", delta=delta, usage=usage.for_messages(self._source.usage)))
        return [*self._take(), named_event("message_stop")]

    def _start(self) -> None:
        if not self._started:
            self._started, chunk = True, self._source.chunk
            self._out.append(named_event("message_start", message=_message(chunk.id, chunk.model, [], None, None)))

    def _add(self, delta: Said) -> None:
        text, calls = delta.text or delta.refusal, self._source.calls
        if self._open == "tool_use":
            self._late_text += [text] if text else []
        else:
            if delta.thought and delta.thought[1]:
                if self._open != "thinking":
                    self._open_block({"type": "thinking", "thinking": "", "signature": ""})
                self._delta("thinking_delta", thinking=delta.thought[1])
            if text:
                self._text(text)
            # Only when arguments begin is the name known to be whole.
            if calls and calls[0].fragments and calls[0].name:
                self._open_call(calls[0])
        if self._open == "tool_use":
            self._stream_arguments(calls[0])

    def _text(self, text: str) -> None:
        if self._open != "text":
            self._open_block({"type": "text", "text": ""})
        self._delta("text_delta", text=text)

    def _open_call(self, call: GrowingCall) -> None:
        self._sign_what_is_new()
        self._open_block(_tool_use(call.id, call.name, {}))
        self._sent_fragments = 0

    def _stream_arguments(self, call: GrowingCall) -> None:
        if fresh := "".join(call.fragments[self._sent_fragments :]):
            self._delta("input_json_delta", partial_json=fresh)
        self._sent_fragments = len(call.fragments)

    def _signature(self) -> str:
        source = self._source
        return sign(_provenance(source.thought_field, source.details, [call.extra_content for call in source.calls]))

    def _sign_what_is_new(self) -> None:
        """Reasoning that has no text, or came after its text, still needs a block to travel in."""
        source = self._source
        hidden = source.details or any(call.extra_content for call in source.calls)
        if hidden and self._open != "thinking" and self._signature() != self._signed:
            self._open_block({"type": "thinking", "thinking": "", "signature": ""})

    def _open_block(self, block: Json) -> None:
        self._close_block()
        self._index, self._open = self._index + 1, block["type"]
        self._out.append(named_event("content_block_start", index=self._index, content_block=block))

    def _close_block(self) -> None:
        if self._open == "thinking":
            self._signed = self._signature()
            self._delta("signature_delta", signature=self._signed)
        if self._open:
            self._out.append(named_event("content_block_stop", index=self._index))
        self._open = None

    def _delta(self, kind: str, **fields: str) -> None:
        self._out.append(named_event("content_block_delta", index=self._index, delta={"type": kind, **fields}))

    def _take(self) -> list[sse.Event]:
        out, self._out = self._out, []
        return out
