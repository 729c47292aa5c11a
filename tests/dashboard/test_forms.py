"""What the shared scripts do for every form and button."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

CAT = "The cat is called Komugi."


def writes_of(page):
    sent = []
    page.on("request", lambda each: each.method != "GET" and "/api/" in each.url and sent.append(each.post_data_json))
    return sent


def refused(tab, *statuses):
    """The browser's console reports each refusal."""
    assert {int(re.search(r"status of (\d+)", each)[1]) for each in tab.complaints} == set(statuses)
    tab.complaints.clear()


def test_a_redraw_keeps_what_was_typed_and_cancel_discards_it(tab, space):
    id = space.remember(CAT, title="Cat")
    page = tab.open("memory", space, id=id)
    sent, comment, title = writes_of(page), page.locator("#comment"), page.locator("#edit [name=title]")
    tab.press("Edit")
    title.fill("Cancelled")
    tab.press("Cancel")
    comment.fill("Half a thou")
    tab.press("Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    expect(comment).to_have_value("Half a thou")
    tab.press("Comment")
    expect(comment).to_have_value("")

    tab.press("Edit")
    expect(title).to_have_value("Cat")
    tab.press("Save")
    tab.told("Nothing was changed.")
    tab.press("Edit")
    title.fill("")
    tab.press("Save")
    tab.told("Saved")
    assert [list(body) for body in sent] == [["pinned"], ["text"], ["title"]]
    assert not space.call("GET", f"memories/{id}")["title"]


def test_another_language_keeps_what_was_typed_but_for_a_password(open_tab, space):
    space.remember(CAT)
    tab = open_tab().log_in()
    page = tab.open("settings", space)
    sent = writes_of(page)
    page.get_by_label("Your name").fill("Hana")
    page.locator("[type=password]").first.fill("not for storing")
    page.locator("[data-cookie=orbitwell_language]:visible").select_option("ja")
    expect(page.locator("html")).to_have_attribute("lang", "ja")
    expect(page.locator("[name=user_name]")).to_have_value("Hana")
    expect(page.locator("[type=password]").first).to_have_value("")
    assert "Hana" not in page.evaluate("JSON.stringify(sessionStorage)")
    with page.expect_response(lambda each: each.request.method == "PATCH"):
        page.locator("[name=user_name]").press("Control+Enter")
    assert sent == [{"user_name": "Hana"}]


def test_a_draft_that_outlasts_a_redraw_still_conflicts_with_anothers_change(open_tab, space):
    space.remember(CAT)
    space.call("PATCH", "settings", time_zone="UTC")
    tab = open_tab(timezone_id="Asia/Tokyo").log_in()
    page = tab.open("settings", space)
    page.get_by_label("Your name").fill("Hana")
    tab.press("Erase this space")
    page.locator("[data-must-be]").fill("not its name")
    page.keyboard.press("Escape")
    space.call("PATCH", "settings", user_name="Ken")
    tab.press("Use Asia/Tokyo")
    expect(page.locator("[name=time_zone]")).to_have_value("Asia/Tokyo")
    tab.press("Save")
    expect(page.get_by_role("alert")).to_contain_text("Your name: Ken")

    tab.press("Erase this space")
    tab.press("Erase")
    expect(page.locator("dialog[open]").get_by_role("alert")).to_contain_text("to confirm")
    assert (space.state()["memories"], space.call("GET", "settings")["user_name"]) == (1, "Ken")


def test_the_second_half_of_a_double_click_does_not_press_what_has_come_under_it(tab, space):
    for title in ("One", "Two", "Six"):
        space.call("POST", "reminders", title=title)
    page = tab.open("reminders", space)
    done, sent = page.get_by_role("button", name="Done", exact=True), writes_of(page)
    done.first.click()
    expect(done).to_have_count(2)
    done.first.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    # Nor does a key that is held, though the focus moves on to the next button.
    done.first.focus()
    page.keyboard.down("Enter")
    expect(done).to_have_count(1)
    done.first.focus()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    tab.open("reminders", space)
    assert (len(sent), done.count()) == (2, 1)


def test_a_double_tap_that_the_browser_does_not_count_acts_once(open_tab, space):
    page = open_tab().log_in().open("reminders", space)
    opened = page.evaluate("""() => [0, 1].map(() => {
        const button = document.querySelector("[data-open=new]"), dialog = document.getElementById("new");
        dialog.close();
        button.dispatchEvent(new PointerEvent("pointerdown", {bubbles: true, pointerType: "touch"}));
        button.dispatchEvent(new MouseEvent("click", {bubbles: true, detail: 1, clientX: 50, clientY: 50}));
        return dialog.open;
    })""")
    assert opened == [True, False]


def test_a_refusal_is_in_the_pages_language_and_names_the_label(open_tab, space):
    tab = open_tab(locale="en").log_in()
    tab.context.add_cookies([{"name": "orbitwell_language", "value": "ja", "url": tab.base}])
    page = tab.open("settings", space)
    problem, zone = page.get_by_role("alert"), page.locator("[name=time_zone]")
    for label, typed, said in (
        ("会話の冒頭に使うトークン数", "-1", "「会話の冒頭に使うトークン数」は 0 以上にしてください。"),
        ("タイムゾーン", "  ", "「タイムゾーン」を入力してください。"),
        ("あなたの別名", "花" * 999, "「あなたの別名」が長すぎます。上限は 256 文字です。"),
    ):
        field = page.get_by_label(label)
        before = field.input_value()
        field.fill(typed)
        tab.press("保存")
        expect(problem).to_have_text(said)
        expect(field).to_be_focused()
        field.fill(before)
    refused(tab, 422)
    zone.fill(" asia/tokyo")
    tab.press("保存")
    expect(zone).to_have_value("Asia/Tokyo")


def test_a_login_that_has_ended_is_renewed_over_the_page(tab, instance, space):
    id = space.remember(CAT)
    page = tab.open("memory", space, id=id)
    expect(page.locator("#history li").first).to_be_visible()
    tab.context.clear_cookies(name="orbitwell_login")
    page.locator("#comment").fill("She is nine.")
    tab.press("Comment")
    expect(page.get_by_role("heading", name="Your login has ended")).to_be_visible()
    tab.press("Cancel")
    expect(page.get_by_role("alert")).to_contain_text("that was not done")
    tab.press("Comment")
    page.get_by_label("One-time link").fill(instance.http.post("/auth/link").json()["url"])
    tab.press("Log in")
    expect(page.locator("#comment")).to_have_value("")

    # Another tab's login makes this page's CSRF token stale, which needs no question.
    tab.log_in()
    page.locator("#comment").fill("She is grey.")
    tab.press("Comment")
    expect(page.locator("#comment")).to_have_value("")
    comments = space.call("GET", f"memories/{id}")["comments"]
    assert sorted(each["text"] for each in comments) == ["She is grey.", "She is nine."]
    refused(tab, 401, 403)


def test_a_write_is_not_called_a_failure_because_the_page_could_not_be_drawn_again(tab, space):
    id = space.remember(CAT)
    page = tab.open("memory", space, id=id)
    page.route("**/dashboard/memory?*", lambda route: route.fulfill(status=502, content_type="text/html", body="<p>"))
    tab.press("Pin")
    tab.told("The change was made, but")
    assert space.call("GET", f"memories/{id}")["pinned"]
    refused(tab, 502)


def test_a_new_space_and_a_tokens_space_are_named_without_the_blanks_around(tab, instance, space):
    space.remember(CAT)
    page, name = tab.open("tokens", space), f"{space.name} 2"
    tab.press("New token")
    page.get_by_label("What it is for").fill(name)
    page.locator("#new [name=space]").fill(f" {name} ")
    tab.press("Make the token")
    expect(page.locator("[data-reveal] pre")).to_contain_text("ow_")
    assert {each["name"]: each["space"] for each in instance.http.get("/api/v1/tokens").json()["items"]}[name] == name

    tab.press("New space", page.locator("#side"))
    page.locator("#new-space input").fill(f" {name}\u3000")
    with page.expect_navigation():
        tab.press("Open it")
    expect(page.locator("#side [name=space]")).to_have_value(name)
