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


OTHERS = [
    "Ines Varga: Takes warfarin daily",
    "Ines Varga: Lives in Budapest",
    "btw Lena is allergic to shellfish",
    "田中さんは卵アレルギーがある。",
    "小王住在成都。",
]


def test_other_peoples_facts_are_not_told_as_the_users(space):
    own = {
        "home": "default user: Lives in Porto",
        "own": "Dr. Lindqvist put me on lithium.",
        "son": "My son has asthma.",
    }
    for ref, text in (own | dict(zip("abcde", OTHERS, strict=True))).items():
        space.remember(text, ref=ref)
    space.state()
    assert set(shown(space, "hello", session_id="one")) == set(own)
    assert {each["text"] for each in facts(space) if each["about"] == "other"} == {*OTHERS, own["son"]}
    about_the_user = space.call("GET", "handoff")["text"].partition("## FLASH")[0]
    assert [text for text in (*own.values(), *OTHERS) if text in about_the_user] == list(own.values())
    assert "c" in shown(space, "What should I cook for Lena on Saturday?")


@pytest.mark.parametrize(
    "note", ["Has a walnut allergy.", "Allergy: wasp stings", "インスリンを毎日注射している", "患有哮喘。"]
)
def test_a_note_without_a_subject_is_about_the_user(space, note):
    space.remember(note, ref="own")
    space.state()
    assert shown(space, "hello", session_id="one") == ["own"]


def test_in_a_graph_the_entity_says_whose_a_fact_is(space):
    for ref, (kind, text) in {
        "own": ("person", "default user: Allergic to peanuts"),
        "typed": ("user", "Ines Varga: Takes warfarin daily"),
        "other": ("person", "May: Keeps bees. Has epilepsy and takes lamotrigine."),
    }.items():
        space.remember(text, ref=ref, tags=[kind], source="mcp-memory")
    space.state()
    assert {each["ref"]: each["about"] for each in facts(space)} == {"own": "user", "typed": "user", "other": "other"}
    assert set(shown(space, "hello", session_id="one")) == {"own", "typed"}


@pytest.mark.parametrize("introduction", ["My name is Mirela.", "My daughter Mirela is six.", None])
def test_a_name_that_is_the_users_or_their_childs_is_not_a_strangers(space, introduction):
    space.remember("Mirela is severely allergic to sesame.", ref="sesame")
    space.state()
    assert shown(space, "hello", session_id="before") == []
    if introduction:
        tell(space, "introduction", introduction)
    else:
        space.call("PATCH", "settings", user_name="Mirela")
    space.state()
    assert "sesame" in shown(space, "hello", session_id="after")


@pytest.mark.parametrize(
    ("own", "news"),
    [
        ("I live in Leeds.", "Marco has moved to Budapest."),
        ("I take warfarin.", "Priya has stopped taking warfarin."),
        ("我住在杭州。", "小王搬到成都了。"),
    ],
)
def test_another_persons_news_ends_nothing_of_the_users(space, own, news):
    tell(space, "own", own)
    tell(space, "news", news, at="2026-06-05T09:00:00Z")
    space.state()
    [fact] = [each for each in facts(space, status="all") if each["ref"] == "own"]
    assert (fact["status"], fact.get("changed_by")) == ("current", None)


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
