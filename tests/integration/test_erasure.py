import secrets

import pytest

from tests.support import files_holding


@pytest.fixture
def word():
    return "zq" + "".join(secrets.choice("bcdfghjklmnpqrtvwxz") for _ in range(10))


def test_an_erased_memory_leaves_no_byte_and_no_trace_in_any_store(instance, space, word):
    kept = space.remember("The garden gate sticks in winter.")
    id = space.remember(f"My first secret is {word}.", title=word, tags=[word], ref=word)
    space.call("PATCH", f"memories/{id}", text=f"My secret is {word}.")
    space.call("POST", f"memories/{id}/comments", text=f"about {word}")
    space.call("POST", f"memories/{kept}/relations", target=id, reason=word)
    for passive in (True, False):
        assert space.found(word, passive=passive)[0] == id
    space.call("DELETE", f"memories/{id}")
    for passive in (True, False):
        assert space.found(f"is {word} hidden now?", passive=passive) == [kept]
    # Erasing something else has every store write its files.
    space.call("DELETE", f"memories/{space.remember('Scrap.')}", erase=True)
    assert files_holding(instance.data / "log", word)

    for _ in range(2):
        space.call("DELETE", f"memories/{id}", erase=True)

    assert files_holding(instance.data, word) == []
    assert space.attempt("GET", f"memories/{id}").status_code == 404
    assert space.attempt("POST", f"memories/{id}/restore").status_code == 404
    assert space.call("GET", "memories", state="forgotten")["items"] == []
    assert space.call("GET", f"memories/{kept}")["relations"] == []
    assert space.found("my secret") == [kept]
    assert word not in instance.output.read_text()


def test_a_query_for_a_word_that_was_edited_out_is_erased_too(instance, space, word):
    space.remember("The garden gate sticks in winter.")
    id = space.remember(f"My secret is {word}.")
    space.call("PATCH", f"memories/{id}", text="My secret is gone.")
    space.call("DELETE", f"memories/{id}")
    assert space.recall(word)
    space.call("DELETE", f"memories/{id}", erase=True)
    assert files_holding(instance.data, word) == []


def test_a_turn_and_a_comment_can_be_erased_by_themselves(instance, space, word):
    turns = space.record("a", [{"role": "user", "text": text} for text in ("Before.", f"It is {word}.", "After.")])
    memory = space.remember("Kept.")
    comment = space.call("POST", f"memories/{memory}/comments", text=word)["id"]
    assert space.attempt("DELETE", f"turns/{turns[1]}").status_code == 422
    space.call("DELETE", f"turns/{turns[1]}", erase=True)
    assert files_holding(instance.data, word)
    space.call("DELETE", f"memories/{memory}/comments/{comment}")
    assert files_holding(instance.data, word) == []
    assert set(space.found("before and after")) == {turns[0], turns[2], memory}
    assert space.call("GET", f"memories/{memory}")["comments"] == []


def test_an_erased_text_can_be_remembered_anew(space):
    id = space.remember("Second thoughts.")
    space.call("DELETE", f"memories/{id}", erase=True)
    again = space.call("POST", "memories", text="Second thoughts.")
    assert not again["duplicate"]
    assert space.found("second thoughts") == [again["id"]] != [id]
