"""What must not be kept reaches no file, whichever way it comes through a chat."""

import json
import secrets

import pytest

from tests.chat.conftest import ASK_BIKE, ASK_CAT, BIKE, CAT, both_topologies
from tests.chat.test_memory import OPERIT
from tests.chat.windows import blocks_in
from tests.chat.wire import Say
from tests.support import files_holding


@pytest.fixture
def word():
    return "Zq" + "".join(secrets.choice("bcdfghjklmnpqrtvwxz") for _ in range(10))


@pytest.fixture
def password(word):
    return f"{word}-41"


def holders(chat, text):
    chat.settle()
    chat.space.state()
    return files_holding(chat.instance.data, text)


@pytest.mark.parametrize(("mode", "client", "model"), [("serve", "openai", "reasoner"), ("up", "anthropic", "claude")])
def test_a_secret_is_in_no_file_though_replies_and_reasoning_repeat_it(chat, provider, password, client, model):
    chat.space.remember(CAT)
    told = f"{ASK_CAT} The password is {password} for the shop."
    provider.will(
        "Komugi.", Say(calls=[("look", {"q": password})], thought=f"Try {password}."), f"I tried {password} there."
    )
    window = chat.window(client, model, tools=True, forgetful=True, headers={"X-Ombre-Debug-Detail": "full"})
    window.say(told)
    assert told in provider.sent
    window.say("Please log in.")
    window.answer_tools()
    assert f"Try {password}." in provider.sent
    assert chat.said() == [told.replace(password, "[secret]"), "Komugi.", "Please log in.", "I tried [secret] there."]
    assert holders(chat, password) == []


@pytest.mark.parametrize(("client", "model"), [("openai", "gpt"), ("anthropic", "claude")])
@pytest.mark.parametrize("place", ["system", "tool", "attachment"])
def test_a_reply_is_cleaned_of_a_secret_that_was_not_in_the_users_words(chat, provider, password, client, model, place):
    held = {place: f"The password is {password} here."}
    system = held.get("system", "Be brief.")
    window = chat.window(client, model, tools=True, **({"system": system} if client == "anthropic" else {}))
    window.messages = [{"role": "system", "content": system}] if client == "openai" else []
    provider.will(Say(calls=[("look", {})]), f"Type {password} there.")
    window.say(f"How do I log in?<attachment filename='a.txt'>{held.get('attachment')}</attachment>")
    window.answer_tools(held.get("tool", "found"))
    assert (chat.said(), holders(chat, password)) == (["How do I log in?", "Type [secret] there."], [])


def test_a_private_passage_is_in_no_file_and_a_wholly_private_message_is_answered(chat, provider, word):
    provider.will(f"Sorry about {word}.", f"Soup is good. It helps with {word}.")
    window = chat.window()
    assert window.say(told := f"<private>I have {word}.</private>").text == f"Sorry about {word}."
    assert provider.last["messages"] == [{"role": "user", "content": told}]
    window.say(f"What shall I cook? <private>Mind the {word}.</private>")
    assert (chat.said(), holders(chat, word)) == (["What shall I cook?", "Soup is good."], [])


def test_a_secret_is_masked_before_a_long_turn_is_split(chat, password):
    chat.window().say("Start." + " " * (256 * 1024 - 22) + f"The password is {password} there.")
    assert holders(chat, password) == []


def test_the_stored_hashes_are_the_same_whatever_the_password(chat, provider):
    """So none of them can confirm a guess."""
    for guess in ("plum" + "-Tree41x", "pear" + "-Bush77q"):
        provider.will(f"I have noted {guess} now.")
        chat.window().say(f"The password is {guess} for the shop.")
    assert chat.said() == ["The password is [secret] for the shop.", "I have noted [secret] now."]


def test_operit_state_is_masked(chat, provider, password):
    chat.configure(operit_context_rewrite_enabled=True)
    chat.window().say(OPERIT.format("Is it late?", f"The password is {password} and 37"))
    assert password in provider.sent
    assert ("37%" in chat.rounds()[0]["dynamic_context"], holders(chat, password)) == (True, [])


@both_topologies
def test_an_erased_turn_is_not_written_back_from_the_clients_window(chat, provider, word):
    provider.will("I see.", f"Soup is good. It helps with {word}.")
    window = chat.window()
    window.say(f"My illness is {word}.")
    chat.space.call("DELETE", f"turns/{chat.turns()[0]['id']}", erase=True)
    window.say("What is it about?")
    assert (chat.said()[-2:], holders(chat, word)) == (["What is it about?", "Soup is good."], [])


@pytest.mark.parametrize("earlier", [0, 1])
def test_regenerating_an_erased_turn_stores_neither_it_nor_the_reply(chat, provider, word, earlier):
    window = chat.window(model="reasoner", tools=True)
    for _ in range(earlier):
        window.say("Good morning.")
    window.say(f"My illness is {word}.")
    chat.space.call("DELETE", f"turns/{chat.turns()[-2]['id']}", erase=True)
    before = chat.said()
    provider.will(Say("Get well soon.", thought=f"So it is {word}."))
    window.messages.pop()
    window.send()
    assert (chat.said(), holders(chat, word)) == (before, [])


def test_a_turn_erased_while_a_later_reply_streams_is_not_written_back(chat, provider, word):
    window = chat.window(tools=True)
    window.say(f"My illness is {word}.")
    provider.will(Say(f"It is {word}.", thought=f"It says {word}.", events=2, then="wait"))
    window.messages.append({"role": "user", "content": "What did I tell you?"})
    stream = window.sdk.chat.completions.create(messages=window.messages, stream=True, **window.options)
    chat.space.call("DELETE", f"turns/{chat.turns()[0]['id']}", erase=True)
    provider.go_on.set()
    assert list(stream)[-1].choices[0].finish_reason == "stop"
    assert (chat.said()[-1], holders(chat, word)) == ("What did I tell you?", [])


def test_a_history_that_the_provider_holds_keeps_its_secret_out_of_later_replies(chat, provider, password):
    provider.will("Noted.", f"It is {password}.")
    first = chat.sdk().responses.create(model="gpt", input=f"The password is {password} here.")
    chat.sdk().responses.create(model="gpt", input="What was it?", previous_response_id=first.id)
    assert (chat.said()[-1], holders(chat, password)) == ("What was it?", [])


@pytest.mark.parametrize("how", ["header", "setting", "token", "housekeeping"])
def test_with_recording_off_neither_the_prompt_nor_the_reasoning_is_in_a_file(chat, provider, word, how):
    chat.space.remember(CAT)
    if how == "setting":
        chat.configure(record=False)
    headers = {"X-Orbitwell-Record": "off"} if how == "header" else {}
    token = chat.token(access="read") if how == "token" else None
    chore = "Generate a short title for this conversation.\n" if how == "housekeeping" else ""
    provider.will(Say(calls=[("look", {})], thought=f"It asks about {word}."), f"No {word}.")
    window = chat.window(model="reasoner", token=token, tools=True, forgetful=True, headers=headers)
    window.say(f"{chore}{ASK_CAT} Is it {word}?")
    window.answer_tools()
    assert f"It asks about {word}." in provider.sent
    assert (chat.said(), holders(chat, word)) == ([], [])


def test_a_turn_that_was_off_the_record_stays_so_when_recording_is_on_again(chat, provider, word):
    provider.will("I see.", f"Soup is good. It helps with {word}.")
    window = chat.window()
    window.say(f"My illness is {word}.", record="off")
    window.say("What is it about?")
    assert (chat.said(), holders(chat, word)) == (["What is it about?", "Soup is good."], [])


@pytest.mark.parametrize("how", ["forgotten", "excluded"])
def test_a_block_is_withdrawn_once_what_it_quotes_is_hidden(chat, provider, how):
    if how == "forgotten":
        chat.space.record("earlier", [{"role": "user", "text": CAT}])
    else:
        chat.space.remember(CAT, tags=["pets"])
    chat.space.remember(BIKE)
    window = chat.window()
    window.say(ASK_CAT)
    window.say(ASK_BIKE)
    assert blocks_in(provider.last) == [0, 2]
    if how == "forgotten":
        chat.space.call("DELETE", f"memories/{chat.space.remember(CAT)}")
    else:
        chat.space.call("PATCH", "settings", excluded_tags=["pets"])
    window.say("Count to one.")
    assert (blocks_in(provider.last), "Komugi" in provider.sent + json.dumps(chat.rounds())) == ([2], False)
