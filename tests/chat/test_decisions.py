import json

from tests.chat.conftest import ASK_CAT, CAT


def test_the_account_of_a_round_holds_all_that_the_provider_was_told(chat, provider):
    chat.space.remember(CAT)
    chat.space.call("POST", "reminders", title="Book the vet", repeat_rule="once")
    chat.window("openai", "gpt").say(ASK_CAT)
    chat.settle()
    [decision] = chat.space.call("GET", "decisions")["items"]
    account = chat.space.call("GET", f"decisions/{decision['seq']}")
    assert (decision["prompt"], account["model"]) == (ASK_CAT, "gpt")
    assert CAT in account["block"]
    assert "Book the vet" in account["block"]
    assert json.dumps(account["block"], ensure_ascii=False)[1:-1] in provider.sent
