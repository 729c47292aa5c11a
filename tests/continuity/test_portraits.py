"""What a person writes into a portrait, takes out of it or erases stays so."""

from tests.continuity.test_fortnight import ALLERGY, HALDEN, SISTER, section
from tests.continuity.test_truth import rule
from tests.continuity.world import handoff, refusal
from tests.support import files_holding


def portrait(life, **changes):
    return life.space.call("PATCH", "portraits/user", **changes)["text"]


def redraw(life, **fields):
    return life.space.call("POST", "jobs/portraits", **fields)["outcome"]


def about_the_user(life):
    return "".join(part for part in handoff(life).split("\n## ") if part.startswith("The user"))


def test_a_line_that_is_rolled_back_stays_out_of_the_handoff_and_of_later_drawings(either):
    life = either
    life.space.remember(HALDEN)
    redraw(life)
    life.space.remember(SISTER)
    redraw(life)
    assert "Porto" in about_the_user(life)
    portrait(life, roll_back_to=1)
    life.space.remember(ALLERGY)
    life.space.state()
    assert [word in about_the_user(life) for word in ("Halden", "Porto", "peanuts")] == [True, False, True]
    redraw(life)
    assert ["Porto" in about_the_user(life), "Porto" in portrait(life), "peanuts" in portrait(life)] == [
        False,
        False,
        True,
    ]
    redraw(life, subject="user")
    assert "Porto" in about_the_user(life)


def test_a_hand_written_portrait_is_redrawn_only_by_name_and_never_into_nothing(life):
    portrait(life, text="Brave.")
    assert (redraw(life, subject="user"), portrait(life)) == ("there is nothing to draw from", "Brave.")
    life.chat(ALLERGY)
    life.at("2026-03-03T05:00Z")
    assert ("is kept" in redraw(life), portrait(life)) == (True, "Brave.")
    assert "peanuts" in section(handoff(life), "The user (by extraction")
    portrait(life, locked=True)
    assert (redraw(life, subject="user")[0], "peanuts" in about_the_user(life)) == ("0", False)
    portrait(life, locked=False)
    assert (redraw(life, subject="user"), "peanuts" in portrait(life)) == ("1 revised", True)
    assert refusal(life, "PATCH", "portraits/user", text=" \n")[0] == 422
    assert refusal(life, "POST", "jobs/reflect", subject="user")[0] == 422


def test_an_edit_leaves_out_the_line_that_was_deleted_and_not_one_that_was_hidden_then(life):
    life.space.remember_all([{"text": text} for text in (HALDEN, SISTER, ALLERGY)])
    redraw(life)
    job = rule(life, "Halden", "dismissed")
    portrait(life, text=ALLERGY)
    life.space.call("PATCH", f"facts/{job}", ruling="current")
    assert [about_the_user(life).count(word) for word in ("Halden", "Porto", "peanuts")] == [1, 0, 1]


def test_the_current_revision_is_erased_alone_or_with_all_the_others(life):
    for text in ("Likes zqxone.", "Likes zqxtwo.", "Likes zqxthree."):
        portrait(life, text=text)
    latest = life.space.call("GET", "portraits/user", limit=1)
    life.space.call("DELETE", f"reflections/{latest['revisions'][0]['id']}")
    assert (latest["total"], portrait(life)) == (3, "Likes zqxtwo.")
    for _ in range(2):
        life.space.call("DELETE", "portraits/user")
    assert (life.space.call("GET", "portraits/user")["total"], files_holding(life.data, "Likes zqx")) == (0, [])


def test_erasing_an_impression_takes_its_earlier_versions_and_a_diary_only_itself(life):
    life.chat("The shelf is finished. I am so happy with it!")
    for day, minute in (("02", "01"), ("02", "02"), ("03", "00"), ("03", "01")):
        life.at(f"2026-03-{day}T13:{minute}Z")
        life.space.call("POST", "journal/diaries", date=f"2026-03-{day}", text=f"So happy and glad at {day}:{minute}!")
        life.space.call("POST", "jobs/impression", date=f"2026-03-{day}")
    life.space.call("DELETE", f"reflections/{life.items('journal/impressions', date='2026-03-02')[0]['id']}")
    assert [each["about"] for each in life.items("journal/impressions")] == ["2026-03-03"]
    life.space.call("DELETE", f"reflections/{life.items('journal/diaries')[0]['id']}")
    assert len(life.items("journal/diaries")) == 3
