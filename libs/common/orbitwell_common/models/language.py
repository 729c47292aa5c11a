"""The background language model, behind an OpenAI-compatible or an Anthropic API. It is on no read or write path."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, time, timedelta
from importlib.resources import files
from typing import Any, TypeVar

import httpx
import msgspec
from cachetools import TTLCache

from orbitwell_common import telemetry
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.models import completing
from orbitwell_common.models.completing import Completion, Question
from orbitwell_common.models.completing import ModelAccess as ModelAccess
from orbitwell_common.models.refusals import Fitting, Refusals, retry_after
from orbitwell_common.runtime.host import Host
from orbitwell_common.telemetry import metrics
from orbitwell_common.text.masked import masked_texts
from orbitwell_common.text.tokens import estimate_tokens

T = TypeVar("T")

_UPSTREAM = "llm"
_ATTEMPTS = 2
# Thinking counts against the limit, so a reply that is cut short is asked for again with one of the larger two.
_REPLY_TOKENS, _LONG_REPLY_TOKENS, _THINKING_TOKENS = 900, 3600, 16_000
# Rate limits are mostly counted by the minute.
_USUAL_WAIT = timedelta(minutes=1)
# After this many waits in a row it counts as failing, so that its jobs are done without it in the end.
_WAITS = 5
_FRAME = (files(__package__) / "frame.txt").read_text(encoding="utf-8")
_THOUGHT = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


class ModelFailed(Unavailable):
    """Its message never quotes the provider, whose errors may echo the text or the key."""


class BadReply(ModelFailed):
    """The model is there, and has not given what was asked for."""


class MustWait(ModelFailed):
    """Nothing is wrong with the model, but it may not be asked before `until`."""

    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


class OutOfTokens(MustWait):
    def __init__(self, until: datetime) -> None:
        super().__init__("The language model has used its tokens for today. Wait, or raise `llm_daily_tokens`.", until)


class _RateLimited(ModelFailed):
    """The provider names no time to come back, or has named one too often."""


class _Unfinished(BadReply):
    """The stop reason says that asking again would end in the same way."""


def prompt(package: str, name: str) -> str:
    return (files(package) / "prompts" / f"{name}.txt").read_text(encoding="utf-8")


class LanguageModel:
    """It learns about its model, so keep it for as long as `access` holds."""

    def __init__(
        self,
        host: Host,
        http: httpx.AsyncClient,
        access: ModelAccess,
        before_asking: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`before_asking` raises `ModelFailed` if the model may no longer be used."""
        self.access = access
        self._before_asking = before_asking
        self._host = host
        self._settings = host.settings
        self._http = http
        # A long job that fails half way does not pay for its first half again.
        self._answered: TTLCache[str, str] = TTLCache(500, ttl=2 * 86_400)
        self._refusals = Refusals()
        self._max_tokens = _REPLY_TOKENS
        self._not_before: datetime | None = None
        self._waits = 0

    async def ask(self, task: str, data: object, reply: type[T], temperature: float = 0.2) -> T:
        """`data` goes as JSON in a message of its own, so that nothing in it can pass for an instruction."""
        schema = _inlined(msgspec.json.schema(reply))
        system = _FRAME.format(task=task.strip(), schema=msgspec.json.encode(schema).decode())
        question = Question(system, msgspec.json.encode(masked_texts(data)).decode(), schema, temperature)
        key, failure = derived_id(system, question.user), ModelFailed()
        metrics.looked_up("llm_answers", hit=key in self._answered)
        for _ in range(_ATTEMPTS):
            try:
                text = self._answered.get(key) or await self._whole_reply(question, reply)
                answer = _parsed(text, reply)
            except ModelFailed as error:
                outcome = "out_of_tokens" if isinstance(error, OutOfTokens) else "failed"
                metrics.PROVIDER_CALLS.labels(_UPSTREAM, outcome).inc()
                if isinstance(error, MustWait | _RateLimited | _Unfinished):
                    raise
                failure = error
            else:
                metrics.PROVIDER_CALLS.labels(_UPSTREAM, "completed").inc(key not in self._answered)
                self._answered[key] = text
                return answer
        raise failure

    async def _whole_reply(self, question: Question, reply: type[T]) -> str:
        limit = self._max_tokens
        while (completion := await self._complete(question, limit)).stop == "cut":
            with suppress(BadReply):  # only a remark after the JSON may have been cut
                _parsed(completion.text, reply)
                break
            if estimate_tokens(_THOUGHT.sub("", completion.text)) < _REPLY_TOKENS / 2:
                self._max_tokens = _THINKING_TOKENS
            if limit >= (limit := max(self._max_tokens, _LONG_REPLY_TOKENS)):
                raise _Unfinished("The language model had not finished its reply within its limit of tokens.")
        if completion.stop == "declined":
            raise _Unfinished("The language model declined to answer.")
        return completion.text

    async def _complete(self, question: Question, limit: int) -> Completion:
        if self._not_before and self._host.clock() < self._not_before:
            raise _asked_to_wait(self._not_before)
        if self._before_asking:
            await self._before_asking()
        asked = estimate_tokens(question.system + question.user)
        # Under a small cap, the room for thinking must still be affordable.
        limit = max(_REPLY_TOKENS, min(limit, self._settings.llm_daily_tokens // 2))
        # Paid in advance, so that replicas cannot overrun the cap together and a timeout still counts.
        await self._spend(expected := asked + limit)
        try:
            response = await self._post(completing.request(self.access, question, limit))
        except (httpx.HTTPError, TimeoutError) as error:
            if isinstance(error, httpx.ConnectError):
                await self._spend(-expected, checked=False)
            raise ModelFailed(f"The language model did not answer ({type(error).__name__}). Check `llm_url`.") from None
        if (status := completing.status_of(response)) >= 300:
            await self._spend(-expected, checked=False)
            raise self._failure(status, response)
        self._waits = 0
        try:
            completion = completing.read(self.access, response.json())
        except (LookupError, TypeError, ValueError, AttributeError):
            raise ModelFailed("The language model's reply is not of its protocol. Check `llm_protocol`.") from None
        metrics.PROVIDER_TOKENS.labels(_UPSTREAM, "prompt").inc(completion.prompt_tokens)
        metrics.PROVIDER_TOKENS.labels(_UPSTREAM, "completion").inc(completion.completion_tokens)
        if used := completion.prompt_tokens + completion.completion_tokens:
            await self._spend(used - expected, checked=False)
        return completion

    async def _post(self, request: completing.Request) -> httpx.Response:
        fitting = Fitting(request.body, request.remedies, self._refusals.of(request.url))
        with telemetry.stage(_UPSTREAM, "complete"):
            async with asyncio.timeout(self._settings.llm_seconds):
                return await fitting.post(self._http, request.url, request.headers)

    def _failure(self, status: int, response: httpx.Response) -> ModelFailed:
        now = self._host.clock()
        until = retry_after(response, now)
        if until is None and status != 429:
            return ModelFailed(f"The language model answered {status}. Check its URL, key and model.")
        self._not_before, self._waits = until or now + _USUAL_WAIT, self._waits + 1
        if until and self._waits <= _WAITS:
            return _asked_to_wait(until)
        return _RateLimited(f"The language model answered {status}. Check its rate limit and credit.")

    async def spent(self) -> float:
        """The share of today's tokens."""
        entry = await self._host.kv.get("llm.tokens")
        day, spent = msgspec.json.decode(entry.value) if entry else ("", 0)
        return spent / self._settings.llm_daily_tokens if day == str(self._host.clock().astimezone(UTC).date()) else 0.0

    async def _spend(self, tokens: int, *, checked: bool = True) -> None:
        today = self._host.clock().astimezone(UTC).date()
        while tokens:
            entry = await self._host.kv.get("llm.tokens")
            day, spent = msgspec.json.decode(entry.value) if entry else ("", 0)
            spent = max(0, tokens + (spent if day == str(today) else 0))
            if checked and spent > self._settings.llm_daily_tokens:
                if tokens > self._settings.llm_daily_tokens:
                    raise ModelFailed("One request is larger than `llm_daily_tokens`. Raise it.")
                raise OutOfTokens(datetime.combine(today + timedelta(days=1), time(), UTC))
            value = msgspec.json.encode((str(today), spent))
            if await self._host.kv.swap("llm.tokens", value, entry.revision if entry else None):
                return


def _asked_to_wait(until: datetime) -> MustWait:
    return MustWait("The language model's provider has asked for a pause.", until)


def _parsed(text: str, reply: type[T]) -> T:
    """Models wrap their JSON in thoughts, fences and remarks."""
    text = _THOUGHT.sub("", text)
    try:
        return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=reply, strict=False)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise BadReply("The language model's reply is not the JSON that was asked for.") from None


def _inlined(schema: dict[str, Any]) -> Any:
    """Without references, which small models and some servers cannot follow."""

    def resolved(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return resolved(schema["$defs"][node["$ref"].rpartition("/")[2]])
        if isinstance(node, dict):
            return {key: resolved(value) for key, value in node.items() if (key, type(value)) != ("title", str)}
        return list(map(resolved, node)) if isinstance(node, list) else node

    return resolved(schema)


@asynccontextmanager
async def open_language_model(host: Host) -> AsyncIterator[LanguageModel | None]:
    if (access := ModelAccess.of(host.settings)) is None:
        yield None
        return
    async with httpx.AsyncClient(timeout=None) as http:
        yield LanguageModel(host, http, access)
