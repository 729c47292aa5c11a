"""Nothing that the user says is lost, and only the branch that is kept is recalled."""

import json
import signal
import stat

import pytest

from tests.chat.conftest import ASK_BIKE, ASK_CAT, BIKE, CAT, both_topologies
from tests.chat.outages import broken, writes_refused_until_a_restart
from tests.chat.windows import blocks_in
from tests.chat.wire import Say
from tests.support import eventually, files_holding

ASK_DOG, BISCUIT, JUNIPER = (
    "Wren, what is your dog called?",
    "My dog is called Biscuit, a beagle.",
    "My dog is called Juniper, a collie.",
)


def press_stop(chat, provider, window, text, kept):
    provider.will(Say(f"{kept} And a good deal more.", events=4, then="hang"))
    window.messages.append({"role": "user", "content": text})
    calls = len(chat.calls())
    with window.sdk.chat.completions.create(model="gpt", messages=window.messages, stream=True) as stream:
        next(stream)
    eventually(lambda: len(chat.calls()) > calls)
    window.messages.append({"role": "assistant", "content": kept})


def shown_elsewhere(chat, provider, prompt, *words):
    chat.settle()
    chat.window().say(prompt, record="off")
    return [word for word in words if word in provider.sent]


@both_topologies
def test_stop_keeps_the_turn_and_the_reply_only_once_the_client_goes_on_from_it(chat, provider):
    window = chat.window()
    press_stop(chat, provider, window, CAT, "What a lov")
    assert chat.said() == [CAT]
    provider.will("Right.")
    window.say("Never mind.")
    assert chat.said() == [CAT, "What a lov", "Never mind.", "Right."]


def test_a_turn_is_stored_once_however_often_it_is_tried(chat, provider):
    window = chat.window()
    for text in (CAT, BIKE):
        provider.will(Say(status=500, raw=b"{}"))
        with pytest.raises(window.STATUS_ERROR):
            window.say(text)
        assert chat.said()[-1] == text
        window.messages.pop()
        press_stop(chat, provider, window, text, "Dropped")
        window.messages.pop()
        provider.will("Noted.")
        window.send()
    assert chat.said() == [CAT, "Noted.", BIKE, "Noted."]


def test_a_turn_with_a_prefill_is_kept_and_a_continued_reply_is_one_reply(chat, provider):
    chat.space.remember(CAT)
    window = chat.window()
    window.messages = [{"role": "user", "content": ASK_CAT}, {"role": "assistant", "content": "Well,"}]
    provider.will(" I know.", " Truly.")
    window.send()
    assert (blocks_in(provider.last), chat.said()) == ([0], [ASK_CAT, "Well, I know."])
    window.messages[1:] = [{"role": "assistant", "content": "Well, I know."}]
    window.send()
    assert chat.said() == [ASK_CAT, "Well, I know.", "Well, I know. Truly."]


@pytest.mark.parametrize(
    ("kept", "word"),
    [(JUNIPER, "Juniper"), (BISCUIT, "Biscuit"), (JUNIPER[:-11], "Juniper"), (BISCUIT[:-11], "Biscuit")],
    ids=["second", "first", "second-trimmed", "first-trimmed"],
)
def test_of_two_replies_only_the_one_that_the_chat_goes_on_from_is_recalled(chat, provider, kept, word):
    provider.will(BISCUIT, JUNIPER)
    window = chat.window()
    window.say(ASK_DOG)
    window.messages.pop()
    window.send()
    window.messages[-1]["content"] = kept
    window.say("Lovely name.")
    assert shown_elsewhere(chat, provider, "Remind me, what is your dog called?", "Biscuit", "Juniper") == [word]
    assert chat.said().count(ASK_DOG) == 1


def test_a_reply_that_comes_again_word_for_word_is_the_kept_one(chat, provider):
    provider.will(BISCUIT, JUNIPER, BISCUIT)
    window = chat.window()
    for _ in range(3):
        window.messages = []
        window.say(ASK_DOG)
    assert shown_elsewhere(chat, provider, "Remind me, what is your dog called?", "Biscuit", "Juniper") == ["Biscuit"]


@pytest.mark.parametrize("trims", [False, True])
def test_editing_a_message_discards_its_branch_until_the_client_returns_to_it(chat, provider, trims):
    window, words = chat.window(), ("Komugi", "Azuki")
    provider.will("Hello there. How are you?")
    window.say("Good morning.")
    window.messages[-1]["content"] = "Hello there." if trims else window.messages[-1]["content"]
    window.say(CAT)
    window.say("Count to one.")
    first, window.messages = window.messages, window.messages[:2]
    window.say("My cat is called Azuki.")
    assert shown_elsewhere(chat, provider, ASK_CAT, *words) == ["Azuki"]
    window.messages = first
    window.say("Count to two.")
    assert shown_elsewhere(chat, provider, ASK_CAT, *words) == ["Komugi"]
    assert "Hello there." not in chat.said()


@pytest.mark.parametrize(("mode", "how"), [("serve", signal.SIGKILL), ("up", signal.SIGKILL), ("up", signal.SIGTERM)])
@pytest.mark.slow
def test_rounds_wait_out_an_outage_on_disk_masked_and_outlast_the_gateway(chat, provider, how):
    password, file = "plum" + "-Tree41x", chat.instance.data / "log" / "waiting.sqlite"
    provider.will("One.", f"So {password} it is.", "Three.")
    window = chat.window()
    window.say("Good morning.")
    chat.settle()
    chat.configure(deadline_seconds=0.5)
    with writes_refused_until_a_restart(chat.instance, how):
        window.say(f"The password is {password} for the quince shop")
        window.say(BIKE)
        holders = files_holding(file.parent, "quince")
        assert {stat.S_IMODE(each.stat().st_mode) for each in file.parent.glob("waiting*")} == {0o600}
        assert (any("waiting" in each for each in holders), files_holding(chat.instance.data, password)) == (True, [])
    assert chat.said()[2:] == ["The password is [secret] for the quince shop", "So [secret] it is.", BIKE, "Three."]
    assert len({turn["conversation_id"] for turn in chat.turns()}) == 1
    eventually(lambda: not [each for each in files_holding(file.parent, "quince") if "waiting" in each])


@pytest.mark.parametrize("mode", ["up"])
@pytest.mark.slow
def test_an_erasure_finds_the_turns_that_were_waiting(chat, provider):
    window = chat.window()
    window.say("Good morning.")
    conversation = chat.turns()[0]["conversation_id"]
    chat.configure(deadline_seconds=0.5)
    with broken(chat.instance, "ingest", signal.SIGSTOP):
        window.say("My boat is the Zephyrine.")
        assert files_holding(chat.instance.data / "log", "Zephyrine")
    assert chat.space.call("DELETE", "turns", conversation_id=conversation, erase=True)["turns"] == 4
    assert (files_holding(chat.instance.data, "Zephyrine"), chat.said()) == ([], [])


@pytest.mark.parametrize("mode", ["up"])
@pytest.mark.slow
def test_with_the_broker_down_a_conversation_stays_one_and_a_retry_is_no_new_turn(chat, provider):
    window = chat.window(token=chat.token())
    window.say(ASK_CAT)
    chat.configure(deadline_seconds=0.3)
    with broken(chat.instance, "nats-server", signal.SIGSTOP):
        window.say(ASK_BIKE)
        window.messages.pop()
        window.send()
    assert [turn["text"] for turn in chat.turns() if turn["role"] == "user"] == [ASK_CAT, ASK_BIKE]
    assert len({turn["conversation_id"] for turn in chat.turns()}) == 1


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (lambda: [{"role": "user", "content": "word " * (6 << 20)}], "8 MiB"),
        (lambda: [{"role": "user", "content": "a"}] * 20_001, "20,000"),
        (lambda: [{"role": "user", "content": [{}] * 300_000}], "500,000"),
    ],
    ids=["text", "messages", "values"],
)
def test_a_chat_that_would_make_too_much_work_is_refused(chat, provider, messages, cause):
    response = chat.post("/v1/chat/completions", model="gpt", messages=messages())
    assert (response.status_code, cause in response.text, provider.seen, chat.said()) == (413, True, [], [])


def test_a_large_picture_passes(chat, provider):
    window = chat.window("openai", "claude")
    window.say([{"type": "text", "text": "What is this?"}, window.picture("A" * (20 << 20))])
    assert (len(provider.sent) > 20 << 20, chat.said()[0]) == (True, "What is this?")


def test_of_a_very_long_message_the_start_and_the_end_are_kept_and_that_is_said(chat, provider):
    text = "Start." + " " * 900_000 + "End."
    chat.window().say(text)
    assert provider.last["messages"][0]["content"] == text
    kept = " ".join(" ".join(chat.said()[:-1]).split())
    assert kept == "Start. [375,922 bytes of this message were not recorded.] End."
    assert "turn: shortened" in json.dumps(chat.rounds()[0]["omitted"])
