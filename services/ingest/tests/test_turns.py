from datetime import UTC, datetime, timedelta
from itertools import count
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.events import Envelope
from orbitwell_common.events.memories import ContentErased
from orbitwell_common.messages.writes import START, NewTurn, RecordTurns
from orbitwell_common.runtime.tables import Tables
from orbitwell_ingest import turns
from orbitwell_ingest.state import IngestState

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SEQ = count(1)


@pytest.fixture
def state():
    return IngestState(Tables(), "model")


def fold(state, events):
    for event in events:
        state.apply(next(SEQ), Envelope(id="", space="s", time=NOW, event=event))


def user(text, ref=None, after=None, **fields):
    return NewTurn(role="user", text=text, ref=ref, follows=(after,) if after else (), **fields)


def reply(text, ref=None, after=None, **fields):
    return NewTurn(role="assistant", text=text, ref=ref, follows=(after,) if after else (), **fields)


def record(state, *new, conversation="chat", now=NOW, **options):
    """Gives the turns that were logged, and what became of each that was sent."""
    request = RecordTurns(conversation_id=conversation, turns=new, **options)
    erased = turns.erased_refs(state, conversation, [turn.ref for turn in new if turn.ref])
    events, stored = turns.record(state, request, turns.draft(request, erased, now, ZoneInfo("UTC")))
    fold(state, events)
    return [event.turn for event in events], stored


def logged(state, *new, **options):
    return [turn.text for turn in record(state, *new, **options)[0]]


def erase(state, turn):
    fold(state, [*state.origins.erasing([state.items[turn.id].origin]), ContentErased((turn.id,))])


def go_on(state, *new):
    """Sends a branch, and gives the ids of its turns."""
    ids = [kept.id for kept in record(state, *new)[1]]
    fold(state, turns.choose_branch(state, ids[-1])[0])
    return ids


def discarded(state):
    return {item.id for item in state.items if item.discarded}


@given(st.lists(st.builds(user, st.sampled_from(["ok", "はい", "好的"])) | st.just(reply("ok")), max_size=6), st.data())
def test_a_history_that_is_sent_again_later_logs_only_its_new_turns(history, data):
    state, sent = IngestState(Tables(), "model"), data.draw(st.integers(0, len(history)))
    record(state, *history[:sent])
    assert logged(state, *history, now=NOW + timedelta(hours=1)) == [turn.text for turn in history[sent:]]
    assert logged(state, *history[sent:], start=sent) == []


def test_the_same_words_are_a_new_turn_at_another_stated_time_or_in_another_conversation(state):
    record(state, user("Good night.", at="2029-12-30T22:00:00Z"))
    assert not logged(state, user("Good night.", at="2029-12-31T07:00:00+09:00"))
    assert logged(state, user("Good night.", at="2029-12-31T22:00:00Z"))
    assert logged(state, user("Good night.", at="2029-12-30T22:00:00Z"), conversation="another")


def test_a_turn_with_a_ref_is_the_same_whatever_its_text_and_place(state):
    [first], stored = record(state, user("Hello.", "u1"), user("Hello again.", "u1"))
    assert [(kept.id, kept.duplicate) for kept in stored] == [(first.id, False), (first.id, True)]
    assert record(state, user("Hello, edited.", "u1"), start=7) == ([], stored[1:])


@pytest.mark.parametrize("says", ["The password is {}", "パスワードは {} です", "密码是 {}"])
def test_a_password_is_masked_in_the_turn_its_metadata_and_the_reply_that_repeats_it(state, says):
    text = says.format("tr0mbone-77")
    (told, answer), _ = record(state, user(text, metadata={"raw": text}), reply("Noted: tr0mbone-77"))
    assert told.text == told.metadata["raw"] == says.format("[secret]")
    assert answer.text == "Noted: [secret]"


def test_a_private_turn_is_left_out_and_so_is_the_sentence_of_a_reply_that_repeats_it(state):
    kept, stored = record(state, user("<private>It is gout.</private>"), reply("Gout is painful. Rest well."))
    assert [each.left_out for each in stored] == ["private", None]
    assert [turn.text for turn in kept] == ["Rest well."]


def test_an_erased_turn_comes_back_neither_with_a_resent_history_nor_in_a_reply_but_only_when_restored(state):
    told = user("It is gout.", "u1")
    erase(state, record(state, told)[0][0])
    history = (
        told,
        reply("Poor you.", "a1", "u1"),
        user("Lunch?", "u2", "a1"),
        reply("Soup. It helps gout.", "a2", "u2"),
    )
    assert logged(state, *history) == ["Lunch?", "Soup."]
    assert logged(state, told, restore=True) == ["It is gout."]


def test_a_reply_that_repeats_something_erased_meanwhile_is_left_out(state):
    [told], _ = record(state, user("It is gout.", "u1"))
    erase(state, told)
    kept, [stored] = record(state, reply("You have gout.", sources=(told.id,)), conversation="another")
    assert (kept, stored.left_out) == ([], "erased")


def test_turns_that_waited_while_their_conversation_was_erased_are_left_out_and_later_ones_are_not(state):
    fold(state, state.origins.erasing([derived_id("chat")]))
    before, after = NOW - timedelta(seconds=1), NOW + timedelta(seconds=1)
    assert not logged(state, user("Hello."), heard=before)
    assert logged(state, user("Hello."), heard=before, conversation="another")
    assert logged(state, user("Hello."), heard=after)


def test_a_regenerated_reply_leaves_its_branch_behind_until_the_client_returns_to_it(state):
    question = user("Name a tree.", "u1", START)
    first = question, reply("Oak.", "a1", "u1"), user("Why?", "u2", "a1")
    _, oak, why = go_on(state, *first)
    _, elm = go_on(state, question, reply("Elm.", "a2", "u1"))
    assert discarded(state) == {oak, why}
    go_on(state, *first)
    assert discarded(state) == {elm}
    assert turns.choose_branch(state, why) == ([], None)


def test_editing_the_first_message_leaves_the_whole_conversation_behind(state):
    first = go_on(state, user("Name a tree.", "u1", START), reply("Oak.", "a1", "u1"))
    go_on(state, user("Name a bird.", "u2", START))
    assert discarded(state) == set(first)
