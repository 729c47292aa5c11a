"""What people do on the dashboard, in a real browser. A console error fails any of these."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import files_holding

pytestmark = pytest.mark.slow

ALLERGY, CAT = "I am allergic to peanuts.", "猫の名前はこむぎ"


def test_a_link_logs_in_once_and_then_a_password_does(instance, space, open_tab):
    link = instance.run("dashboard", "--space", space.name).stdout.decode().strip()
    first, second = open_tab(), open_tab()
    first.page.goto(link)
    expect(first.page.get_by_text("A clear sky, so far")).to_be_visible()
    expect(first.page.get_by_label("Space")).to_have_value(space.name)
    assert "key=" not in first.page.url

    first.open("settings", space).get_by_label("New password").fill("こむぎの合言葉です")
    first.press("Set the password")
    expect(first.page.get_by_label("Current password")).to_be_visible()
    # The new login has another CSRF token, which the page must have taken up.
    first.page.get_by_label("Your name").fill("Hana")
    with first.page.expect_response(lambda reply: reply.request.method == "PATCH") as saved:
        first.press("Save")
    assert saved.value.ok

    page = second.page
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    page.get_by_label("Password").fill("not the password")
    second.press("Log in")
    expect(page.get_by_role("alert")).to_have_text("That is not the password.")
    assert ["401" in complaint for complaint in second.complaints] == [True, True]
    second.complaints.clear()
    page.get_by_label("Password").fill("こむぎの合言葉です")
    second.press("Log in")
    expect(page.get_by_role("heading", name="Hello, Hana")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
    expect(second.open("memories", space).get_by_label("Password")).to_be_visible()
    assert link.partition("#key=")[2] not in instance.output.read_text()


def test_the_life_of_a_memory(tab, space):
    other = space.remember("The pen is in the blue rucksack.")
    page = tab.open("memories", space)
    page.keyboard.press("n")
    page.keyboard.type("I am allergic to hazelnuts.")
    page.locator("#new").get_by_label("Tags").fill("health、food")
    page.keyboard.press("Enter")
    tab.told("Remembered")
    path = f"memories/{page.url.partition('&id=')[2]}"

    tab.press("Edit")
    page.locator("#edit").get_by_label("Text").fill(ALLERGY)
    tab.press("Save")
    expect(page.locator(".memory .prose")).to_have_text(ALLERGY)
    tab.press("Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_focused()
    page.get_by_placeholder("Add a later thought").fill("Worse since the spring.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Commented on")).to_be_visible()
    tab.press("Relate")
    page.locator("#relate").get_by_role("combobox").select_option("context_of")
    page.get_by_role("radio", name="blue rucksack").check()
    tab.press("Relate")
    expect(page.locator(".timeline b")).to_have_text(["Related", "Commented on", "Edited", "Edited", "Remembered"])
    expect(page.locator(".timeline")).to_contain_text("hazelnuts")
    memory = space.call("GET", path)
    assert (memory["text"], memory["tags"], memory["pinned"]) == (ALLERGY, ["health", "food"], True)
    assert [(link["type"], link["target"]) for link in memory["relations"]] == [("context_of", other)]
    assert [comment["text"] for comment in memory["comments"]] == ["Worse since the spring."]

    tab.press("Forget")
    expect(page.get_by_text("This memory is forgotten")).to_be_visible()
    assert space.attempt("GET", path).status_code == 404
    tab.press("Restore")
    expect(page.locator(".memory .prose")).to_have_text(ALLERGY)


def test_erasing_a_memory_offers_the_turn_that_it_came_from(tab, instance, space):
    said, _ = space.record("c", [{"role": "user", "text": "My safe's code is zyzzyva."}, {"role": "user", "text": CAT}])
    page = tab.open("memory", space, id=space.remember("The code is zyzzyva.", sources=[said]))
    tab.press("Erase")
    expect(page.locator("#erase")).to_contain_text("My safe's code is zyzzyva.")
    page.get_by_label("Also erase the turns").check()
    tab.press("Erase")
    tab.told("Erased")
    assert [turn["text"] for turn in space.call("GET", "turns")["items"]] == [CAT]
    assert files_holding(instance.data, "zyzzyva") == []


def test_searching_and_filtering_move_nothing(tab, space):
    space.remember_all([{"text": f"Note number {n}.", "tags": ["filler"], "at": "2024-01-01"} for n in range(31)])
    space.remember_all([{"text": ALLERGY, "pinned": True}, {"text": CAT, "tags": ["cat"]}])
    space.call("DELETE", f"memories/{space.remember('An old locker number.')}")
    before, page = space.state(), tab.open("memories", space)
    found = page.locator("#results a.text")
    page.get_by_role("link", name="Next").click()
    expect(found).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.insert_text("猫")
    expect(found).to_have_text([CAT])
    page.get_by_role("searchbox").fill("kitten")
    page.get_by_role("link", name="Search by meaning").click()
    expect(found.first).to_have_text(CAT)
    tab.open("memories", space).get_by_role("link", name="#cat").click()
    expect(found).to_have_text([CAT])
    tab.open("memories", space).get_by_label("Which to show").select_option("pinned")
    expect(found).to_have_text([ALLERGY])
    page.get_by_label("Which to show").select_option("forgotten")
    expect(found).to_have_text(["An old locker number."])
    assert space.state() == before


def test_conversations_are_shown_by_local_day(tab, space):
    space.call("PATCH", "settings", time_zone="Asia/Tokyo")
    space.record("late", [{"role": "user", "text": "Still awake.", "at": "2025-03-04T00:30:00+09:00"}])
    space.record("early", [{"role": "user", "text": "Good morning.", "at": "2025-01-09T08:00:00+09:00"}])
    page = tab.open("conversations", space)
    expect(page.locator("#results")).to_contain_text(re.compile(r"4 Mar 2025.*Still awake.*00:30", re.S))
    page.get_by_role("link", name="Previous").click()
    expect(page.locator(".thread .text")).to_have_text(["Good morning."])
    tab.press("Erase the conversation")
    expect(page.locator("#erase")).to_be_visible()
    page.keyboard.press("Escape")
    assert space.state()["turns"] == 2
    tab.press("Erase the conversation")
    expect(page.locator("#erase")).to_be_visible()
    tab.press("Erase the conversation")
    expect(page.get_by_text("A quiet day")).to_be_visible()
    assert space.state()["turns"] == 1


def test_the_playground_explains_and_takes_feedback(tab, space):
    allergy, _ = space.remember_all([{"text": ALLERGY}, {"text": CAT}])
    page = tab.open("playground", space)
    page.get_by_label("Prompt").fill("refactor this function")
    page.keyboard.press("Enter")
    expect(page.locator(".outcome")).to_contain_text("Stayed silent")
    page.get_by_label("Prompt").fill("what am I allergic to?")
    page.keyboard.press("Enter")
    expect(card := page.locator(".candidate.shown")).to_contain_text(ALLERGY)
    assert "allergic" not in page.url
    assert space.call("GET", "decisions")["items"] == []

    real = space.ambient("what am I allergic to?", explain=True)
    score = sum(real["explanation"]["candidates"][0]["score"].values())
    assert page.locator("pre").text_content() == real["block"]
    tab.press("Useful", card)
    expect(card.get_by_role("button", name="Useful")).to_have_attribute("aria-pressed", "true")
    assert space.call("GET", f"memories/{allergy}")["mass"] > 1

    tab.open("injections", space).get_by_role("link", name="what am I allergic to?").click()
    expect(card).to_contain_text(f"Score {score:.2f}")
    assert page.locator("pre").text_content() == real["block"]
    tab.press("Wrong", card)
    tab.told("held back")
    assert space.ambient("what am I allergic to?")["cards"] == []


def test_the_map_is_drawn_picked_from_and_wound_back(tab, space):
    ids = space.remember_all([{"text": text} for text in (ALLERGY, CAT, "I run on Tuesdays.", "The oven runs hot.")])
    space.call("POST", "feedback", query="what should I not eat?", used=ids[:1])
    page = tab.open("field", space, focus=ids[0])
    chosen, canvas = page.locator(".chosen"), page.locator("canvas")
    expect(chosen).to_contain_text(ALLERGY)
    expect(chosen.locator("b")).to_have_text(f"{space.call('GET', f'memories/{ids[0]}')['mass']:.2f}")
    centre = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[2]"
    assert canvas.evaluate(centre) > 200
    canvas.click(position={"x": 12, "y": 12})
    expect(chosen).to_be_hidden()
    page.keyboard.press("Enter")
    expect(chosen).to_contain_text(ALLERGY)
    page.get_by_role("slider").press("Home")
    expect(page.locator("output")).to_contain_text("1 / 4")
    expect(chosen.locator("b")).to_have_text("1.00")
    tab.press("Play the history")
    expect(page.locator("output")).not_to_contain_text("1 / 4")


def test_a_proposal_is_edited_and_remembered(tab, space):
    space.record("c", [{"role": "user", "text": "Remember that I am allergic to peanuts.", "at": "2025-03-04T10:00"}])
    page = tab.open("review", space)
    tab.press("Reflect on a day")
    page.get_by_label("Day", exact=True).fill("2025-03-04")
    tab.press("Start")
    tab.told("1 proposed")
    expect(page.locator("#menu .badge")).to_have_text("1")
    tab.press("Edit")
    page.locator("dialog[open]").get_by_label("Text").fill(ALLERGY)
    tab.press("Remember")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert [memory["text"] for memory in space.call("GET", "memories")["items"]] == [ALLERGY]


def test_reminders_portraits_drafts_and_status_reach_the_handoff(tab, space):
    page = tab.open("reminders", space)
    tab.press("New reminder")
    page.keyboard.type("Renew the passport\n")
    expect(page.get_by_role("heading", name="Renew the passport")).to_be_visible()

    tab.press("Edit", tab.open("portraits", space).locator("main section").first)
    page.locator("dialog[open] textarea").fill("Plays the cello.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".lines")).to_have_text("Plays the cello.")

    tab.open("status", space).get_by_label("Last topic").fill("Night trains")
    page.get_by_label("Unfinished work").fill("Tickets, both ways\nThe hotel")
    tab.press("Save")
    tab.told("Saved")
    assert space.call("GET", "status")["agent"]["unfinished_work"] == ["Tickets, both ways", "The hotel"]

    tab.open("darkroom", space)
    tab.press("New draft")
    page.keyboard.type("Not yet.")
    page.get_by_label("Lock it for").select_option("6h")
    tab.press("Save")
    expect(page.get_by_text("Locked until")).to_be_visible()
    assert "Not yet." not in tab.open("darkroom", space, room="latest").content()

    shown = tab.open("handoff", space).locator("pre").text_content()
    assert all(words in shown for words in ("Renew the passport", "Plays the cello.", "Night trains"))
    assert shown.splitlines()[-4:] == space.call("GET", "handoff")["text"].splitlines()[-4:]


def test_a_refused_setting_keeps_what_was_typed_and_a_space_is_erased_by_its_name(tab, space):
    space.remember(CAT)
    page = tab.open("settings", space)
    page.get_by_label("Time zone").fill("Tokyo")
    page.get_by_label("Quote past conversations").uncheck()
    tab.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("Asia/Tokyo")
    assert "422" in tab.complaints.pop()
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    tab.press("Save")
    tab.told("Saved")
    settings = space.call("GET", "settings")
    assert (settings["time_zone"], settings["quote_turns"]) == ("Asia/Tokyo", False)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a backup").click()
    assert download.value.path().stat().st_size > 0

    tab.press("Erase this space")
    page.get_by_label("to confirm").fill("another")
    tab.press("Erase")
    assert space.state()["memories"] == 1
    page.get_by_label("to confirm").fill(space.name)
    tab.press("Erase")
    expect(page.get_by_text("A clear sky, so far")).to_be_visible()
    assert space.state()["memories"] == 0


def test_a_token_is_shown_once_and_revoked(tab, instance, space):
    page = tab.open("tokens", space)
    tab.press("New token")
    page.keyboard.type("the tablet\n")
    expect(secret := page.locator("[data-reveal] pre")).to_contain_text("ow_")
    as_it = {"headers": {"Authorization": f"Bearer {secret.text_content()}"}}
    assert space.request("GET", "memories", **as_it).status_code == 200
    assert instance.space("another").request("GET", "memories", **as_it).status_code == 403
    tab.press("Revoke", page.get_by_role("listitem").filter(has_text="the tablet"))
    tab.press("Revoke")
    expect(secret).to_be_hidden()
    assert space.request("GET", "memories", **as_it).status_code == 401


def test_an_upload_is_imported_and_leaves_no_file(tab, instance, space):
    lines = "\n".join([json.dumps({"text": ALLERGY}), "{broken", json.dumps({"text": CAT})])
    files = [("<b>notes.jsonl", lines.encode("utf-16")), ("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\0")]
    page = tab.open("import", space)
    page.locator("[type=file]").set_input_files([{"name": n, "mimeType": "", "buffer": b} for n, b in files])
    tab.press("Import")
    expect(page.locator("#reports .pill")).to_have_text(["Failed", "Imported"])
    expect(page.locator("#reports h2")).to_have_text(["photo.png", "<b>notes.jsonl"])
    expect(page.locator("#reports [data-figure]:visible")).to_have_text(["2", "0", "0", "0", "1"])
    assert str(instance.data) not in page.content()
    assert {memory["text"] for memory in space.call("GET", "memories")["items"]} == {ALLERGY, CAT}
    assert list((instance.data / ".orbitwell-uploads").iterdir()) == []


def test_the_system_page_shows_events_as_they_come_without_their_text(tab, space):
    page = tab.open("system", space)
    expect(page.get_by_text("Every service is ready")).to_be_visible()
    space.remember(ALLERGY)
    space.ambient("what am I allergic to?")
    expect(page.locator("#events")).to_contain_text(re.compile("ContextAdmitted.*MemoryRemembered"))
    assert "allergic" not in page.content()


def test_language_and_theme_are_kept_and_a_phone_has_a_menu(open_tab, space):
    tab = open_tab(locale="ja-JP", viewport={"width": 360, "height": 700}, has_touch=True).log_in()
    page = tab.open("", space)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    expect(page.locator("#menu")).to_be_hidden()
    page.get_by_role("button", name="メニュー").tap()
    page.get_by_label("テーマ").select_option("dark")
    page.get_by_label("言語").select_option("zh")
    page.get_by_role("button", name="菜单").tap()
    page.get_by_role("link", name="提醒").tap()
    expect(page.get_by_role("heading", level=1)).to_have_text("提醒")
    assert page.evaluate(background) != light
