"""A chat works with models that refuse what the gateway adds or translates."""

import json
import secrets

import anthropic
import openai
import pytest

from tests.chat import models, wire
from tests.chat.conftest import ASK_CAT, CAT
from tests.chat.windows import SCHEMA
from tests.chat.wire import Say

HELLO = [{"role": "user", "content": "Hello."}]
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
EFFORT = {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}
AGED = {"type": "object", "properties": {"age": {"type": "integer", "minimum": 0}}, "required": ["age"]}


@pytest.fixture
def serve(chat, provider):
    """Gives a name for the model about which the gateway has learnt nothing yet."""

    def serving(model, **settings):
        protocol = "anthropic" if model in models.CLAUDES else "openai"
        upstream = {"name": "only", "base_url": provider.url, "api_key_env": "TEST_KEY_ONE", "protocol": protocol}
        chat.configure(upstreams=[upstream | settings])
        return f"{model.__name__}:{secrets.token_hex(4)}"

    return serving


def name_of(value):
    return getattr(value, "__name__", None)


def as_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}


@pytest.mark.parametrize("model", models.OPENAI_STYLE, ids=name_of)
def test_an_anthropic_client_chats_with_any_model_and_is_refused_only_the_first_time(chat, provider, serve, model):
    name = serve(model)
    extra = {"temperature": 0.2, "top_p": 0.9}
    options = {"max_tokens": 32_000, "stop_sequences": ["END"], "extra_body": extra, "stream": True, "tools": True}
    provider.will(Say(calls=[("look", {"q": "cat"})]), "Found.")
    window = chat.window("anthropic", name, **options, **BUDGET)
    assert window.say("Look for my cat.").calls == [("look", {"q": "cat"})]
    refused = len(provider.declined)
    assert refused
    window.options |= EFFORT
    assert window.answer_tools().text == "Found."
    assert (len(provider.seen), len(provider.declined)) == (refused + 2, refused)
    later, first = (call["adapted"] for call in chat.calls())
    assert (len(first), later) == (refused, [f"{change} (remembered)" for change in first])
    assert chat.rounds()[0]["adapted"] == first


@pytest.mark.parametrize("thinking", [{}, {"thinking": {"type": "disabled"}}])
def test_no_effort_is_sent_while_thinking_is_off(chat, provider, serve, thinking):
    chat.window("anthropic", serve(models.ollama), output_config={"effort": "high"}, **thinking).say("Hello.")
    assert [set(seen.body) for seen in provider.seen] == [{"model", "messages", "max_tokens"}]


def test_an_effort_that_is_refused_beside_tools_is_still_sent_without_them(chat, provider, serve):
    name = serve(models.gpt_thinking)
    chat.window("anthropic", name, tools=True, **EFFORT).say("Hello.")
    assert (provider.last["reasoning_effort"], provider.last["max_completion_tokens"]) == ("none", 2000)
    chat.window("anthropic", name, **EFFORT).say("Hello again.")
    assert provider.last["reasoning_effort"] == "high"


def test_what_one_model_refuses_is_still_sent_to_another(chat, provider, serve):
    for name in (serve(models.ollama), "other"):
        chat.window("anthropic", name, **EFFORT).say("Hello.")
    assert ["reasoning_effort" in seen.body for seen in provider.seen] == [True, False, True]


def test_a_schema_and_a_forced_tool_that_are_refused_are_asked_for_in_words(chat, provider, serve):
    wanted = {"output_config": {"format": {"type": "json_schema", "schema": AGED}}, "system": "Be brief."}
    forced = {"tool_choice": {"type": "tool", "name": "look"}}
    chat.window("anthropic", serve(models.deepseek), tools=True, **wanted, **forced).say("Hello.")
    system, _ = provider.last["messages"]
    assert provider.last["response_format"] == {"type": "json_object"}
    assert all(words in system["content"] for words in ("Be brief.", '"minimum":0', "calling the tool look"))


def test_tool_schemas_lose_only_the_keywords_that_are_refused(chat, provider, serve):
    properties = {"format": {"const": "json"}, "n": {"type": "number", "exclusiveMinimum": 0}}
    tool = {"name": "look", "input_schema": {"$schema": "draft-07", "type": "object", "properties": properties}}
    response = chat.post("/v1/messages", model=serve(models.gemini), max_tokens=9, messages=HELLO, tools=[tool])
    assert response.is_success
    assert provider.last["tools"][0]["function"]["parameters"]["properties"] == {
        "format": {"type": "string", "enum": ["json"]},
        "n": {"type": "number", "description": 'It must also fit {"exclusiveMinimum":0}'},
    }


@pytest.mark.parametrize("model", models.CLAUDES, ids=name_of)
def test_an_openai_client_chats_with_any_claude_whatever_its_options(chat, provider, serve, model):
    name = serve(model, prompt_cache="anthropic")
    chat.space.remember(CAT)
    choices = [
        {"temperature": 0.7, "top_p": 0.9, "stream": True},
        {"top_p": 0.9},
        {"reasoning_effort": "high"},
        {"reasoning_effort": "low", "max_tokens": 300},
        {"extra_body": {"reasoning": {"max_tokens": 3000}}},
        {"extra_body": {"thinking": {"type": "enabled"}}},
        {"extra_body": {"thinking": {"type": "disabled"}}},
        {"response_format": as_format(AGED)},
        {"tools": True, "tool_choice": "required"},
    ]
    for options in choices:
        assert chat.window("openai", name, **options).say(ASK_CAT).text
        assert "Komugi" in provider.sent
    refused = len(provider.declined)
    for options in choices:
        chat.window("openai", name, **options).say("Hello.")
    assert len(provider.declined) == refused > 0


def test_thinking_is_kept_in_the_form_that_the_model_takes_and_has_room(chat, provider, serve):
    name = serve(models.claude_adaptive)
    chat.window("openai", name, extra_body={"thinking": {"type": "disabled"}}).say("Hello.")
    chat.window("openai", name, extra_body={"reasoning": {"max_tokens": 3000}}).say("Think.")
    assert (provider.last["thinking"], provider.last["output_config"]) == ({"type": "adaptive"}, {"effort": "low"})
    chat.window("openai", serve(models.claude_budgeted), reasoning_effort="medium").say("Think.")
    assert (provider.last["thinking"]["budget_tokens"], provider.last["max_tokens"]) == (8192, 16_384)


def test_a_model_that_takes_no_prefill_is_asked_to_go_on(chat, provider, serve):
    window = chat.window("openai", serve(models.claude_adaptive))
    window.messages = [*HELLO, {"role": "assistant", "content": "Once upon"}]
    window.send()
    assert [message["role"] for message in provider.last["messages"]] == ["user", "assistant", "user"]


def test_schemas_are_sent_to_claude_in_a_form_that_it_takes(chat, provider):
    either = {"anyOf": [SCHEMA, AGED]}
    tools = [{"type": "function", "function": {"name": "look", "parameters": either}}]
    people = {"type": "object", "properties": {"all": {"type": "array", "minItems": 2, "items": {"$ref": "#/$defs/p"}}}}
    wanted = as_format(people | {"$defs": {"p": AGED}})
    assert chat.post(
        "/v1/chat/completions", model="claude", messages=HELLO, tools=tools, response_format=wanted
    ).is_success
    assert set(provider.last["tools"][0]["input_schema"]["properties"]) == {"q", "age"}
    age = provider.last["output_config"]["format"]["schema"]["$defs"]["p"]["properties"]["age"]
    assert age == {"type": "integer", "description": 'It must also fit {"minimum":0}'}

    # Closing this one would leave the model nothing to say but {}.
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    chat.window("openai", "claude", response_format=as_format(counts)).say("Count.")
    assert "output_config" not in provider.last
    assert "additionalProperties" in provider.last["system"][0]["text"]


def reasoning_call(field):
    reply = wire.completion(Say(calls=[("look", {"q": "cat"})]), 1)
    reply["choices"][0]["message"][field] = "I should look."
    return Say(raw=json.dumps(reply).encode())


@pytest.mark.parametrize("forgetful", [False, True])
def test_a_tool_loop_gets_its_own_reasoning_field_and_no_other(chat, provider, serve, forgetful):
    provider.will(reasoning_call("reasoning"))
    window = chat.window("openai", serve(models.groq), tools=True, forgetful=forgetful)
    window.say("Look for my cat.")
    window.answer_tools()
    assert provider.declined == []
    assert provider.last["messages"][1]["reasoning"] == "I should look."


def test_reasoning_that_we_put_back_is_withdrawn_if_refused_but_the_clients_own_is_not(chat, provider, serve):
    name = serve(models.groq)
    provider.will(reasoning_call("reasoning_content"), "Found.", reasoning_call("reasoning_content"))
    window = chat.window("openai", name, tools=True, forgetful=True)
    window.say("Look for my cat.")
    assert window.answer_tools().text == "Found."
    assert chat.calls()[0]["adapted"] == ["reasoning_content: left out"]

    window = chat.window("openai", name, tools=True)
    window.say("Look for my dog.")
    with pytest.raises(openai.BadRequestError, match="is unsupported"):
        window.answer_tools()
    assert len(provider.declined) == 2


def test_our_additions_are_withdrawn_one_by_one_within_one_protocol(chat, provider, serve):
    body = {"model": serve(models.gemini, prompt_cache="openai", stream_usage=True), "messages": HELLO, "stream": True}
    assert "[DONE]" in chat.post("/v1/chat/completions", **body).text
    assert (provider.last, len(provider.declined)) == (body, 2)

    name = serve(models.gpt_plain, prompt_cache="openai", prompt_cache_retention="24h")
    chat.window("openai", name).say("Hello.")
    assert set(provider.last) == {"model", "messages", "prompt_cache_key"}


@pytest.mark.parametrize(
    ("model", "own"),
    [
        (models.gpt_thinking, {"temperature": 0.2}),
        (models.gpt_thinking, {"max_tokens": 9}),
        (models.ollama, {"reasoning_effort": "high"}),
        (models.gemini, {"prompt_cache_key": "mine"}),
        (models.validator, {"stream": True, "stream_options": {"include_usage": True}}),
    ],
    ids=name_of,
)
def test_a_field_of_the_clients_own_is_never_dropped_though_it_is_known_to_be_refused(
    chat, provider, serve, model, own
):
    name = serve(model, prompt_cache="openai")
    teacher = {"model": name, "messages": HELLO, "max_tokens": 9, "temperature": 0.2, "stream": True} | EFFORT
    assert chat.post("/v1/messages", **teacher).is_success
    provider.reset()
    assert chat.post("/v1/chat/completions", model=name, messages=HELLO, **own).status_code in (400, 422)
    assert [seen.body | own == seen.body for seen in provider.seen] == [True]


def test_an_anthropic_clients_own_cache_marker_stays_when_ours_is_withdrawn(chat, provider, serve):
    name = serve(models.claude_small, prompt_cache="anthropic_explicit")
    chat.window("anthropic", name, system="Be brief.").say("Hello.")
    assert "cache_control" not in provider.sent
    with pytest.raises(anthropic.BadRequestError, match="cache_control"):
        chat.window("anthropic", name).say([{"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}}])
    assert len(provider.seen) == 3


def refusing(message):
    return Say(status=400, raw=json.dumps(models.openai(message, None).body).encode())


def test_nothing_is_learnt_from_a_request_that_fails_anyway_or_from_a_value_out_of_range(chat, provider, serve):
    body = {"model": serve(models.ollama), "messages": HELLO, "max_tokens": 9, "temperature": 0.2}
    provider.will(refusing("temperature is odd"), refusing("temperature is still odd"))
    response = chat.post("/v1/messages", **body)
    assert (response.status_code, response.json()["error"]["message"]) == (400, "temperature is still odd")
    provider.will(refusing("temperature: must be in the range 0 to 2"))
    assert chat.post("/v1/messages", **body | {"temperature": 7}).is_success
    assert chat.post("/v1/messages", **body).is_success
    assert [seen.body.get("temperature") for seen in provider.seen] == [0.2, None, 7, None, 0.2]
