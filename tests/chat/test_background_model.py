"""The background model, against the providers that chats go to."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from msgspec import Struct

from orbitwell_common.models.completing import ModelAccess
from orbitwell_common.models.language import BadReply, LanguageModel, ModelFailed, MustWait
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from tests.chat import models, wire
from tests.chat.wire import Say

START, YES, CAP = datetime(2026, 3, 2, 9, tzinfo=UTC), '{"word": "yes"}', 100_000


class Answer(Struct):
    word: str


class Asker:
    def __init__(self, host, http, url):
        self.now = START
        self._shared, self._url, self._asked = (replace(host, clock=lambda: self.now), http), url, 0
        self.use("gpt")

    def use(self, name):
        protocol = "anthropic" if name.startswith("claude") else "openai"
        self.model = LanguageModel(*self._shared, ModelAccess(self._url, name, "sk-secret", protocol))

    async def ask(self):
        self._asked += 1
        return (await self.model.ask("Task.", self._asked, Answer)).word


@pytest.fixture
async def asker(provider, tmp_path):
    settings = Settings(data=tmp_path, llm_daily_tokens=CAP)
    async with wiring.embedded_host(settings) as host, httpx.AsyncClient(verify=False, trust_env=False) as http:
        yield Asker(host, http, provider.url)


def stopped(name, text, reason):
    if name == "claude":
        return Say(raw=json.dumps(wire.message(Say(text, thought="Hm."), 1) | {"stop_reason": reason}).encode())
    reply = wire.completion(Say(text), 1)
    reply["choices"][0]["finish_reason"] = reason
    return Say(raw=json.dumps(reply).encode())


def limits(provider):
    return [models.limit_of(seen.body) for seen in provider.seen]


@pytest.mark.parametrize("name", [model.__name__ for model in (*models.OPENAI_STYLE, *models.CLAUDES)])
async def test_every_model_answers_and_is_refused_only_the_first_time(asker, provider, name):
    asker.use(name)
    provider.will(YES, YES)
    assert await asker.ask() == "yes"
    calls = len(provider.seen)
    assert (await asker.ask(), len(provider.seen)) == ("yes", calls + 1)
    assert provider.sent.count("properties") == 1 + ("json_schema" in provider.sent)
    assert round(await asker.model.spent() * CAP) == (34 if "claude" in name else 74)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [("gpt", "", "length"), ("gpt", "<think>" + "hm " * 900, "length"), ("claude", "", "max_tokens")],
    ids=["hidden", "in the text", "in a block"],
)
async def test_a_model_that_thinks_until_the_limit_is_given_room_from_then_on(asker, provider, name, text, reason):
    asker.use(name)
    provider.will(stopped(name, text, reason), YES, YES)
    assert [await asker.ask(), await asker.ask()] == ["yes", "yes"]
    assert limits(provider) == [900, 16_000, 16_000]


async def test_the_room_for_thinking_stays_within_the_providers_limit(asker, provider):
    asker.use("deepseek")
    provider.will(stopped("gpt", "", "length"), YES)
    assert (await asker.ask(), limits(provider)[-1]) == ("yes", 8192)


async def test_a_model_that_rambles_gets_one_longer_try_and_no_more(asker, provider):
    provider.will(
        *[stopped("gpt", '{"word": "' + "and on " * 500, "length")] * 2, stopped("gpt", f"{YES} So", "length")
    )
    with pytest.raises(BadReply, match="not finished"):
        await asker.ask()
    assert (await asker.ask(), limits(provider)) == ("yes", [900, 3600, 900])


@pytest.mark.parametrize(("name", "reason"), [("gpt", "content_filter"), ("claude", "refusal")])
async def test_a_model_that_declines_is_not_asked_again(asker, provider, name, reason):
    asker.use(name)
    provider.will(stopped(name, "", reason))
    with pytest.raises(BadReply, match="declined"):
        await asker.ask()
    assert len(provider.seen) == 1


@pytest.mark.parametrize(
    ("status", "header", "raw"),
    [
        (429, "90", b"{}"),
        (200, "90", b'{"error": {"code": 429, "message": "Provider returned error"}}'),
        (529, "Mon, 02 Mar 2026 09:01:30 GMT", b"{}"),
        (429, None, b'[{"error": {"code": 429, "details": [{"retryDelay": "90.0s"}]}}]'),
    ],
)
async def test_a_pause_that_the_provider_asks_for_is_kept_and_costs_nothing(asker, provider, status, header, raw):
    provider.will(Say(status=status, raw=raw, headers={"Retry-After": header} if header else {}), YES)
    for _ in range(2):
        with pytest.raises(MustWait) as raised:
            await asker.ask()
        assert raised.value.until == START + timedelta(seconds=90)
    assert (len(provider.seen), await asker.model.spent()) == (1, 0)
    asker.now = raised.value.until
    assert await asker.ask() == "yes"


@pytest.mark.parametrize(("header", "waits"), [("1", 5), ("soon", 0), ("9" * 400, 0)], ids=["seconds", "words", "huge"])
async def test_a_limit_that_never_lifts_counts_as_failing_so_that_jobs_end(asker, provider, header, waits):
    failures = []
    for _ in range(6):
        provider.will(Say(status=429, raw=b"{}", headers={"Retry-After": header}))
        with pytest.raises(ModelFailed) as raised:
            await asker.ask()
        failures.append(not isinstance(raised.value, MustWait))
        asker.now += timedelta(minutes=2)
    assert (failures, len(provider.seen)) == ([False] * waits + [True] * (6 - waits), 6)
    assert await asker.model.spent() == 0
