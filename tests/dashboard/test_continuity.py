"""The pages of review, reminders, portraits, the handoff and FLASH."""

import re
from html import unescape

from playwright.sync_api import expect

from tests.continuity.test_review import FACTS

DAY = "2025-03-04"


def html(instance, name, space, language="en", **params):
    params["space"] = space.name
    page = instance.http.get(f"/dashboard/{name}", params=params, headers={"Accept-Language": language})
    return unescape(page.raise_for_status().text.partition("<main")[2].partition("</main>")[0])


def test_a_double_click_decides_one_proposal_and_ticks_decide_many(tab, space):
    space.record("c", [{"role": "user", "text": text, "at": f"{DAY}T10:{n:02}"} for n, text in enumerate(FACTS)])
    space.call("POST", "jobs/reflect", date=DAY)
    page = tab.open("review", space)
    cards = page.locator("article")
    cards.nth(2).get_by_role("checkbox").check()
    box = cards.first.get_by_role("button", name="Reject", exact=True).bounding_box()
    page.mouse.click(box["x"] + 10, box["y"] + 10)
    expect(cards).to_have_count(9)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#chosen")).to_have_text("1 chosen")

    page.get_by_label("All on this page").check()
    cards.last.get_by_role("checkbox").uncheck()
    space.call("POST", f"proposals/{space.call('GET', 'proposals')['items'][0]['id']}/reject")
    tab.press("Remember these")
    tab.told("7 remembered. 1 had been decided")
    assert [space.call("GET", "proposals", status=each)["total"] for each in ("pending", "rejected")] == [1, 2]

    expect(page.locator(".notice", has_text="more were found for 4 Mar 2025")).to_be_visible()
    tab.press("Propose more")
    tab.told("proposed")
    expect(page.get_by_role("button", name="Propose more")).to_have_count(0)


def test_ticks_outlast_a_change_of_language(open_tab, space):
    space.record("c", [{"role": "user", "text": text, "at": f"{DAY}T10:{n:02}"} for n, text in enumerate(FACTS[:3])])
    space.call("POST", "jobs/reflect", date=DAY)
    page = open_tab().log_in().open("review", space)
    page.locator("[data-proposal]").nth(1).check()
    page.locator("[data-cookie=orbitwell_language]:visible").select_option("zh")
    expect(page.locator("#chosen")).to_have_text(re.compile(r"选.*1"))
    assert [box.is_checked() for box in page.locator("[data-proposal]").all()] == [False, True, False]


def test_a_reminder_is_put_off_twice_brought_back_and_cleared_of_its_text(tab, space):
    space.call("POST", "reminders", title="Water the fern", content="With rain water.", next_due_at="2999-03-14T09:00")
    page = tab.open("reminders", space)
    for day in (15, 16):
        tab.press("Put off for a day")
        expect(page.locator("article")).to_contain_text(f"Put off until {day} Mar 2999")
    tab.press("Undo putting off")
    expect(page.locator("article")).not_to_contain_text("Put off until")
    tab.press("Edit")
    page.locator("dialog[open]").get_by_label("What to say").fill("")
    tab.press("Save")
    tab.told("Saved")
    [stored] = space.call("GET", "reminders")["items"]
    assert (stored["content"], stored["snoozed_until"]) == ("", None)


def test_a_portraits_current_revision_and_then_all_of_it_is_erased(tab, space):
    for text in ("Brave.", "Kind.", "Tall."):
        space.call("PATCH", "portraits/user", text=text)
    page = tab.open("portraits", space)
    tab.press("Redraw")
    tab.told("What you wrote or locked is kept")
    for name, left in (("Erase this revision", ["Kind."]), ("Erase the portrait", [])):
        tab.press(name)
        tab.press(name)
        expect(page.locator(".lines li")).to_have_text(left)


def test_a_proposal_from_a_diary_quotes_it_and_links_to_it(instance, space):
    text = "A slow day. " * 40 + "My sister Ines lives in Porto."
    diary = space.call("POST", "journal/diaries", date=DAY, text=text)["id"]
    space.call("POST", "jobs/reflect", date=DAY)
    page = html(instance, "review", space, offset=50)  # as when the last page has been emptied
    assert re.search(rf'Diary of 4 Mar 2025.*?date={DAY}#{diary}">\s*My sister Ines lives in Porto.</a>', page, re.S)
    assert f'id="{diary}"' in html(instance, "impressions", space, kind="diaries", date=DAY)


def test_pages_say_in_their_language_what_they_leave_out(instance, space):
    for number in range(11):
        space.call("PATCH", "portraits/user", text="\n".join(f"Line {n} of draft {number}." for n in range(60)))
    assert "latest 10 of 11 revisions" in html(instance, "portraits", space)
    assert "draft 0." in html(instance, "portraits", space, limit=500)
    [cut] = space.call("GET", "handoff", max_tokens=200)["left_out"]
    assert f"{cut['lines']} 行を省略" in html(instance, "handoff", space, "ja", max_tokens=200)
    assert "行を省略" not in html(instance, "handoff", space, "ja")
    space.remember("The ferry to Tallinn was cancelled.")
    assert "This week" not in html(instance, "flash", space, "zh").partition("<details>")[0]
