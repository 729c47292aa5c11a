"""Calling the provider and passing its reply on, for as long as the client listens."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import OrbitwellError
from orbitwell_common.models.refusals import Fitting
from orbitwell_gateway.chat.exchange import Exchange
from orbitwell_gateway.chat.keys import redacted
from orbitwell_gateway.chat.protocols.base import Json, Protocol, error_message, error_type
from orbitwell_gateway.chat.providers import REPLY_BYTES, Answer, Providers, UpstreamError
from orbitwell_gateway.chat.recording import Recording
from orbitwell_gateway.chat.translation.translator import Stream, Translator
from orbitwell_gateway.http.parsing import off_the_loop
from orbitwell_gateway.http.replies import ERROR_HEADERS, json_reply

_STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}
_PASSED_BACK = ("retry-after", "request-id", "x-request-id", "x-should-retry", "x-ratelimit-", "anthropic-")
# A provider ends its response straight after the end marker. Reading that far lets the connection be used again.
_LAST_BYTES_SECONDS = 0.05
# The request is on its way before storing the turn competes for the processor.
_HEAD_START_SECONDS = 0.05
_ERROR_CHARACTERS = 2000
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def failure(protocol: Protocol, error: OrbitwellError) -> Response:
    headers = ERROR_HEADERS.get(error.status)
    return json_reply(protocol.error(error_type(error.status), str(error)), error.status, headers)


def refusal(client: Protocol, answer: Answer, raw: bytes, *, translated: bool) -> Response:
    """A provider's error, with its status, in the client's protocol and without the key."""
    status, raw = answer.response.status_code, redacted(raw, answer.upstream)
    if status < 400:
        raise UpstreamError(f"The upstream {answer.upstream.name!r} answered {status}. Check its base URL.")
    try:
        body = msgspec.json.decode(raw)
    except _UNREADABLE:
        body = raw.decode(errors="replace").strip()
    if translated or not isinstance(body, dict) or not isinstance(body.get("error"), dict):
        message = error_message(body)[:_ERROR_CHARACTERS] or f"The provider answered {status}."
        body = client.error(error_type(status), message)
    return json_reply(body, status, _passed_back(answer))


class Relay(Response):
    """A response that makes the call when it is sent, so that a client who leaves ends the call."""

    def __init__(
        self,
        providers: Providers,
        exchange: Exchange,
        translator: Translator,
        outgoing: Fitting,
        headers: Mapping[str, str],
        recording: Recording | None,
    ) -> None:
        super().__init__()
        self._providers, self._exchange, self._translator = providers, exchange, translator
        self._outgoing, self._from_client, self._recording = outgoing, headers, recording
        self._stream: Stream | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer() -> None:
            try:
                with telemetry.span("gateway provider", kind="client") as span:
                    span.note("orbitwell.upstream", self._exchange.upstream.name)
                    response = await self._call(send)
            except Exception as error:
                if not isinstance(error, OrbitwellError):
                    telemetry.log_fault("chat failed", error)
                    error = OrbitwellError("The gateway failed. Its log has the details.")
                self._note(error.code)
                client = self._translator.client
                response = client.error_event("api_error", str(error)).raw if self._stream else failure(client, error)
            if self._recording:
                # Clients hang up at the end marker and may ask again at once.
                await self._recording.secure()
            if isinstance(response, bytes):
                await _send(send, response, more=False)
            else:
                await response(scope, receive, send)

        if self._recording:
            asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._recording.begin)
        try:
            await _until_disconnected(answer, receive)
        finally:
            self._note("client_disconnected")

    def _note(self, outcome: str) -> None:
        if self._recording:
            self._recording.end(outcome, self._stream.reply().usage if self._stream else None)

    async def _call(self, send: Send) -> Response | bytes:
        """The response, or the last bytes of one that has been streamed. The provider's is closed by then."""
        exchange, translator = self._exchange, self._translator
        exchange.adapted[:] = self._outgoing.changes
        body = await off_the_loop(exchange.size, partial(msgspec.json.encode, self._outgoing.body))
        calling = self._providers.call(
            exchange.config, exchange.upstream, translator.provider.path, body, self._from_client
        )
        async with calling as answer:
            if answer.response.is_success:
                self._outgoing.accepted()
            if answer.response.is_success and translator.streamed and not answer.is_whole:
                return await self._relay(answer, send)
            raw = await answer.read()
        if answer.response.is_success:
            return await self._whole(answer, raw)
        status = answer.response.status_code
        if await off_the_loop(exchange.size, partial(self._outgoing.mend, status, raw)):
            return await self._call(send)
        self._note(f"status_{status}")
        return refusal(translator.client, answer, raw, translated=translator.translates)

    async def _whole(self, answer: Answer, raw: bytes) -> Response:
        translator, body = self._translator, None
        try:
            body = msgspec.json.decode(raw, type=Json)
            shown = translator.reply(body)
            reply = translator.client.reply(shown) if self._recording else None
        except _UNREADABLE:
            said = (
                f": {error_message(body)[:_ERROR_CHARACTERS]}"
                if body and body.get("error")
                else ". Check its base URL."
            )
            message = f"The upstream {answer.upstream.name!r} sent something other than a reply{said}"
            raise UpstreamError(redacted(message.encode(), answer.upstream).decode()) from None
        if self._recording:
            usage = body["usage"] if isinstance(body.get("usage"), dict) else None
            self._recording.end("completed", usage, reply)
        return json_reply(shown if translator.translates else msgspec.Raw(raw), 200, self._reply_headers(answer))

    async def _relay(self, answer: Answer, send: Send) -> bytes:
        stream, cut_short = self._translator.stream(), None
        try:
            while not stream.over:
                chunk = await answer.next_chunk()
                if out := stream.feed(chunk):
                    await self._start(stream, answer, send)
                    await _send(send, out)
                if chunk is None:
                    break
                if stream.held > REPLY_BYTES:
                    raise UpstreamError(f"An event from the provider is over the limit of {REPLY_BYTES >> 20} MiB.")
        except UpstreamError as error:
            cut_short = str(error)
        if self._stream is None and not stream.whole:
            problem = error_message(stream.error) if stream.error else cut_short or "The provider's stream was empty."
            raise UpstreamError(redacted(problem.encode(), answer.upstream).decode())
        await self._start(stream, answer, send)
        last = stream.close(cut_short) if cut_short else stream.close()
        if not stream.whole:
            self._note("provider_error" if stream.error else "cut_short")
            return redacted(last, answer.upstream)
        reply = stream.reply()
        if self._recording:
            self._recording.end("completed", reply.usage, reply)
        with suppress(TimeoutError, UpstreamError):
            async with asyncio.timeout(_LAST_BYTES_SECONDS):
                await answer.read()
        return last

    def _reply_headers(self, answer: Answer) -> dict[str, str]:
        """By the step, the dashboard's chat finds what the model was reminded of."""
        return _passed_back(answer) | ({"x-orbitwell-step": self._recording.step} if self._recording else {})

    async def _start(self, stream: Stream, answer: Answer, send: Send) -> None:
        if self._stream is None:
            self._stream = stream
            headers = [
                (name.encode(), value.encode())
                for name, value in (self._reply_headers(answer) | _STREAM_HEADERS).items()
            ]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            if self._recording:
                self._recording.begin()


async def _send(send: Send, body: bytes, *, more: bool = True) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": more})


async def _until_disconnected(work: Callable[[], Coroutine[Any, Any, None]], receive: Receive) -> None:
    async def listen() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, listening = asyncio.create_task(work()), asyncio.create_task(listen())
    try:
        await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
    finally:
        listening.cancel()
        working.cancel()
        with suppress(asyncio.CancelledError):
            await working


def _passed_back(answer: Answer) -> dict[str, str]:
    headers = answer.response.headers.items()
    return {name: value for name, value in headers if name.startswith(_PASSED_BACK) and value.isascii()}
