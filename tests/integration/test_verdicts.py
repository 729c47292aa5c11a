"""Wrong keeps a card from its prompt, however it came, and can be taken back."""

import pytest

NOW, YESTERDAY = "2025-03-05T12:00", "2025-03-04T10:00"
TEA = "What is my favourite tea?"

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)


def cards(space, prompt, **fields):
    return {card["id"]: card["slot"] for card in space.ambient(prompt, now=NOW, **fields)["cards"]}


def say(space, *texts, conversation="c"):
    turns = [{"role": ("user", "assistant")[n % 2], "text": text, "at": YESTERDAY} for n, text in enumerate(texts)]
    return space.record(conversation, turns)


def association(space):
    tea = space.remember("My favourite tea is oolong.")
    shop = space.remember("The shop on Mill Lane closes on Mondays.")
    space.call("POST", f"memories/{tea}/relations", target=shop, type="context_of")
    return TEA, {}, shop, "association"


def yesterday(space):
    turns = say(space, "I repainted the fence.", "Green suits a garden.")
    return "What did we talk about yesterday?", {}, turns[0], "direct"


def bearing(space):
    return "Give me a recipe for a satay sauce.", {}, space.remember("I am allergic to peanuts."), "bearing"


def opening(space):
    return "Hi!", {"opening": True}, space.remember("The valve is behind the boiler.", pinned=True), "opening"


def profile(space):
    return "What do you know about me?", {}, space.remember("I live in Oslo.", pinned=True), "profile"


@pytest.mark.parametrize("case", [association, yesterday, bearing, opening, profile])
def test_a_wrong_card_stays_away_from_its_prompt_until_that_is_undone(space, case):
    prompt, fields, id, slot = case(space)
    space.state()
    before, recall_id = cards(space, prompt, **fields), space.ambient(prompt, now=NOW, **fields)["recall_id"]
    assert before[id] == slot
    for _ in range(2):
        space.call("POST", "feedback", recall_id=recall_id, wrong=[id])
        assert cards(space, prompt.lower().rstrip("?!."), **fields).keys() == before.keys() - {id}
        space.call("POST", "feedback", recall_id=recall_id, undo=[id])
        assert cards(space, prompt, **fields) == before


@pytest.mark.parametrize("drawn", [True, False])
def test_no_turn_says_it_in_the_place_of_a_wrong_memory(space, drawn):
    told, _ = say(space, "My favourite tea is oolong, by the way.", "Noted: your favourite tea is oolong.")
    memory = space.remember("Favourite tea: oolong.", sources=[told] if drawn else [])
    space.state()
    space.call("POST", "feedback", query=TEA, wrong=[memory])
    assert cards(space, TEA) == {}
    assert cards(space, "Do I like oolong?").keys() & {memory, told}
    space.call("POST", "feedback", query=TEA, used=[told])
    assert cards(space, TEA).keys() == {told}


def test_news_is_not_kept_away_with_the_wrong_memory_that_it_repeats(space):
    old = space.remember("I live in Oslo.", at="2024-01-01")
    space.call("POST", "feedback", query="Where do I live?", wrong=[old])
    new = space.remember("I no longer live in Oslo, I live in Bergen now.", at="2025-01-01")
    space.state()
    assert cards(space, "Where do I live?").keys() == {new}


def test_an_undo_takes_back_the_mass_and_the_refit_and_is_in_the_history(space):
    tea, car = space.remember("My favourite tea is oolong."), space.remember("The car is a green Volvo.")

    def learned():
        space.state()
        weighed = space.ambient(TEA, explain=True)["explanation"]["candidates"]
        return {each["id"]: each["confidence"] for each in weighed}, space.call("GET", f"memories/{car}")["mass"]

    before = learned()
    space.call("POST", "feedback", query=TEA, used=[car], wrong=[tea])
    assert learned() != before
    assert cards(space, TEA).keys() == {car}
    for _ in range(2):
        space.call("POST", "feedback", query=TEA, undo=[car, tea])
    assert learned() == before
    history = space.call("GET", f"why/{car}")["items"]
    assert [(each["what"], each["query"]) for each in history[1:]] == [("used", TEA), ("undone", TEA)]
    assert "in `undo`" in space.attempt("POST", "feedback", query=TEA, used=[car], undo=[car]).text


def test_erasing_takes_the_prompts_that_were_about_it_and_no_others(space):
    space.remember("My favourite tea is oolong.")
    car = space.remember("My car is a green Volvo.")
    prompts = [TEA, "How do I sort a list in Python?", "Which car do I drive?"]
    for prompt in prompts:
        assert car in [each["id"] for each in space.ambient(prompt, explain=True)["explanation"]["candidates"]]
    space.remember("The car wash is closed.")
    space.call("DELETE", f"memories/{car}", erase=True)
    assert [each["prompt"] for each in space.call("GET", "decisions")["items"]] == [None, prompts[1], prompts[0]]
