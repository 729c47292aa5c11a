import json

import pytest

from tests.chat import rules, wire
from tests.chat.conftest import ASK_CAT, CAT, PAIRINGS
from tests.chat.windows import BLOCK, SCHEMA, Heard
from tests.chat.wire import Say

ARGUMENTS = {"q": '猫 "quoted" \\ 🐈\nline', "deep": {"list": [1, 2.5, None]}}
HELLO = [{"role": "user", "content": "Hello."}]

pairings = pytest.mark.parametrize(("client", "model"), PAIRINGS)
streams = pytest.mark.parametrize("stream", [False, True])


@pairings
@streams
def test_text_pictures_reasoning_and_tools_cross_whole_a_byte_at_a_time(chat, provider, client, model, stream):
    chat.space.remember(CAT)
    calls = [("look", ARGUMENTS), ("look", {})]
    provider.will(Say("Looking…", calls, "考え中", letters=1, write_bytes=1), Say("こむぎ 🐈", write_bytes=1))
    window = chat.window(client, model, stream=stream, tools=True)

    heard = window.say([{"type": "text", "text": ASK_CAT}, window.picture("aGVsbG8=")])
    assert heard == Heard("Looking…", calls, "考え中", "tools", (30, 20, 7))
    assert window.answer_tools("結果") == Heard("こむぎ 🐈", [], "", "end", (30, 20, 7))

    parts = provider.last["messages"][0]["content"]
    assert [part["type"] for part in parts] == ["text", "text", "image" if model == "claude" else "image_url"]
    assert parts[0]["text"].startswith(BLOCK)
    assert parts[1]["text"] == ASK_CAT
    assert all(text in provider.sent for text in ("Komugi", "aGVsbG8=", "考え中", "結果"))
    assert chat.said() == [ASK_CAT, "こむぎ 🐈"]
    assert [(call["prompt_tokens"], call["cached_tokens"], call["round_id"]) for call in chat.calls()] == [
        (30, 20, 1)
    ] * 2
    assert len(chat.rounds()) == 1


def test_options_are_translated_for_messages(chat, provider):
    choice = {"type": "function", "function": {"name": "look"}}
    window = chat.window("openai", "claude", tools=True, stop="END", temperature=1.6, tool_choice=choice)
    window.messages = [{"role": "system", "content": "Be brief."}, {"role": "assistant", "content": "Welcome!"}]
    window.say("Hello.")
    sent = rules.unmarked(provider.last)
    assert sent["system"] == [{"type": "text", "text": "Be brief."}]
    assert (sent["stop_sequences"], sent["max_tokens"], sent["temperature"]) == (["END"], 16_384, 1)
    assert (sent["tools"], sent["tool_choice"]) == (
        [{"name": "look", "input_schema": SCHEMA}],
        {"type": "tool", "name": "look"},
    )

    chat.window("openai", "claude", temperature=0.2, extra_body={"reasoning": {"max_tokens": 3000}}).say("Think.")
    assert provider.last["thinking"] == {"type": "enabled", "budget_tokens": 3000}


def test_options_are_translated_for_completions(chat, provider):
    thinking = {"type": "enabled", "budget_tokens": 1500}
    options = {"system": "Be brief.", "stop_sequences": ["END"], "tool_choice": {"type": "any"}, "thinking": thinking}
    chat.window("anthropic", "reasoner", tools=True, **options).say("Hello.")
    sent = provider.last
    assert sent["messages"] == [{"role": "system", "content": "Be brief."}, *HELLO]
    assert (sent["stop"], sent["tool_choice"], sent["reasoning_effort"]) == (["END"], "required", "low")


@pytest.mark.parametrize(("path", "model"), [("chat/completions", "gpt"), ("messages", "claude")])
def test_within_one_protocol_what_is_unknown_passes_untouched_both_ways(chat, provider, path, model):
    chat.configure(
        upstreams=[{"name": "plain", "base_url": provider.url, "protocol": "openai" if model == "gpt" else "anthropic"}]
    )
    provider.strict = False
    part = {"type": "text", "text": "Hello.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    messages = [{"role": "user", "content": [part, {"type": "hologram", "depth": 3}], "mood": "calm"}]
    body = {"model": model, "max_tokens": 9, "messages": messages, "novel": {"big": 2**70}, "stream": True}
    events = (wire.message_events if model == "claude" else wire.completion_events)(Say("Hi."), 1)
    events.insert(2, b'event: novelty\ndata: {"type": "novelty"}\n\n')
    provider.will(Say(raw=b"".join(events), headers={"Content-Type": "text/event-stream", "request-id": "r1"}))

    response = chat.post(f"/v1/{path}", {"anthropic-beta": "novel-2030", "anthropic-version": "2031-01-01"}, **body)

    assert provider.last == body
    assert response.content == b"".join(events)
    assert [response.headers[name] for name in ("cache-control", "x-accel-buffering", "request-id")] == [
        "no-cache",
        "no",
        "r1",
    ]
    headers = provider.seen[-1].headers
    assert "ow_" not in json.dumps(headers)
    if model == "claude":
        assert (headers["anthropic-beta"], headers["anthropic-version"]) == ("novel-2030", "2031-01-01")


def test_a_client_that_did_not_ask_for_usage_gets_no_chunk_without_choices(chat, provider):
    upstream = {"name": "counted", "base_url": provider.url, "api_key_env": "TEST_KEY_ONE", "stream_usage": True}
    chat.configure(upstreams=[upstream])
    chunks = list(chat.sdk().chat.completions.create(model="gpt", messages=HELLO, stream=True))
    assert all(chunk.choices for chunk in chunks)
    assert chat.calls()[0]["completion_tokens"] == 7


def test_a_stream_is_relayed_as_it_arrives(chat, provider):
    provider.will(Say("First and last.", events=3, then="wait"))
    stream = chat.sdk().chat.completions.create(model="gpt", messages=HELLO, stream=True)
    assert [next(stream).choices[0].delta.content for _ in range(2)] == ["", "First"]
    provider.go_on.set()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == " and last."


@streams
def test_responses_gain_memory_whoever_holds_the_history(chat, provider, stream):
    chat.space.remember(CAT)

    def ask(**fields):
        reply = chat.sdk().responses.create(model="gpt", stream=stream, **fields)
        return list(reply)[-1].response if stream else reply

    provider.will(Say(calls=[("look", {})]), "Komugi.", "Still Komugi.", "Yes.")
    first = ask(input=ASK_CAT)
    injected = provider.last["input"][0]
    assert CAT in injected["content"]
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "found"}
    second = ask(input=[result], previous_response_id=first.id)
    assert second.output_text == "Komugi."
    ask(input=f"Again: {ASK_CAT}", previous_response_id=second.id)
    assert BLOCK not in provider.sent
    assert chat.said() == [ASK_CAT, "Komugi.", f"Again: {ASK_CAT}", "Still Komugi."]
    assert len({turn["conversation_id"] for turn in chat.turns()}) == 1

    ask(input=[{"role": "user", "content": ASK_CAT}, first.output[0].to_dict(), result])
    assert provider.last["input"][0] == injected


def test_counting_tokens_includes_earlier_injections_and_leaves_no_trace(chat, provider):
    chat.space.remember(CAT)
    window = chat.window("anthropic", "claude")
    window.say(ASK_CAT)
    counted = window.sdk.messages.count_tokens(model="claude", messages=[*window.messages, *HELLO])
    assert counted.input_tokens == len(json.dumps(provider.last["messages"]))
    assert provider.last["messages"][0] == provider.seen[0].body["messages"][0]
    assert (len(chat.turns()), len(chat.calls())) == (2, 1)


def test_models_are_listed_by_their_public_names_in_either_shape(chat, provider):
    for client in ("openai", "anthropic"):
        assert [model.id for model in chat.sdk(client).models.list()] == ["gpt", "reasoner", "nick", "claude"]
    assert chat.sdk("anthropic").models.list().data[0].display_name == "gpt"
    chat.window(model="nick").say("Hello.")
    assert (provider.last["model"], chat.calls()[0]["model"]) == ("real", "nick")

    chat.configure(upstreams=[{"name": "only", "base_url": provider.url, "api_key_env": "TEST_KEY_ONE"}])
    assert [model.id for model in chat.sdk().models.list()] == ["their-model"]
    chat.window(model="anything").say("Hello.")
    assert provider.last["model"] == "anything"


@pytest.mark.parametrize(
    "change",
    [
        {"max_tokens": None},
        {"stop": ["END"]},
        {"messages": [{"role": "system", "content": "a"}]},
        {"messages": [{"role": "user", "content": " "}]},
        {"messages": [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}]},
        {
            "messages": [
                *HELLO,
                {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "a"}]},
            ]
        },
        {"system": [{"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}] * 5},
    ],
)
def test_the_provider_that_these_tests_rely_on_is_strict(change):
    body = {"model": "m", "max_tokens": 9, "messages": HELLO}
    rules.check_messages(body)
    with pytest.raises(rules.Refused):
        rules.check_messages(body | change)
