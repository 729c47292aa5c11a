"""The chat routes: read the request, add memory, and hand it to the relay."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial

from starlette.requests import Request as HttpRequest
from starlette.responses import Response

from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Malformed, Unavailable
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.models.refusals import Fitting, Refusals
from orbitwell_common.runtime import foreground
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.waiting_writes import flushing
from orbitwell_common.runtime.worker import background
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat import models, size
from orbitwell_gateway.chat.caching import ask_to_cache
from orbitwell_gateway.chat.conversation.history import read_history
from orbitwell_gateway.chat.conversation.housekeeping import is_housekeeping
from orbitwell_gateway.chat.conversation.steps import Steps
from orbitwell_gateway.chat.deadline import Budget
from orbitwell_gateway.chat.exchange import Exchange
from orbitwell_gateway.chat.live_config import LiveConfig
from orbitwell_gateway.chat.outbox import Outbox
from orbitwell_gateway.chat.preparing import Preparer
from orbitwell_gateway.chat.protocols.base import Json, Message, Protocol
from orbitwell_gateway.chat.protocols.completions import COMPLETIONS
from orbitwell_gateway.chat.protocols.messages import MESSAGES, TOKEN_COUNT
from orbitwell_gateway.chat.protocols.responses import RESPONSES, held_history
from orbitwell_gateway.chat.providers import Providers, choose
from orbitwell_gateway.chat.reasoning import Thoughts
from orbitwell_gateway.chat.recording import Recorder, Recording
from orbitwell_gateway.chat.relay import Relay, failure
from orbitwell_gateway.chat.remedies import remedies_for
from orbitwell_gateway.chat.spool import Spool
from orbitwell_gateway.chat.stored_content import StoredContent
from orbitwell_gateway.chat.sweeping import Sweeper
from orbitwell_gateway.chat.translation.translator import Translator
from orbitwell_gateway.chat.writes import Writer
from orbitwell_gateway.http import callers
from orbitwell_gateway.http.parsing import off_the_loop, read_body, read_foreign

_SWEEP_SECONDS = 3600
_TRANSLATED: dict[str, Protocol] = {"openai": COMPLETIONS, "anthropic": MESSAGES}
_FAVOURITE_MARK = "[[ombre:favorite]]"
_FAVOURITE_HEADERS = ("X-Orbitwell-Favourite", "X-Ombre-Include-Favorite-Memory")


class Proxy:
    def __init__(self, host: Host, tokens: Tokens) -> None:
        self._host = host
        self._tokens = tokens
        self.providers = Providers()
        self._refusals = Refusals()
        self.settings = LiveConfig(host.kv, host.settings)
        self.stored = StoredContent(host)
        self.outbox = Outbox(Spool(host.settings.log_folder), Writer(host, self.stored).write)
        steps, thoughts = Steps(host.kv), Thoughts(host.kv)
        self._preparer = Preparer(host, steps, thoughts, self.stored)
        self._recorder = Recorder(host, steps, thoughts, self.outbox)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with suppress(Unavailable):  # the stored settings are tried again each second
            await self.settings.refresh()
        upkeep = background(self.settings.keep_fresh(), self._keep_sweeping())
        async with aclosing(self.providers), self.outbox.running(), flushing(self._host, self._flush), upkeep:
            yield

    async def _flush(self, space: str) -> None:
        """Something of the space is being erased."""
        await self.outbox.flush(space)
        self._recorder.steps.forget(space)
        self._recorder.thoughts.forget(space)

    async def _keep_sweeping(self) -> None:
        while True:
            await Sweeper(self._host).sweep(self.settings.current.reasoning_days)
            await asyncio.sleep(_SWEEP_SECONDS)

    def endpoints(self) -> list[tuple[str, str, callers.Endpoint]]:
        chats = [
            ("POST", path, callers.guarded(f"POST {path}", partial(self._chat, protocol), partial(failure, protocol)))
            for protocol in (COMPLETIONS, MESSAGES, TOKEN_COUNT, RESPONSES)
            for path in [f"/v1/{protocol.path}"]
        ]
        return [*chats, ("GET", "/v1/models", self._models)]

    async def _models(self, http: HttpRequest) -> Response:
        protocol = MESSAGES if "x-api-key" in http.headers or "anthropic-version" in http.headers else COMPLETIONS

        async def answer(http: HttpRequest) -> Response:
            await callers.identify(self._tokens, http)
            return await models.listing(self.providers, self.settings.current, protocol)

        return await callers.guarded("GET /v1/models", answer, partial(failure, protocol))(http)

    async def _chat(self, protocol: Protocol, http: HttpRequest) -> Response:
        exchange = await self._read(protocol, http)
        body, upstream = exchange.body, exchange.upstream
        provider = protocol if protocol.provider == upstream.protocol else _TRANSLATED[upstream.protocol]
        if provider is not protocol and protocol not in _TRANSLATED.values():
            raise Malformed(
                f"{exchange.route} is not translated, and this model's upstream speaks the {upstream.protocol} "
                "protocol. Use /v1/chat/completions or /v1/messages."
            )
        options = body.get("stream_options")
        translator = Translator(
            client=protocol,
            provider=provider,
            streamed=body.get("stream") is True,
            client_wants_usage=isinstance(options, dict) and bool(options.get("include_usage")),
            ask_for_usage=provider is not protocol if upstream.stream_usage is None else upstream.stream_usage,
            official=upstream.official,
            default_max_tokens=exchange.config.default_max_tokens,
            created=int(self._host.clock().timestamp()),
        )
        with foreground.serving(partition_of(exchange.space)):
            exchange, prepared = await self._preparer.prepare(exchange)

        lessons = self._refusals.of((upstream.base_url, provider.path, body["model"]))

        def for_provider() -> Fitting:
            outgoing, added = translator.request(body), list(prepared.refilled)
            if protocol is not TOKEN_COUNT:
                added += ask_to_cache(outgoing, upstream, exchange.session or prepared.step.conversation)
            return Fitting(outgoing, remedies_for(exchange, translator, outgoing, added), lessons)

        outgoing = await off_the_loop(exchange.size, for_provider)
        recording = None if protocol is TOKEN_COUNT else Recording(self._recorder, exchange, prepared)
        return Relay(self.providers, exchange, translator, outgoing, http.headers, recording)

    async def _read(self, protocol: Protocol, http: HttpRequest) -> Exchange:
        config, started = self.settings.current, time.monotonic()
        visit = await callers.visit(self._tokens, http)
        budget = Budget(config.deadline_seconds, spent=time.monotonic() - started)
        injects, records = callers.switch(http, "X-Orbitwell-Inject"), callers.switch(http, "X-Orbitwell-Record")
        raw = await read_body(http, limits.CHAT_BYTES)
        started = time.monotonic()
        body, messages, marked, weight = await off_the_loop(len(raw), partial(_parsed, protocol, raw))
        held = held_history(body) if protocol is RESPONSES else None
        history = await off_the_loop(weight, partial(read_history, messages, held or "", protocol.instructions(body)))
        favourite = marked or any(callers.switch(http, name, default=False) for name in _FAVOURITE_HEADERS)
        upstream, model = choose(config, body.get("model"))
        public_model, body["model"] = body.get("model") or model, model
        chore = is_housekeeping(history, config.housekeeping_phrases)
        budget.steps_ms["parse"] = round((time.monotonic() - started) * 1000, 2)
        silences = {
            "count_only": protocol is TOKEN_COUNT,
            "write_only_token": not visit.caller.may("read"),
            "switched_off": not (injects and config.inject),
            "housekeeping": chore,
        }
        return Exchange(
            space=visit.space,
            session=visit.session,
            project=visit.project,
            route=f"/v1/{protocol.path}",
            protocol=protocol,
            body=body,
            size=weight,
            history=history,
            held=held,
            config=config,
            upstream=upstream,
            public_model=public_model,
            may_read=visit.caller.may("read"),
            silence=next((reason for reason, holds in silences.items() if holds), None),
            records=records and config.record and visit.caller.may("write") and not chore,
            explain=any(http.headers.get(f"x-{name}-debug-detail") == "full" for name in ("orbitwell", "ombre")),
            favourite=favourite,
            budget=budget,
        )


def _parsed(protocol: Protocol, raw: bytes) -> tuple[Json, list[Message], bool, int]:
    values = size.count_values(raw)
    body = read_foreign(raw)
    if not isinstance(body.get("stream"), bool | None):
        raise Malformed("`stream` must be true or false.")
    messages = protocol.read(body)
    if marked := _FAVOURITE_MARK.encode() in raw:
        marked, messages = _unmarked(protocol.items(body)), protocol.read(body)
    return body, messages, marked, size.weigh(messages, protocol.instructions(body), values)


def _unmarked(items: list[Json]) -> bool:
    """Take the mark that asks for a favourite out of the user's messages, and say whether the last message had it."""
    found = False
    for item in items:
        found = False
        parts = item.get("content") if item.get("role") == "user" else []
        for holder, name in [(part, "text") for part in parts] if isinstance(parts, list) else [(item, "content")]:
            if isinstance(holder, dict) and isinstance(text := holder.get(name), str) and _FAVOURITE_MARK in text:
                holder[name], found = text.replace(_FAVOURITE_MARK, "").strip() or "…", True
    return found
