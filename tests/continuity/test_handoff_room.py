"""The handoff cuts nothing while it has room, and says what it cuts."""

import pytest

from orbitwell_common.text.tokens import estimate_tokens
from tests.continuity.test_fortnight import section
from tests.continuity.world import handoff

TOPIC = "the night train to Vienna and whether to book the sleeper " * 8
WORK = [f"Compare the fares of operator number {n}" for n in range(12)]


def test_all_of_status_a_locked_portrait_every_reminder_and_the_self_anchor_are_given_when_they_fit(life):
    space, lines = life.space, [f"I keep promise number {n} without being asked twice." for n in range(12)]
    space.remember(anchor := "I am Wren, and I take my time. " * 22 + "That is all.", kind="self")
    space.call("PATCH", "status", person={"last_topic": TOPIC}, agent={"unfinished_work": WORK})
    space.call("PATCH", "portraits/self", text="\n".join(lines), locked=True)
    for title in (titles := [f"Water plant {n}" for n in range(5)]):
        space.call("POST", "reminders", title=title)
    handed = space.call("GET", "handoff")
    assert [each for each in (anchor, TOPIC.strip(), *WORK, *lines, *titles) if each not in handed["text"]] == []
    assert handed["left_out"] == []

    small = space.call("GET", "handoff", max_tokens=300)
    assert {each["section"] for each in small["left_out"]} == {"anchor", "self", "status"}
    assert "Present self: " in section(small["text"], "Left out")
    assert [line[:7] for line in section(small["text"], "STATUS").splitlines()[1:]] == ["- The u", "- You: "]


@pytest.mark.parametrize(("budget", "cut"), [(1200, []), (200, ["status"])])
def test_a_projects_status_has_the_room_that_its_rules_leave(life, budget, cut):
    life.space.call("PATCH", "status", person={"last_topic": TOPIC}, agent={"unfinished_work": WORK}, project="shed")
    handed = life.space.call("GET", "handoff", project="shed", max_tokens=budget)
    assert [each["section"] for each in handed["left_out"]] == cut
    assert (WORK[-1] in handed["text"], "More is known" in handed["text"]) == (not cut, bool(cut))
    assert estimate_tokens(handed["text"]) <= budget


def test_every_open_task_is_listed_and_a_list_that_stops_short_says_so(life):
    life.space.remember_all([{"text": text, "kind": "task"} for text in (*WORK, "Book the dentist")])
    life.space.remember_all([{"text": f"Parcel K{n} is in depot D{n}.", "pinned": True} for n in range(21)])
    text = handoff(life)
    assert section(text, "Current focus").count("task, open") == len(life.space.call("GET", "persona")["work"]) == 13
    assert ["More is stored" in section(text, name) for name in ("Current focus", "The user")] == [False, True]


def test_a_round_says_how_many_reminders_wait_for_the_next(life):
    for n in range(5):
        life.space.call("POST", "reminders", title=f"Water plant {n}")
    first, second = life.chat("Hello", "Hello again")
    assert [(each.count("Water plant"), "2 more" in each) for each in (first, second)] == [(3, True), (2, False)]
