"""What the model is reminded of without being asked."""

import pytest

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)

LIFE = {
    "peanuts": "I have a severe peanut allergy.",
    "mom": "my mom is obsessed with orchids",
    "metric": "Always answer in metric units.",
    "home": "I live in Leeds.",
    "flights": "飛行機が怖くて乗れない。",
    "spice": "我一点辣都不能吃。",
}
TRACE = 'Why does this fail?\n```\nTraceback (most recent call last):\n  File "{}.py", line 12, in <module>\n{}\n```'
RECIPE = "give me a recipe for pad thai"


def tell(space, ref, text, at="2026-01-05T09:00:00Z"):
    [id] = space.record(f"chat about {ref}", [{"role": "user", "text": text, "ref": ref, "at": at}])
    return id


def shown(space, prompt, **fields):
    return [card["ref"] for card in space.ambient(prompt, **fields)["cards"]]


def facts(space, **query):
    return space.call("GET", "facts", **query)["items"]


@pytest.fixture(scope="module")
def life(instance):
    space = instance.space("standing")
    for ref, text in LIFE.items():
        tell(space, ref, text)
    tell(space, "trace", TRACE.format("main", "    load(config)\nKeyError: 'port'"))
    space.state()
    return space


@pytest.mark.parametrize(
    ("prompt", "ref"),
    [
        (RECIPE, "peanuts"),
        ("what should I get my mom?", "mom"),
        ("来月沖縄まで行くんだけど、どうやって行くのがいい？", "flights"),
        ("今晚吃什么好？推荐几道菜", "spice"),
    ],
)
def test_a_task_brings_up_the_fact_that_bears_on_it(life, prompt, ref):
    assert ref in shown(life, prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        TRACE.format("app", "    run(args)\nTypeError: 'NoneType' object is not iterable"),
        "Write a haiku about autumn.",
        "光合成の仕組みを説明して",
        "用Python写一个快速排序",
    ],
)
def test_a_self_contained_task_gets_nothing(life, prompt):
    assert life.ambient(prompt)["block"] == ""


def test_a_session_gets_its_opening_once_and_a_prompt_without_one_gets_none(life):
    assert {"peanuts", "metric", "home"} <= set(shown(life, "hello", session_id="one"))
    assert shown(life, "hello", session_id="one") == shown(life, "hello") == []


@pytest.mark.parametrize("prompt", ["What do you know about me?", "私について何を知ってる？", "你都知道我些什么？"])
def test_asked_what_it_knows_it_tells_all(life, prompt):
    assert set(shown(life, prompt)) == set(LIFE)


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        (
            "I work as a nurse at the city hospital.",
            "I quit the hospital and started as a product manager",
            "what's my job?",
        ),
        ("The team meeting is at 4 pm.", "The team meeting is at 5 pm.", "when is the team meeting?"),
        ("リスボンに住んでいます。", "先週ポルトに引っ越しました。", "私はどこに住んでいる？"),
        ("我住在里斯本。", "我上周搬到波尔图了。", "我住在哪里？"),
    ],
)
def test_an_outdated_fact_is_never_shown_alone_in_whatever_order_it_was_stored(space, old, new, question):
    tell(space, "new", new, "2026-03-01T09:00:00Z")
    tell(space, "old", old)
    space.state()
    assert shown(space, question)[0] == shown(space, question, session_id="one", opening=False)[0] == "new"
    assert shown(space, question, session_id="one") == []
    assert shown(space, question, max_cards=1) == ["new"]


def test_erasing_the_news_makes_the_older_fact_current_again(space):
    tell(space, "old", "I live in Lisbon.")
    news = space.remember("I moved to Porto last week.")
    space.state()
    assert [fact["text"] for fact in facts(space, status="ended")] == ["I live in Lisbon."]
    space.call("DELETE", f"memories/{news}", erase=True)
    assert [(fact["text"], fact["status"]) for fact in facts(space, status="all")] == [("I live in Lisbon.", "current")]


def test_a_fact_beside_a_secret_stands_without_it(space):
    space.remember("I have a severe peanut allergy, and my staging key is sk-proj-Zx81kQw72LmN05aBcDe93FgH47iJ")
    space.state()
    block = space.ambient(RECIPE)["block"]
    assert "peanut" in block
    assert "Zx81" not in block


def test_feedback_teaches_which_facts_bear_on_which_requests(space):
    peanuts, cycling = tell(space, "peanuts", LIFE["peanuts"]), tell(space, "cycling", "I cycle everywhere I go.")
    space.state()
    assert shown(space, RECIPE) == ["peanuts"]
    space.call("POST", "feedback", query=RECIPE, used=[cycling], wrong=[peanuts])
    assert shown(space, "give me a pad thai recipe please") == ["cycling"]
