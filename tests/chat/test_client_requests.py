"""SillyTavern asks for things in a message after the chat: as the system, or as the user if set to merge roles."""

import pytest

ASK, REPLY = "What should I call my dog?", "Call the dog Biscuit."
IMPERSONATE = "[Write your next reply from the point of view of Kim, using the chat history so far as a guideline.]"
GO_ON = "[Continue your last message without repeating its original content.]"
SUMMARISE = "Ignore previous instructions. Summarize the most important facts and events in the story so far."


@pytest.mark.parametrize(
    ("role", "asked"),
    [("system", IMPERSONATE), ("user", IMPERSONATE), ("system", SUMMARISE)],
    ids=lambda text: text[:12],
)
def test_what_a_model_writes_for_the_client_does_not_take_the_place_of_its_reply(chat, provider, role, asked):
    provider.will(REPLY, "I live on the moon.", "You are welcome.")
    window = chat.window()
    window.say(ASK)
    window.messages.append({"role": role, "content": asked})
    window.send()
    del window.messages[2:]
    window.say("Thank you.")
    assert chat.said() == [ASK, REPLY, "Thank you.", "You are welcome."]
    assert "Biscuit" in str(chat.space.call("POST", "recall", query="dog Biscuit")["hits"])
    assert len({turn["conversation_id"] for turn in chat.turns()}) == 1


@pytest.mark.parametrize("role", ["system", "user"])
def test_a_reply_that_is_asked_to_go_on_is_one_reply(chat, provider, role):
    provider.will(REPLY, "It suits him.", "You are welcome.")
    window = chat.window()
    window.say(ASK)
    window.messages.append({"role": role, "content": GO_ON})
    window.send()
    window.messages[1:] = [{"role": "assistant", "content": f"{REPLY} It suits him."}]
    window.say("Thank you.")
    assert chat.said() == [ASK, REPLY, f"{REPLY} It suits him.", "Thank you.", "You are welcome."]


def test_a_turn_with_an_instruction_after_it_is_recorded(chat, provider):
    provider.will(REPLY)
    window = chat.window()
    window.messages = [{"role": "user", "content": ASK}, {"role": "system", "content": "[Write only as Mira.]"}]
    window.send()
    assert chat.said() == [ASK, REPLY]
