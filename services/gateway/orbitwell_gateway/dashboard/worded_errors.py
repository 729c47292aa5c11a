"""Adds `said`, the error in the reader's words, to any JSON error for a request that names a language."""

from contextlib import suppress

import msgspec
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orbitwell_gateway.dashboard.words import Words, choose_language, words_of

_LANGUAGE = "X-Orbitwell-Language"


class WordErrors:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (language := Headers(scope=scope).get(_LANGUAGE)):
            await self._app(scope, receive, send)
            return
        held: list[Message] = []

        async def sending(message: Message) -> None:
            if not (held or _starts_an_error(message)):
                await send(message)
                return
            held.append(message)
            if message["type"] == "http.response.body" and not message.get("more_body"):
                start, *parts = held
                body = _worded(b"".join(part["body"] for part in parts), words_of(choose_language(None, language)))
                MutableHeaders(scope=start)["Content-Length"] = str(len(body))
                await send(start)
                await send({"type": "http.response.body", "body": body})

        await self._app(scope, receive, sending)


def _starts_an_error(message: Message) -> bool:
    return message.get("status", 0) >= 400 and "json" in Headers(raw=message["headers"]).get("content-type", "")


def _worded(body: bytes, words: Words) -> bytes:
    """A provider's refusal is passed on as it came, and may have any shape."""
    with suppress(msgspec.DecodeError):
        match reply := msgspec.json.decode(body):
            case {"error": {"message": str(message)} as error}:
                return msgspec.json.encode(reply | {"error": error | {"said": words.explain_to_a_form(message)}})
    return body
