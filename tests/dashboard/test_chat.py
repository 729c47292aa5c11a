"""The chat page, the switch for background work, and the menu."""

import json

import pytest
from playwright.sync_api import expect

from tests.chat.wire import Say
from tests.setup.parts import KEY, MODELS, listing_provider, save
from tests.support import eventually

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
CAT = f"My cat is called Komugi. {MARKUP}"
QUESTION = "What is my cat called?"


@pytest.fixture
def provider(instance):
    with listing_provider() as server:
        save(instance.http, server.url, key=KEY)
        yield server
        instance.http.delete("/api/v1/provider").raise_for_status()


def open_chat(tab, space):
    page = tab.open("chat", space)
    page.get_by_label("Model", exact=True).select_option(MODELS[0])
    return page


def say(page, text):
    expect(page.locator("#send")).to_be_visible()
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")


def test_a_reminder_is_text_outlasts_a_reload_and_can_be_marked(tab, space, provider):
    cat = space.remember(CAT)
    space.state()
    page = open_chat(tab, space)
    provider.will(f"Komugi. {MARKUP}", "You are welcome.")
    say(page, QUESTION)
    expect(page.locator(".reminder li")).to_contain_text("Komugi")
    say(page, "thanks")
    expect(page.locator(".reminder").last).to_contain_text("only small talk")
    assert [message["role"] for message in provider.last["messages"]] == ["user", "assistant", "user"]

    def offered():
        return cat in [card["id"] for card in space.ambient(QUESTION)["cards"]]

    tab.press("Wrong")
    tab.told("held back")
    assert not offered()
    page.get_by_label("Your message").fill(f"half typed {MARKUP}")
    page.reload()
    expect(page.get_by_role("button", name="Wrong")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("Your message")).to_have_value(f"half typed {MARKUP}")
    expect(page.locator(".answer").first).to_have_text(f"Komugi. {MARKUP}")
    assert page.locator("#rounds img").count() == 0
    tab.press("Wrong")
    tab.told("Taken back")
    assert offered()
    mass = space.call("GET", f"memories/{cat}")["mass"]
    page.get_by_role("button", name="Useful").dblclick()
    tab.told("more readily")
    assert space.call("GET", f"memories/{cat}")["mass"] > mass

    space.call("DELETE", f"memories/{cat}")
    page.reload()
    expect(page.locator(".reminder").first).to_contain_text("no longer shown")
    tab.press("New chat")
    say(page, "Hello again.")
    expect(page.locator(".answer")).to_contain_text("Noted")
    assert len(provider.last["messages"]) == 1


def test_nothing_typed_is_lost_to_an_input_method_an_error_or_stop(tab, space, provider):
    page = open_chat(tab, space)
    box = page.get_by_label("Your message")
    box.fill("こんにちは")
    box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    expect(box).to_have_value("こんにちは")

    provider.will(Say(status=401, raw=json.dumps({"error": {"message": f"Bad key {KEY} {MARKUP}"}}).encode()))
    box.press("Enter")
    expect(page.locator("#trouble")).to_contain_text(f"The provider does not accept the key.Bad key [key] {MARKUP}")
    expect(box).to_have_value("こんにちは")
    assert (len(provider.seen), page.locator(".round, dialog[open]").count()) == (1, 0)
    assert "401" in tab.complaints.pop()

    provider.will(
        Say("Once upon a time there was", events=3, then="hang"), Say("It ends early", events=3, then="error")
    )
    box.press("Enter")
    expect(page.locator(".answer")).to_contain_text("Once")
    tab.press("Stop")
    expect(page.locator(".answer")).to_contain_text("Stopped.")
    expect(page.locator(".reminder")).to_contain_text("No new reminder")
    eventually(lambda: not provider.held)
    say(page, "Go on.")
    expect(page.locator("#trouble")).to_contain_text("Overloaded")
    expect(page.locator(".answer").last).to_contain_text("broke off")
    assert provider.last["messages"][1]["content"].startswith("Once")


def test_the_switch_needs_a_model_and_shows_what_is_in_force(tab, space, provider, instance):
    def in_force():
        return instance.http.get("/api/v1/provider").json()["saved"]["background_model"]

    page = tab.open("setup", space, step="provider")
    expect(page.locator("#background")).to_contain_text("up to 300,000 tokens a day")
    page.get_by_role("switch").click()
    expect(page.locator("#background .problem")).to_have_text("Choose a model first.")
    expect(page.get_by_role("switch")).not_to_be_checked()
    page.get_by_label("Model for background work").select_option(MODELS[1])
    assert in_force() is None
    page.get_by_role("switch").click()
    tab.told("now uses")
    assert in_force() == MODELS[1]
    page.reload()
    page.get_by_role("switch").uncheck()
    tab.told("no longer")
    assert in_force() is None


def test_the_menu_leads_with_six_pages_and_unfolds_for_the_others(tab, space, proposal):
    page = tab.open("memories", space)
    leading = ["Chat", "What it knows about you", "Memories", "Conversations", "Why it spoke", "Set-up"]
    expect(page.locator("#menu a:visible")).to_have_text(leading)
    expect(page.locator("#menu").get_by_text("1", exact=True).locator("visible=true")).to_have_count(1)
    page = tab.open("dreams", space)
    expect(page.locator("#menu [aria-current]")).to_be_visible()
    expect(page.locator("#menu .badge")).to_be_visible()
