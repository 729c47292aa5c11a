"""A page that was opened a while ago writes to the space that it shows, and loses nobody's changes."""

from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

CAT = "The cat is called Komugi."


@pytest.fixture
def other(instance, space):
    another = instance.space(space.name + " too")
    space.remember("Mine.")
    another.remember("Theirs.")
    return another


def upload(tab, text):
    tab.page.locator("[type=file]").set_input_files({"name": "note.md", "mimeType": "", "buffer": text.encode()})
    tab.press("Import")
    expect(tab.page.locator("#reports .pill")).to_have_text(["Imported"])


def switch(page, space):
    with page.expect_navigation():
        page.locator("#side [name=space]").select_option(space.name)


def test_after_switching_and_going_back_an_upload_goes_to_the_space_that_is_shown(tab, space, other):
    page = tab.open("import", space)
    switch(page, other)
    page.go_back()
    upload(tab, CAT)
    assert page.locator("#side [name=space]").input_value() == space.name
    assert (space.state()["memories"], other.state()["memories"]) == (2, 1)
    expect(page.locator("#reports")).to_contain_text(f"In the space “{space.name}”")
    assert space.name in page.title()


def test_a_page_that_outlasts_a_switch_still_shows_its_own_space(tab, space, other):
    """As one in the back-forward cache does. Playwright turns that off, so a reply of 204 keeps the page instead."""
    page = tab.open("import", space)
    page.route("**/dashboard/import?*", lambda route: route.fulfill(status=204))
    with page.expect_request("**/dashboard/import?*") as leaving:
        page.locator("#side [name=space]").select_option(other.name)
    assert parse_qs(urlsplit(leaving.value.url).query) == {"space": [other.name]}
    assert page.locator("#side [name=space]").input_value() == space.name


def test_a_tab_keeps_its_space_when_another_tab_switches(tab, space, other):
    tab.open("", space)
    tab.page.goto(f"{tab.base}/dashboard/memories")
    second = tab.context.new_page()
    second.goto(tab.page.url)
    switch(second, other)
    tab.page.reload()
    assert tab.page.locator("#side [name=space]").input_value() == space.name
    tab.press("New memory")
    expect(tab.page.locator("#new")).to_contain_text(f"In the space “{space.name}”")
    tab.page.keyboard.type(CAT)
    tab.press("Remember")
    tab.told("Remembered")
    assert (space.state()["memories"], other.state()["memories"]) == (2, 1)


def test_a_new_space_can_be_opened_to_import_into(tab, instance, space):
    page = tab.open("import", instance.space("default"))
    page.get_by_text("Import into a new space").click()
    page.get_by_label("Its name").fill(space.name)
    with page.expect_navigation():
        tab.press("Open it")
    upload(tab, CAT)
    assert space.state()["memories"] == 1


def test_saving_status_keeps_what_the_agent_has_written_since(tab, space):
    space.call("PATCH", "status", person={"mood": "calm", "last_topic": "Ferries,\nand trains"})
    page = tab.open("status", space)
    agent = {"next_intent": "Book the hotel", "unfinished_work": ["Tickets"], "context_usage": "high"}
    space.call("PATCH", "status", agent=agent)
    page.get_by_label("Mood").first.fill("")
    page.get_by_label("Last did").fill("Read the timetable")
    tab.press("Save")
    tab.told("Saved")
    status = space.call("GET", "status")
    assert status["agent"] == agent | {"last_activity": "Read the timetable", "mood": None}
    assert (status["person"]["mood"], status["person"]["last_topic"]) == (None, "Ferries,\nand trains")
    assert space.call("PATCH", "status", agent={"mood": "glad"})["agent"]["unfinished_work"] == []


def a_status(space):
    def write(text):
        space.call("PATCH", "status", agent={"next_intent": text})

    return "status", {}, None, "Means to do next", write, lambda: space.call("GET", "status")["agent"]["next_intent"]


def a_setting(space):
    def write(text):
        space.call("PATCH", "settings", user_name=text)

    return "settings", {}, None, "Your name", write, lambda: space.call("GET", "settings")["user_name"]


def a_memory(space):
    path = f"memories/{(id := space.remember(CAT))}"

    def write(text):
        space.call("PATCH", path, text=text)

    return "memory", {"id": id}, "Edit", "Text", write, lambda: space.call("GET", path)["text"]


def a_reminder(space):
    path = f"reminders/{space.call('POST', 'reminders', title=CAT)['id']}"

    def write(text):
        space.call("PATCH", path, title=text)

    return "reminders", {}, "Edit", "Title", write, lambda: space.call("GET", "reminders")["items"][0]["title"]


def a_portrait(space):
    def write(text):
        space.call("PATCH", "portraits/user", text=text)

    return (
        "portraits",
        {},
        "Edit",
        "Text",
        write,
        lambda: space.call("GET", "portraits/user")["revisions"][0]["lines"][0]["text"],
    )


def a_draft(space):
    room = space.call("POST", "darkroom", note=CAT)["room_id"]

    def write(text):
        space.call("POST", "darkroom", room_id=room, note=text)

    return "darkroom", {"room": room}, "Revise", "Text", write, lambda: space.call("GET", f"darkroom/{room}")["note"]


@pytest.mark.parametrize("edited", [a_status, a_setting, a_memory, a_reminder, a_portrait, a_draft])
def test_a_field_that_both_have_changed_is_said_and_what_was_typed_is_kept(tab, space, edited):
    name, params, opener, label, write, read = edited(space)
    page = tab.open(name, space, **params)
    if opener:
        page.get_by_role("button", name=opener, exact=True).first.click()
    field = page.locator("dialog[open]" if opener else "main").get_by_label(label)
    field.fill("What I typed")
    write("What the agent wrote")
    tab.press("Save")
    expect(page.get_by_role("alert")).to_contain_text(f"{label}: What the agent wrote")
    assert (field.input_value(), read()) == ("What I typed", "What the agent wrote")
    tab.press("Save")
    tab.told("Saved")
    assert read() == "What I typed"


def test_revising_a_drafts_mood_keeps_a_newer_note(tab, space):
    _, params, _, _, write, _ = a_draft(space)
    page = tab.open("darkroom", space, **params)
    tab.press("Revise")
    write("A later thought.")
    page.locator("dialog[open]").get_by_label("Mood").fill("quiet")
    tab.press("Save")
    tab.told("Saved")
    draft = space.call("GET", f"darkroom/{params['room']}")
    assert (draft["note"], draft["mood"]) == ("A later thought.", "quiet")


def test_an_edit_of_a_proposal_that_was_confirmed_since_is_not_lost(tab, space, proposal):
    page = tab.open("review", space)
    tab.press("Edit")
    (text := page.locator("dialog[open]").get_by_label("Text")).fill("I am allergic to hazelnuts.")
    space.call("POST", f"proposals/{proposal}/confirm")
    tab.press("Remember")
    expect(page.get_by_role("alert")).to_contain_text("has been decided")
    tab.press("Remember")
    expect(page.get_by_role("alert")).to_contain_text("already been remembered in other words")
    assert "409" in tab.complaints.pop()
    assert text.input_value() == "I am allergic to hazelnuts."
