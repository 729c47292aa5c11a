import secrets
from itertools import count

import pytest

from orbitwell_client.hooks.notes import Session
from orbitwell_common.domain.ids import partition_of
from tests.integration.test_replay import live_a_little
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


def test_erasing_a_memory_lists_the_turns_that_it_came_from_and_can_take_them_too(instance, space, word):
    def told_and_noted(conversation):
        turns = space.record(conversation, [{"role": "user", "text": text} for text in (f"It is {word}.", "Bye.")])
        return turns, space.remember(f"The password is {word}.", sources=turns[:1])

    turns, memory = told_and_noted("a")
    printed = instance.run("forget", memory, "--erase", "--space", space.name).stdout.decode()
    assert (turns[0] in printed, word in printed, turns[1] in printed) == (True, True, False)
    assert space.call("GET", f"turns/{turns[0]}")
    space.call("DELETE", f"turns/{turns[0]}", erase=True)

    turns, memory = told_and_noted("b")
    assert space.attempt("DELETE", f"memories/{memory}", with_turns=True).status_code == 422
    assert space.call("DELETE", f"memories/{memory}", erase=True, with_turns=True)["source_turns"] == []
    assert files_holding(instance.data, word) == []
    assert space.call("GET", f"turns/{turns[1]}")


def test_erasing_a_conversation_takes_what_was_drawn_from_it_and_the_prompts_that_repeat_it(instance, space, word):
    common = f"{word[::-1]} again"
    kept = [*space.record("a", [{"role": "user", "text": f"{common}, and again"}]), space.remember("A ferry.")]
    space.ambient(prompt := f"a ferry {common}")
    turns = space.record("a/../b", [{"role": "user", "text": text} for text in (f"It is {word}.", prompt)])
    space.remember(f"It was {word}.", sources=turns[:1])
    space.call("POST", "feedback", query=f"what is {word}?", used=turns[:1])
    Session(str(instance.data), "s").leave(f"Worth saving: {word}", [])
    assert space.attempt("DELETE", "turns", conversation_id="a/../b").status_code == 422

    assert instance.run("erase", "--conversation", "a/../b", "--space", space.name).returncode == 1
    assert space.call("DELETE", "turns", conversation_id="a/../b", erase=True) == {"turns": 2}

    assert files_holding(instance.data, word) == files_holding(instance.data, prompt) == []
    assert set(space.found("it is a ferry again", k=10)) == set(kept)
    assert space.call("DELETE", "turns", conversation_id="a/../b", erase=True) == {"turns": 0}


def test_erasing_the_middle_of_a_chain_leaves_its_oldest_superseded(space):
    turns = space.record("a", [{"role": "user", "text": "I have moved twice."}])
    chain = [space.remember("I live in Oslo.")]
    for town, sources in (("Bergen", turns), ("Tromsø", turns), ("Kyoto", [])):
        chain.append(space.remember(f"I live in {town}.", supersedes=chain[-1], sources=sources))
    space.call("DELETE", "turns", conversation_id="a", erase=True)
    assert {hit["id"]: hit["superseded_by"] for hit in space.recall("where do I live?")} == {
        chain[-1]: None,
        chain[0]: chain[-1],
    }


def test_erasing_a_space_leaves_it_as_if_never_used_and_its_neighbour_alone(instance, space, word):
    name = next(f"{space.name}{n}" for n in count() if partition_of(f"{space.name}{n}") == partition_of(space.name))
    neighbour = instance.space(name)
    kept, unused = neighbour.remember("The ferry is late."), space.state()
    live_a_little(space)
    space.call("PATCH", "settings", user_name=word)
    space.call("POST", "feedback", query=word, used=[space.remember(f"My secret is {word}.")])
    space.call("POST", "reminders", content=word, title=word)
    space.call("POST", "darkroom", note=word)
    space.call("POST", "candidates", text=f"I always keep {word} in the shed.")
    assert space.ambient(f"what is my secret {word}?")["block"]
    before = neighbour.state()

    assert instance.run("erase", "--everything", "--yes", "--space", space.name).returncode == 0

    assert files_holding(instance.data, word) == []
    assert (space.state(), space.recall("secret"), space.call("GET", "settings")["time_zone"]) == (unused, [], "UTC")
    assert space.call("GET", "jobs")["items"] == []
    left = {event["type"] for event in space.call("GET", "events", limit=500)["items"]}
    assert left == {"SpaceErased", "ContentErased", "ErasureCompleted"}
    assert (neighbour.state(), neighbour.found("ferry")) == (before, [kept])
    assert [space.remember("I work at Halden Mills.")] == space.found("where do I work?")
