import copy
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orbitwell_common.domain.errors import Malformed
from orbitwell_gateway.chat.caching import ask_to_cache
from orbitwell_gateway.chat.config import Upstream
from orbitwell_gateway.chat.conversation import operit
from orbitwell_gateway.chat.conversation.history import read_history
from orbitwell_gateway.chat.protocols.completions import COMPLETIONS
from orbitwell_gateway.chat.protocols.messages import MESSAGES
from orbitwell_gateway.chat.protocols.responses import RESPONSES
from orbitwell_gateway.chat.reasoning import unsign_all
from orbitwell_gateway.chat.translation.translator import Translator
from tests.chat import rules
from tests.chat.windows import AnthropicWindow, OpenAIWindow

TEXT = {"type": "text", "text": "a<workspace_attachment>b</workspace_attachment>"}
CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
BODIES = {
    COMPLETIONS: OpenAIWindow.TOOLS
    | {
        "messages": [
            {"role": "system", "content": "s"},
            {"role": "user", "content": [TEXT, OpenAIWindow.picture("aGk=")]},
            {"role": "assistant", "tool_calls": [CALL], "reasoning_details": [{"signature": "s", "text": "t"}]},
            {"role": "tool", "tool_call_id": "c", "content": "r"},
            {"role": "user", "content": [TEXT]},
        ],
        "stream_options": {},
    },
    MESSAGES: AnthropicWindow.TOOLS
    | {
        "system": [TEXT],
        "messages": [
            {"role": "user", "content": [TEXT, AnthropicWindow.picture("aGk=")]},
            {"role": "assistant", "content": [{"type": "thinking", "signature": "s"}, {"type": "tool_use", "id": "c"}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [TEXT]}, TEXT]},
        ],
        "stream_options": {},
    },
    RESPONSES: {"input": [{"role": "user", "content": [TEXT | {"type": "input_text"}]}], "conversation": {"id": "c"}},
}


def upstream(protocol, strategy, retention=""):
    cache = {"prompt_cache": strategy, "prompt_cache_retention": retention}
    return Upstream(name="u", base_url="http://127.0.0.1/v1", protocol=protocol, **cache)


def places(value):
    for name in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, name
        yield from places(value[name])


@pytest.mark.parametrize("client", BODIES, ids=lambda protocol: protocol.name)
@pytest.mark.parametrize("wrong", [None, 3, "x", "", [], [3], [{}], {}, {"type": 3}], ids=repr)
def test_a_wrong_value_anywhere_in_a_body_passes_or_is_refused_and_crashes_nothing(client, wrong):
    passed = 0
    for provider in [RESPONSES] if client is RESPONSES else [COMPLETIONS, MESSAGES]:
        for place in range(len(list(places(BODIES[client])))):
            for strategy in ("anthropic", "anthropic_explicit" if provider is MESSAGES else "openai"):
                body = rules.unmarked(BODIES[client])
                holder, name = list(places(body))[place]
                holder[name], body["model"] = copy.deepcopy(wrong), "m"
                with suppress(Malformed):
                    history, items = read_history(client.read(body)), client.items(body)
                    for index in operit.unpack(history, [turn.index for turn in history.turns], enabled=True).cleaned:
                        operit.clean(items[index])
                    for turn in history.turns:
                        client.prefix(items[turn.index], "block")
                        for answer in turn.answers:
                            client.lacks(items[answer.index], ["reasoning_content"])
                    sent = Translator(client=client, provider=provider, streamed=True).request(body)
                    ask_to_cache(sent, upstream(provider.provider, strategy), "session")
                    unsign_all(provider, sent)
                    passed += 1
    assert passed


words = st.sampled_from(["Hello.", " ", "", "猫 "])
rounds = st.lists(
    st.tuples(words, words, st.lists(st.sampled_from(["a", "a.b", "a:b"]), unique=True, max_size=3)), max_size=5
)


@given(rounds, st.sampled_from(["", "{}", '{"a": 1', "[1]"]))
def test_any_history_that_openai_takes_is_translated_into_one_that_anthropic_takes(rounds, arguments):
    messages = [{"role": "system", "content": "Be brief."}]
    for said, answer, ids in rounds:
        calls = [CALL | {"id": id, "function": {"name": "look", "arguments": arguments}} for id in ids]
        messages += [
            {"role": "user", "content": said},
            {"role": "assistant", "content": answer, "tool_calls": calls or None},
        ]
        messages += [{"role": "tool", "tool_call_id": id, "content": answer} for id in reversed(ids)]
    body = {"model": "m", "messages": messages}
    rules.check_completions(body, reasons=False)
    sent = Translator(client=COMPLETIONS, provider=MESSAGES).request(body)
    rules.check_messages(sent)
    rules.check_completions(Translator(client=MESSAGES, provider=COMPLETIONS).request(sent), reasons=False)


@settings(max_examples=300)
@given(
    st.lists(st.integers(0, 7), unique=True, max_size=4).map(sorted),
    st.integers(0, 4),
    st.sampled_from(["anthropic", "anthropic_explicit"]),
    st.sampled_from(["", "1h"]),
)
def test_our_cache_markers_keep_the_clients_and_stay_within_the_providers_rules(marked, lasting, strategy, retention):
    tool, *texts = [
        {"name": "look", "input_schema": {"type": "object"}},
        *({"type": "text", "text": "word " * 2000} for _ in range(7)),
    ]
    theirs = [[tool, *texts][place] for place in marked]
    for number, holder in enumerate(theirs):
        holder["cache_control"] = {"type": "ephemeral", "ttl": "1h" if number < lasting else "5m"}
    messages = [
        {"role": role, "content": [text]}
        for role, text in zip(["user", "assistant"] * 2 + ["user"] * 2, texts[1:], strict=True)
    ]
    body = {"model": "m", "max_tokens": 9, "tools": [tool], "system": texts[:1], "messages": messages}
    before = copy.deepcopy(theirs)
    ask_to_cache(body, upstream("anthropic", strategy, retention), "session")
    rules.check_messages(body)
    assert theirs == before
    assert rules.markers(body)
