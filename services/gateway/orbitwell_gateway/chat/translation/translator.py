"""The way from a client's protocol to a provider's and back, whether or not they differ."""

import typing
from dataclasses import dataclass

import msgspec

from orbitwell_gateway.chat.protocols import sse
from orbitwell_gateway.chat.protocols.base import Assembler, Json, Protocol, Reply, error_message
from orbitwell_gateway.chat.protocols.completions import COMPLETIONS, ChunkAssembler
from orbitwell_gateway.chat.protocols.messages import MESSAGES, BlockAssembler, drop_own_thinking
from orbitwell_gateway.chat.translation.completions_reply import ChunkWriter, to_completions_reply
from orbitwell_gateway.chat.translation.completions_request import to_completions_request
from orbitwell_gateway.chat.translation.messages_reply import BlockWriter, to_messages_reply
from orbitwell_gateway.chat.translation.messages_request import to_messages_request


class _Writer(typing.Protocol):
    def write(self, event: sse.Event, /) -> list[sse.Event]:
        """What the client gets for the event that the provider's assembler has just been fed."""

    def close(self) -> list[sse.Event]:
        """What ends a finished reply."""


@dataclass(frozen=True, kw_only=True)
class Translator:
    client: Protocol
    provider: Protocol
    streamed: bool = False
    client_wants_usage: bool = False
    ask_for_usage: bool = True
    official: bool = False
    default_max_tokens: int = 16_384
    created: int = 0

    @property
    def translates(self) -> bool:
        return self.client is not self.provider

    @property
    def adds_usage(self) -> bool:
        """A Chat Completions stream has no token counts unless they are asked for."""
        return self.provider is COMPLETIONS and self.streamed and self.ask_for_usage

    def request(self, body: Json) -> Json:
        if self.translates and self.provider is MESSAGES:
            body = to_messages_request(body, self.default_max_tokens)
        elif self.translates:
            body = to_completions_request(body, official=self.official)
        elif self.provider.provider == "anthropic":
            drop_own_thinking(body)
        if self.adds_usage:
            body = body | {"stream_options": (body.get("stream_options") or {}) | {"include_usage": True}}
        return body

    def reply(self, body: Json) -> Json:
        if not self.translates:
            return body
        return to_completions_reply(body, self.created) if self.provider is MESSAGES else to_messages_reply(body)

    def stream(self) -> "Stream":
        source = self.provider.assembler()
        writer: _Writer
        if self.translates and isinstance(source, BlockAssembler):
            writer = ChunkWriter(source, self.created, with_usage=self.client_wants_usage)
        elif self.translates and isinstance(source, ChunkAssembler):
            writer = BlockWriter(source)
        else:
            writer = _Verbatim(source, hide_usage=self.adds_usage and not self.client_wants_usage)
        return Stream(self.client, source, writer, self.client.assembler() if self.translates else None)


class _Verbatim:
    def __init__(self, source: Assembler, *, hide_usage: bool) -> None:
        self._source = source
        self._hide_usage = hide_usage
        self._end: list[sse.Event] = []

    def write(self, event: sse.Event) -> list[sse.Event]:
        source = self._source
        if source.ended:
            self._end = [event]
            return []
        # The chunk of counts has no choices, which breaks a client that did not ask for it.
        if self._hide_usage and isinstance(source, ChunkAssembler) and source.chunk.usage and not source.chunk.choices:
            return []
        return [event]

    def close(self) -> list[sse.Event]:
        return self._end


class Stream:
    """Takes a provider's bytes and gives the client's. The end marker is held back until `close`."""

    def __init__(self, client: Protocol, source: Assembler, writer: _Writer, target: Assembler | None) -> None:
        self._client = client
        self._source = source
        self._writer = writer
        self._target = target
        self._splitter = sse.Splitter()
        self._error_event = b""
        self._garbled = False

    @property
    def over(self) -> bool:
        return self._source.ended or self._source.error is not None

    @property
    def whole(self) -> bool:
        return self._source.finished and self._source.error is None and not self._garbled

    @property
    def error(self) -> Json | None:
        return self._source.error

    @property
    def held(self) -> int:
        return self._splitter.held

    def feed(self, chunk: bytes | None) -> bytes:
        """None is the end of the provider's bytes."""
        out: list[sse.Event] = []
        for event in self._splitter.close() if chunk is None else self._splitter.feed(chunk):
            if self.over:
                break
            try:
                self._source.feed(event)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                if chunk is None:
                    break  # the stream was cut inside this event
                # A client of the same protocol may know the event. In a translation, part of the reply would be lost.
                if self._target:
                    self._source.error = {"error": "The provider sent an event that cannot be read."}
                self._garbled |= event.data.startswith(b"{")
            if chunk is None and not (self._source.finished or self.error):
                break  # half an event would swallow the error that follows it
            if self._source.error is None:
                out += self._writer.write(event)
            elif not self._target:
                self._error_event = event.raw
        return self._sent(out)

    def close(self, cut_short: str = "The provider's stream ended before the reply did.") -> bytes:
        """The end marker after a finished reply, and otherwise an error in the client's protocol."""
        if self._source.finished and self.error is None:
            return self._sent(self._writer.close())
        message = error_message(self.error) if self.error else cut_short
        return self._error_event or self._client.error_event("upstream_error", message).raw

    def reply(self) -> Reply:
        """As the client has it, with the provider's own token counts."""
        reply = self._source.reply()
        if self._target is None:
            return reply
        seen = self._target.reply()
        return Reply(seen.id, seen.text, seen.calls, seen.reasoning, reply.usage)

    def _sent(self, events: list[sse.Event]) -> bytes:
        if self._target:
            for event in events:
                self._target.feed(event)
        return b"".join(event.raw for event in events)
