"""Expiries and time zones."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

TOKYO = "Asia/Tokyo"


def test_an_expiry_is_shown_changed_and_cleared(tab, space):
    space.call("PATCH", "settings", time_zone="UTC")
    path = f"memories/{(id := space.remember('The leak may be the valve.', kind='hypothesis'))}"
    page = tab.open("memory", space, id=id)
    expect(marks := page.locator(".memory .meta")).to_contain_text("Expires")
    tab.press("Edit")
    page.locator("#edit").get_by_label("Expires").fill("2020-01-02T03:04")
    tab.press("Save")
    expect(marks).to_contain_text("Expired: 2 Jan 2020 03:04")
    tab.press("Keep for good")
    expect(marks).not_to_contain_text("Expire")
    assert [memory["expires_at"] for memory in space.call("GET", "memories")["items"]] == [None]

    space.call("PATCH", path, expires_at="2999-01-01")
    page.reload()
    tab.press("Edit")
    page.locator("#edit").get_by_label("Expires").fill("")
    tab.press("Save")
    tab.told("Saved")
    assert space.call("GET", path)["expires_at"] is None


def test_a_task_that_is_edited_into_a_pinned_fact_no_longer_expires(tab, space):
    page = tab.open("memory", space, id=(id := space.remember("The valve is behind the boiler.", kind="task")))
    tab.press("Edit")
    page.locator("#edit").get_by_label("Kind").select_option("fact")
    page.locator("#edit").get_by_label("Pinned").check()
    tab.press("Save")
    tab.told("Saved")
    assert space.call("GET", f"memories/{id}")["expires_at"] is None


def remind(tab, space):
    page = tab.open("reminders", space)
    tab.press("New reminder")
    page.keyboard.type("Call the vet")
    page.locator("#new").get_by_label("Due").fill("2999-03-14T09:00")
    tab.press("Save")
    tab.told("Saved")
    return space.call("GET", "reminders")["items"][0]["next_due_at"]


def test_an_empty_space_takes_the_browsers_zone_at_its_first_write(open_tab, space):
    tab, untouched = open_tab(timezone_id=TOKYO).log_in(), space.call("GET", "settings")
    tab.open("", space)
    assert space.call("GET", "settings") == untouched
    assert remind(tab, space) == "2999-03-14T00:00:00Z"
    assert space.call("GET", "settings")["time_zone"] == TOKYO

    space.call("DELETE", "everything", erase=True)
    note = {"name": "note.md", "mimeType": "", "buffer": b"---\ndate: 2025-03-04\n---\nThe boiler was serviced."}
    tab.open("import", space).locator("[type=file]").set_input_files(note)
    tab.press("Import")
    expect(tab.page.locator("#reports .pill")).to_have_text(["Imported"])
    assert space.call("GET", "memories")["items"][0]["at"] == "2025-03-03T15:00:00Z"


def test_a_zone_that_was_chosen_since_the_page_was_opened_stays_and_is_named(open_tab, space):
    tab = open_tab(timezone_id=TOKYO).log_in()
    page = tab.open("status", space)
    space.call("PATCH", "settings", time_zone="Asia/Kolkata")
    page.get_by_label("Last topic").fill("Trains")
    tab.press("Save")
    tab.told("Saved")
    assert remind(tab, space) == "2999-03-14T03:30:00Z"
    expect(page.locator("article .meta")).to_contain_text("09:00 (Asia/Kolkata)")


def test_a_space_on_utc_is_offered_the_browsers_zone_until_it_is_refused(open_tab, space):
    space.call("PATCH", "settings", time_zone="UTC")
    id = space.remember("The ferry left.", at="2025-03-04T23:30")
    refusing, taking = open_tab(timezone_id=TOKYO).log_in(), open_tab(timezone_id=TOKYO).log_in()
    page = refusing.open("memory", space, id=id)
    expect(page.locator(".memory time")).to_have_text("4 Mar 2025 23:30 (UTC)")
    refusing.press("Keep UTC")
    assert "Keep UTC" not in refusing.open("", space).content()
    assert space.call("GET", "settings")["time_zone"] == "UTC"

    page = taking.open("memory", space, id=id)
    taking.press(f"Use {TOKYO}")
    expect(page.locator(".memory time")).to_have_text("5 Mar 2025 08:30")
    assert "Keep UTC" not in page.content()
