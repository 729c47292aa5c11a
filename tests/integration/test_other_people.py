"""Other people's facts are not given as the user's, and a mistake about that loses no danger."""

import pytest

from tests.integration.test_standing import facts, shown, tell

pytestmark = pytest.mark.parametrize("topology", ["serve"], indirect=True)

MARK = "may be about someone else"
LATER = "2026-06-05T09:00:00Z"


def opening(space, session="one"):
    """Each card's ref, in order, and whether it is marked."""
    space.state()
    return [(card["ref"], card.get("note") == MARK) for card in space.ambient("hello", session_id=session)["cards"]]


def observe(space, ref, kind, text):
    space.remember(text, ref=ref, tags=[kind], source="mcp-memory", at="2026-01-05T09:00:00Z")


def test_other_peoples_dangers_come_last_and_marked_and_their_homes_not_at_all(space):
    own = {
        "home": "default user: Lives in Porto",
        "own": "Dr. Lindqvist put me on lithium.",
        "son": "My son has asthma.",
    }
    dangers = {"lena": "btw Lena is allergic to shellfish", "tanaka": "田中さんは卵アレルギーがある。"}
    others = dangers | {"ines": "Ines Varga: Lives in Budapest", "wang": "小王住在成都。"}
    for ref, text in (own | others).items():
        space.remember(text, ref=ref)
    cards = opening(space)
    assert (dict(cards[:3]), dict(cards[3:])) == (dict.fromkeys(own, False), dict.fromkeys(dangers, True))
    assert {each["ref"] for each in facts(space) if each["about"] == "other"} == {*others, "son"}
    lines = space.call("GET", "handoff")["text"].splitlines()
    assert {f"- {text}" for text in own.values()} | {f"- {text} ({MARK})" for text in others.values()} <= set(lines)
    assert "lena" in shown(space, "What should I cook for Lena on Saturday?")


@pytest.mark.parametrize(
    "note",
    [
        "Has a walnut allergy.",
        "Allergy: wasp stings",
        "My wife and I live in Lisbon.",
        "インスリンを毎日注射している",
        "患有哮喘。",
    ],
)
def test_a_note_without_a_subject_or_with_the_user_in_it_is_the_users(space, note):
    space.remember(note, ref="own")
    assert opening(space) == [("own", False)]


def test_in_a_graph_the_entity_says_whose_a_fact_is(space):
    observe(space, "own", "person", "default user: Allergic to peanuts")
    observe(space, "history", "personal info", "Medical History: Has type 1 diabetes")
    observe(space, "child", "child", "Mia: Has asthma")
    observe(space, "named", "person", "May: Keeps bees. Has epilepsy and takes lamotrigine.")
    observe(space, "colleague", "colleague", "Sarah Miller: Allergic to latex")
    assert dict(opening(space)) == {"own": False, "history": False, "child": False, "named": True}
    assert {each["ref"] for each in facts(space) if each["about"] == "user"} == {"own", "history"}
    assert "Allergic to latex" not in space.call("GET", "handoff")["text"]


@pytest.mark.parametrize(
    ("entity", "name", "is_the_user"),
    [
        ("Will", "Will", True),
        ("さくら", "さくら", True),
        ("김민수", "김민수", True),
        ("Dr. Sarah Chen", "Sarah Chen", True),
        ("Sarah", "sarah chen", True),
        ("Sarah Miller", "Sarah Chen", False),
        ("山田花子", "山田太郎", False),
    ],
)
def test_a_person_with_the_users_name_is_the_user(space, entity, name, is_the_user):
    observe(space, "allergy", "person", f"{entity}: Allergic to penicillin")
    space.call("PATCH", "settings", user_name=name)
    assert opening(space) == [("allergy", not is_the_user)]


@pytest.mark.parametrize("introduction", ["My name is Mirela.", "My daughter Mirela is six."])
def test_a_name_that_was_introduced_as_the_users_or_their_childs_is_not_marked(space, introduction):
    space.remember("Mirela is severely allergic to sesame.", ref="sesame")
    assert opening(space, "before") == [("sesame", True)]
    tell(space, "introduction", introduction)
    assert ("sesame", False) in opening(space, "after")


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
    tell(space, "news", news, at=LATER)
    space.state()
    [fact] = [each for each in facts(space, status="all") if each["ref"] == "own"]
    assert (fact["status"], fact.get("changed_by")) == ("current", None)


def test_the_users_move_ends_the_home_in_a_note_that_names_them(space):
    space.call("PATCH", "settings", user_name="Sarah Chen")
    observe(space, "old", "person", "Sarah Chen: Lives in Leeds")
    tell(space, "new", "I moved to Porto last month.", at=LATER)
    space.state()
    assert {each["ref"]: each["status"] for each in facts(space, status="all")} == {"old": "ended", "new": "current"}
