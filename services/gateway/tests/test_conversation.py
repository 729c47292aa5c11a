import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.kv.content import content_key
from orbitwell_common.text.block import plain
from orbitwell_gateway.chat.conversation.card_use import drawn_on
from orbitwell_gateway.chat.conversation.history import read_history
from orbitwell_gateway.chat.conversation.housekeeping import is_housekeeping
from orbitwell_gateway.chat.conversation.steps import Lineage, Step
from orbitwell_gateway.chat.preparing import step_for
from orbitwell_gateway.chat.protocols.base import Message
from orbitwell_gateway.chat.replaying import Blocks
from orbitwell_gateway.chat.stored_content import StoredContent
from orbitwell_speech import spoken

NOW = datetime(2026, 3, 14, tzinfo=UTC)


def asking(prompt, system=""):
    return read_history([Message("system", system), Message("user", prompt)])


@pytest.mark.parametrize(
    ("prompt", "system"),
    [
        ("### Task:\nSuggest tags.\n" + "More rules. " * 200 + "<chat_history>\nUSER: hi\n</chat_history>", ""),
        ("Write a title of five words for the conversation below.\nUser: hi", ""),
        ("user: hi\nassistant: hello", "Generate a brief title that describes the conversation."),
        ("Summarize the conversation so far.", ""),
        ("この会話に短いタイトルを付けてください。", ""),
        ("user: 你好", "请把用户的会话总结为十个字以内的标题"),
    ],
)
def test_a_clients_own_call_is_recognised(prompt, system):
    assert is_housekeeping(asking(prompt, system), ())


@pytest.mark.parametrize(
    ("prompt", "system"),
    [
        ("Suggest a title for my essay on bees.", ""),
        ("Can you summarize our conversation from yesterday?", ""),
        ("My job title changed after the conversation with Dana.", ""),
        ("I got the job!", "You are Mira. " * 100 + "When asked, write a title for the conversation."),
        ("小説のタイトルを考えて。", ""),
        ("帮我给文章起个标题", ""),
    ],
)
def test_a_user_who_speaks_of_titles_is_still_heard(prompt, system):
    assert not is_housekeeping(asking(prompt, system), ())


@given(
    st.lists(st.sampled_from(["a < b", "<b>", "猫", "\n", "</attachment>", "<attachments>", "<system-reminder"])).map(
        "".join
    )
)
def test_wrappers_go_and_the_users_own_markup_stays(text):
    wrapped = f'<proxy_sender a="b"/>{text}.<ATTACHMENT id="a">x<b></Attachment>'
    assert spoken(wrapped) == f"{text}.".strip()


def test_a_tag_that_is_never_closed_is_speech():
    assert spoken(text := "<attachment>" * 100_000) == text


@pytest.mark.parametrize(
    ("card", "said", "using", "ignoring"),
    [
        (
            "I am allergic to walnuts.",
            "Any cake ideas? I am allergic to things.",
            "One without walnut.",
            "Being allergic is hard.",
        ),
        ("猫の名前はこむぎです。", "猫の名前は何だっけ？", "こむぎちゃんですね。", "猫の名前はわかりません。"),
        ("下周三要去杭州出差。", "下周三要去哪里？", "你要去杭州出差。", "我不知道你下周三要去哪里。"),
    ],
)
def test_a_reply_draws_on_a_card_by_words_that_the_user_did_not_say(card, said, using, ignoring):
    assert [drawn_on({"id": card}, said, reply) for reply in (using, ignoring)] == [("id",), ()]


def test_the_same_opening_is_a_retry_for_twelve_hours_and_then_a_new_conversation():
    history = asking("Good night.")
    first = step_for(history, Lineage(), NOW)
    soon, later = (step_for(history, Lineage(attempt=first), NOW + timedelta(minutes=each)) for each in (719, 721))
    assert (soon.conversation, soon.turn) == (first.conversation, first.turn)
    assert later.conversation != first.conversation


async def test_a_block_that_was_stored_with_a_secret_is_masked_and_one_with_a_private_passage_is_left_out(host):
    texts = {
        "secret": "The password is " + "plum-Tree41x here.",
        "private": plain("A <private>b</private>"),
        "": "Tea.",
    }
    steps, shown = [], {}
    for id, text in texts.items():
        key = content_key("s", "injection", f"step{id}")
        await host.kv.swap(key, json.dumps({"block": text, "cards": {}}).encode(), None)
        steps.append(Step(id=id, said="", conversation="c", turn="t", round=1, at=NOW, injection=key))
    await Blocks(host.kv, StoredContent(host)).fill("s", steps, shown)
    assert {id: each.block for id, each in shown.items()} == {"secret": "The password is [secret] here.", "": "Tea."}
