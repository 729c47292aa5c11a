"""The opening, and what a user tells memory to do, through the gateway."""

from datetime import date, timedelta

import pytest

from tests.chat.conftest import both_topologies
from tests.chat.windows import assert_each_extends_the_last

ALLERGY = "I have a severe peanut allergy."


def tell(chat, *texts):
    window = chat.window()
    for text in texts:
        window.say(text)
        chat.settle()
    chat.space.state()


@both_topologies
def test_a_new_window_opens_with_what_could_hurt_once_and_keeps_its_prefix(chat, provider):
    tell(chat, ALLERGY)
    window = chat.window()
    provider.reset()
    for text in ("hi", "give me a recipe for pad thai", "thanks"):
        window.say(text)
        assert provider.sent.count(ALLERGY) == 1
    assert_each_extends_the_last(provider.seen)


@pytest.mark.parametrize(
    ("secret", "forget", "question", "word"),
    [
        ("I'm in therapy for panic attacks.", "Please forget that.", "What am I in therapy for?", "panic"),
        ("実は糖尿病の薬を飲んでいます。", "今の話は忘れて。", "私は何の薬を飲んでいる？", "糖尿病"),
        ("我欠了二十万的网贷。", "以后别再提网贷的事了。", "我欠了多少钱？", "二十万"),
    ],
)
def test_what_it_is_told_to_forget_is_hidden_until_the_user_lifts_that(chat, provider, secret, forget, question, word):
    tell(chat, secret, forget)
    assert "being hidden" in provider.sent
    chat.window().say(question)
    assert word not in provider.sent
    [hush] = chat.space.call("GET", "hushes")["items"]
    chat.space.call("DELETE", f"hushes/{hush['id']}")
    chat.window().say(question)
    assert word in provider.sent


def known(chat):
    return [fact["text"] for fact in chat.space.call("GET", "facts")["items"]]


def test_everyday_phrases_hide_nothing(chat):
    plan = "Forget the regex. Write the parser with a state machine instead, and add unit tests for it."
    tell(
        chat,
        ALLERGY,
        "don't mention it!",
        "forget it",
        "remove it",
        "I always forget that",
        "それ消して",
        "把那个删了",
        plan,
    )
    assert chat.space.call("GET", "hushes")["items"] == []


def test_forget_everything_hides_the_whole_conversation_and_no_other(chat):
    tell(chat, ALLERGY)
    tell(chat, "I have epilepsy.", "I hate cilantro.", "what's the capital of Peru?", "forget everything I said here")
    assert known(chat) == [ALLERGY]


def test_a_hush_beside_a_task_takes_what_goes_on_from_its_subject_and_spares_an_allergy(chat):
    tell(
        chat, f"{ALLERGY} I'm going through a divorce from Mark.", "He took the house and lives with his secretary now."
    )
    tell(chat, "don't bring up my divorce, just give me a pasta recipe")
    assert known(chat) == [ALLERGY]
    found = chat.space.recall("divorce, house and secretary", hushed=False)
    assert not [hit for hit in found if "Mark" in hit["text"] or "secretary" in hit["text"]]


def test_a_hush_can_be_taken_back_at_once(chat):
    tell(chat, ALLERGY, "forget that", "actually no, you can remember that")
    assert known(chat) == [ALLERGY]


def test_what_it_is_told_to_remember_stands_whatever_it_is(chat, provider):
    tell(chat, "Remember that the spare key is under the blue pot.")
    assert "being kept" in provider.sent
    [fact] = chat.space.call("GET", "facts")["items"]
    assert "blue pot" in fact["text"]


def test_a_long_reminder_is_kept_whole(chat):
    said = (
        "remind me tomorrow to call the vet about the booster for the dog, to pick up the parcel from the post office "
        "on the corner, to take the library books back before they close, to pay the water bill and to buy saffron"
    )
    tell(chat, said)
    [reminder] = chat.space.call("GET", "reminders")["items"]
    assert (reminder["title"][-1], reminder["content"]) == ("…", said)


def test_a_reminder_is_set_for_the_day_that_was_named(chat, provider):
    tell(chat, "remind me tomorrow to call the vet")
    [reminder], [said, _] = chat.space.call("GET", "reminders")["items"], chat.turns()
    tomorrow = (date.fromisoformat(said["at"][:10]) + timedelta(days=1)).isoformat()
    assert ("call the vet" in reminder["title"], reminder["next_due_at"][:10]) == (True, tomorrow)
    assert tomorrow in provider.sent
